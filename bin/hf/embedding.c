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

static bool must_be_tied(const hf_job *job)
{
	const ck_json *outer = hf_member(job->wrapper, "tie_word_embeddings");
	return !job->untied && hf_is_true(hf_setting(job, "tie_word_embeddings")) && (!outer || hf_is_true(outer));
}

/* False on failure too. A tensor listed without its bytes is taken on trust. */
static bool same_values(hf_job *job, const ck_tensor *a, const ck_tensor *b)
{
	enum { STEP = 1 << 17 };
	if (!ck_tensor_present(a) || !ck_tensor_present(b))
		return true;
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

/* Without output.weight llama.cpp quietly uses the embedding, which is right only if the two are tied. */
static void map_head(hf_inputs *inputs, const ck_tensor *embedding)
{
	hf_job *job = inputs->job;
	if (hf_find_input(inputs, HEAD)) {
		const ck_tensor *head = hf_take_input(inputs, HEAD, 2, ck_tensor_shape(embedding));
		if (!must_be_tied(job) && job->architecture->always_tied)
			hf_fail(job, job->folder, HEAD " is not tied to the embedding, as llama.cpp needs for %s",
			        job->architecture->name);
		else if (!must_be_tied(job))
			hf_emit(inputs, -1, "output.weight", head);
		else if (head && !same_values(job, head, embedding))
			hf_refuse(job, "tie_word_embeddings is true, but " HEAD
			               " differs from the embedding; set it to false to keep both");
		inputs->latest = 0;
	} else if (!may_be_tied(job) && (job->pools || is_bare_class(job))) {
		cli_warn("%s: the model has no " HEAD ", so it can make embeddings but not text", job->folder);
	} else if (!may_be_tied(job)) {
		hf_fail(job, job->folder, "tensor '" HEAD "' is missing, and tie_word_embeddings is false");
	}
}

void hf_map_embedding(hf_inputs *inputs)
{
	hf_job *job = inputs->job;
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
