/* Fuzzes a shard index that lies beside the fixtures' shards. Runs from the root of the repository. */
#include "base/bytes.h"
#include "source/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_error err;
	ck_scope scope = { 0 };
	ck_source source = { .scope = &scope, .options = &(ck_read_options){ .untyped_dtype = CK_NO_DTYPE } };
	ck_probe probe = { data, ck_min(size, CK_PROBE_BYTES), ck_blob_memory(&scope, data, size, &err) };
	if (probe.file && ck_index_recognises(&probe))
		(void)!ck_source_index(&source, probe.file, "tests/fixtures/containers/shards/index.json", &err);
	ck_buffer_free(&source.loaded);
	ck_scope_free(&scope);
	return 0;
}
