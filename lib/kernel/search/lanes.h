/* Vectors in which each lane works on a block of its own, doing the scalar arithmetic in the scalar order.
 *
 * The searches are written once, in this folder, on the compiler's vector types. The file for an instruction set
 * defines LANES, includes search/encoders.h, and then supplies the operations that C has no operator for. */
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

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define UNROLLED _Pragma("GCC unroll 8")

/* Supplied for each instruction set. */
INLINE bool any(vmask mask);
INLINE vfloat pick(vmask mask, vfloat yes, vfloat no);
INLINE vfloat lesser(vfloat a, vfloat b);           /* a < b ? a : b */
INLINE vfloat greater(vfloat a, vfloat b);          /* a > b ? a : b */
INLINE vfloat at_most(vfloat value, vfloat limit);  /* for a positive limit and no NaN */
INLINE vfloat at_least(vfloat value, vfloat limit); /* for a negative limit and no NaN */
INLINE vfloat round_even(vfloat value);             /* for magnitudes below ROUNDING_RANGE */
INLINE vfloat square_root(vfloat value);
INLINE vint to_half(vfloat value);
INLINE vfloat from_half(vint half);
INLINE vint look_up(const uint8_t table[16], vint index); /* table[0] must be 0 */
INLINE void transpose(vfloat tile[LANES]);

#define ROUNDING_RANGE 0x1p22F
#define ROUNDING_BIAS 0x1.8p23F /* adding it leaves the nearest integer in the low bits */

/* A block whose values are all smaller counts as zeros. */
#define NEGLIGIBLE 1e-15F

INLINE vfloat splat(float value)
{
	return value - (vfloat){ 0 };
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

/* The formats' rounding, for any value: beyond ROUNDING_RANGE it wraps, and NaN gives 0. */
INLINE vfloat nearest(vfloat value)
{
	return to_float(((vint)(value + ROUNDING_BIAS) & 0x7fffff) - 0x400000);
}

/* What a store into an unsigned byte leaves of an integer. */
INLINE vfloat low_byte(vfloat integer)
{
	return to_float(to_int(integer) & 0xff);
}

/* The first value of the greatest magnitude, with its sign. */
INLINE vfloat extreme_of(const vfloat *x, int count)
{
	vfloat extreme = { 0 }, size = { 0 };
	for (int i = 0; i < count; i++) {
		extreme = pick(magnitude(x[i]) > size, x[i], extreme);
		size = greater(magnitude(x[i]), size);
	}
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
