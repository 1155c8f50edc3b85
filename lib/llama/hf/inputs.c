#include "inputs.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

struct hf_input {
	const ck_tensor *tensor;
	const char *name;
	bool used;
};

/* What transformers' classes, PEFT, TRL and DataParallel put before a name. */
static const char *const prefixes[] = { "model.", "language_model.", "text_model.",       "transformer.",
	                                "bert.",  "base_model.",     "pretrained_model.", "module." };

/* What torch.compile, FSDP and activation checkpointing put anywhere in one. */
static const char *const wrappings[] = { "_orig_mod.", "_fsdp_wrapped_module.", "_checkpoint_wrapped_module." };

static const struct {
	const char *old, *now;
} spellings[] = {
	{ ".block_sparse_moe.", ".mlp." },
	{ ".w1.", ".gate_proj." },
	{ ".w2.", ".down_proj." },
	{ ".w3.", ".up_proj." },
	{ "LayerNorm.gamma", "LayerNorm.weight" },
	{ "LayerNorm.beta", "LayerNorm.bias" },
};

/* Buffers that follow from the settings, and the scales of FP8 activations and caches. */
static const char *const needless[] = {
	"*rotary_emb.inv_freq",
	"h.*.attn.bias",
	"h.*.attn.masked_bias",
	"embeddings.position_ids",
	"embeddings.token_type_ids",
	"*input_scale",
	"*.input_scale_ub",
	"*activation_scale",
	"*.k_scale",
	"*.v_scale",
	"*.q_scale",
	"*.kv_scale",
	"*.prob_scale",
	"*_proj.output_scale",
};

/* Parts beside the language model, by the first word of their names. */
static const struct {
	const char *word, *what;
} parts[] = {
	{ "vision_tower", "vision" },
	{ "vision_model", "vision" },
	{ "visual", "vision" },
	{ "audio_tower", "audio" },
	{ "multi_modal_projector", "projector" },
	{ "connector", "projector" },
	{ "image_newline", "vision" },
	{ "mtp", "multi-token prediction" },
	{ "v_head", "value head" },
	{ "multiple_choice_head", "classification" },
	{ "pooler", "classification" },
	{ "cls", "pretraining heads" },
};

static const char *origin(const hf_inputs *inputs, const ck_tensor *tensor)
{
	return ck_tensor_origin(tensor) ? ck_tensor_origin(tensor) : inputs->job->folder;
}

/* `name` itself if it has no `old`, or if the job has failed. */
static const char *replace(hf_job *job, const char *name, const char *old, const char *now)
{
	const char *at = job->failed ? NULL : strstr(name, old);
	if (!at)
		return name;
	const char *changed =
		ck_print(&job->arena, job->err, "%.*s%s%s", (int)(at - name), name, now, at + strlen(old));
	job->failed = !changed;
	return changed ? changed : name;
}

static const char *plain_name(hf_inputs *inputs, const char *name)
{
	enum { MAX_WRAPPINGS = 4 };
	for (size_t i = 0; i < MAX_WRAPPINGS * CK_COUNT(wrappings); i++)
		name = replace(inputs->job, name, wrappings[i % CK_COUNT(wrappings)], "");
	for (size_t i = 0; i < CK_COUNT(prefixes);) {
		bool found = ck_starts_with(name, prefixes[i]);
		name += found ? strlen(prefixes[i]) : 0;
		i = found ? 0 : i + 1;
	}
	for (size_t i = 0; i < CK_COUNT(spellings); i++) {
		const char *changed = replace(inputs->job, name, spellings[i].old, spellings[i].now);
		inputs->respelled |= (unsigned)(changed != name) << i;
		name = changed;
	}
	return name;
}

static struct hf_input *find(const hf_inputs *inputs, const char *name)
{
	size_t place;
	return name && ck_map_get(&inputs->places, name, strlen(name), &place) ? &inputs->list[place] : NULL;
}

static void index_input(hf_inputs *inputs, size_t place)
{
	hf_job *job = inputs->job;
	const ck_tensor *tensor = ck_model_tensor(job->model, place);
	const char *stored = ck_tensor_name(tensor), *name = plain_name(inputs, stored);
	inputs->list[place] = (struct hf_input){ .tensor = tensor, .name = name };
	hf_check_unquantized(job, origin(inputs, tensor), tensor);
	if (strstr(name, ".lora_A."))
		hf_fail(job, origin(inputs, tensor), "tensor '%s' is of a LoRA adapter, which ck-lora must merge first",
		        stored);
	if (find(inputs, name))
		hf_fail(job, origin(inputs, tensor), "'%s' and '%s' name the same weight",
		        ck_tensor_name(find(inputs, name)->tensor), stored);
	if (!job->failed)
		hf_check(job, ck_map_add(&inputs->places, name, strlen(name), place, job->err));
}

static void free_places(void *inputs)
{
	ck_map_free(&((hf_inputs *)inputs)->places);
}

void hf_index_inputs(hf_job *job)
{
	hf_inputs *inputs = job->inputs = ck_alloc(&job->arena, 1, sizeof *inputs, job->err);
	job->failed = !inputs || ck_arena_defer(&job->arena, free_places, inputs, job->err) < 0;
	if (job->failed)
		return;
	*inputs = (hf_inputs){ .job = job, .count = ck_model_count(job->model) };
	inputs->list = ck_alloc(&job->arena, inputs->count + 1, sizeof *inputs->list, job->err);
	job->failed |= !inputs->list;
	for (size_t i = 0; i < inputs->count && !job->failed; i++)
		index_input(inputs, i);
}

