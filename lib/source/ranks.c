/* Meta's consolidated.NN.pth: one file for each rank of a tensor-parallel model. All have the same names, and each has
 * a slice of every matrix. The files do not say along which axis, so that goes by name, as in Meta's Llama code. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "os/path.h"
#include "source/source.h"

enum { MAX_RANKS = 100, MOST_KV_HEADS = 8 };

typedef enum split { ROWS, COLUMNS, KV_HEADS, EMBEDDING, REPEATED, UNKNOWN } split;

typedef struct ranks {
	ck_scope *scope;
	const ck_loaded *files[MAX_RANKS];
	size_t count;
	uint64_t width;  /* of the model */
	size_t kv_ranks; /* the ranks that share each key and value head */
} ranks;

static split split_of(const char *name)
{
	static const struct {
		char suffix[24];
		uint8_t split;
	} splits[] = {
		{ ".attention.wq.weight", ROWS },
		{ ".attention.wk.weight", KV_HEADS },
		{ ".attention.wv.weight", KV_HEADS },
		{ ".attention.wo.weight", COLUMNS },
		{ ".feed_forward.w1.weight", ROWS },
		{ ".feed_forward.w3.weight", ROWS },
		{ ".feed_forward.w2.weight", COLUMNS },
		{ "_norm.weight", REPEATED },
		{ ".freqs", REPEATED },
	};
	if (strcmp(name, "norm.weight") == 0)
		return REPEATED;
	if (strcmp(name, "output.weight") == 0)
		return ROWS;
	if (strcmp(name, "tok_embeddings.weight") == 0)
		return EMBEDDING;
	for (size_t i = 0; i < CK_COUNT(splits); i++)
		if (ck_ends_with(name, splits[i].suffix))
			return splits[i].split;
	return UNKNOWN;
}

