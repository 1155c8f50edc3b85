/* Fuzzes the .metadata of a distributed checkpoint that has its .distcp files beside it. Run from the top folder. */
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "format/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char path[] = "tests/fixtures/distributed/step/.metadata";
	static char out[4096];
	if (access(path, R_OK) < 0)
		abort();
	ck_error err;
	ck_scope scope = { 0 };
	ck_read_options options = { .untyped_dtype = CK_NO_DTYPE };
	ck_reader reader = { .scope = &scope, .options = &options, .name = path, .path = path, .stem = "input" };
	reader.manifest = ck_manifest_new(&scope.arena, &err);
	reader.file = ck_blob_memory(&scope, data, size, &err);
	size_t count = ck_format_pickle.read(&reader, &err) < 0 ? 0 : reader.manifest->count;
	for (size_t i = 0; i < count; i++) {
		const ck_tensor *tensor = reader.manifest->tensors[i];
		if (tensor->data)
			(void)!ck_blob_read(tensor->data, 0, ck_min(tensor->bytes, sizeof out), out, NULL, &err);
	}
	ck_scope_free(&scope);
	return 0;
}
