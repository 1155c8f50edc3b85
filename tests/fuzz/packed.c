/* Fuzzes the linking and decoding of packed weights. An input is a config.json, a newline, and a safetensors file. The
 * links are also sent through a stream whose manifest the input's last bytes damage, as a stream may hold any link. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "format/stream/stream.h"
#include "op/packed.h"

static char folder[] = "/tmp/ck-fuzz-packed-XXXXXX", config[64], weights[64], stream[64];

static void remove_files(void)
{
	unlink(config);
	unlink(weights);
	unlink(stream);
	rmdir(folder);
}

static void save(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "w");
	if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
		abort();
}

static void read_some(const ck_tensor *tensor, ck_error *err)
{
	static char buffer[1 << 16];
	if (tensor && tensor->data)
		(void)!ck_tensor_read(tensor, tensor->bytes / 3,
		                      ck_min(sizeof buffer, tensor->bytes - tensor->bytes / 3), buffer, err);
}

static void decode_all(ck_model *model)
{
	ck_error err;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *codes = ck_model_tensor(model, i), *factor = NULL;
		read_some(ck_op_unpack(model, codes, &err), &err);
		read_some(ck_op_repack(model, codes, &factor, &err), &err);
		read_some(factor, &err);
	}
	(void)ck_model_packed_roles(model, &err);
	(void)!ck_model_unpack(model, NULL, NULL, &err);
}

/* Each three bytes of `edits` are a place in the manifest and its new byte. */
static void damage_stream(const uint8_t *edits, size_t count)
{
	static uint8_t bytes[1 << 17];
	ck_preamble preamble;
	FILE *file = fopen(stream, "r");
	size_t size = fread(bytes, 1, sizeof bytes, file);
	fclose(file);
	memcpy(&preamble, bytes, sizeof preamble);
	if (preamble.manifest_bytes > size - sizeof preamble)
		return;
	for (size_t i = 0; i < count; i++)
		bytes[sizeof preamble + ck_load16(edits + 3 * i) % preamble.manifest_bytes] = edits[3 * i + 2];
	preamble.manifest_crc = ck_crc(CK_CRC32, 0, bytes + sizeof preamble, preamble.manifest_bytes);
	preamble.preamble_crc = ck_preamble_crc(&preamble);
	save(stream, memcpy(bytes, &preamble, sizeof preamble), size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!*config) {
		if (!mkdtemp(folder) || atexit(remove_files) != 0)
			abort();
		snprintf(config, sizeof config, "%s/config.json", folder);
		snprintf(weights, sizeof weights, "%s/model.safetensors", folder);
		snprintf(stream, sizeof stream, "%s/model.cks", folder);
	}
	const uint8_t *end = size > 8 ? memchr(data, '\n', size) : NULL;
	if (!end)
		return 0;
	save(config, data, (size_t)(end - data));
	save(weights, end + 1, size - (size_t)(end + 1 - data));
	unlink(stream);
	ck_error err;
	ck_model *model = ck_open(weights, &err);
	bool written = model && ck_model_set(model, CK_SET_THREADS, 1, &err) == 0 &&
	               ck_model_save(model, "stream", stream, &err) == 0;
	if (model)
		decode_all(model);
	ck_model_close(model);
	if (!written)
		return 0;
	damage_stream(data + size - 6, 1 + data[size - 7] % 2);
	if ((model = ck_open(stream, &err)))
		decode_all(model);
	ck_model_close(model);
	return 0;
}
