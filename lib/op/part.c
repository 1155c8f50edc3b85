/* --part K/N: keeps the data of one share of a model's tensors. Every machine that cuts the same model must reach the
 * same answer. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/crc.h"
#include "blob/provenance.h"
#include "op/model.h"
#include "os/path.h"

enum { MAX_PARTS = 4096 };

/* A tensor, or all the tensors of one packed weight, which must stay in one part. */
typedef struct bundle {
	uint64_t bytes;
	size_t leader;
} bundle;

static int largest_first(const void *left, const void *right)
{
	const bundle *a = left, *b = right;
	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return a->leader < b->leader ? -1 : a->leader > b->leader;
}

/* Gives each bundle to the part with the fewest bytes so far, and sets `mine` for the bundles that `part` gets. */
static void deal(bundle *bundles, size_t count, uint32_t part, uint32_t parts, bool *mine)
{
	uint64_t loads[MAX_PARTS] = { 0 };
	qsort(bundles, count, sizeof *bundles, largest_first);
	for (size_t i = 0; i < count; i++) {
		uint32_t lightest = 0;
		for (uint32_t other = 1; other < parts; other++)
			lightest = loads[other] < loads[lightest] ? other : lightest;
		loads[lightest] += bundles[i].bytes;
		mine[bundles[i].leader] = lightest + 1 == part;
	}
}

int ck_model_keep_part(ck_model *model, uint32_t part, uint32_t parts, ck_error *err)
{
	ck_manifest *manifest = model->manifest;
	if (part < 1 || part > parts || parts > MAX_PARTS)
		return ck_fail_usage(
			err, "there is no part %" PRIu32 "/%" PRIu32 ": parts count from 1, and the limit is %d", part,
			parts, MAX_PARTS);
	if (manifest->parts)
		return ck_fail(err, "the input is already part %" PRIu32 " of %" PRIu32, manifest->part,
		               manifest->parts);
	size_t *leaders = ck_manifest_scale_places(manifest, err);
	bundle *bundles = ck_alloc(manifest->arena, manifest->count, sizeof *bundles, err);
	bool *mine = ck_alloc(manifest->arena, manifest->count, sizeof *mine, err);
	if (!leaders || !bundles || !mine || ck_scope_fingerprint(model->scope, &manifest->fingerprint, err) < 0)
		return -1;
	manifest->provenance = ck_alloc(manifest->arena, 1, sizeof *manifest->provenance, err);
	if (!manifest->provenance || ck_provenance_add_scope(manifest->provenance, model->scope, err) < 0)
		return -1;
	model->scope->digests_pipes = true;
	for (size_t i = 0; i < manifest->count; i++) {
		leaders[i] = leaders[i] == CK_NO_PLACE ? i : leaders[i];
		bundles[i].leader = i;
		bundles[leaders[i]].bytes += manifest->tensors[i]->bytes;
	}
	deal(bundles, manifest->count, part, parts, mine);
	for (size_t i = 0; i < manifest->count; i++)
		if (!mine[leaders[i]])
			manifest->tensors[i]->data = NULL;
	manifest->part = part;
	manifest->parts = parts;
	return 0;
}

int ck_model_stamp_part(ck_model *model, const char *settings, const char *path, ck_error *err)
{
	ck_manifest *manifest = model->manifest;
	struct stat status;
	if (!manifest->parts)
		return 0;
	if (settings)
		ck_digest_add(&manifest->fingerprint, settings, strlen(settings));
	if (!path || ck_path_stat(path, &status, &(ck_error){ 0 }) < 0 ||
	    !S_ISREG(status.st_mode)) /* a pipe cannot be read again */
		return 0;
	ck_scope alone = { 0 };
	uint64_t sample = 0;
	bool failed = !ck_blob_open(&alone, path, err) || ck_scope_fingerprint(&alone, &sample, err) < 0;
	ck_scope_free(&alone);
	ck_digest_add(&manifest->fingerprint, &sample, sizeof sample);
	ck_provenance_add_file(manifest->provenance, path);
	return failed ? -1 : 0;
}

int ck_model_drop_data(ck_model *model, ck_error *err)
{
	(void)err;
	for (size_t i = 0; i < model->manifest->count; i++)
		model->manifest->tensors[i]->data = NULL;
	return 0;
}
