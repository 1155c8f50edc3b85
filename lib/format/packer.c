#include "format/packer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "format/formats.h"

int ck_packer_use_sink(ck_packer *packer, ck_sink *sink, ck_error *err)
{
	if (!sink)
		return -1;
	ck_put(&packer->sinks, &sink, sizeof sink);
	if (ck_buffer_check(&packer->sinks, err) < 0) {
		ck_sink_free(sink);
		return -1;
	}
	packer->sink = sink;
	return 0;
}

int ck_packer_next_file(ck_packer *packer, const char *path, ck_error *err)
{
	if (packer->sink && ck_sink_complete(packer->sink, err) < 0)
		return -1;
	return ck_packer_use_sink(packer, (ck_packer_splits(packer) ? ck_sink_create_shard : ck_sink_create)(path, err),
	                          err);
}

int ck_packer_require_utf8(const ck_packer *packer, const char *needer, ck_error *err)
{
	for (size_t i = 0; i < packer->manifest->count; i++) {
		const char *name = packer->manifest->tensors[i]->name;
		if (!ck_utf8_valid(name, strlen(name)))
			return ck_fail(err, "tensor '%s': %s needs names in UTF-8; use ck-rename", name, needer);
	}
	return 0;
}

/* safetensors' "format" key says nothing about the model, so losing it gets no note. */
void ck_packer_note_lost_metadata(const ck_packer *packer)
{
	const ck_meta *meta = &packer->manifest->meta;
	size_t keys = ck_meta_count(meta) - (ck_meta_get(meta, "format").type != CK_VALUE_NONE);
	if (keys)
		ck_note(packer->scope, "left out %zu metadata key%s, as the format has no metadata", keys,
		        ck_plural(keys));
}

/* Takes tensors from `first` while they fit, and at least one. Adds what they take to `size`. */
static size_t fill_file(const ck_packer *packer, ck_overhead overhead, size_t first, uint64_t *size)
{
	const ck_manifest *manifest = packer->manifest;
	size_t end = first;
	for (; end < manifest->count; end++) {
		uint64_t more = manifest->tensors[end]->bytes + overhead.of_tensor(packer, manifest->tensors[end]);
		if (*size + more > packer->split_bytes && end > first)
			break;
		*size += more;
	}
	return end;
}

size_t *ck_packer_split(const ck_packer *packer, ck_overhead overhead, size_t *files, ck_error *err)
{
	size_t *ends = ck_alloc(&packer->scope->arena, packer->manifest->count + 1, sizeof *ends, err);
	size_t first = 0, oversized = 0;
	for (*files = 0; ends && (!*files || first < packer->manifest->count); first = ends[(*files)++]) {
		const uint64_t header = *files ? overhead.other_files : overhead.first_file;
		uint64_t size = header;
		ends[*files] = fill_file(packer, overhead, first, &size);
		if (size <= packer->split_bytes)
			continue;
		if (header <= packer->split_bytes && size - header + overhead.other_files <= packer->split_bytes)
			ends[*files] = first;
		else
			oversized++;
	}
	if (oversized)
		ck_note(packer->scope, "%zu of %zu files will exceed %" PRIu64 " bytes, as a tensor cannot be cut",
		        oversized, *files, packer->split_bytes);
	return ends;
}

const ck_writer ck_writer_raw = { .name = "raw", .title = "raw output" };
