#include "format/packer.h"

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
	return ck_packer_use_sink(packer, ck_sink_create(path, err), err);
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

/* safetensors' "format" says nothing of the model. */
void ck_packer_note_lost_metadata(const ck_packer *packer)
{
	const ck_meta *meta = &packer->manifest->meta;
	size_t keys = ck_meta_count(meta) - (ck_meta_get(meta, "format").type != CK_VALUE_NONE);
	if (keys)
		ck_note(packer->scope, "left out %zu metadata key%s, as the format has no metadata", keys,
		        ck_plural(keys));
}

size_t ck_packer_split_end(const ck_packer *packer, size_t first)
{
	const ck_manifest *manifest = packer->manifest;
	uint64_t bytes = 0;
	for (size_t end = first; packer->split_bytes && end < manifest->count; end++) {
		bytes += manifest->tensors[end]->bytes;
		if (bytes > packer->split_bytes && end > first)
			return end;
	}
	return manifest->count;
}

const ck_writer ck_writer_raw = { .name = "raw", .title = "raw output" };
