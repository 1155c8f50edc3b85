/* A checkpoint with a tied head stores one tensor for two modules, and an adapter may change them apart. */
#include "adapter.h"
#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"

#define HEAD "lm_head.weight"
/* Tells ck-hf to believe the tensors over config.json. */
#define UNTIED_KEY "ck.untied_head"

/* NO_TARGET unless there is exactly one. */
static size_t find_embedding(const ck_model *model)
{
	static const char *const names[] = { "embed_tokens.weight", "wte.weight", "word_embeddings.weight" };
	size_t found = NO_TARGET, count = 0;
	for (size_t i = 0; i < ck_model_count(model); i++)
		for (size_t j = 0; j < CK_COUNT(names); j++)
			if (ck_ends_with(ck_tensor_name(ck_model_tensor(model, i)), names[j])) {
				found = i;
				count++;
			}
	return count == 1 ? found : NO_TARGET;
}

/* Under its usual name, or as any top-level module of the embedding's shape. */
static bool has_head(const ck_model *model, const ck_tensor *embedding)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		const char *name = ck_tensor_name(tensor);
		if (ck_ends_with(name, HEAD) ||
		    (tensor != embedding && strchr(name, '.') == strrchr(name, '.') && same_shape(tensor, embedding)))
			return true;
	}
	return false;
}

/* A module in modules_to_save is a copy; any other saved tensor is the storage that both share. */
static const ck_tensor *shared_storage(const adapter *lora, const change *update)
{
	return config_saves(&lora->config, update->name) ? update->original : update->saved;
}

static int can_stay_tied(const change *input, const change *head, ck_error *err)
{
	if (input->a || head->a || !input->saved || !head->saved)
		return 0;
	return input->saved == head->saved ? 1 : same_bytes(input->saved, head->saved, err);
}

static change *add_change(adapter *lora, const char *name, size_t target)
{
	lora->changes[lora->count] = (change){ .name = name, .target = target };
	return &lora->changes[lora->count++];
}

int settle_tying(adapter *lora, ck_model *model, ck_error *err)
{
	size_t index = find_embedding(model);
	change *input = NULL, *head = adapter_find(lora, HEAD);
	for (size_t i = 0; i < lora->count; i++)
		if (lora->changes[i].target == index)
			input = &lora->changes[i];
	if (index == NO_TARGET || !(head || (input && lora->config.causal && !lora->config.keeps_tying)))
		return 0;
	const ck_tensor *embedding = ck_model_tensor(model, index);
	if (has_head(model, embedding))
		return ck_meta_set_uint(ck_model_meta(model), UNTIED_KEY, CK_VALUE_BOOL, 1, err);

	input = input ? input : add_change(lora, ck_tensor_name(embedding), index);
	head = head ? head : add_change(lora, HEAD, NO_TARGET);
	if (!head->saved)
		head->saved = shared_storage(lora, input);
	if (!input->saved)
		input->saved = shared_storage(lora, head);
	int tied = can_stay_tied(input, head, err);
	if (tied) {
		*head = lora->changes[--lora->count];
		return tied < 0 ? -1 : 0;
	}
	cli_warn("the adapter treats the embedding and the head apart, so " HEAD " is added; "
	         "the merged model's config.json needs \"tie_word_embeddings\": false");
	head->target = ck_model_count(model);
	if (ck_model_add(model, HEAD, embedding, err) < 0)
		return -1;
	return ck_meta_set_uint(ck_model_meta(model), UNTIED_KEY, CK_VALUE_BOOL, 1, err);
}
