/* A checkpoint and the model that loads it may differ by a prefix: GPT-2's file lacks "transformer.", and an adapter
 * trained without the head lacks "model.". One such difference is allowed for the whole adapter. */
#include "adapter.h"
#include "base/bytes.h"
#include "base/text.h"

typedef struct renaming {
	const char *from, *to;
} renaming;

/* transformers moves the text model of a multimodal checkpoint as it loads it. */
static const renaming known_moves[] = {
	{ "model.language_model.", "language_model.model." },
	{ "language_model.model.", "model.language_model." },
	{ "model.", "model.language_model." },
	{ "model.", "language_model.model." },
};

typedef struct matcher {
	ck_map base;
	ck_buffer name;
	renaming prefix; /* `from` is NULL until it is known */
} matcher;

static size_t find_renamed(matcher *match, const char *name, renaming prefix)
{
	size_t index;
	if (!prefix.from || !ck_starts_with(name, prefix.from))
		return NO_TARGET;
	match->name.size = 0;
	ck_put_format(&match->name, "%s%s", prefix.to, name + strlen(prefix.from));
	return ck_map_get(&match->base, ck_buffer_text(&match->name), match->name.size, &index) ? index : NO_TARGET;
}

static int find_extra_prefix(matcher *match, adapter *lora, const ck_model *model, const char *name, ck_error *err)
{
	const char *found = NULL;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *candidate = ck_tensor_name(ck_model_tensor(model, i)), *dot = strchr(candidate, '.');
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

static int infer_prefix(matcher *match, adapter *lora, const ck_model *model, const char *name, ck_error *err)
{
	for (size_t i = 0; i < CK_COUNT(known_moves); i++)
		if (find_renamed(match, name, known_moves[i]) != NO_TARGET) {
			match->prefix = known_moves[i];
			return 0;
		}
	const char *dot = strchr(name, '.');
	renaming shorter = { ck_copy(&lora->arena, name, dot ? (size_t)(dot + 1 - name) : 0, err), "" };
	if (!shorter.from)
		return -1;
	if (find_renamed(match, name, shorter) == NO_TARGET)
		return find_extra_prefix(match, lora, model, name, err);
	match->prefix = shorter;
	return 0;
}

static int match_all(matcher *match, adapter *lora, const ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		if (ck_map_add(&match->base, name, strlen(name), i, err) < 0)
			return -1;
	}
	/* The longest name is that of a layer deep within the model, and never that of a head beside it. */
	const char *longest = "";
	for (size_t i = 0; i < lora->count; i++) {
		lora->changes[i].target = find_renamed(match, lora->changes[i].name, (renaming){ "", "" });
		if (lora->changes[i].target == NO_TARGET && lora->changes[i].a &&
		    strlen(lora->changes[i].name) > strlen(longest))
			longest = lora->changes[i].name;
	}
	if (*longest && infer_prefix(match, lora, model, longest, err) < 0)
		return -1;
	for (size_t i = 0; i < lora->count; i++)
		if (lora->changes[i].target == NO_TARGET)
			lora->changes[i].target = find_renamed(match, lora->changes[i].name, match->prefix);
	return ck_buffer_check(&match->name, err);
}

int match_names(adapter *lora, const ck_model *model, ck_error *err)
{
	matcher match = { 0 };
	int status = match_all(&match, lora, model, err);
	ck_map_free(&match.base);
	ck_buffer_free(&match.name);
	return status;
}
