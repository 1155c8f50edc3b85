/* A checkpoint with a tied head stores one tensor for two modules, and an adapter may change them apart. */
#include "base/bytes.h"
#include "base/own_keys.h"
#include "base/text.h"
#include "cli/cli.h"
#include "merge.h"

#define HEAD "lm_head.weight"

/* LORA_NO_TARGET unless there is exactly one. */
static size_t find_embedding(const ck_model *model)
{
	static const char *const names[] = { "embed_tokens.weight", "wte.weight", "word_embeddings.weight" };
	size_t found = LORA_NO_TARGET, count = 0;
	for (size_t i = 0; i < ck_model_count(model); i++)
		for (size_t j = 0; j < CK_COUNT(names); j++)
			if (ck_ends_with(ck_tensor_name(ck_model_tensor(model, i)), names[j])) {
				found = i;
				count++;
			}
	return count == 1 ? found : LORA_NO_TARGET;
}

/* Under its usual name, or as any top-level module of the embedding's shape. */
static bool has_head(const ck_model *model, const ck_tensor *embedding)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		const char *name = ck_tensor_name(tensor);
		if (ck_ends_with(name, HEAD) || (tensor != embedding && strchr(name, '.') == strrchr(name, '.') &&
		                                 lora_same_shape(tensor, embedding)))
			return true;
	}
	return false;
}

/* A module in modules_to_save is a copy; any other saved tensor is the storage that both share. */
static const ck_tensor *shared_storage(const lora_adapter *lora, const lora_change *update)
{
	return lora_config_saves(&lora->config, update->name) ? update->original : update->saved;
}

static int can_stay_tied(const lora_change *input, const lora_change *head, ck_error *err)
{
	if (input->a || head->a || head->rows != input->rows || !input->saved != !head->saved)
		return 0;
	return input->saved == head->saved ? 1 : lora_same_bytes(input->saved, head->saved, err);
}

static lora_change *add_change(lora_adapter *lora, const char *name, size_t target)
{
	lora->changes[lora->count] = (lora_change){ .name = name, .target = target };
	return &lora->changes[lora->count++];
}

/* Whether a head that the base stores is a copy of its embedding: 1 or 0, or -1. */
static int is_stored_copy(const ck_model *model, const lora_change *input, size_t head, ck_error *err)
{
	const char *format = ck_model_format(model);
	if (!format || strcmp(format, "stream") != 0)
		return lora_same_bytes(ck_model_tensor(model, head), ck_model_tensor(model, input->target), err);
	cli_warn(HEAD " is taken to be untied, and keeps its rows; given the base's files, ck-lora would check");
	return 0;
}

/* Retrained rows are in the storage that a tied head shares, so such a head gets them too. */
static int share_rows(lora_adapter *lora, const ck_model *model, const lora_change *input, lora_change *head,
                      ck_error *err)
{
	size_t stored = 0;
	while (stored < ck_model_count(model) && !ck_ends_with(ck_tensor_name(ck_model_tensor(model, stored)), HEAD))
		stored++;
	const bool is_stored = stored < ck_model_count(model);
	if (head ? lora_config_saves(&lora->config, HEAD) : !is_stored)
		return 0;
	int tied = 1;
	if (head && head->rows) /* once tokens are added, PEFT saves the shared rows under both names */
		tied = head->row_numbers && head->row_numbers != input->row_numbers
		               ? 0
		               : lora_same_bytes(head->rows, input->rows, err);
	else if (is_stored)
		tied = is_stored_copy(model, input, stored, err);
	if (tied <= 0)
		return tied;
	if (!head) {
		head = add_change(lora, HEAD, stored);
		head->saved = input->saved;
	}
	head->rows = input->rows;
	head->row_numbers = input->row_numbers;
	return 0;
}

int settle_tying(lora_adapter *lora, ck_model *model, ck_error *err)
{
	size_t index = find_embedding(model);
	lora_change *input = NULL, *head = NULL;
	for (size_t i = 0; i < lora->count; i++) {
		if (lora->changes[i].target == index)
			input = &lora->changes[i];
		if (strcmp(lora->changes[i].name, HEAD) == 0)
			head = &lora->changes[i];
	}
	if (index != LORA_NO_TARGET && input && input->rows) {
		int status = share_rows(lora, model, input, head, err);
		if (status < 0 || !head)
			return status;
	}
	if (index == LORA_NO_TARGET || !(head || (input && lora->config.causal && !lora->config.keeps_tying)))
		return 0;
	const ck_tensor *embedding = ck_model_tensor(model, index);
	if (has_head(model, embedding))
		return ck_meta_set_uint(ck_model_meta(model), CK_UNTIED_KEY, CK_VALUE_BOOL, 1, err);

	input = input ? input : add_change(lora, ck_tensor_name(embedding), index);
	head = head ? head : add_change(lora, HEAD, LORA_NO_TARGET);
	if (!head->saved)
		head->saved = shared_storage(lora, input);
	if (!input->saved)
		input->saved = shared_storage(lora, head);
	int tied = can_stay_tied(input, head, err);
	if (tied) {
		*head = lora->changes[--lora->count];
		return tied < 0 ? -1 : 0;
	}
	cli_warn(
		"the adapter treats the embedding and the head apart, so " HEAD " is added; "
		"the merged model's config.json needs \"tie_word_embeddings\": false, which ck-pack-safetensors --like sets");
	head->target = ck_model_count(model);
	if (ck_model_add(model, HEAD, embedding, err) < 0)
		return -1;
	return ck_meta_set_uint(ck_model_meta(model), CK_UNTIED_KEY, CK_VALUE_BOOL, 1, err);
}
