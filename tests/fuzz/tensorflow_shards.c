/* Fuzzes a TensorFlow index that has data files beside it, and so gets as far as slices. Run from the top folder. */
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "format/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char path[] = "tests/fixtures/tensorflow/sliced.index";
	static char out[4096];
	if (access(path, R_OK) < 0)
		abort();
	ck_error err;
	ck_scope scope = { 0 };
	ck_reader reader = { .scope = &scope, .options = &(ck_read_options){ 0 }, .name = path, .path = path };
	reader.manifest = ck_manifest_new(&scope.arena, &err);
	reader.file = ck_blob_memory(&scope, data, size, &err);
	size_t count = ck_format_tensor_bundle.read(&reader, &err) < 0 ? 0 : reader.manifest->count;
	for (size_t i = 0; i < count; i++) {
		const ck_tensor *tensor = reader.manifest->tensors[i];
		if (tensor->data)
			(void)!ck_blob_read(tensor->data, 0, ck_min(tensor->bytes, sizeof out), out, NULL, &err);
	}
	ck_scope_free(&scope);
	return 0;
}
