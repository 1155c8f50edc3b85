/* Fuzzes the reader named by CK_FUZZ_FORMAT: lists the input, then reads what it lists. */
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "source/detect.h"
#include "source/source.h"

enum { BYTES_READ = 1 << 20 };

static const ck_format *chosen_format(void)
{
	const char *name = getenv("CK_FUZZ_FORMAT");
	for (size_t i = 0; name && ck_format_at(i); i++)
		if (strcmp(ck_format_at(i)->name, name) == 0)
			return ck_format_at(i);
	abort();
}

static void read_tensors(const ck_manifest *manifest, ck_error *err)
{
	static char buffer[BYTES_READ];
	size_t budget = sizeof buffer;
	for (size_t i = 0; i < manifest->count && budget; i++) {
		const ck_tensor *tensor = manifest->tensors[i];
		if (tensor->data && tensor->data->size != tensor->bytes)
			abort();
		size_t size = tensor->data ? ck_min(tensor->bytes, budget) : 0;
		if (size && ck_blob_read(tensor->data, 0, size, buffer + sizeof buffer - size, NULL, err) < 0)
			return;
		budget -= size;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const ck_format *format = chosen_format();
	ck_error err;
	ck_scope scope = { 0 };
	ck_read_options options = { .verify = size & 1, .onnx_constants = size & 2, .untyped_dtype = CK_BF16 };
	static const char *const keys[] = { NULL, NULL, NULL, NULL, ".", "state_dict.encoder", "body.0", "CONSTANTS" };
	options.key = keys[size / 4 % CK_COUNT(keys)];
	ck_reader reader = { .scope = &scope, .options = &options, .name = "input", .stem = "input" };
	reader.manifest = ck_manifest_new(&scope.arena, &err);
	reader.file = ck_blob_memory(&scope, data, size, &err);
	ck_probe probe = { data, ck_min(size, CK_PROBE_BYTES), reader.file };
	if (reader.manifest && reader.file && (ck_detect(&probe, &err), format->recognises(&probe)) &&
	    format->read(&reader, &err) == 0 && ck_manifest_index(reader.manifest, &err) == 0) {
		read_tensors(reader.manifest, &err);
		(void)!ck_scope_finish(&scope, &err);
	}
	ck_scope_free(&scope);
	return 0;
}
