/* Runs both the default encoder and the longer search, and keeps whichever block decodes nearer to the input. */
#include "base/bytes.h"
#include "kernel/kernels.h"

enum { PIECE = 4096 }; /* fills the widest batch of a search */

/* In doubles, where nothing overflows or underflows. The order is fixed, so every CPU makes the same choice. */
static double weighted_error(const float *in, const float *decoded, const float *importance, size_t count)
{
	double sum[4] = { 0 };
	for (size_t i = 0; i < count; i += 4)
		for (size_t k = 0; k < 4; k++) {
			double miss = (double)decoded[i + k] - in[i + k];
			sum[k] += importance[i + k] * miss * miss;
		}
	return sum[0] + sum[1] + sum[2] + sum[3];
}

static void improve_piece(const ck_kernels *kernels, ck_dtype to, uint8_t *out, const float *in,
                          const float *importance, size_t count)
{
	const size_t elements = ck_dtype_block_elements(to), size = ck_dtype_block_bytes(to);
	_Alignas(64) float kept[PIECE], offered[PIECE];
	uint8_t blocks[PIECE]; /* these types take under a byte an element */
	kernels->best[to](to, blocks, in, 1, count, importance);
	kernels->decode[to](kept, out, count);
	kernels->decode[to](offered, blocks, count);
	/* A block whose scale overflowed has an error of infinity or NaN, and loses. */
	for (size_t at = 0, byte = 0; at < count; at += elements, byte += size)
		if (weighted_error(in + at, offered + at, importance + at, elements) <
		    weighted_error(in + at, kept + at, importance + at, elements))
			memcpy(out + byte, blocks + byte, size);
}

/* The importance of `count` elements from `first` on, through as many rows as they span. */
static void repeat_importance(float *out, const float *importance, size_t row_length, size_t first, size_t count)
{
	for (size_t i = 0; !importance && i < count; i++)
		out[i] = 1;
	for (size_t done = 0, run; importance && done < count; done += run) {
		size_t column = (first + done) % row_length;
		run = ck_min(count - done, row_length - column);
		memcpy(out + done, importance + column, run * sizeof *out);
	}
}

ck_convert_status ck_quantize_rows_best(const ck_kernels *kernels, ck_dtype to, void *out, const float *in, size_t rows,
                                        size_t row_length, const float *importance)
{
	ck_convert_status status = ck_quantize_rows(kernels, to, out, in, rows, row_length, importance);
	if (status != CK_CONVERTED || !kernels->best[to])
		return status;
	_Alignas(64) float weights[PIECE];
	for (size_t first = 0, total = rows * row_length; first < total; first += PIECE) {
		size_t count = ck_min(PIECE, total - first);
		repeat_importance(weights, importance, row_length, first, count);
		improve_piece(kernels, to, (uint8_t *)out + ck_dtype_span(to, first), in + first, weights, count);
	}
	return CK_CONVERTED;
}
