/* quantization_config: kept, removed, or written for scaled FP8. */
#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "like.h"

enum { TILE = 128, NOT_SCALED_FP8 = -1 };

#define KEY "quantization_config"
static const char *const keys[] = { KEY, "compression_config", "quantization" /* MLX */ };

static const ck_json *stated_settings(const like_job *job)
{
	for (size_t i = 0; i < 2 * CK_COUNT(keys); i++) {
		const ck_json *settings = ck_json_get(i % 2 ? job->text_config : job->config, keys[i / 2]);
		if (ck_json_count(settings))
			return settings;
	}
	return NULL;
}

static void replace_settings(like_job *job, const char *settings)
{
	for (size_t i = 0; i < CK_COUNT(keys); i++) {
		json_edit(&job->edits, job->config, keys[i], i ? NULL : settings);
		if (job->text_config != job->config)
			json_edit(&job->edits, job->text_config, keys[i], NULL);
	}
}

/* The first tensor that is packed. Of a method that ck does not know, any matrix of integers may be. */
static const ck_tensor *find_packed(const like_job *job)
{
	const char *method = ck_json_string(ck_json_get(stated_settings(job), "quant_method"), NULL);
	const bool foreign = method && !ck_packed_method_is_known(method);
	for (size_t i = 0; i < ck_model_count(job->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const ck_dtype_kind kind = ck_dtype_kind_of(ck_tensor_dtype(tensor));
		if (job->roles[i] == CK_PACKED_CODES || job->roles[i] == CK_PACKED_OPAQUE ||
		    (foreign && ck_tensor_rank(tensor) >= 2 && (kind == CK_KIND_SIGNED || kind == CK_KIND_UNSIGNED)))
			return tensor;
	}
	return NULL;
}

static bool stored_alike(const ck_tensor *a, const ck_tensor *b)
{
	bool same = b && ck_tensor_dtype(a) == ck_tensor_dtype(b) && ck_tensor_rank(a) == ck_tensor_rank(b);
	for (size_t i = 0; same && i < ck_tensor_rank(a); i++)
		same = ck_tensor_shape(a)[i] == ck_tensor_shape(b)[i];
	return same;
}

/* Sets `odd` to a tensor that is packed otherwise than in `theirs`, or that is needed and missing. Whole layers may be.
 */
static int compare_packing(like_job *job, ck_model *theirs, const char **odd, ck_error *err)
{
	const ck_packed_role *roles = ck_model_packed_roles(theirs, err);
	if (!roles)
		return -1;
	for (size_t i = 0; !*odd && i < ck_model_count(job->model); i++) {
		const ck_tensor *ours = ck_model_tensor(job->model, i);
		if (job->roles[i] != CK_PACKED_NOT && !stored_alike(ours, ck_model_find(theirs, ck_tensor_name(ours))))
			*odd = ck_tensor_name(ours);
	}
	for (size_t i = 0; !*odd && i < ck_model_count(theirs); i++) {
		const ck_tensor *tensor = ck_model_tensor(theirs, i);
		const char *name = ck_tensor_name(tensor), *dot = strrchr(name, '.');
		if (roles[i] == CK_PACKED_NOT || stored_alike(tensor, ck_model_find(job->model, name)))
			continue;
		const char *weight = roles[i] == CK_PACKED_CODES ? ck_tensor_plain_name(theirs, tensor, err)
		                                                 : ck_print(&job->arena, err, "%.*s.weight",
		                                                            dot ? (int)(dot - name) : 0, name);
		if (!weight)
			return -1;
		const ck_tensor *ours = ck_model_find(job->model, weight);
		*odd = ours ? ck_tensor_name(ours) : NULL;
	}
	return 0;
}

static uint64_t tiles_in(uint64_t length)
{
	return (length + TILE - 1) / TILE;
}

/* The ck_fp8_scales that `ck-cast --scales` would have given this weight, or NOT_SCALED_FP8. */
static int scales_of(const ck_tensor *codes)
{
	const ck_tensor *scale = ck_tensor_scale(codes);
	const size_t rank = ck_tensor_rank(codes);
	if (!scale || ck_tensor_dtype(codes) != CK_F8_E4M3 || rank < 2 ||
	    ck_dtype_block_bytes(ck_tensor_dtype(scale)) == 1 ||
	    !ck_starts_with(ck_tensor_name(scale), ck_tensor_name(codes)))
		return NOT_SCALED_FP8;
	const char *ending = ck_tensor_name(scale) + strlen(ck_tensor_name(codes));
	const uint64_t *shape = ck_tensor_shape(codes) + rank - 2, *scales = ck_tensor_shape(scale);
	const bool same_rank = ck_tensor_rank(scale) == rank;
	if (strcmp(ending, "_scale_inv") == 0 && same_rank && scales[rank - 2] == tiles_in(shape[0]) &&
	    scales[rank - 1] == tiles_in(shape[1]))
		return CK_FP8_PER_TILE;
	/* compressed-tensors has no place for a stack of experts. */
	if (strcmp(ending, "_scale") != 0 || rank != 2)
		return NOT_SCALED_FP8;
	if (same_rank && scales[0] == shape[0] && scales[1] == 1)
		return CK_FP8_PER_ROW;
	return ck_tensor_elements(scale) == 1 ? CK_FP8_PER_TENSOR : NOT_SCALED_FP8;
}

/* The scales that all packed weights have; or NOT_SCALED_FP8, and then `odd` is set. */
static int common_scales(const like_job *job, const char **odd)
{
	const ck_tensor *partial = NULL;
	int common = NOT_SCALED_FP8;
	for (size_t i = 0; i < ck_model_count(job->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const char *name = ck_tensor_name(tensor);
		const int scales = scales_of(tensor);
		if (job->roles[i] == CK_PACKED_NOT || job->roles[i] == CK_PACKED_STRAY ||
		    (job->roles[i] == CK_PACKED_MEMBER && !strstr(name, "input_scale") &&
		     !strstr(name, "activation_scale")))
			continue;
		if (scales == NOT_SCALED_FP8 || tensor == job->embedding ||
		    (common != NOT_SCALED_FP8 && scales != common)) {
			*odd = name;
			return NOT_SCALED_FP8;
		}
		common = scales;
		for (size_t axis = ck_tensor_rank(tensor) - 2; !partial && axis < ck_tensor_rank(tensor); axis++)
			if (ck_tensor_shape(tensor)[axis] > TILE && ck_tensor_shape(tensor)[axis] % TILE)
				partial = tensor;
	}
	if (common == CK_FP8_PER_TILE && partial)
		cli_warn(
			"tiles of 128 do not divide '%s', which transformers misreads without an FP8 GPU; --scales row is safe",
			ck_tensor_name(partial));
	return common;
}

/* A JSON list of the modules whose matrices are not scaled. A tied head has no tensor, and is a module all the same. */
static void put_plain_modules(const like_job *job, ck_buffer *out)
{
	const char *separator = "[";
	if (!ck_model_find(job->model, "lm_head.weight")) {
		ck_put_text(out, "[\"lm_head\"");
		separator = ",";
	}
	for (size_t i = 0; i < ck_model_count(job->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const char *name = ck_tensor_name(tensor), *dot = strrchr(name, '.');
		const bool is_matrix = ck_tensor_rank(tensor) == 2 && ck_ends_with(name, ".weight");
		if (job->roles[i] != CK_PACKED_NOT || !dot ||
		    !(is_matrix || (ck_tensor_rank(tensor) == 3 && strstr(name, "experts"))))
			continue;
		ck_put_text(out, separator);
		ck_json_put_string(out, name, (size_t)(dot - name));
		separator = ",";
	}
	ck_put_text(out, *separator == '[' ? "[]" : "]");
}

static int state_fp8(like_job *job, int scales, ck_error *err)
{
	const char *type = ck_json_string(ck_json_get(job->text_config, "model_type"), NULL);
	if (type && (strcmp(type, "gpt2") == 0 || strcmp(type, "openai-gpt") == 0 || strcmp(type, "imagegpt") == 0))
		return ck_fail(err, "%s: the layers of %s are Conv1D, whose FP8 scales transformers would ignore",
		               job->config_path, type);
	ck_buffer text = { 0 }, indented = { 0 };
	if (scales == CK_FP8_PER_TILE)
		ck_put_text(&text, "{\"quant_method\":\"fp8\",\"fmt\":\"e4m3\",\"activation_scheme\":\"dynamic\","
		                   "\"weight_block_size\":[128,128],\"modules_to_not_convert\":");
	else
		ck_put_format(
			&text,
			"{\"quant_method\":\"compressed-tensors\",\"format\":\"float-quantized\","
			"\"quantization_status\":\"compressed\",\"config_groups\":{\"group_0\":{\"targets\":[\"Linear\"],"
			"\"weights\":{\"type\":\"float\",\"num_bits\":8,\"strategy\":\"%s\",\"symmetric\":true,"
			"\"dynamic\":false},\"input_activations\":null,\"output_activations\":null}},\"ignore\":",
			scales == CK_FP8_PER_ROW ? "channel" : "tensor");
	put_plain_modules(job, &text);
	ck_put_text(&text, "}");
	char *copy = ck_buffer_check(&text, err) < 0 ? NULL : ck_copy(&job->arena, text.data, text.size, err);
	const ck_json *settings = copy ? ck_json_parse(&job->arena, copy, text.size, CK_JSON_STRICT, err) : NULL;
	if (settings)
		json_put_edited(&indented, settings, NULL);
	copy = !settings || ck_buffer_check(&indented, err) < 0
	               ? NULL
	               : ck_copy(&job->arena, indented.data, indented.size, err);
	replace_settings(job, copy);
	ck_buffer_free(&indented);
	ck_buffer_free(&text);
	return copy ? 0 : -1;
}

int like_settle_quantization(like_job *job, ck_error *err)
{
	const ck_tensor *packed = find_packed(job);
	if (!packed) {
		replace_settings(job, NULL);
		return 0;
	}
	ck_model *theirs = ck_open(job->folder, &(ck_error){ 0 }); /* it need not have weights */
	const bool comparable = theirs != NULL;
	const char *unlike = NULL, *unscaled = ck_tensor_name(packed);
	const int status = theirs ? compare_packing(job, theirs, &unlike, err) : 0;
	ck_model_close(theirs);
	job->keeps_quantization = comparable && !unlike;
	if (status < 0 || (job->keeps_quantization && stated_settings(job)))
		return status;
	const int scales = common_scales(job, &unscaled);
	if (scales != NOT_SCALED_FP8) {
		job->keeps_quantization = false;
		return state_fp8(job, scales, err);
	}
	if (!comparable && stated_settings(job)) {
		cli_note("%s has no weights to compare with, so its " KEY " is kept unchecked", job->folder);
		job->keeps_quantization = true;
	}
	if (job->keeps_quantization)
		return 0;
	return ck_fail(
		err,
		"tensor '%s': is not stored as in %s, and the input is not all one kind of scaled FP8 linear layer, "
		"so no " KEY " would be true; put ck-cast bf16 first",
		unlike && stated_settings(job) ? unlike : unscaled, job->folder);
}
