/* HDF5's filter pipeline, undone for one chunk; and the fill value, for a chunk that was never written. */
#include <inttypes.h>

#include "codec/expand.h"
#include "format/hdf5/hdf5.h"

size_t ck_hdf5_room(const ck_hdf5_pipeline *pipeline)
{
	/* Random bytes grow a little when compressed, and checksums add to them. */
	return pipeline->chunk_bytes + pipeline->chunk_bytes / 8 + 1024;
}

void ck_hdf5_fill(const uint8_t *element, size_t width, uint64_t offset, size_t size, uint8_t *out)
{
	size_t done = ck_min(width, size);
	for (size_t i = 0; i < done; i++)
		out[i] = element[(offset + i) % width];
	for (size_t step; (step = ck_min(done, size - done)); done += step)
		memcpy(out + done, out, step);
}

typedef uint8_t bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

/* Undoes the shuffle filter with vectors. Each round interleaves the first half of the byte planes with the second. */
static inline __attribute__((always_inline)) size_t interleave(const uint8_t *in, size_t count, size_t width,
                                                               uint8_t *out)
{
	size_t i = 0;
	for (bytes16 planes[8], next[8]; i + 16 <= count; i += 16) {
#pragma GCC unroll 8
		for (size_t p = 0; p < width; p++)
			planes[p] = *(const bytes16 *)(in + p * count + i);
#pragma GCC unroll 3
		for (size_t round = 1; round < width; round *= 2) {
#pragma GCC unroll 4
			for (size_t p = 0; p < width / 2; p++) {
				bytes16 a = planes[p], b = planes[p + width / 2];
				next[2 * p] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6,
				                                      22, 7, 23);
				next[2 * p + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
				                                          13, 29, 14, 30, 15, 31);
			}
			memcpy(planes, next, 16 * width);
		}
		memcpy(out + i * width, planes, 16 * width);
	}
	return i;
}

/* HDF5's shuffle filter stores the first byte of every element, then the second byte of every element, and so on. */
static void unshuffle(const uint8_t *in, size_t size, size_t width, uint8_t *out)
{
	size_t count = size / width;
	size_t done = width == 2 ? interleave(in, count, 2, out) : width == 4 ? interleave(in, count, 4, out) : 0;
	for (size_t i = done; i < count; i++)
		for (size_t byte = 0; byte < width; byte++)
			out[i * width + byte] = in[byte * count + i];
	memcpy(out + count * width, in + count * width, size % width);
}

static uint64_t fold(uint64_t sum)
{
	return sum ? (sum - 1) % 0xffff + 1 : 0;
}

/* HDF5's Fletcher-32, over big-endian 16-bit words. The sum is stored after the `size` bytes. */
static bool fletcher32_holds(const uint8_t *data, size_t size)
{
	uint64_t low = 0, high = 0;
	for (size_t at = 0; at + 1 < size; low = fold(low), high = fold(high)) {
		for (size_t end = ck_min(size - 1, at + (1 << 20)); at < end; at += 2) {
			low += __builtin_bswap16(ck_load16(data + at));
			high += low;
		}
	}
	if (size % 2) {
		low += (uint64_t)data[size - 1] << 8;
		high += low;
	}
	return ck_load32(data + size) == (fold(high) << 16 | fold(low));
}

const uint8_t *ck_hdf5_unfilter(const ck_hdf5_pipeline *pipeline, const ck_hdf5_chunk *chunk, uint8_t *data,
                                uint8_t *spare, ck_error *err)
{
	int64_t size = chunk->size;
	for (size_t i = pipeline->count; size >= 0 && i--;) {
		const ck_hdf5_filter *filter = &pipeline->filters[i];
		if (chunk->skipped >> i & 1)
			continue;
		if (filter->id == CK_HDF5_FLETCHER32) {
			size -= 4;
			if (size < 0 || fletcher32_holds(data, (size_t)size))
				continue;
			ck_fail(err, "the chunk at offset %" PRIu64 " is damaged: its checksum is wrong",
			        chunk->offset);
			return NULL;
		}
		if (filter->id == CK_HDF5_SHUFFLE)
			unshuffle(data, (size_t)size, ck_max(filter->parameter, 1), spare);
		else
			size = (filter->id == CK_HDF5_LZF ? ck_expand_lzf : ck_expand_zlib)(
				ck_cursor_over(data, (size_t)size), spare, ck_hdf5_room(pipeline));
		uint8_t *result = spare;
		spare = data;
		data = result;
	}
	if (size == (int64_t)pipeline->chunk_bytes)
		return data;
	ck_fail(err, "the chunk at offset %" PRIu64 " is damaged: it does not decompress to %" PRIu64 " bytes",
	        chunk->offset, pipeline->chunk_bytes);
	return NULL;
}