const ck_tensor *hf_find_input(const hf_inputs *inputs, const char *name)
{
	const struct hf_input *input = find(inputs, name);
	return input ? input->tensor : NULL;
}

static const char *shape_text(ck_buffer *text, size_t rank, const uint64_t *shape)
{
	for (size_t i = 0; i < rank; i++)
		ck_put_format(text, "%s%" PRIu64, i ? ", " : "", shape[i]);
	return ck_buffer_text(text);
}

static void check_shape(hf_inputs *inputs, const ck_tensor *tensor, size_t rank, const uint64_t *shape)
{
	if (ck_tensor_rank(tensor) == rank && memcmp(ck_tensor_shape(tensor), shape, rank * sizeof *shape) == 0)
		return;
	ck_buffer has = { 0 }, wants = { 0 };
	hf_fail(inputs->job, origin(inputs, tensor), "tensor '%s' has shape [%s], but config.json implies [%s]",
	        ck_tensor_name(tensor), shape_text(&has, ck_tensor_rank(tensor), ck_tensor_shape(tensor)),
	        shape_text(&wants, rank, shape));
	ck_buffer_free(&has);
	ck_buffer_free(&wants);
}

static void use(hf_inputs *inputs, struct hf_input *input)
{
	size_t place = (size_t)(input - inputs->list);
	inputs->latest = ck_max(place, inputs->latest);
	input->used = true;
}

/* f32 is the one dtype that holds an FP8 weight times its scale as torch computes it. */
static const ck_tensor *runnable(hf_inputs *inputs, const ck_tensor *tensor)
{
	hf_job *job = inputs->job;
	ck_dtype dtype = ck_tensor_dtype(tensor);
	ck_dtype_kind kind = ck_dtype_kind_of(dtype);
	const ck_tensor *scale = ck_tensor_scale(tensor);
	struct hf_input *listed = scale ? find(inputs, plain_name(inputs, ck_tensor_name(scale))) : NULL;
	if (listed)
		use(inputs, listed);
	if (kind != CK_KIND_FLOAT && kind != CK_KIND_BLOCK)
		hf_fail(job, origin(inputs, tensor), "tensor '%s' is %s: integer quantization is not supported",
		        ck_tensor_name(tensor), ck_dtype_name(dtype));
	if (job->failed)
		return NULL;
	if (dtype != CK_F8_E4M3 && dtype != CK_F8_E5M2 && dtype != CK_F64)
		return tensor;
	const ck_tensor *wide = ck_op_cast(job->model, tensor, CK_F32, job->err);
	job->failed = !wide;
	return wide;
}

const ck_tensor *hf_take_input(hf_inputs *inputs, const char *name, size_t rank, const uint64_t *shape)
{
	struct hf_input *input = find(inputs, name);
	if (inputs->job->failed)
		return NULL;
	if (!input) {
		for (size_t i = 0; i < CK_COUNT(spellings); i++)
			if (inputs->respelled >> i & 1)
				name = replace(inputs->job, name, spellings[i].now, spellings[i].old);
		hf_fail(inputs->job, inputs->job->folder, "tensor '%s' is missing, and config.json calls for it", name);
		return NULL;
	}
	use(inputs, input);
	const ck_tensor *tensor = runnable(inputs, input->tensor);
	check_shape(inputs, input->tensor, rank, shape);
	return inputs->job->failed ? NULL : tensor;
}

void hf_emit(hf_inputs *inputs, int layer, const char *name, const ck_tensor *tensor)
{
	hf_add_output(inputs->job, layer, name, tensor, inputs->latest);
	inputs->latest = 0;
}

static bool is_needless(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(needless); i++)
		if (cli_matches(needless[i], name))
			return true;
	return false;
}

/* CK_COUNT(parts) if it is of none. */
static size_t part_of(const char *name)
{
	size_t size = strcspn(name, "."), i = 0;
	while (i < CK_COUNT(parts) && !(strlen(parts[i].word) == size && ck_starts_with(name, parts[i].word)))
		i++;
	return i;
}

void hf_account_for_inputs(hf_inputs *inputs)
{
	hf_job *job = inputs->job;
	size_t left_out[CK_COUNT(parts)] = { 0 };
	for (size_t i = 0; i < inputs->count && !job->failed; i++) {
		const struct hf_input *input = &inputs->list[i];
		if (input->used || is_needless(input->name))
			continue;
		size_t part = part_of(input->name);
		if (part < CK_COUNT(parts))
			left_out[part]++;
		else
			hf_fail(job, origin(inputs, input->tensor),
			        "tensor '%s' has no place in the %s that config.json describes",
			        ck_tensor_name(input->tensor), job->architecture->name);
	}
	for (size_t i = 0; i < CK_COUNT(parts) && !job->failed; i++)
		if (left_out[i])
			cli_note("left out %s (%s): %zu tensor%s", parts[i].word, parts[i].what, left_out[i],
			         ck_plural(left_out[i]));
}
