/* Fits x = scale * level, with the sixteen unevenly spaced levels of iq4_nl and iq4_xs, in groups of 32. */
#ifndef CK_KERNEL_SEARCH_CODEBOOK_H
#define CK_KERNEL_SEARCH_CODEBOOK_H

#include "kernel/blocks.h"
#include "kernel/search/batch.h"
#include "kernel/search/trials.h"

enum { CODEBOOK_SIZE = 32, CODEBOOK_REACH = 127, CODEBOOK_SLACK = 7 };

/* Each level's height above the lowest, which fits a byte. */
typedef struct codebook {
	uint8_t below[16], at[16];
} codebook;

INLINE codebook make_codebook(void)
{
	codebook book = { 0 };
	for (int i = 1; i < 16; i++) {
		book.below[i] = (uint8_t)(ck_iq4_levels[i - 1] + CODEBOOK_REACH);
		book.at[i] = (uint8_t)(ck_iq4_levels[i] + CODEBOOK_REACH);
	}
	return book;
}

/* A binary search of the midpoints, in halves. Ties and NaN go up. */
INLINE vint nearest_code(const codebook *book, vfloat place)
{
	vfloat halves = clamp(place + place, -256, 256), rounded = round_even(halves);
	vint height = to_int(rounded) + (rounded > halves) + 2 * CODEBOOK_REACH, code = { 0 };
	UNROLLED
	for (int step = 8; step; step /= 2) {
		vint probe = code + step;
		code += step & ~(look_up(book->below, probe) + look_up(book->at, probe) > height);
	}
	return code;
}

INLINE vfloat level_of(const codebook *book, vint code)
{
	return to_float(look_up(book->at, code) - CODEBOOK_REACH);
}

INLINE moments terms_of(vfloat level, vfloat x, vfloat w)
{
	vfloat wl = w * level;
	return (moments){ wl * x, wl * level };
}

/* The trials' gains differ by less than any two midpoints do, so one fork serves them all. */
INLINE fork_in_levels fork_above(const codebook *book, vfloat place, vfloat x, vfloat w)
{
	vint code = nearest_code(book, place);
	vfloat under = level_of(book, code), over = level_of(book, code - (code < 15));
	return (fork_in_levels){ x, (under + over) * 0.5F, terms_of(under, x, w), terms_of(over, x, w) };
}

/* Tries sending the extreme value to 127, and then to each integer within 7 of -127. Returns the best scale. */
OUTLINE vfloat fit_codebook(const codebook *book, const vfloat *x, const vfloat *w)
{
	enum { TRIALS = 2 * CODEBOOK_SLACK + 1 };
	vfloat extreme = extreme_of(x, CODEBOOK_SIZE), gain[TRIALS];
	vfloat mirrored = 1 / (extreme / (float)CODEBOOK_REACH);
	for (int t = 0; t < TRIALS; t++)
		gain[t] = (float)(t - CODEBOOK_SLACK - CODEBOOK_REACH) / extreme;

	fork_in_levels forks[CODEBOOK_SIZE];
	moments first = { 0 };
	for (int i = 0; i < CODEBOOK_SIZE; i++) {
		moments terms = terms_of(level_of(book, nearest_code(book, mirrored * x[i])), x[i], w[i]);
		first.wlx += terms.wlx;
		first.wll += terms.wll;
	}
	for (int i = 0; i < CODEBOOK_SIZE; i++)
		forks[i] = fork_above(book, lesser(gain[0] * x[i], gain[TRIALS - 1] * x[i]), x[i], w[i]);

	contest best = open_contest(first, first.wll > 0);
	for (int t = 0; t < TRIALS; t += MAX_WAYS) {
		moments sum[MAX_WAYS];
		sum_forks(sum, gain + t, MAX_WAYS, forks, CODEBOOK_SIZE);
		for (int k = 0; k < MAX_WAYS; k++)
			challenge(&best, sum[k]);
	}
	return only_if(magnitude(extreme) >= NEGLIGIBLE, best.scale);
}

OUTLINE void code_by_codebook(vuint *code, const codebook *book, const vfloat *x, vfloat scale)
{
	vfloat gain = only_if(scale != 0, 1 / scale);
	FILL_CODES(code, CODEBOOK_SIZE, i, nearest_code(book, gain * x[i]))
}

#endif
