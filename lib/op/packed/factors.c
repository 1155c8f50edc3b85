/* Scales, zero points and biases, from however they are stored to floats. */
#include "kernel/half.h"
#include "op/packed/layout.h"

/* A code minus its zero point is below 2^33, so a scale below this cannot overflow f32. */
#define LARGE_SCALE 0x1p94F

static int fail_range(const ck_unpacked_blob *weight, ck_role role, ck_error *err)
{
	return ck_fail(err, "its %s '%s' holds a NaN, an infinity or a value out of range", ck_role_name(role),
	               ck_group_member(weight->layout.group, role)->name);
}

static uint32_t peak_bits(const float *values, size_t count)
{
	return ck_kernels_active()->peak(values, count);
}

int ck_read_member(const ck_unpacked_blob *weight, ck_role role, uint64_t first, size_t count, float *out,
                   ck_scratch *scratch, ck_error *err)
{
	const ck_dtype dtype =
		role == CK_ROLE_SCALE ? weight->layout.scale_dtype : ck_group_member(weight->layout.group, role)->dtype;
	const size_t width = ck_dtype_block_bytes(dtype);
	void *stored = ck_scratch_take(scratch, count * width, err);
	if (!stored ||
	    ck_blob_read(ck_member_blob(weight, role), first * width, count * width, stored, scratch, err) < 0)
		return -1;
	scratch->depth--;
	if (ck_convert(CK_F32, out, dtype, stored, count) != CK_CONVERTED ||
	    (!weight->lenient && peak_bits(out, count) >= CK_F32_INFINITY))
		return fail_range(weight, role, err);
	return 0;
}

/* bitsandbytes' double quantization: the scales so far are indexes into a table. */
static int unnest(const ck_unpacked_blob *weight, ck_window *window, ck_scratch *scratch, ck_error *err)
{
	const ck_group *group = weight->layout.group;
	const uint64_t block = group->nested_block, first = window->first / block;
	const uint64_t count = (window->first + window->count - 1) / block + 1 - first;
	float levels[256], *nested = ck_scratch_take(scratch, count * sizeof *nested, err);
	if (!nested || ck_read_member(weight, CK_ROLE_NESTED_SCALE, first, count, nested, scratch, err) < 0 ||
	    ck_read_member(weight, CK_ROLE_NESTED_LEVELS, 0, CK_COUNT(levels), levels, scratch, err) < 0)
		return -1;
	for (uint64_t i = 0, left = block - window->first % block; i < window->count; left = block, nested++)
		for (; left && i < window->count; left--, i++)
			window->scales[i] = levels[(int)window->scales[i]] * *nested + group->nested_offset;
	return 0;
}

static int apply_global(const ck_unpacked_blob *weight, ck_window *window, ck_scratch *scratch, ck_error *err)
{
	float global;
	if (ck_read_member(weight, CK_ROLE_GLOBAL, 0, 1, &global, scratch, err) < 0)
		return -1;
	if (weight->layout.group->scheme != CK_SCHEME_CT_NVFP4) {
		ck_packed_scalar.scale_runs(window->scales, 1, window->count, (ck_factors){ .scales = &global });
		return 0;
	}
	for (size_t i = 0; i < window->count; i++)
		window->scales[i] /= global;
	return global == 0 && !weight->lenient ? fail_range(weight, CK_ROLE_GLOBAL, err) : 0;
}

/* Packed zero points are words [grids, ceil(down * bits / 32), across]: a stream of bits down each column. */
static uint64_t bit_of_grid_row(const ck_packed_layout *layout, uint64_t grid_row)
{
	const uint64_t bits = layout->group->bits, row = grid_row % layout->down;
	return grid_row / layout->down * ck_tiles(layout->down * bits, 32) * 32 +
	       (layout->group->scheme == CK_SCHEME_AWQ ? row / 8 * 32 + ck_awq_shift(row) : row * bits);
}

/* GPTQ stores a zero point less one. Where fields fill a word, it subtracts from the whole word, so a 0 borrows from
 * the next field; at 3 bits each field wraps alone. */
static int unpack_zeros(const ck_unpacked_blob *weight, ck_window *window, ck_scratch *scratch, ck_error *err)
{
	const ck_packed_layout *layout = &weight->layout;
	const uint32_t bits = layout->group->bits, mask = (1U << bits) - 1;
	const bool less_one = layout->group->scheme == CK_SCHEME_GPTQ;
	const uint32_t to_word = less_one && bits != 3 ? UINT32_MAX / mask : 0, to_field = less_one && bits == 3;
	const uint64_t across = layout->across, end = window->first + window->count;
	const uint64_t top = bit_of_grid_row(layout, window->first / across) / 32;
	const uint64_t bottom = ck_tiles(bit_of_grid_row(layout, (end - 1) / across) + bits, 32);
	uint32_t *words = ck_scratch_take(scratch, (bottom - top) * across * 4, err);
	if (!words || ck_blob_read(ck_member_blob(weight, CK_ROLE_ZERO), top * across * 4, (bottom - top) * across * 4,
	                           words, scratch, err) < 0)
		return -1;
	float *out = window->zeros;
	for (uint64_t row = window->first / across, column = window->first % across; row * across < end;
	     row++, column = 0) {
		const uint64_t bit = bit_of_grid_row(layout, row), stop = ck_min(across, end - row * across);
		const uint32_t *low = words + (bit / 32 - top) * across,
			       *high = bit % 32 + bits > 32 ? low + across : low;
		for (; column < stop; column++) {
			const uint64_t pair = (uint32_t)(low[column] + to_word) | (uint64_t)high[column] << 32;
			*out++ = (float)(int32_t)(((uint32_t)(pair >> bit % 32) + to_field) & mask);
		}
	}
	return 0;
}

int ck_fill_window(const ck_unpacked_blob *weight, ck_window *window, ck_scratch *scratch, ck_error *err)
{
	const size_t depth = scratch->depth;
	const uint64_t first = window->first, count = window->count;
	if (ck_read_member(weight, CK_ROLE_SCALE, first, count, window->scales, scratch, err) < 0 ||
	    (ck_member_blob(weight, CK_ROLE_NESTED_SCALE) && unnest(weight, window, scratch, err) < 0) ||
	    (ck_member_blob(weight, CK_ROLE_GLOBAL) && apply_global(weight, window, scratch, err) < 0) ||
	    (window->biases && ck_read_member(weight, CK_ROLE_BIAS, first, count, window->biases, scratch, err) < 0))
		return -1;
	if (window->zeros && (weight->layout.packed_zeros ? unpack_zeros(weight, window, scratch, err)
	                                                  : ck_read_member(weight, CK_ROLE_ZERO, first, count,
	                                                                   window->zeros, scratch, err)) < 0)
		return -1;
	scratch->depth = depth;
	const uint32_t peak = peak_bits(window->scales, count);
	window->large = peak > ck_f32_bits(LARGE_SCALE) && peak < CK_F32_INFINITY;
	return peak >= CK_F32_INFINITY && !weight->lenient ? fail_range(weight, CK_ROLE_SCALE, err) : 0;
}
