/* Which points of a codebook may stand in for a run of rounded values. Matches ggml's iq2xs_init_impl and
 * iq3xs_init_impl.
 *
 * A run is 8 or 4 values. Its pattern is their levels, read as the digits of a number, the last value's first. Few
 * patterns are points of the codebook; for any other, ggml tries its neighbours: the points at the least one, two or
 * three distances from it, in order of distance and then of index. */
#ifndef CK_KERNEL_CODEBOOK_NEIGHBOURS_H
#define CK_KERNEL_CODEBOOK_NEIGHBOURS_H

#include "kernel/codebooks.h"

/* A point is a word. Its levels share the low 16 bits equally, and its index lies above them. */
enum { CK_POINT_INDEX_SHIFT = 16, CK_POINT_INDEX_MASK = 2047 };
/* Marks a point that stands in for a pattern other than its own. */
#define CK_POINT_STAND_IN INT32_MIN

/* A list is a word too: where it starts among `points`, above its length. */
enum { CK_LIST_START_SHIFT = 9, CK_LIST_LENGTH_MASK = 511 };

/* Lists by pattern. A pattern that is a point lists only itself. It is safe to read 256 points from the start of any.
 */
typedef struct ck_point_lists {
	uint32_t *list;
	int32_t *points;
} ck_point_lists;

typedef struct ck_neighbours {
	ck_point_lists all;
	/* Leaves out each neighbour that has another between itself and the pattern, in every coordinate. As long as
	 * each value is nearest to its own level, that other has no greater error and comes earlier, so it wins. */
	ck_point_lists contenders;
} ck_neighbours;

/* Builds them on first use. */
const ck_neighbours *ck_neighbours_of(ck_book book);

#endif
