/* Four values at a time. Every CPU does these same IEEE operations in the same order, so the bytes do not vary; wider
 * vectors would gain little, as reading the inputs takes most of the time. */
#ifndef CK_MERGE_LANES_H
#define CK_MERGE_LANES_H

#include <stddef.h>
#include <stdint.h>

enum { LANES = 4 };

typedef float floats __attribute__((vector_size(16), may_alias));
typedef int32_t ints __attribute__((vector_size(16), may_alias)); /* a comparison gives 0 or -1 */
typedef double doubles __attribute__((vector_size(16)));

/* Arrays are padded with zeros to whole vectors. */
static inline size_t vectors_in(size_t count)
{
	return (count + LANES - 1) / LANES;
}

static inline floats where(ints mask, floats values)
{
	return (floats)((ints)values & mask);
}

/* The bits of the absolute value, which sort as it does. */
static inline ints magnitude_bits(floats values)
{
	return (ints)values & INT32_MAX;
}

static inline int any_lane(ints mask)
{
	typedef uint64_t halves __attribute__((vector_size(16)));
	return (((halves)mask)[0] | ((halves)mask)[1]) != 0;
}

#endif
