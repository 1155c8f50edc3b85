/* Follows llama_tensor_get_type in llama.cpp's src/llama-quant.cpp. */
#include <ctype.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/regex.h"
#include "os/io.h"
#include "quantize.h"

#define MAX_FILE_BYTES ((size_t)16 << 20)
#define SPACES " \t\n\r\v\f"

enum { FILE_TYPE_F8_E4M3 = 42, FILE_TYPE_GUESSED = 1024 };

typedef struct pattern {
	const char *text;
	const regex_t *regex;
	ck_dtype dtype;
	bool used;
} pattern;

static size_t pattern_count(const type_flags *flags)
{
	return flags->patterns.size / sizeof(pattern);
}

int parse_ggml_type(const char *name, ck_dtype *dtype, ck_error *err)
{
	if (parse_target(name, dtype, err) < 0)
		return -1;
	return *dtype == KEEP || *dtype == CK_F8_E5M2 ? ck_fail(err, "ggml has no type '%s'", name) : 0;
}

int add_pattern(type_flags *flags, const char *text, ck_error *err)
{
	const char *equals = strchr(text, '=');
	if (!equals || equals == text)
		return ck_fail(err, "'%s' is not REGEX=TYPE", text);
	char *lower = ck_copy(&flags->arena, text, (size_t)(equals - text), err);
	if (!lower)
		return -1;
	for (char *at = lower; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	pattern added = { .text = lower, .regex = cli_compile_regex(&flags->arena, "", lower, "", err) };
	if (!added.regex || parse_ggml_type(equals + 1, &added.dtype, err) < 0)
		return -1;
	ck_put(&flags->patterns, &added, sizeof added);
	return ck_buffer_check(&flags->patterns, err);
}

static int add_words(type_flags *flags, char *text, ck_error *err)
{
	char *rest;
	for (char *word = strtok_r(text, SPACES, &rest); word; word = strtok_r(NULL, SPACES, &rest))
		if (add_pattern(flags, word, err) < 0)
			return -1;
	return 0;
}

int add_pattern_file(type_flags *flags, const char *path, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = ck_read_text_file(path, MAX_FILE_BYTES, &text, err);
	if (status == 0 && strlen(ck_buffer_text(&text)) != text.size)
		status = ck_fail(err, "%s: is not text, with a list of REGEX=TYPE", path);
	if (status == 0 && !text.size)
		cli_warn("%s: is empty", path);
	if (status == 0 && text.size && add_words(flags, text.data, err) < 0)
		status = ck_context(err, "%s", path);
	ck_buffer_free(&text);
	cli_depends_on(path);
	return status;
}

static pattern *first_match(const type_flags *flags, const char *name)
{
	pattern *patterns = (pattern *)flags->patterns.data;
	for (size_t i = 0; i < pattern_count(flags); i++)
		if (regexec(patterns[i].regex, name, 0, NULL, 0) == 0)
			return &patterns[i];
	return NULL;
}

/* Like llama-quantize, counts only the weights that are left to the recipe. So a pattern that takes some layers' attn_v
 * or ffn_down also shifts which of the later ones get more bits. */
static ck_dtype wanted_type(const cast_request *request, type_flags *flags, survey *walk, const ck_tensor *tensor)
{
	const char *name = ck_tensor_name(tensor);
	pattern *match = first_match(flags, name);
	bool yields_to_pattern = match && strcmp(name, "per_layer_token_embd.weight") == 0;
	if (flags->embedding != CK_NO_DTYPE && is_embedding_name(name) && !yields_to_pattern)
		return flags->embedding;
	if (flags->output != CK_NO_DTYPE && is_output_name(name))
		return flags->output;
	if (!is_block(request->dtype))
		return request->dtype;
	if (match) {
		match->used = true;
		return match->dtype;
	}
	if (request->pure)
		return request->dtype;
	uint32_t facts = survey_next(walk, tensor, request->dtype);
	return facts & HEAD && flags->output != CK_NO_DTYPE ? flags->output : recipe_type(request->recipe, facts);
}

/* Notes patterns that match nothing. It is no error: llama-quantize ignores them, and scripts share one list among
 * models. */
static void note_idle_patterns(const type_flags *flags)
{
	const pattern *patterns = (const pattern *)flags->patterns.data, *first = NULL;
	size_t count = 0;
	for (size_t i = 0; i < pattern_count(flags); i++)
		if (!patterns[i].used && !count++)
			first = &patterns[i];
	if (first)
		cli_note("%zu pattern%s decided no tensor's type, such as '%s'", count, ck_plural(count), first->text);
}

int choose_as_llama(casting *job, type_flags *flags, ck_error *err)
{
	const cast_request *request = job->request;
	survey walk;
	if (survey_begin(&walk, job->model, job->architecture, imatrix_count(job->importance), err) < 0)
		return -1;
	for (size_t at = 0; at < job->count; at++) {
		size_t i = job->order[at];
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const char *name = ck_tensor_name(tensor);
		if (job->is_spared[i] || !casting_is_weight(job, i) || !ck_ends_with(name, "weight") ||
		    (flags->leave_output && is_output_name(name)))
			continue;
		choose_fitted(job, i, wanted_type(request, flags, &walk, tensor));
		job->needs_entry[i] = recipe_needs_importance(request->recipe, name, job->types[i]);
	}
	note_idle_patterns(flags);
	return 0;
}

int refuse_requantizing(const casting *job, ck_error *err)
{
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		if (job->types[i] != KEEP && is_block(ck_tensor_dtype(tensor)))
			return ck_fail(
				err,
				"tensor '%s' is %s already: start from the float model, or give --allow-requantize",
				ck_tensor_name(tensor), ck_dtype_name(ck_tensor_dtype(tensor)));
	}
	return 0;
}

uint64_t copied_file_type(const casting *job)
{
	uint64_t stated;
	if (ck_value_uint(ck_meta_get(ck_model_meta(job->model), "general.file_type"), &stated))
		return stated;
	size_t counts[UINT8_MAX + 1] = { 0 }, most = 0;
	ck_dtype commonest = CK_F32;
	for (size_t at = 0; at < job->count; at++) {
		ck_dtype dtype = ck_tensor_dtype(ck_model_tensor(job->model, job->order[at]));
		if (++counts[(uint8_t)dtype] > most) {
			most++;
			commonest = dtype;
		}
	}
	if (commonest == CK_F8_E4M3)
		return FILE_TYPE_F8_E4M3 | FILE_TYPE_GUESSED;
	const recipe *named = commonest == CK_MXFP4 ? NULL : recipe_find(ck_dtype_name(commonest));
	return (named ? named->file_type : 0) | FILE_TYPE_GUESSED;
}

void type_flags_free(type_flags *flags)
{
	ck_buffer_free(&flags->patterns);
	ck_arena_free(&flags->arena);
}
