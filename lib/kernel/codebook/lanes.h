/* What the codebook searches need of an instruction set, beyond search/lanes.h. The file for each set includes its
 * lane operations and codebook/encoders.h, and then supplies these. */
#ifndef CK_KERNEL_CODEBOOK_LANES_H
#define CK_KERNEL_CODEBOOK_LANES_H

#include "kernel/search/lanes.h"

#if HOT_UNROLL > 1 /* only sweep.h uses these */
/* Lane i takes lane `from[i] % LANES`. */
INLINE vint permute(vint values, vint from);
/* Stores the chosen lanes one after another, and returns their number. It may write a whole vector. */
INLINE int compress(int32_t *out, vint values, vmask chosen);
#endif
INLINE int32_t least_lane(vint values);
/* a * b + c, rounded once or twice, so only for estimates and for results that are exact. */
INLINE vfloat times_plus(vfloat a, vfloat b, vfloat c);
/* (first + step * level) * scale, for the level in the low bits of each lane: 2 of them if `run` is 8, and 4 if it
 * is 4. */
INLINE vfloat level_value(vint levels, int run, float first, float step, float scale);

INLINE vint lane_numbers(void)
{
	static const int32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	vint lanes;
	memcpy(&lanes, numbers, sizeof lanes);
	return lanes;
}

INLINE vint load_ints(const int32_t *from)
{
	vint values;
	memcpy(&values, from, sizeof values);
	return values;
}

typedef vint loose_ints __attribute__((aligned(4), may_alias));

INLINE void store_ints(void *to, vint values)
{
	*(loose_ints *)to = values;
}

INLINE vint pick_int(vmask mask, vint yes, vint no)
{
	return (vint)pick(mask, (vfloat)yes, (vfloat)no);
}

INLINE vfloat negate_if(vmask mask, vfloat value)
{
	return (vfloat)((vint)value ^ (mask & INT32_MIN));
}

/* Transposes: lane i of out[k] becomes word k of from[i]. Takes `count` words, rounded up to whole vectors. */
OUTLINE void spread_over_lanes(void *out, const void *const from[LANES], int count)
{
	for (int i = 0; i < count; i += LANES) {
		vfloat tile[LANES];
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			tile[lane] = load_floats((const float *)from[lane] + i);
		transpose(tile);
		UNROLLED
		for (int k = 0; k < LANES; k++)
			store_ints((int32_t *)out + (i + k) * LANES, (vint)tile[k]);
	}
}

/* The other way: makes a row of each lane of `tiles` times LANES vectors. The rows lie `stride` words apart. */
OUTLINE void turn_tiles(void *out, const void *in, int tiles, size_t stride)
{
	for (int i = 0; i < tiles * LANES; i += LANES) {
		vfloat tile[LANES];
		UNROLLED
		for (int k = 0; k < LANES; k++)
			tile[k] = load_floats((const float *)in + (i + k) * LANES);
		transpose(tile);
		UNROLLED
		for (size_t lane = 0; lane < LANES; lane++)
			store_ints((int32_t *)out + lane * stride + i, (vint)tile[lane]);
	}
}

/* For instruction sets that have no better way. */
INLINE vfloat computed_level_value(vint levels, int run, float first, float step, float scale)
{
	return (to_float(levels & (run == 8 ? 3 : 7)) * step + first) * scale;
}

/* One lane of a vector of floats in memory, without a load or store of the others. */
#define LANE(vector, lane) (((float *)(vector))[lane])

/* These emit nothing. The first keeps the compiler from trading loads from an array for extractions from a vector,
 * and the second from hoisting loads out of a loop, only to spill them. */
#define IN_MEMORY(array) __asm__("" : "+m"(array))
#define FORGET(pointer) __asm__ volatile("" : "+r"(pointer))

/* Loops over the set bits of `bits`, from the lowest. */
#define EACH_BIT(i, bits)                                                                                              \
	for (uint64_t i##_left = (bits), i; i##_left && ((i) = (uint64_t)__builtin_ctzll(i##_left), 1);                \
	     i##_left &= i##_left - 1)

#endif