static const char *leaf_of(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

int ck_rank_of_file(const char *path)
{
	static const char stem[] = "consolidated.";
	const char *leaf = leaf_of(path), *digits = ck_starts_with(leaf, stem) ? leaf + strlen(stem) : "";
	if (strspn(digits, "0123456789") != 2 || (strcmp(digits + 2, ".pth") != 0 && strcmp(digits + 2, ".pt") != 0))
		return -1;
	return 10 * (digits[0] - '0') + digits[1] - '0';
}

/* With more ranks than key and value heads, as in Llama 3.1 405B's 16, neighbouring ranks hold the same head. */
static int count_kv_ranks(ranks *set, ck_error *err)
{
	const char *first = set->files[0]->name;
	ck_arena *arena = &set->scope->arena;
	const char *path = ck_print(arena, err, "%.*sparams.json", (int)(leaf_of(first) - first), first);
	set->kv_ranks = 1;
	if (!path)
		return -1;
	if (set->count <= MOST_KV_HEADS && !ck_path_exists(path))
		return 0;
	const ck_json *params = ck_json_load(arena, path, err);
	if (!params || ck_scope_list_file(set->scope, path, err) < 0)
		return -1;
	uint64_t heads;
	if (!ck_json_uint(ck_json_get(params, "n_kv_heads"), &heads) || heads >= set->count)
		return 0;
	if (!heads || set->count % heads)
		return ck_fail(err, "%s: %" PRIu64 " key and value heads cannot be spread over %zu ranks", path, heads,
		               set->count);
	set->kv_ranks = set->count / heads;
	return 0;
}

static bool alike(const ck_tensor *a, const ck_tensor *b)
{
	return b && b->data && a->dtype == b->dtype && a->rank == b->rank &&
	       memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

static ck_tensor *join_tensor(const ranks *set, ck_tensor *first, ck_error *err)
{
	split how = split_of(first->name);
	if (how == UNKNOWN || (how != REPEATED && first->rank != 2)) {
		ck_fail(err, "ck does not know along which axis the ranks split it; it joins only Llama's layout");
		return NULL;
	}
	if (how == EMBEDDING) /* Llama 1 and 2 split the width, and Llama 3 the vocabulary */
		how = first->shape[1] == set->width ? ROWS : COLUMNS;
	ck_blob *slices[MAX_RANKS];
	size_t count = 0;
	for (size_t i = 0; i < set->count; i++) {
		const ck_tensor *slice = ck_manifest_find(set->files[i]->manifest, first->name);
		if (!alike(first, slice)) {
			ck_fail(err, "%s does not have it in the same type and shape", set->files[i]->name);
			return NULL;
		}
		if (how != KV_HEADS || i % set->kv_ranks == 0)
			slices[count++] = slice->data;
	}
	if (how == REPEATED)
		return first;
	uint64_t shape[] = { first->shape[0], first->shape[1] };
	shape[how == COLUMNS] *= count;
	ck_tensor *whole = ck_tensor_new(&set->scope->arena, first->dtype, 2, shape, err);
	if (!whole)
		return NULL;
	whole->name = first->name;
	whole->origin = first->origin;
	whole->data = ck_blob_joined(set->scope, slices, count, how == COLUMNS ? shape[0] : 1, err);
	return whole->data ? whole : NULL;
}

/* Llama's query matrix is square, so a slice of it shows how many ranks there are. 0 if it does not. */
static uint64_t expected_ranks(const ck_manifest *first)
{
	const ck_tensor *query = ck_manifest_find(first, "layers.0.attention.wq.weight");
	if (!query || query->rank != 2 || !query->elements || query->shape[1] % query->shape[0])
		return 0;
	return query->shape[1] / query->shape[0];
}

static int check_complete(const ranks *set, const char *name, ck_error *err)
{
	for (size_t i = 0; i < set->count; i++)
		if (!set->files[i])
			return ck_fail(err, "%s: is one of several ranks, and consolidated.%02zu.pth is missing", name,
			               i);
	uint64_t expected = expected_ranks(set->files[0]->manifest);
	if (expected > set->count)
		return ck_fail(err, "%s: is one of %" PRIu64 " ranks, and consolidated.%02zu.pth is missing", name,
		               expected, set->count);
	return 0;
}

static ck_manifest *join(ranks *set, ck_error *err)
{
	const ck_manifest *first = set->files[0]->manifest;
	const ck_tensor *norm = ck_manifest_find(first, "norm.weight");
	ck_manifest *whole = ck_manifest_new(&set->scope->arena, err);
	set->width = norm ? norm->elements : 0;
	for (size_t i = 0; i < set->count; i++) {
		if (!norm || set->files[i]->manifest->count != first->count) {
			ck_fail(err, "%s: %s", set->files[i]->name,
			        norm ? "has other tensors than the first rank"
			             : "has no 'norm.weight'; ck joins only the ranks of Llama's layout");
			return NULL;
		}
	}
	if (!whole || count_kv_ranks(set, err) < 0)
		return NULL;
	for (size_t i = 0; i < first->count; i++) {
		ck_tensor *tensor = join_tensor(set, first->tensors[i], err);
		if (!tensor)
			ck_context(err, "%s: tensor '%s'", set->files[0]->name, first->tensors[i]->name);
		if (!tensor || ck_manifest_append(whole, tensor, err) < 0)
			return NULL;
	}
	return ck_manifest_index(whole, err) < 0 ? NULL : whole;
}

/* Whether two files share a tensor name. consolidated.NN files that do not are pipeline-parallel, and merge like any
 * shards. */
static bool repeat_names(const ck_manifest *a, const ck_manifest *b)
{
	return a->count && ck_manifest_find(b, a->tensors[0]->name);
}

int ck_source_join_ranks(ck_source *source, size_t from, bool from_folder, ck_error *err)
{
	ranks set = { .scope = source->scope };
	size_t given = ck_source_count(source) - from;
	ck_loaded *first = ck_source_at(source, from);
	for (size_t i = 0; i < given; i++) {
		int rank = ck_rank_of_file(first[i].name);
		if (rank < 0 || set.files[rank] || (i && !repeat_names(first->manifest, first[i].manifest)))
			return 0;
		set.files[rank] = &first[i];
		set.count = ck_max(set.count, (size_t)rank + 1);
	}
	if (given == 1 && !from_folder) {
		if (expected_ranks(first->manifest) > 1)
			ck_note(source->scope,
			        "%s: holds one rank's slices of the weights; give its folder to join them",
			        first->name);
		return 0;
	}
	if (!given || check_complete(&set, first->name, err) < 0)
		return given ? -1 : 0;
	ck_manifest *whole = given == 1 ? first->manifest : join(&set, err);
	if (!whole)
		return -1;
	first->manifest = whole;
	source->loaded.size = (from + 1) * sizeof *first;
	return 0;
}
