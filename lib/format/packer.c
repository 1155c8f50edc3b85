#include "format/packer.h"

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
