/* The size of the file that `ck-cast | ck-pack-gguf` writes. */
#include "base/bytes.h"
#include "plan.h"

enum { GGUF_ALIGNMENT = 32, GGUF_PREAMBLE = 24, LENGTH = 8, TYPE = 4, RANK = 4, AXIS = 8, OFFSET = 8 };

static uint64_t padded(const plan *work, uint64_t bytes)
{
	return bytes + ck_padding(bytes, work->alignment);
}

int size_header(plan *work, ck_error *err)
{
	ck_model *model = work->job.model;
	ck_meta *meta = ck_model_meta(model);
	ck_value alignment = ck_meta_get(meta, "general.alignment");
	work->alignment = GGUF_ALIGNMENT;
	if (alignment.type != CK_VALUE_NONE) {
		if (!ck_value_uint(alignment, &work->alignment) || !work->alignment || work->alignment > UINT32_MAX)
			return ck_fail(err, "general.alignment is not a positive 32-bit integer");
		if (ck_meta_set_uint(meta, "general.alignment", CK_VALUE_U32, work->alignment, err) < 0)
			return -1;
	}
	if (casting_label(meta, 0, err) < 0 || imatrix_describe(&work->importance, meta, err) < 0)
		return -1;
	uint64_t size = GGUF_PREAMBLE;
	for (size_t i = 0; i < ck_meta_count(meta); i++)
		size += LENGTH + strlen(ck_meta_key(meta, i)) + TYPE + ck_meta_value(meta, i).size;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		size += LENGTH + strlen(ck_tensor_name(tensor)) + RANK + AXIS * ck_tensor_rank(tensor) + TYPE + OFFSET;
	}
	work->header_size = padded(work, size);
	return 0;
}

uint64_t size_as(const plan *work, const ck_tensor *tensor, ck_dtype dtype)
{
	uint64_t bytes = ck_tensor_elements(tensor) / ck_dtype_block_elements(dtype) * ck_dtype_block_bytes(dtype);
	/* GGUF lacks the dtypes from CK_U8 on, and stores each in a wider one. */
	return padded(work, bytes * (dtype == CK_E8M0 ? 4 : dtype >= CK_U8 ? 2 : 1));
}

uint64_t least_size(const plan *work)
{
	uint64_t size = work->header_size + work->other_size;
	for (const weight *item = work->weights; item < work->weights + work->count; item++) {
		uint64_t least = UINT64_MAX;
		for (size_t i = 0; i < item->candidates; i++)
			least = ck_min(least, item->trials[i].bytes);
		size += least;
	}
	return size;
}

uint64_t chosen_size(const plan *work)
{
	uint64_t size = work->header_size + work->other_size;
	for (const weight *item = work->weights; item < work->weights + work->count; item++)
		size += item->trials[item->chosen].bytes;
	return size;
}

uint64_t recipe_size(const plan *work)
{
	uint64_t size = work->header_size + work->other_size;
	for (const weight *item = work->weights; item < work->weights + work->count; item++)
		size += size_as(work, item->tensor, recipe_result(work, item->index));
	return size;
}

double bits_per_weight(const plan *work, uint64_t file_size)
{
	return 8 * (double)(file_size - work->header_size) / (double)work->elements;
}
