#include "blob/layout.h"

#include "base/bytes.h"

enum { TILE = 32 };

void ck_layout_push(ck_layout *layout, ck_axis axis)
{
	ck_axis *last = layout->rank ? &layout->axes[layout->rank - 1] : NULL;
	if (last && (last->size == 1 || last->stride == axis.size * axis.stride))
		*last = (ck_axis){ last->size * axis.size, axis.stride };
	else
		layout->axes[layout->rank++] = axis;
}

uint64_t ck_layout_position(ck_layout layout, uint64_t index)
{
	uint64_t position = 0;
	for (size_t i = layout.rank; i--; index /= layout.axes[i].size)
		position += index % layout.axes[i].size * layout.axes[i].stride;
	return position;
}

/* By way of a small tile: rows and columns are often a power of two apart, and would evict each other from the cache.
 */
__attribute__((always_inline)) static inline void copy_tiles(const char *in, ck_axis rows, ck_axis columns,
                                                             size_t width, char *out)
{
	char tile[TILE * TILE * 8];
	for (uint64_t left = 0; left < columns.size; left += TILE) {
		size_t across = ck_min(TILE, columns.size - left);
		for (size_t x = 0; x < across; x++) {
			const char *column = in + (left + x) * columns.stride * width;
			for (size_t y = 0; y < rows.size; y++)
				memcpy(tile + (y * TILE + x) * width, column + y * rows.stride * width, width);
		}
		for (size_t y = 0; y < rows.size; y++)
			memcpy(out + (y * columns.size + left) * width, tile + y * TILE * width, across * width);
	}
}

/* At most TILE rows. */
static void copy_rows(const char *in, ck_axis rows, ck_axis columns, size_t width, char *out)
{
	if (columns.stride == 1) {
		for (size_t y = 0; y < rows.size; y++)
			memcpy(out + y * columns.size * width, in + y * rows.stride * width, columns.size * width);
	} else if (width == 1) {
		copy_tiles(in, rows, columns, 1, out);
	} else if (width == 2) {
		copy_tiles(in, rows, columns, 2, out);
	} else if (width == 4) {
		copy_tiles(in, rows, columns, 4, out);
	} else if (width == 8) {
		copy_tiles(in, rows, columns, 8, out);
	} else {
		for (size_t y = 0; y < rows.size; y++)
			for (uint64_t x = 0; x < columns.size; x++, out += width)
				memcpy(out, in + (y * rows.stride + x * columns.stride) * width, width);
	}
}

void ck_layout_gather(ck_layout layout, size_t width, const void *in, uint64_t first, uint64_t count, void *out)
{
	const ck_axis inner = layout.axes[layout.rank - 1];
	const ck_axis outer = layout.rank > 1 ? layout.axes[layout.rank - 2] : (ck_axis){ 1, 0 };
	for (uint64_t done = 0; done < count;) {
		uint64_t at = first + done, left = count - done;
		ck_axis rows = { 1, outer.stride },
			columns = { ck_min(inner.size - at % inner.size, left), inner.stride };
		if (columns.size == inner.size)
			rows.size = ck_min(ck_min(left / inner.size, outer.size - at / inner.size % outer.size), TILE);
		copy_rows((const char *)in + ck_layout_position(layout, at) * width, rows, columns, width,
		          (char *)out + done * width);
		done += rows.size * columns.size;
	}
}
