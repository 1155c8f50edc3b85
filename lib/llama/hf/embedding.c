/* The token embedding, and the head that may be tied to it. */
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "inputs.h"

#define HEAD "lm_head.weight"

/* A wrapper and its text_config each have the setting, and versions of transformers heed different ones. */
static bool may_be_tied(const hf_job *job)
{
	return hf_is_true(hf_setting(job, "tie_word_embeddings")) ||
	       hf_is_true(hf_member(job->wrapper, "tie_word_embeddings"));
}

/* False on failure too. */
static bool same_values(hf_job *job, const ck_tensor *a, const ck_tensor *b)
{
	enum { STEP = 1 << 17 };
	if (ck_tensor_dtype(a) != ck_tensor_dtype(b) && (!(a = hf_to_f32(job, a)) || !(b = hf_to_f32(job, b))))
		job->failed = true;
	char *bytes = job->failed ? NULL : ck_alloc(&job->arena, 2, STEP, job->err);
	job->failed = !bytes;
	for (uint64_t at = 0; bytes && at < ck_tensor_bytes(a); at += STEP) {
		size_t size = ck_min(ck_tensor_bytes(a) - at, STEP);
		job->failed = ck_tensor_read(a, at, size, bytes, job->err) < 0 ||
		              ck_tensor_read(b, at, size, bytes + STEP, job->err) < 0;
		if (job->failed || memcmp(bytes, bytes + STEP, size) != 0)
			return false;
	}
	return !job->failed;
}

static bool is_bare_class(const hf_job *job)
{
	const char *class = hf_class_name(job);
	return class && ck_ends_with(class, "Model") && !ck_ends_with(class, "HeadModel");
}

static bool is_copy(hf_job *job, const ck_tensor *head, const ck_tensor *embedding)
{
	if (ck_tensor_present(head) && ck_tensor_present(embedding))
		return same_values(job, head, embedding);
	if (may_be_tied(job))
		cli_warn(HEAD " or the embedding came without its bytes, so they are taken to be tied, unchecked");
	return may_be_tied(job);
}

/* As in transformers 5, a stored head that differs from the embedding is used, whatever config.json says. */
static void map_stored_head(hf_inputs *inputs, const ck_tensor *embedding)
{
	hf_job *job = inputs->job;
	const ck_tensor *head = hf_take_input(inputs, HEAD, 2, ck_tensor_shape(embedding));
	bool may_be_copy = !job->untied && (may_be_tied(job) || job->architecture->always_tied);
	if (!head || (may_be_copy && is_copy(job, head, embedding))) {
		inputs->latest = 0;
		return;
	}
	if (job->architecture->always_tied)
		hf_fail(job, job->folder, HEAD " differs from the embedding, and llama.cpp always ties them for %s",
		        job->architecture->name);
	if (may_be_copy && !job->failed)
		cli_warn("%s: tie_word_embeddings is true, but " HEAD " differs from the embedding, so both are kept",
		         job->config_path);
	hf_emit(inputs, -1, "output.weight", head);
}

/* Without output.weight llama.cpp quietly uses the embedding, which is right only if the two are tied. */
static void map_head(hf_inputs *inputs, const ck_tensor *embedding)
{
	hf_job *job = inputs->job;
	if (hf_find_input(inputs, HEAD))
		map_stored_head(inputs, embedding);
	else if (!may_be_tied(job) && (job->pools || is_bare_class(job)))
		cli_warn("%s: the model has no " HEAD ", so it can make embeddings but not text", job->folder);
	else if (!may_be_tied(job))
		hf_fail(job, job->folder, "tensor '" HEAD "' is missing, and tie_word_embeddings is false");
}

void hf_map_embedding(hf_job *job)
{
	hf_inputs *inputs = job->inputs;
	const char *from = job->architecture->embedding;
	/* safetensors keeps just one of two tied tensors, and some savers pick the head. */
	bool only_head = !hf_find_input(inputs, from) && hf_find_input(inputs, HEAD) && may_be_tied(job);
	const ck_tensor *stored = hf_find_input(inputs, from = only_head ? HEAD : from);
	/* The rows count, not vocab_size, which fine-tuning often leaves behind. */
	job->size[HF_VOCAB] = stored && ck_tensor_rows(stored) ? ck_tensor_rows(stored) : 1;
	const ck_tensor *embedding =
		hf_take_input(inputs, from, 2, (uint64_t[]){ job->size[HF_VOCAB], job->size[HF_HIDDEN] });
	hf_emit(inputs, -1, "token_embd.weight", embedding);
	hf_put_uint(job, "vocab_size", job->size[HF_VOCAB]);
	if (embedding && !only_head && !job->architecture->headless)
		map_head(inputs, embedding);
}
