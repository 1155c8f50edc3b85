/* The vector loops under measure.h, called *sweeps*. Each takes a multiple of CK_SWEEP_STEP values, and at most
 * CK_SWEEP_LIMIT, which stay in the L1 cache. Values are f32 unless it says otherwise, and need no alignment. Sums are
 * made in f64, in one order, so every instruction set gives the same bits. */
#ifndef CK_KERNEL_MEASURE_SWEEPS_H
#define CK_KERNEL_MEASURE_SWEEPS_H

#include "kernel/kernels.h"

enum { CK_SWEEP_STEP = 32, CK_SWEEP_LIMIT = 2048, CK_BINS = 16 };

typedef struct ck_extent {
	float min, max;
	uint32_t zeros;
} ck_extent;

typedef struct ck_moments {
	double sum, squares;
} ck_moments;

/* Some sum is not finite if some value is not. */
typedef struct ck_pair_sums {
	double peak_squared_error, squared_error, a_squared, b_squared, product;
	uint32_t differing;
} ck_pair_sums;

typedef struct ck_sweeps {
	/* Finds NaNs and infinities without decoding: whether any 8-byte word of `in` has all the bits of one field of
	 * the mask `fields` set. `size` is in bytes, and any multiple of CK_SWEEP_STEP. The bit above each field is
	 * clear in the mask. */
	bool (*saturated)(const void *in, size_t size, uint64_t fields);
	/* False if a value is not finite. */
	bool (*extent)(const void *in, size_t count, ck_extent *out);
	/* Of the differences from `origin`. */
	ck_moments (*moments)(const void *in, size_t count, float origin);
	/* Adds 1 to bins[floor(value / width) - first] for each value. `width` is a normal power of two, and every
	 * value falls in the first `used` bins. */
	void (*count_bins)(const void *in, size_t count, float width, int32_t first, size_t used, uint64_t *bins);
	ck_pair_sums (*compare)(const void *a, const void *b, size_t count);
} ck_sweeps;

/* For any available instruction set. */
const ck_sweeps *ck_sweeps_for(ck_isa isa);
extern const ck_sweeps ck_sweeps_avx2, ck_sweeps_neon;

#endif
