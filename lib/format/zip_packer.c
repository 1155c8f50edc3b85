#include "format/zip_packer.h"

int ck_zip_packer_arrange(ck_packer *packer, ck_error *err)
{
	if (ck_packer_require_utf8(packer, "Python", err) < 0)
		return -1;
	ck_packer_note_lost_metadata(packer);
	return 0;
}

static void free_state(void *context)
{
	ck_zip_packer *state = context;
	ck_zip_writer_free(&state->zip);
	ck_buffer_free(&state->text);
}

int ck_zip_packer_begin(ck_packer *packer, ck_error *err)
{
	ck_zip_packer *state = ck_alloc(&packer->scope->arena, 1, sizeof *state, err);
	if (!state || ck_arena_defer(&packer->scope->arena, free_state, state, err) < 0)
		return -1;
	state->zip.sink = packer->sink;
	packer->state = state;
	packer->wants_crc = true;
	uint64_t size = 0;
	for (size_t i = 0; i < packer->manifest->count; i++)
		size += packer->manifest->tensors[i]->bytes;
	return ck_sink_reserve(packer->sink, size, err);
}

int ck_zip_packer_begin_tensor(ck_packer *packer, size_t index, const char *name, const void *header,
                               size_t header_size, ck_error *err)
{
	ck_zip_packer *state = packer->state;
	state->header_crc = ck_crc(CK_CRC32, 0, header, header_size);
	if (ck_zip_begin_member(&state->zip, name, header_size + packer->manifest->tensors[index]->bytes, err) < 0)
		return -1;
	return ck_sink_write(packer->sink, header, header_size, err);
}

int ck_zip_packer_end_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	ck_zip_packer *state = packer->state;
	uint32_t crc = ck_crc_join(CK_CRC32, state->header_crc, packer->crc, packer->manifest->tensors[index]->bytes);
	return ck_zip_end_member(&state->zip, crc, err);
}

int ck_zip_packer_end(ck_packer *packer, ck_error *err)
{
	return ck_zip_write_directory(&((ck_zip_packer *)packer->state)->zip, err);
}
