/* The kernels in this folder are written once, on the compiler's vector types and the few operations declared here.
 * A file that defines CK_LANES_AVX2 or CK_LANES_NEON first gets them for that instruction set, any other in plain C. */
#ifndef CK_KERNEL_VECTOR_LANES_H
#define CK_KERNEL_VECTOR_LANES_H

#include "kernel/half.h"
#include "kernel/kernels.h"

#if defined CK_LANES_AVX2 || defined CK_LANES_NEON
/* Arguments that pick a variant are constants, and fold away. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define SHARED INLINE
#else /* few CPUs run the portable code, so it is kept small */
#define INLINE static inline
#define UNROLLED
#define SHARED static __attribute__((noinline))
#endif

#ifdef CK_LANES_AVX2
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { VECTOR_BYTES = 4 * LANES };

typedef float f32v __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t i32v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32v __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t i8x16 __attribute__((vector_size(16)));
typedef uint16_t u16x8 __attribute__((vector_size(16)));
typedef uint32_t u32x4 __attribute__((vector_size(16)));
typedef uint64_t u64x2 __attribute__((vector_size(16)));
typedef uint8_t u8x16 __attribute__((vector_size(16)));

INLINE float from_f16(uint16_t half);
/* Each index is below 16. */
INLINE i8x16 look_up(i8x16 table, i8x16 indices);
/* Into 16 / LANES vectors. */
INLINE void widen_bytes(i32v *out, i8x16 bytes);
/* From 32 / LANES vectors, whose values fit. */
INLINE void narrow_to_bytes(i8x16 out[2], const i32v *in);

#if defined CK_LANES_AVX2 || defined CK_LANES_NEON
/* Of integers, 2 or 4 bytes wide. */
typedef enum extreme { SIGNED_MAX, SIGNED_MIN, UNSIGNED_MAX } extreme;

INLINE i32v pick(extreme which, size_t width, i32v a, i32v b);
/* Lane i of the result is the minimum or maximum, as `which` says, of all lanes of in[i]. */
INLINE i32v pick_across(extreme which, size_t width, const i32v in[LANES]);
/* Whether any lane of a comparison's result is true. */
INLINE bool any(i32v mask);
INLINE uint32_t sign_bits(i8x16 bytes);
/* To nearest, ties away from zero, for magnitudes below 2^21. */
INLINE i32v round_away(f32v values);
INLINE f32v load_f16(const void *in);
INLINE f32v load_bf16(const void *in);
INLINE void store_f16(void *out, f32v values);
/* The top 16 bits of each lane of both. */
INLINE void store_top_halves(void *out, u32v first, u32v second);
#endif

INLINE i8x16 load_bytes(const void *in)
{
	i8x16 bytes;
	memcpy(&bytes, in, sizeof bytes);
	return bytes;
}

INLINE void store_bytes(void *out, i8x16 bytes)
{
	memcpy(out, &bytes, sizeof bytes);
}

INLINE i32v load_bits(const void *in)
{
	i32v bits;
	memcpy(&bits, in, sizeof bits);
	return bits;
}

INLINE void store_f32(void *out, f32v values)
{
	memcpy(out, &values, sizeof values);
}

INLINE i32v choose(i32v mask, i32v if_set, i32v if_clear)
{
	return (mask & if_set) | (~mask & if_clear);
}

INLINE i32v magnitude(i32v float_bits)
{
	return float_bits & INT32_MAX;
}

INLINE int32_t bits_of(float value)
{
	return (int32_t)ck_f32_bits(value);
}

/* `width` bits of each byte, taken from bit `from` and put at bit `to`. x86 can shift only wider lanes. */
INLINE i8x16 bit_field(i8x16 bytes, size_t from, size_t width, size_t to)
{
	u16x8 moved = from >= to ? (u16x8)bytes >> (int)(from - to) : (u16x8)bytes << (int)(to - from);
	return (i8x16)moved & (int8_t)(((1U << width) - 1) << to);
}

#if defined CK_LANES_AVX2
#include "kernel/x86/lanes.h"
#elif defined CK_LANES_NEON
#include "kernel/arm/lanes.h"
#else
#include "kernel/scalar/lanes.h"
#endif

#endif
