#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "llama/cast/keys.h"
#include "quantize.h"

static size_t layer_count(const pruning *cut)
{
	return cut->layers.size / sizeof(uint64_t);
}

/* How many of the pruned layers lie below `layer`. */
static size_t pruned_below(const pruning *cut, uint64_t layer, bool *is_pruned)
{
	const uint64_t *layers = (const uint64_t *)cut->layers.data;
	size_t below = 0;
	while (below < layer_count(cut) && layers[below] < layer)
		below++;
	*is_pruned = below < layer_count(cut) && layers[below] == layer;
	return below;
}

int prune_add(pruning *cut, const char *list, ck_error *err)
{
	for (const char *at = list;; at++) {
		char *end;
		at += strspn(at, " ");
		uint64_t layer = strtoull(at, &end, 10);
		end += strspn(end, " ");
		if (!isdigit((uint8_t)*at) || (*end && *end != ',') || layer > INT32_MAX)
			return ck_fail(err, "'%s' is not a list of layers, such as 20,21,22", list);
		bool listed;
		size_t place = pruned_below(cut, layer, &listed);
		if (!listed) {
			if (!ck_put_zeros(&cut->layers, sizeof layer))
				return ck_fail_memory(err);
			uint64_t *layers = (uint64_t *)cut->layers.data;
			memmove(layers + place + 1, layers + place, (layer_count(cut) - 1 - place) * sizeof layer);
			layers[place] = layer;
		}
		at = end;
		if (!*at)
			return 0;
	}
}

/* The digits in the first "blk.N." of a name, which may have a prefix, as an encoder's has; or NULL. */
static const char *find_layer(const char *name)
{
	for (const char *at = name; (at = strstr(at, "blk."));) {
		at += strlen("blk.");
		size_t digits = strspn(at, "0123456789");
		if (digits && digits < 10 && at[digits] == '.')
			return at;
	}
	return NULL;
}

static int renumber(pruning *cut, ck_model *model, size_t index, bool *keep, ck_error *err)
{
	const char *name = ck_tensor_name(ck_model_tensor(model, index)), *digits = find_layer(name);
	*keep = true;
	if (!digits)
		return 0;
	char *rest;
	bool is_pruned;
	uint64_t layer = strtoull(digits, &rest, 10);
	layer -= pruned_below(cut, layer, &is_pruned);
	if (is_pruned) {
		*keep = false;
		return 0;
	}
	cut->layers_left = ck_max(cut->layers_left, layer + 1);
	const char *renamed = ck_print(&cut->arena, err, "%.*s%" PRIu64 "%s", (int)(digits - name), name, layer, rest);
	return renamed ? ck_model_rename(model, index, renamed, err) : -1;
}

int prune_tensors(pruning *cut, ck_model *model, ck_error *err)
{
	size_t count = ck_model_count(model), kept = 0;
	if (!layer_count(cut))
		return 0;
	bool *keep = ck_alloc(&cut->arena, count, sizeof *keep, err);
	if (!keep || !(cut->former_names = (const char **)ck_alloc(&cut->arena, count, sizeof(char *), err)))
		return -1;
	for (size_t i = 0; i < count; i++) {
		cut->former_names[kept] = ck_tensor_name(ck_model_tensor(model, i));
		if (renumber(cut, model, i, &keep[i], err) < 0)
			return -1;
		kept += keep[i];
	}
	if (kept == count)
		cli_warn("--prune-layers names no layer that the model has");
	ck_model_keep(model, keep);
	return 0;
}

int prune_describe(pruning *cut, ck_meta *meta, const char *architecture, ck_error *err)
{
	if (!layer_count(cut))
		return 0;
	const char *key = ck_print(&cut->arena, err, "%s.block_count", architecture);
	if (!key)
		return -1;
	uint64_t before;
	bool shrinks = ck_value_uint(ck_meta_get(meta, key), &before) && before > cut->layers_left;
	for (size_t i = 0; shrinks && i < ck_meta_count(meta); i++)
		if (ck_starts_with(ck_meta_key(meta, i), architecture) &&
		    ck_value_count(ck_meta_value(meta, i)) == before)
			cli_warn("%s still has a value for each of the %" PRIu64
			         " layers, as llama-quantize leaves it; shorten it with ck-meta",
			         ck_meta_key(meta, i), before);
	return append_u32(meta, key, cut->layers_left, err);
}

void prune_free(pruning *cut)
{
	ck_buffer_free(&cut->layers);
	ck_arena_free(&cut->arena);
}
