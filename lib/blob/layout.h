/* Where the elements of a strided view lie, and copying them out of memory in row-major order. */
#ifndef CK_BLOB_LAYOUT_H
#define CK_BLOB_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

/* Axes of size 1 are left out, so 64 hold any view whose size does not overflow. */
enum { CK_LAYOUT_AXES = 64 };

typedef struct ck_axis {
	uint64_t size, stride; /* in elements */
} ck_axis;

/* Outermost first, with at least one axis. */
typedef struct ck_layout {
	ck_axis *axes;
	size_t rank;
} ck_layout;

/* Appends an inner axis, merging it into the last one where they step as one. */
void ck_layout_push(ck_layout *layout, ck_axis axis);
/* Where the element that is number `index` in row-major order lies. */
uint64_t ck_layout_position(ck_layout layout, uint64_t index);
/* `count` runs of `size` bytes, whose starts lie a pitch apart. */
void ck_copy_runs(char *out, size_t out_pitch, const char *in, size_t in_pitch, size_t size, size_t count);
/* The bytes to gather at a time: `usual`, or up to `largest` where a transpose then uses whole cache lines. */
uint64_t ck_layout_piece(ck_layout layout, size_t width, uint64_t usual, uint64_t largest);
void ck_layout_gather(ck_layout layout, size_t width, const void *in, uint64_t first, uint64_t count, void *out);

#endif
