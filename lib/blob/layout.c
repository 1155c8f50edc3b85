#include "blob/layout.h"

#include "base/bytes.h"

/* A transpose works on tiles of TILE_COLUMNS columns, with two cache lines of each. */
enum { TILE_COLUMNS = 64, TILE_BYTES = 128, VECTOR_BYTES = 16, PREFETCH_COLUMNS = 32 };

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector64 __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) (vector) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) (vector) __builtin_shuffle((type)(a), (type)(b), (type){ __VA_ARGS__ })
#endif
#define ALWAYS_INLINE __attribute__((always_inline)) static inline

void ck_layout_push(ck_layout *layout, ck_axis axis)
{
	const ck_axis last = layout->rank ? layout->axes[layout->rank - 1] : axis;
	if (layout->rank && (last.size == 1 || last.stride == axis.size * axis.stride))
		layout->axes[layout->rank - 1] = (ck_axis){ last.size * axis.size, axis.stride };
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

ALWAYS_INLINE void copy_runs(char *out, size_t out_pitch, const char *in, size_t in_pitch, size_t size, size_t count)
{
	for (size_t i = 0; i < count; i++)
		memcpy(out + i * out_pitch, in + i * in_pitch, size);
}

/* Every other element, as of interleaved gate and up columns. The last vector is left, as it would read past the end.
 */
ALWAYS_INLINE size_t copy_alternate(char *out, const char *in, size_t width, size_t count)
{
	size_t done = 0;
	for (; done + VECTOR_BYTES / width < count; done += VECTOR_BYTES / width) {
		vector a, b;
		memcpy(&a, in + 2 * done * width, VECTOR_BYTES);
		memcpy(&b, in + 2 * done * width + VECTOR_BYTES, VECTOR_BYTES);
		a = width == 2 ? SHUFFLE(vector16, a, b, 0, 2, 4, 6, 8, 10, 12, 14)
		               : SHUFFLE(vector32, a, b, 0, 2, 4, 6);
		memcpy(out + done * width, &a, VECTOR_BYTES);
	}
	return done;
}

void ck_copy_runs(char *out, size_t out_pitch, const char *in, size_t in_pitch, size_t size, size_t count)
{
	if ((size == 2 || size == 4) && out_pitch == size && in_pitch == 2 * size) {
		const size_t done = size == 2 ? copy_alternate(out, in, 2, count) : copy_alternate(out, in, 4, count);
		out += done * out_pitch;
		in += done * in_pitch;
		count -= done;
	}
	if (size == 1)
		copy_runs(out, out_pitch, in, in_pitch, 1, count);
	else if (size == 2)
		copy_runs(out, out_pitch, in, in_pitch, 2, count);
	else if (size == 4)
		copy_runs(out, out_pitch, in, in_pitch, 4, count);
	else
		copy_runs(out, out_pitch, in, in_pitch, size, count);
}

/* Interleaves the elements of two vectors: one instruction a half, on SSE2 and on NEON. */
ALWAYS_INLINE void zip(vector a, vector b, size_t width, vector *out)
{
	if (width == 1) {
		out[0] = SHUFFLE(vector, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
		out[1] = SHUFFLE(vector, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
	} else if (width == 2) {
		out[0] = SHUFFLE(vector16, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
		out[1] = SHUFFLE(vector16, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
	} else if (width == 4) {
		out[0] = SHUFFLE(vector32, a, b, 0, 4, 1, 5);
		out[1] = SHUFFLE(vector32, a, b, 2, 6, 3, 7);
	} else {
		out[0] = SHUFFLE(vector64, a, b, 0, 2);
		out[1] = SHUFFLE(vector64, a, b, 1, 3);
	}
}

/* Transposes a square whose side is one vector, by interleaving its top half with its bottom half log2(side) times. */
ALWAYS_INLINE void transpose_square(const char *in, size_t width, char *out)
{
	const size_t side = VECTOR_BYTES / width;
	vector rows[2][VECTOR_BYTES];
	size_t turn = 0;
#pragma GCC unroll 16
	for (size_t i = 0; i < side; i++)
		memcpy(&rows[0][i], in + i * TILE_BYTES, VECTOR_BYTES);
#pragma GCC unroll 4
	for (size_t span = 1; span < side; span *= 2, turn ^= 1) {
#pragma GCC unroll 8
		for (size_t i = 0; i < side / 2; i++)
			zip(rows[turn][i], rows[turn][i + side / 2], width, &rows[turn ^ 1][2 * i]);
	}
#pragma GCC unroll 16
	for (size_t i = 0; i < side; i++)
		memcpy(out + i * TILE_COLUMNS * width, &rows[turn][i], VECTOR_BYTES);
}

/* A tile is transposed through two buffers: in place, rows and columns are often a power of two apart, and would evict
 * each other from the cache. */
typedef struct tile {
	_Alignas(64) char by_column[TILE_COLUMNS * TILE_BYTES], by_row[TILE_COLUMNS * TILE_BYTES];
} tile;

ALWAYS_INLINE void transpose_squares(tile *both, size_t rows, size_t columns, size_t width)
{
	for (size_t y = 0; y < rows; y += VECTOR_BYTES / width)
		for (size_t x = 0; x < columns; x += VECTOR_BYTES / width)
			transpose_square(both->by_column + x * TILE_BYTES + y * width, width,
			                 both->by_row + (y * TILE_COLUMNS + x) * width);
}

static void transpose_tile(tile *both, size_t rows, size_t columns, size_t width)
{
	if (width == 1)
		transpose_squares(both, rows, columns, 1);
	else if (width == 2)
		transpose_squares(both, rows, columns, 2);
	else if (width == 4)
		transpose_squares(both, rows, columns, 4);
	else
		transpose_squares(both, rows, columns, 8);
}

/* Walks a layout in row-major order, and divides only when its innermost axis wraps. */
typedef struct walker {
	ck_layout layout;
	uint64_t index, position, left_in_run;
} walker;

static inline uint64_t next_position(walker *walk)
{
	const ck_axis inner = walk->layout.axes[walk->layout.rank - 1];
	if (walk->left_in_run) {
		walk->position += inner.stride;
	} else {
		walk->position = ck_layout_position(walk->layout, walk->index);
		walk->left_in_run = inner.size - walk->index % inner.size;
	}
	walk->index++;
	walk->left_in_run--;
	return walk->position;
}

/* Element (y, x) of the output lies y past where `across` has its element number `first` + x. At most a tile's rows. */
static void transpose_band(const char *in, size_t rows, ck_layout across, uint64_t first, uint64_t columns,
                           size_t width, char *out)
{
	tile both;
	walker walk = { across, first, 0, 0 }, ahead = { across, first + PREFETCH_COLUMNS, 0, 0 };
	for (uint64_t left = 0; left < columns; left += TILE_COLUMNS) {
		const size_t count = ck_min(TILE_COLUMNS, columns - left);
		for (size_t x = 0; x < count; x++) {
			const char *column = in + next_position(&walk) * width;
			const char *coming = in + next_position(&ahead) * width; /* it wraps round past the end */
			__builtin_prefetch(coming, 0, 2);
			__builtin_prefetch(coming + rows * width - 1, 0, 2);
			if (rows * width == TILE_BYTES)
				memcpy(both.by_column + x * TILE_BYTES, column, TILE_BYTES);
			else
				memcpy(both.by_column + x * TILE_BYTES, column, rows * width);
		}
		transpose_tile(&both, rows, count, width);
		for (size_t y = 0; y < rows; y++)
			memcpy(out + (y * columns + left) * width, both.by_row + y * TILE_COLUMNS * width,
			       count * width);
	}
}

/* The axes inside the one along which the input is contiguous; none if there is no transpose in the layout. */
static ck_layout inside_contiguous_axis(ck_layout layout, size_t width)
{
	size_t inside = 0;
	while (inside < layout.rank && layout.axes[layout.rank - 1 - inside].stride != 1)
		inside++;
	if (inside == layout.rank || width > 8 || (width & (width - 1)))
		inside = 0;
	return (ck_layout){ layout.axes + layout.rank - inside, inside };
}

static uint64_t element_count(ck_layout layout)
{
	uint64_t count = 1;
	for (size_t i = 0; i < layout.rank; i++)
		count *= layout.axes[i].size;
	return count;
}

uint64_t ck_layout_piece(ck_layout layout, size_t width, uint64_t usual, uint64_t largest)
{
	const uint64_t row = element_count(inside_contiguous_axis(layout, width)) * width,
		       band = row * (TILE_BYTES / ck_min(width, 8));
	if (row == width || row > largest)
		return usual;
	return band > largest ? largest - largest % row : ck_max(usual - usual % band, band);
}

static void gather_transposed(ck_layout layout, ck_layout across, size_t width, const char *in, uint64_t first,
                              uint64_t count, char *out)
{
	const ck_layout down = { layout.axes, layout.rank - across.rank };
	const uint64_t length = element_count(across), height = down.axes[down.rank - 1].size;
	for (uint64_t done = 0, rows, columns; done < count; done += rows * columns) {
		const uint64_t row = (first + done) / length, column = (first + done) % length;
		columns = ck_min(length - column, count - done);
		rows = columns < length
		               ? 1
		               : ck_min(ck_min((count - done) / length, height - row % height), TILE_BYTES / width);
		transpose_band(in + ck_layout_position(down, row) * width, rows, across, column, columns, width,
		               out + done * width);
	}
}

void ck_layout_gather(ck_layout layout, size_t width, const void *in, uint64_t first, uint64_t count, void *out)
{
	const ck_layout across = inside_contiguous_axis(layout, width);
	if (across.rank) {
		gather_transposed(layout, across, width, in, first, count, out);
		return;
	}
	const ck_axis inner = layout.axes[layout.rank - 1];
	walker lines = { layout.rank > 1 ? (ck_layout){ layout.axes, layout.rank - 1 } : layout, first / inner.size, 0,
		         0 };
	for (uint64_t done = 0, skip = first % inner.size, step; done < count; done += step, skip = 0) {
		const char *from = (const char *)in + (next_position(&lines) + skip * inner.stride) * width;
		step = ck_min(inner.size - skip, count - done);
		if (inner.stride == 1)
			memcpy((char *)out + done * width, from, step * width);
		else
			ck_copy_runs((char *)out + done * width, width, from, inner.stride * width, width, step);
	}
}
