/* Joining the parts of a stream. One part alone passes as it is, for the next filter. */
#include <inttypes.h>
#include <string.h>

#include "blob/provenance.h"
#include "source/source.h"

static bool same_tensor(const ck_tensor *a, const ck_tensor *b)
{
	return strcmp(a->name, b->name) == 0 && a->dtype == b->dtype && a->rank == b->rank &&
	       memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0 &&
	       ck_tensor_needs_scale(a) == ck_tensor_needs_scale(b);
}

static bool same_metadata(const ck_meta *a, const ck_meta *b)
{
	for (size_t i = 0; i < ck_meta_count(a); i++)
		if (!ck_value_equal(ck_meta_value(a, i), ck_meta_get(b, ck_meta_key(a, i))))
			return false;
	return ck_meta_count(a) == ck_meta_count(b);
}

/* NULL if they are parts of one whole. */
static const char *difference(const ck_manifest *a, const ck_manifest *b)
{
	if (a->parts != b->parts)
		return "the number of parts differs";
	bool same = a->count == b->count;
	for (size_t i = 0; same && i < a->count; i++)
		same = same_tensor(a->tensors[i], b->tensors[i]);
	if (!same)
		return "their tensors differ in name, dtype or shape";
	if (!same_metadata(&a->meta, &b->meta))
		return "their metadata differs";
	return a->fingerprint == b->fingerprint ? NULL
	                                        : "they were made from different files, or with different options";
}

static int refuse(const ck_loaded *first, const ck_loaded *other, const char *why, ck_error *err)
{
	return ck_fail(err, "%s: is not a part of the same stream as %s: %s; delete the stale one and make it again",
	               other->name, first->name, why);
}

/* `context` lists the inputs, and ends with an empty entry. Each pair is compared, as only some may share a place. */
static int check_provenance(void *context, ck_error *err)
{
	for (const ck_loaded *first = context; first->name; first++) {
		for (const ck_loaded *other = first + 1; first->manifest->provenance && other->name; other++) {
			const char *why =
				ck_provenance_conflict(first->manifest->provenance, other->manifest->provenance);
			if (why)
				return refuse(first, other, why, err);
		}
	}
	return 0;
}

/* Checks now, and again at the end: a part on a pipe gives the last of its provenance in its END frame. */
static int watch_provenance(ck_source *source, ck_error *err)
{
	ck_loaded *inputs = ck_alloc(&source->scope->arena, ck_source_count(source) + 1, sizeof *inputs, err);
	if (!inputs || check_provenance(memcpy(inputs, source->loaded.data, source->loaded.size), err) < 0)
		return -1;
	return ck_scope_watch_last(source->scope, (ck_watch){ .finish = check_provenance, .context = inputs }, err);
}

static const ck_loaded *find_part(const ck_source *source, uint32_t part)
{
	for (size_t i = 0; i < ck_source_count(source); i++)
		if (ck_source_at(source, i)->manifest->part == part)
			return ck_source_at(source, i);
	return NULL;
}

static int check_complete(const ck_source *source, const ck_loaded *first, ck_error *err)
{
	uint32_t parts = first->manifest->parts;
	for (size_t i = 0; i < ck_source_count(source); i++) {
		const ck_loaded *other = ck_source_at(source, i), *earliest = find_part(source, other->manifest->part);
		if (!other->manifest->parts)
			continue;
		const char *why = difference(first->manifest, other->manifest);
		if (why)
			return refuse(first, other, why, err);
		if (earliest != other)
			return ck_fail(err, "%s: part %" PRIu32 " of %" PRIu32 " is given twice: %s is the same part",
			               other->name, other->manifest->part, parts, earliest->name);
	}
	for (uint32_t part = 0; part < parts; part++)
		if (!find_part(source, part + 1))
			return ck_fail(err, "%s: part %" PRIu32 " of %" PRIu32 " is missing", first->name, part + 1,
			               parts);
	return 0;
}

static void absorb(ck_manifest *whole, const ck_manifest *part)
{
	whole->checksummed = whole->checksummed || part->checksummed;
	for (size_t i = 0; i < whole->count; i++) {
		if (!whole->tensors[i]->data && part->tensors[i]->data) {
			whole->tensors[i]->data = part->tensors[i]->data;
			whole->tensors[i]->origin = part->tensors[i]->origin;
		}
	}
}

int ck_source_join_parts(ck_source *source, ck_error *err)
{
	const ck_loaded *first = NULL;
	size_t given = 0, kept = 0;
	for (size_t i = ck_source_count(source); i--;) {
		if (ck_source_at(source, i)->manifest->parts) {
			first = ck_source_at(source, i);
			given++;
		}
	}
	if (!first)
		return 0;
	if (given == 1 && first->manifest->parts > 1) {
		source->scope->digests_pipes = true;
		return 0;
	}
	if (check_complete(source, first, err) < 0 || watch_provenance(source, err) < 0)
		return -1;
	ck_manifest *whole = first->manifest;
	whole->part = whole->parts = 0;
	for (size_t i = 0; i < ck_source_count(source); i++) {
		if (ck_source_at(source, i)->manifest->parts)
			absorb(whole, ck_source_at(source, i)->manifest);
		else
			*ck_source_at(source, kept++) = *ck_source_at(source, i);
	}
	source->loaded.size = kept * sizeof(ck_loaded);
	return 0;
}
