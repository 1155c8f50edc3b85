/* Vectors in which each lane works on a block of its own, doing the scalar arithmetic in the scalar order.
 *
 * The searches are written once, in this folder, on the compiler's vector types. The header for an instruction set
 * defines LANES and HOT_UNROLL (how far to unroll the loops that take the time), includes this file, and then
 * supplies the operations that C has no operator for. */
#ifndef CK_KERNEL_SEARCH_LANES_H
#define CK_KERNEL_SEARCH_LANES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef int32_t vint __attribute__((vector_size(4 * LANES)));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES)));
typedef vint vmask; /* a comparison's result: all ones where it holds */

#define OUTLINE static __attribute__((noinline, unused))
#define PRAGMA(words) _Pragma(#words)
#define UNROLL(times) PRAGMA(GCC unroll times)
#if HOT_UNROLL > 1
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED UNROLL(16) /* for short loops over arrays that must become registers */
#else                       /* few CPUs run the portable code, so it is kept small */
#define INLINE static inline
#define UNROLLED
#endif

/* Supplied for each instruction set. */
INLINE unsigned lane_bits(vmask mask); /* bit i for lane i */
INLINE vfloat pick(vmask mask, vfloat yes, vfloat no);
INLINE vfloat lesser(vfloat a, vfloat b);  /* a < b ? a : b */
INLINE vfloat greater(vfloat a, vfloat b); /* a > b ? a : b */
INLINE vint int_min(vint a, vint b);
INLINE vint int_max(vint a, vint b);
INLINE vfloat round_even(vfloat value); /* for magnitudes below 2^22 */
INLINE vfloat square_root(vfloat value);
INLINE vint to_half(vfloat value);
INLINE vfloat from_half(vint half);
INLINE vint look_up(const uint8_t table[16], vint index); /* table[0] must be 0 */
INLINE void transpose(vfloat tile[LANES]);

#define ALL_LANES ((1U << LANES) - 1)
#define ROUNDING_BIAS 0x1.8p23F /* adding it leaves the nearest integer in the low bits */

/* ggml's GROUP_MAX_EPS: a group whose values are all smaller counts as zeros. */
#define NEGLIGIBLE 1e-15F

INLINE vfloat splat(float value)
{
	return value - (vfloat){ 0 };
}

INLINE vint splat_int(int32_t value)
{
	return value + (vint){ 0 };
}

INLINE vfloat load_floats(const float *from)
{
	vfloat values;
	memcpy(&values, from, sizeof values);
	return values;
}

INLINE bool any(vmask mask)
{
	return lane_bits(mask);
}

INLINE vfloat to_float(vint value)
{
	return __builtin_convertvector(value, vfloat);
}

INLINE vint to_int(vfloat value)
{
	return __builtin_convertvector(value, vint);
}

INLINE vfloat magnitude(vfloat value)
{
	return (vfloat)((vint)value & INT32_MAX);
}

INLINE vfloat only_if(vmask mask, vfloat value)
{
	return (vfloat)(mask & (vint)value);
}

INLINE vfloat clamp(vfloat value, float low, float high)
{
	return greater(lesser(value, splat(high)), splat(low));
}

/* These two take no NaN, and no negative limit. Comparing the bits as integers leaves the floating-point units free. */
INLINE vfloat at_most(vfloat value, float limit)
{
	return (vfloat)int_min((vint)value, (vint)splat(limit));
}

INLINE vfloat at_least_zero(vfloat value)
{
	return (vfloat)int_max((vint)value, splat_int(0));
}

/* ggml's nearest_int, less `base`, for any value: beyond 2^22 it wraps, and NaN gives 0. */
INLINE vint nearest_above(vfloat value, int base)
{
	return ((vint)(value + ROUNDING_BIAS) & 0x7fffff) - splat_int(0x400000 + base);
}

INLINE vint nearest_int(vfloat value)
{
	return nearest_above(value, 0);
}

INLINE vfloat nearest(vfloat value)
{
	return to_float(nearest_int(value));
}

/* The nearest of the levels from `low` to `high`, counted from 0. */
INLINE vint code_between(vfloat value, int low, int high)
{
	return int_min(int_max(nearest_above(value, low), splat_int(0)), splat_int(high - low));
}

/* What a store into an unsigned byte leaves of an integer. */
INLINE vfloat low_byte(vfloat integer)
{
	return to_float(to_int(integer) & 0xff);
}

/* The first value of the greatest magnitude, with its sign. */
OUTLINE vfloat extreme_of(const vfloat *x, int count)
{
	vfloat high = { 0 }, low = { 0 };
	UNROLL(HOT_UNROLL)
	for (int i = 0; i < count; i++) {
		high = greater(x[i], high);
		low = lesser(x[i], low);
	}
	vfloat size = greater(-low, high), extreme = pick(-low > high, low, high);
	if (any((high == -low) & (size > 0)))
		for (int i = count - 1; i >= 0; i--)
			extreme = pick((magnitude(x[i]) == size) & (size > 0), x[i], extreme);
	return extreme;
}

/* The greatest value, or 0 if none is positive. */
INLINE vfloat peak_of(const vfloat *x, int count)
{
	vfloat peak = { 0 };
	for (int i = 0; i < count; i++)
		peak = greater(x[i], peak);
	return peak;
}

#endif
