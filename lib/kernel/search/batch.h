/* Turns rows into batches with a block in each lane, and encoded batches back into blocks. */
#ifndef CK_KERNEL_SEARCH_BATCH_H
#define CK_KERNEL_SEARCH_BATCH_H

#include "base/bytes.h"
#include "kernel/search/lanes.h"

enum {
	DEPTH = 256,     /* the elements in each lane: one large block, or eight small ones */
	MAX_GROUPS = 16, /* a group is the run of elements that one search fits a scale to */
	MAX_BYTES = 212,
};

typedef struct batch {
	vfloat x[DEPTH];
	vfloat weight[DEPTH]; /* at first the importance, if there is any */
	union {
		vfloat level[DEPTH]; /* while searching */
		vint code[DEPTH];    /* the levels chosen, counted from 0 */
	};
	vint byte[MAX_BYTES];         /* the encoded blocks */
	vfloat row_power[DEPTH / 32]; /* the mean square of each small block's row, if the format asks for it */
	bool weighted;
} batch;

typedef struct format {
	void (*encode)(batch *b);
	int elements, bytes; /* of a block */
	bool needs_row_power;
} format;

/* Where the next block comes from. */
typedef struct row_cursor {
	const float *row, *importance;
	size_t column, row_length;
	float row_power;
} row_cursor;

OUTLINE void gather(vfloat *out, const float *const from[LANES], int count)
{
	for (int i = 0; i < count; i += LANES) {
		vfloat tile[LANES];
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			memcpy(&tile[lane], from[lane] + i, sizeof *tile);
		transpose(tile);
		UNROLLED
		for (int k = 0; k < LANES; k++)
			out[i + k] = tile[k];
	}
}

static float mean_square(const float *row, size_t length)
{
	float sum = 0;
	for (size_t i = 0; i < length; i++)
		sum += row[i] * row[i];
	return sum / (float)length;
}

/* Lanes beyond the last block repeat it, so that they never need a slower path than it does. */
static void load_batch(batch *b, const format *f, row_cursor *at, size_t blocks)
{
	const float *x[LANES], *importance[LANES];
	for (int slot = 0; slot < DEPTH / f->elements; slot++) {
		for (int lane = 0; lane < LANES; lane++) {
			if (f->needs_row_power && !at->column)
				at->row_power = mean_square(at->row, at->row_length);
			b->row_power[slot][lane] = at->row_power;
			x[lane] = at->row + at->column;
			importance[lane] = b->weighted ? at->importance + at->column : NULL;
			if (blocks == 1)
				continue;
			blocks--;
			at->column += (size_t)f->elements;
			if (at->column == at->row_length) {
				at->row += at->row_length;
				at->column = 0;
			}
		}
		gather(b->x + slot * f->elements, x, f->elements);
		if (b->weighted)
			gather(b->weight + slot * f->elements, importance, f->elements);
	}
}

static void store_batch(uint8_t *out, const batch *b, const format *f, size_t blocks)
{
	for (const vint *byte = b->byte; blocks; byte += f->bytes) {
		size_t lanes = ck_min(blocks, LANES), size = (size_t)f->bytes;
		vfloat staged[LANES][(MAX_BYTES + sizeof(vfloat) - 1) / sizeof(vfloat)];
		for (size_t done = 0; done < size; done += sizeof(vfloat)) {
			vfloat tile[LANES] = { 0 };
			for (size_t i = 0; i < sizeof(vfloat) && done + i < size; i += 2) {
				vuint pair = (vuint)(byte[done + i] | byte[done + i + 1] << 8);
				tile[i / 4] = (vfloat)((vuint)tile[i / 4] | pair << (uint32_t)(i % 4 * 8));
			}
			transpose(tile);
			UNROLLED
			for (int lane = 0; lane < LANES; lane++)
				staged[lane][done / sizeof(vfloat)] = tile[lane];
		}
		for (size_t lane = 0; lane < lanes; lane++, out += size)
			memcpy(out, staged[lane], size);
		blocks -= lanes;
	}
}

OUTLINE void encode_rows(const format *f, void *out, const float *in, size_t rows, size_t row_length,
                         const float *importance)
{
	batch b;
	row_cursor at = { .row = in, .importance = importance, .row_length = row_length };
	size_t blocks = rows * (row_length / (size_t)f->elements), per_batch = (size_t)(LANES * DEPTH / f->elements);
	b.weighted = importance;
	for (size_t done = 0; done < blocks; done += per_batch) {
		load_batch(&b, f, &at, blocks - done);
		f->encode(&b);
		store_batch((uint8_t *)out + done * (size_t)f->bytes, &b, f, ck_min(blocks - done, per_batch));
	}
}

/* Packs `width` bits of each code, from bit `shift` up. Codes that lie `run` apart share a byte, low bits first. */
INLINE void pack_bits(vint *byte, const vint *code, int count, int run, int shift, int width)
{
	int fields = 8 / width;
	vint mask = (vint){ 0 } + (int16_t)((1 << width) - 1);
	for (int start = 0; start < count; start += run * fields)
		for (int i = 0; i < run; i++) {
			vint packed = { 0 };
			UNROLLED
			for (int k = 0; k < fields; k++)
				packed |= (code[start + k * run + i] >> shift & mask) << k * width;
			*byte++ = packed;
		}
}

/* Stores an f16, and returns the value that a reader will find. */
OUTLINE vfloat put_half(vint *byte, vfloat value)
{
	vint half = to_half(value);
	byte[0] = half & 0xff;
	byte[1] = half >> 8;
	return from_half(half);
}

#endif
