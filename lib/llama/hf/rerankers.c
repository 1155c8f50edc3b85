/* A reranker that is a causal language model can be recognised only by its name, and scores with the logits of two
 * tokens. */
#include <string.h>
#include <strings.h>

#include "embedders.h"
#include "llama/tokenizer/tokenizer.h"
#include "os/io.h"

enum { MAX_CARD_BYTES = 64 << 20 };

static bool heads_card(hf_job *job, const char *name)
{
	const char *path = hf_find_file(job, "README.md");
	ck_buffer card = { 0 };
	if (path)
		hf_check(job, ck_read_text_file(path, MAX_CARD_BYTES, &card, job->err));
	hf_spend(job, 1000 + card.size / 256);
	bool found = strcasestr(ck_buffer_text(&card), hf_print(job, "# %s", name));
	ck_buffer_free(&card);
	return found;
}

hf_value hf_query_named(hf_job *job, const hf_value *arguments)
{
	const char *name = hf_as_text(job, *arguments), *own;
	size_t size;
	if (ck_value_string(ck_meta_get(ck_model_meta(job->model), "general.name"), &own, &size) &&
	    strcasestr(hf_print(job, "%.*s", (int)ck_min(size, 4096), own), name))
		return hf_bool(true);
	return hf_bool(strcasestr(hf_text(job->config, "_name_or_path", ""), name) || heads_card(job, name));
}

hf_value hf_query_token_id(hf_job *job, const hf_value *arguments)
{
	const char *text = hf_as_text(job, *arguments);
	uint64_t id;
	bool found = hf_spend(job, 10000) && hf_token_id(ck_model_meta(job->model), text, &id);
	return found ? hf_number((double)id) : (hf_value){ 0 };
}
