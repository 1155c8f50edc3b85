/* What the token embedding and the head say of the config. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/own_keys.h"
#include "base/text.h"
#include "cli/cli.h"
#include "like.h"

#define TIE "tie_word_embeddings"
#define NOWHERE SIZE_MAX

static const char *const embeddings[] = { "embed_tokens.weight",        "wte.weight",
	                                  "word_embeddings.weight",     "embed_in.weight",
	                                  "tok_embeddings.weight",      "shared.weight",
	                                  "backbone.embeddings.weight", NULL };
static const char *const heads[] = { "lm_head.weight",
	                             "embed_out.weight",
	                             "head.weight",
	                             "output.weight",
	                             "proj_out.weight",
	                             "output_layer.weight",
	                             "predictions.decoder.weight",
	                             "lm_head.decoder.weight",
	                             NULL };

/* The name is one of these, after any modules that are not in a numbered layer. */
static bool is_named(const char *name, const char *const *names)
{
	for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
		if (dot[1] >= '0' && dot[1] <= '9')
			return false;
	for (; *names; names++) {
		const size_t stem = strlen(name) - strlen(*names);
		if (ck_ends_with(name, *names) && (!stem || name[stem - 1] == '.'))
			return true;
	}
	return false;
}

typedef struct matrix {
	size_t place;  /* of the first so named */
	uint64_t rows; /* 0 if there is none, or several that differ in that */
} matrix;

static int find_matrix(const like_job *job, const char *const *names, matrix *found, ck_error *err)
{
	*found = (matrix){ .place = NOWHERE };
	for (size_t i = 0; i < ck_model_count(job->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const char *name = ck_tensor_plain_name(job->model, tensor, err);
		if (!name)
			return -1;
		if (!is_named(name, names))
			continue;
		if (ck_tensor_scheme(tensor))
			tensor = ck_op_unpack(job->model, tensor, &(ck_error){ 0 });
		const uint64_t rows = tensor && ck_tensor_rank(tensor) == 2 ? ck_tensor_shape(tensor)[0] : 0;
		if (found->place == NOWHERE)
			*found = (matrix){ i, rows };
		else if (rows != found->rows)
			found->rows = 0;
	}
	return 0;
}

static int settle_size(like_job *job, matrix embedding, matrix head, ck_error *err)
{
	if (head.rows && head.rows != embedding.rows) {
		cli_warn("the embedding has %" PRIu64 " rows and the head %" PRIu64 ", so vocab_size is left as it is",
		         embedding.rows, head.rows);
		return 0;
	}
	const char *size = ck_print(&job->arena, err, "%" PRIu64, embedding.rows);
	if (!size)
		return -1;
	/* ChatGLM's models size their embedding by the first. */
	like_set(job, ck_json_get(job->text_config, "padded_vocab_size") ? "padded_vocab_size" : "vocab_size", size);
	return 0;
}

/* Sets tie_word_embeddings in both the text config and the top one: which is read depends on the model's class. */
static void set_tie(like_job *job, bool tied)
{
	json_edit(&job->edits, job->config, TIE, tied ? "true" : "false");
	if (job->text_config != job->config)
		json_edit(&job->edits, job->text_config, TIE, tied ? "true" : "false");
}

static bool says_untied(const ck_json *config)
{
	bool tied;
	return ck_json_bool(ck_json_get(config, TIE), &tied) && !tied;
}

static bool needs_head(const like_job *job)
{
	const char *class = ck_json_string(ck_json_next(ck_json_get(job->config, "architectures"), NULL), NULL);
	return class && (ck_ends_with(class, "ForCausalLM") || ck_ends_with(class, "LMHeadModel") ||
	                 ck_ends_with(class, "ForConditionalGeneration"));
}

/* A head under a name that is not known here still has a row for each token. */
static bool has_unnamed_head(const like_job *job, matrix embedding)
{
	for (size_t i = 0; i < ck_model_count(job->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const char *name = ck_tensor_name(tensor);
		if (job->roles[i] == CK_PACKED_NOT && ck_tensor_rank(tensor) == 2 && !strpbrk(name, "0123456789") &&
		    !strstr(name, "embed") && i != embedding.place && !is_named(name, embeddings) &&
		    ck_tensor_shape(tensor)[0] == embedding.rows)
			return true;
	}
	return false;
}

static void add_to_checksum(void *context, uint64_t first, size_t count, float *values)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t bits;
		memcpy(&bits, &values[i], sizeof bits);
		const uint64_t mixed = ((first + i) << 32 | bits) * 0x9e3779b97f4a7c15U;
		sum += mixed ^ mixed >> 32;
	}
	*(_Atomic uint64_t *)context += sum;
}

static bool passes_through_f32(const ck_tensor *tensor)
{
	return !ck_tensor_scheme(tensor) && (ck_tensor_dtype(tensor) == CK_F32 || ck_tensor_dtype(tensor) == CK_F16 ||
	                                     ck_tensor_dtype(tensor) == CK_BF16);
}

/* A tied checkpoint may store the head too, so only the values tell whether it is tied. They are checksummed as they
 * are written, since reading them now would spool a whole pipe. */
static int compare_while_writing(like_job *job, size_t embedding, size_t head, ck_error *err)
{
	const size_t places[] = { embedding, head };
	for (size_t i = 0; i < CK_COUNT(places); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, places[i]);
		const ck_tensor *summed =
			ck_op_map(job->model, tensor, add_to_checksum, (void *)&job->checksums[i], err);
		if (ck_model_replace(job->model, places[i],
		                     ck_op_cast(job->model, summed, ck_tensor_dtype(tensor), err), err) < 0)
			return -1;
	}
	return 0;
}

void like_settle_tie(like_job *job)
{
	if (job->checksums[0] != job->checksums[1])
		set_tie(job, false);
}

static int settle_stored_head(like_job *job, size_t embedding, size_t head, ck_error *err)
{
	const ck_tensor *a = ck_model_tensor(job->model, embedding), *b = ck_model_tensor(job->model, head);
	if (says_untied(job->text_config) && (says_untied(job->config) || !ck_json_get(job->config, TIE)))
		return 0;
	if (passes_through_f32(a) && passes_through_f32(b))
		return compare_while_writing(job, embedding, head, err);
	if (ck_tensor_dtype(a) != ck_tensor_dtype(b))
		set_tie(job, false);
	return 0;
}

int like_settle_vocabulary(like_job *job, ck_error *err)
{
	matrix embedding, head;
	if (find_matrix(job, embeddings, &embedding, err) < 0 || find_matrix(job, heads, &head, err) < 0 ||
	    (embedding.rows && settle_size(job, embedding, head, err) < 0))
		return -1;
	job->embedding = embedding.rows ? ck_model_tensor(job->model, embedding.place) : NULL;
	if (ck_meta_remove(ck_model_meta(job->model), CK_UNTIED_KEY) && head.place != NOWHERE) {
		set_tie(job, false);
	} else if (job->embedding && head.rows == embedding.rows) {
		return settle_stored_head(job, embedding.place, head.place, err);
	} else if (job->embedding && head.place == NOWHERE && needs_head(job) && !has_unnamed_head(job, embedding)) {
		if (says_untied(job->text_config) || says_untied(job->config))
			cli_warn("the input has no head, so " TIE " is now true: the embedding will serve as one");
		set_tie(job, true);
	}
	return 0;
}
