/* Turns rows into batches with a block in each lane, and encoded batches back into blocks. A level is the integer that
 * a scale multiplies, and a code is a level as stored, counted from 0. */
#ifndef CK_KERNEL_SEARCH_BATCH_H
#define CK_KERNEL_SEARCH_BATCH_H

#include "base/bytes.h"
#include "ck/dtype.h"
#include "kernel/blocks.h"
#include "kernel/search/lanes.h"

enum {
	DEPTH = 256,     /* the elements in each lane: one large block, or eight small ones */
	MAX_GROUPS = 16, /* a group is the run of elements that one search fits a scale to */
	MAX_WORDS = 64,  /* of the encoded blocks in each lane, in whole tiles */
};

typedef struct batch {
	vfloat x[DEPTH];
	vfloat weight[DEPTH];         /* at first the importance, if there is any */
	vfloat level[DEPTH];          /* the searches' scratch */
	vuint code[DEPTH / 4];        /* the levels chosen, counted from 0, a byte each */
	vuint word[MAX_WORDS];        /* the encoded blocks, each starting on a word; at first zeros */
	vfloat row_power[DEPTH / 32]; /* the mean square of each small block's row, if the format asks for it */
	const float *source[LANES];   /* where each lane's large block lies in its row */
	ck_dtype type;
	bool weighted;
} batch;

#define AT(type, field) offsetof(ck_block_##type, field)
#define WORDS(type, field) (b->word + AT(type, field) / 4)
#define WORDS_IN(type) (((int)sizeof(ck_block_##type) + 3) / 4)

typedef struct format {
	ck_dtype type;
	void (*encode)(batch *b);
	int elements, bytes; /* of a block */
	bool needs_row_power;
} format;

/* Where the next block comes from. */
typedef struct row_cursor {
	const float *row, *importance;
	size_t column, row_length, row_index, rows;
	vfloat row_power; /* of row `row_index` and its neighbours, a row in each lane */
} row_cursor;

OUTLINE void gather(vfloat *out, const float *const from[LANES], int count)
{
	for (int i = 0; i < count; i += LANES) {
		vfloat tile[LANES];
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			tile[lane] = load_floats(from[lane] + i);
		transpose(tile);
		UNROLLED
		for (int k = 0; k < LANES; k++)
			out[i + k] = tile[k];
	}
}

/* Of the rows from the cursor's on, whose length is a multiple of 32. */
static vfloat mean_squares(const row_cursor *at)
{
	const float *from[LANES];
	vfloat sum = { 0 }, x[32];
	for (size_t column = 0; column < at->row_length; column += 32) {
		for (size_t lane = 0; lane < LANES; lane++)
			from[lane] = at->row + ck_min(lane, at->rows - at->row_index - 1) * at->row_length + column;
		gather(x, from, 32);
		for (int i = 0; i < 32; i++)
			sum += x[i] * x[i];
	}
	return sum / (float)at->row_length;
}

/* Lanes beyond the last block repeat it, so that they never need a slower path than it does. */
static void load_batch(batch *b, const format *f, row_cursor *at, size_t blocks)
{
	const float **x = b->source, *importance[LANES];
	memset(b->word, 0, sizeof b->word);
	for (int slot = 0; slot < DEPTH / f->elements; slot++) {
		for (int lane = 0; lane < LANES; lane++) {
			if (f->needs_row_power && !at->column && at->row_index % LANES == 0)
				at->row_power = mean_squares(at);
			b->row_power[slot][lane] = at->row_power[at->row_index % LANES];
			x[lane] = at->row + at->column;
			importance[lane] = b->weighted ? at->importance + at->column : NULL;
			if (blocks == 1)
				continue;
			blocks--;
			at->column += (size_t)f->elements;
			if (at->column == at->row_length) {
				at->row += at->row_length;
				at->row_index++;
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
	size_t size = (size_t)f->bytes, words = (size + 3) / 4, slots = (size_t)(DEPTH / f->elements);
	vfloat staged[LANES][MAX_WORDS / LANES];
	for (size_t i = 0; i < slots * words; i += LANES) {
		vfloat tile[LANES];
		UNROLLED
		for (size_t k = 0; k < LANES; k++)
			tile[k] = (vfloat)b->word[i + k];
		transpose(tile);
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			staged[lane][i / LANES] = tile[lane];
	}
	for (size_t i = 0; i < blocks; i++)
		memcpy(out + i * size, (const uint8_t *)staged[i % LANES] + i / LANES * words * 4, size);
}

OUTLINE void encode_rows(const format *f, void *out, const float *in, size_t rows, size_t row_length,
                         const float *importance)
{
	batch b;
	row_cursor at = { .row = in, .importance = importance, .row_length = row_length, .rows = rows };
	size_t blocks = rows * (row_length / (size_t)f->elements), per_batch = (size_t)(LANES * DEPTH / f->elements);
	b.type = f->type;
	b.weighted = importance;
	for (size_t done = 0; done < blocks; done += per_batch) {
		load_batch(&b, f, &at, blocks - done);
		f->encode(&b);
		store_batch((uint8_t *)out + done * (size_t)f->bytes, &b, f, ck_min(blocks - done, per_batch));
	}
}

/* Fills `words` with the expression `code`, for `i` from 0 to `count` - 1. */
#define FILL_CODES(words, count, i, code)                                                                              \
	for (int word_ = 0; word_ < (count) / 4; word_++) {                                                            \
		vuint four_ = { 0 };                                                                                   \
		UNROLLED                                                                                               \
		for (int byte_ = 0, (i) = 4 * word_; byte_ < 4; byte_++, (i)++)                                        \
			four_ |= (vuint)(code) << 8 * byte_;                                                           \
		(words)[word_] = four_;                                                                                \
	}

/* Replaces `count` codes by others, in the lanes chosen. */
INLINE void mix_codes(vuint *code, const vuint *other, int count, vmask lanes)
{
	for (int i = 0; i < count / 4; i++)
		code[i] = (vuint)pick(lanes, (vfloat)other[i], (vfloat)code[i]);
}

/* Packs `width` bits of each code, from bit `shift` up. Codes that lie `run` apart share a byte, low bits first. */
INLINE void pack_bits(vuint *word, const vuint *code, int count, int run, int shift, int width)
{
	int fields = 8 / width, step = run / 4;
	uint32_t mask = 0x01010101U * ((1U << width) - 1);
	for (int start = 0; start < count / 4; start += step * fields)
		for (int i = 0; i < step; i++) {
			vuint packed = { 0 };
			UNROLLED
			for (int k = 0; k < fields; k++)
				packed |= (code[start + k * step + i] >> shift & mask) << k * width;
			*word++ = packed;
		}
}

/* Writes a field that lies within one word, `bit` bits after the start of byte `offset`. */
INLINE void put_bits(vuint *word, size_t offset, int bit, vint value)
{
	int at = 8 * (int)offset + bit;
	word[at / 32] |= (vuint)value << at % 32;
}

INLINE vfloat round_to_half(vfloat value)
{
	return from_half(to_half(value));
}

/* Writes an f16, and returns the value that a reader will find. */
OUTLINE vfloat put_half(vuint *word, size_t offset, vfloat value)
{
	vint half = to_half(value);
	put_bits(word, offset, 0, half);
	return from_half(half);
}

#endif
