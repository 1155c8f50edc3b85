/* A checkpoint and the model that loads it may differ by a prefix: GPT-2's file lacks "transformer.", and an adapter
 * trained without the head lacks "model.". One such difference is allowed for the whole adapter. */
#include "base/bytes.h"
#include "base/text.h"
#include "ck/experimental/packed.h"
#include "merge.h"

/* transformers moves the text model of a multimodal checkpoint as it loads it. */
static const renaming known_moves[] = {
	{ "model.language_model.", "language_model.model." },
	{ "language_model.model.", "model.language_model." },
	{ "model.", "model.language_model." },
	{ "model.", "language_model.model." },
};

/* It also renames the parts of some mixtures of experts. */
static const renaming older_spellings[] = {
	{ ".mlp.", ".block_sparse_moe." },
	{ ".experts.gate_up_proj", ".input_linear.weight" },
	{ ".experts.down_proj", ".output_linear.weight" },
};

static size_t find_renamed(matcher *match, const char *name, renaming prefix)
{
	size_t index;
	if (!prefix.from || !ck_starts_with(name, prefix.from))
		return LORA_NO_TARGET;
	match->name.size = 0;
	ck_put_format(&match->name, "%s%s", prefix.to, name + strlen(prefix.from));
	return ck_map_get(&match->base, ck_buffer_text(&match->name), match->name.size, &index) ? index
	                                                                                        : LORA_NO_TARGET;
}

static size_t find_spelled(matcher *match, const char *name)
{
	size_t index = find_renamed(match, name, (renaming){ "", "" });
	return index == LORA_NO_TARGET ? find_renamed(match, name, match->prefix) : index;
}

size_t find_in_base(matcher *match, const char *name)
{
	size_t index = find_spelled(match, name);
	for (size_t i = 0; i < CK_COUNT(older_spellings) && index == LORA_NO_TARGET; i++) {
		const char *at = strstr(name, older_spellings[i].from);
		if (!at)
			continue;
		match->respelled.size = 0;
		ck_put(&match->respelled, name, (size_t)(at - name));
		ck_put_format(&match->respelled, "%s%s", older_spellings[i].to, at + strlen(older_spellings[i].from));
		index = find_spelled(match, ck_buffer_text(&match->respelled));
	}
	return index;
}

static int find_extra_prefix(matcher *match, lora_adapter *lora, ck_model *model, const char *name, ck_error *err)
{
	const char *found = NULL;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *candidate = ck_tensor_plain_name(model, ck_model_tensor(model, i), err);
		if (!candidate)
			return -1;
		const char *dot = strchr(candidate, '.');
		if (!dot || strcmp(dot + 1, name) != 0)
			continue;
		if (found)
			return ck_fail(err, "%s: '%s' could be the input's '%s' or '%s'", lora->path, name, found,
			               candidate);
		found = candidate;
	}
	if (!found)
		return 0;
	match->prefix = (renaming){ "", ck_copy(&lora->arena, found, strlen(found) - strlen(name), err) };
	return match->prefix.to ? 0 : -1;
}

static int infer_prefix(matcher *match, lora_adapter *lora, ck_model *model, const char *name, ck_error *err)
{
	for (size_t i = 0; i < CK_COUNT(known_moves); i++)
		if (find_renamed(match, name, known_moves[i]) != LORA_NO_TARGET) {
			match->prefix = known_moves[i];
			return 0;
		}
	const char *dot = strchr(name, '.');
	renaming shorter = { ck_copy(&lora->arena, name, dot ? (size_t)(dot + 1 - name) : 0, err), "" };
	if (!shorter.from)
		return -1;
	if (find_renamed(match, name, shorter) == LORA_NO_TARGET)
		return find_extra_prefix(match, lora, model, name, err);
	match->prefix = shorter;
	return 0;
}

static bool is_unmatched(matcher *match, const lora_change *update)
{
	return update->a && find_in_base(match, update->name) == LORA_NO_TARGET &&
	       (!update->experts || find_in_base(match, first_expert_name(match, update)) == LORA_NO_TARGET);
}

static int match_all(matcher *match, lora_adapter *lora, ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *name = ck_tensor_plain_name(model, ck_model_tensor(model, i), err);
		if (!name || ck_map_add(&match->base, name, strlen(name), i, err) < 0)
			return -1;
	}
	/* The longest name is that of a layer deep within the model, and never that of a head beside it. */
	const lora_change *longest = NULL;
	for (const lora_change *update = lora->changes; update < lora->changes + lora->count; update++)
		if ((!longest || strlen(update->name) > strlen(longest->name)) && is_unmatched(match, update))
			longest = update;
	if (longest && infer_prefix(match, lora, model, longest->name, err) < 0)
		return -1;
	if (longest && longest->experts && !match->prefix.from &&
	    infer_prefix(match, lora, model, first_expert_name(match, longest), err) < 0)
		return -1;
	for (size_t i = 0; i < lora->count; i++)
		lora->changes[i].target = find_in_base(match, lora->changes[i].name);
	return match_experts(match, lora, model, err);
}

int match_names(lora_adapter *lora, ck_model *model, ck_error *err)
{
	matcher match = { 0 };
	ck_buffer *texts[] = { &match.name, &match.respelled, &match.expert };
	int status = match_all(&match, lora, model, err);
	for (size_t i = 0; i < CK_COUNT(texts); i++) {
		status = status < 0 ? -1 : ck_buffer_check(texts[i], err);
		ck_buffer_free(texts[i]);
	}
	ck_map_free(&match.base);
	return status;
}
