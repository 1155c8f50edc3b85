/* Decoding a packed weight: its codes become floats, and then each tile's factors are applied. */
#include <inttypes.h>
#include <math.h>

#include "base/bytes.h"
#include "op/packed/layout.h"

enum { WINDOW = 8192, PIECE_BYTES = 2 * CK_PIECE_BYTES };

static const float e2m1[16] = { 0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6 };

/* One read, of `count` elements from `first`. */
typedef struct reading {
	const ck_unpacked_blob *weight;
	const ck_packed_kernels *kernels;
	uint64_t first, count;
	ck_loose_float *out;
	ck_scratch *scratch;
} reading;

static const uint8_t *read_codes(const reading *job, uint64_t offset, size_t size, ck_error *err)
{
	uint8_t *bytes = ck_scratch_take(job->scratch, size + CK_UNPACK_SLACK, err);
	if (!bytes || ck_blob_read(job->weight->blob.inputs[0], offset, size, bytes, job->scratch, err) < 0)
		return NULL;
	memset(bytes + size, 0, CK_UNPACK_SLACK);
	return bytes;
}

static int widen_plain(const reading *job, ck_error *err)
{
	const ck_dtype dtype = job->weight->layout.code_dtype;
	const uint8_t *codes = read_codes(job, ck_dtype_span(dtype, job->first), ck_dtype_span(dtype, job->count), err);
	const int32_t sign = dtype == CK_I8 ? 128 : 0;
	if (codes && (dtype == CK_I8 || dtype == CK_U8))
		job->kernels->unpack(job->out, codes, job->count,
		                     &(ck_code_format){ .bits = 8, .flip = sign, .offset = sign });
	else if (codes)
		ck_convert(CK_F32, job->out, dtype, codes, job->count);
	return codes ? 0 : -1;
}

/* Unpacks bit fields to floats. The blob's grain makes each read start on a byte, and cover whole rows if rows are
 * padded. */
static int widen_bits(const reading *job, ck_error *err)
{
	const ck_packed_layout *layout = &job->weight->layout;
	const ck_scheme scheme = layout->group->scheme;
	float levels[16];
	ck_code_format format = { .bits = layout->group->bits, .high_first = scheme == CK_SCHEME_BNB_4BIT };
	if (format.high_first && ck_read_member(job->weight, CK_ROLE_LEVELS, 0, 16, levels, job->scratch, err) < 0)
		return -1;
	format.levels = format.high_first ? levels : ck_scheme_traits_of(scheme)->ggml != CK_NO_DTYPE ? e2m1 : NULL;
	if (scheme == CK_SCHEME_CT_INT && !layout->packed_zeros)
		format.offset = 1 << (format.bits - 1);
	const uint64_t run = layout->row_bytes ? layout->columns : job->count;
	const uint64_t run_bytes = layout->row_bytes ? layout->row_bytes : ck_tiles(run * format.bits, 8);
	const uint64_t offset = layout->row_bytes ? job->first / run * run_bytes : job->first / 8 * format.bits;
	const uint8_t *codes = read_codes(job, offset, job->count / run * run_bytes, err);
	for (uint64_t done = 0; codes && done < job->count; done += run)
		job->kernels->unpack(job->out + done, codes + done / run * run_bytes, run, &format);
	return codes ? 0 : -1;
}

/* AWQ's layout: each row of 32-bit words holds eight rows of codes. */
static int widen_stacked(const reading *job, ck_error *err)
{
	const bool awq = job->weight->layout.group->scheme == CK_SCHEME_AWQ;
	const uint64_t columns = job->weight->layout.columns, end = job->first + job->count;
	const uint64_t top = job->first / columns / 8, bottom = (end - 1) / columns / 8 + 1;
	const uint8_t *words = read_codes(job, top * columns * 4, (bottom - top) * columns * 4, err);
	for (uint64_t at = job->first, count; words && at < end; at += count) {
		const uint64_t row = at / columns, column = at % columns;
		count = ck_min(end - at, columns - column);
		job->kernels->pick(job->out + (at - job->first), words + ((row / 8 - top) * columns + column) * 4,
		                   count, awq ? ck_awq_shift(row) : (unsigned)(row % 8 * 4), awq ? NULL : e2m1);
	}
	return words ? 0 : -1;
}

static int widen(const reading *job, ck_error *err)
{
	const ck_scheme scheme = job->weight->layout.group->scheme;
	const ck_code_order order = ck_scheme_traits_of(scheme)->order;
	if (order == CK_CODES_PLAIN || scheme == CK_SCHEME_MLX_FP8)
		return widen_plain(job, err);
	return order == CK_CODES_STACKED ? widen_stacked(job, err) : widen_bits(job, err);
}

/* Reads g_idx, which gives each column its group. Leaves `*order` NULL if the groups are consecutive anyway, which
 * compressed-tensors writes as all -1. */
static int read_order(const reading *job, const int32_t **order, ck_error *err)
{
	const ck_packed_layout *layout = &job->weight->layout;
	ck_blob *stored = ck_member_blob(job->weight, CK_ROLE_ORDER);
	int32_t *indexes = ck_scratch_take(job->scratch, stored->size, err);
	if (!indexes || ck_blob_read(stored, 0, stored->size, indexes, job->scratch, err) < 0)
		return -1;
	const bool wide = stored->size > 4 * layout->columns;
	const bool unset = indexes[0] == -1 && ck_scheme_traits_of(layout->group->scheme)->order != CK_CODES_DOWN;
	bool shuffled = false;
	for (uint64_t i = 0, tile = 0; i < layout->columns; tile++) {
		for (const uint64_t end = ck_min(i + layout->tile_columns, layout->columns); i < end; i++) {
			const int64_t index = wide ? (int64_t)ck_load64(indexes + 2 * i) : indexes[i];
			if (unset ? index != -1 : (uint64_t)index >= layout->across)
				return ck_fail(
					err, "its group index '%s' holds %" PRId64 ", but there are %" PRIu64 " groups",
					ck_group_member(layout->group, CK_ROLE_ORDER)->name, unset ? -1 : index,
					layout->across);
			indexes[i] = (int32_t)index;
			shuffled |= (uint64_t)index != tile;
		}
	}
	*order = shuffled && !unset ? indexes : NULL;
	return 0;
}

/* Where the scales of a row start. `row` counts through all matrices. */
static uint64_t first_scale_of(const ck_packed_layout *layout, uint64_t row)
{
	return (row / layout->rows / layout->sharers * layout->down + row % layout->rows / layout->tile_rows) *
	       layout->across;
}

/* `factors` start with the tile that `column` is in. */
static void scale_part_of_row(const reading *job, ck_loose_float *values, uint64_t column, uint64_t count,
                              ck_factors factors)
{
	const uint64_t tile = job->weight->layout.tile_columns;
	const uint64_t head = ck_min(count, ck_padding(column, tile)), whole = (count - head) / tile;
	const uint64_t tail = count - head - whole * tile;
	if (head)
		job->kernels->scale_runs(values, 1, head, factors);
	job->kernels->scale_runs(values + head, whole, tile, ck_factors_from(factors, head > 0));
	if (tail)
		job->kernels->scale_runs(values + count - tail, 1, tail, ck_factors_from(factors, (head > 0) + whole));
}

static size_t count_infinities(const ck_loose_float *values, size_t count)
{
	size_t found = 0;
	for (size_t i = 0; i < count; i++)
		found += isinf(values[i]) != 0;
	return found;
}

static int open_window(const reading *job, uint64_t room, ck_window *window, ck_error *err)
{
	float *floats = ck_scratch_take(job->scratch, 3 * room * sizeof *floats, err);
	if (!floats)
		return -1;
	*window = (ck_window){ .scales = floats,
		               .zeros = ck_member_blob(job->weight, CK_ROLE_ZERO) ? floats + room : NULL,
		               .biases = ck_member_blob(job->weight, CK_ROLE_BIAS) ? floats + 2 * room : NULL };
	return 0;
}

static int apply_factors(const reading *job, const int32_t *order, ck_error *err)
{
	const ck_packed_layout *layout = &job->weight->layout;
	const uint64_t columns = layout->columns, tile = layout->tile_columns, end = job->first + job->count;
	const uint64_t room = ck_max(WINDOW, order ? layout->across : ck_min(layout->across, job->count / tile + 2));
	const uint64_t last =
		first_scale_of(layout, (end - 1) / columns) + (order ? layout->across - 1 : (end - 1) % columns / tile);
	ck_window window;
	if (open_window(job, room, &window, err) < 0)
		return -1;
	for (uint64_t at = job->first, count; at < end; at += count) {
		const uint64_t column = at % columns;
		count = ck_min(end - at, columns - column);
		const uint64_t first = first_scale_of(layout, at / columns) + (order ? 0 : column / tile);
		const uint64_t needed = order ? layout->across : (column + count - 1) / tile + 1 - column / tile;
		if (first < window.first || first + needed > window.first + window.count) {
			window.first = first;
			window.count = ck_max(needed, last < first ? 0 : ck_min(room, last + 1 - first));
			if (ck_fill_window(job->weight, &window, job->scratch, err) < 0)
				return -1;
		}
		ck_loose_float *values = job->out + (at - job->first);
		const ck_factors factors = ck_factors_from((ck_factors){ window.scales, window.zeros, window.biases },
		                                           first - window.first);
		const size_t infinite = window.large ? count_infinities(values, count) : 0;
		if (order)
			job->kernels->scale_in_order(values, count, order + column, factors);
		else
			scale_part_of_row(job, values, column, count, factors);
		if (window.large && count_infinities(values, count) > infinite)
			return ck_fail(err, "its scale makes a value too large for f32");
	}
	return 0;
}

static int read_unpacked(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const ck_unpacked_blob *self = (const ck_unpacked_blob *)blob;
	const reading job = {
		self, ck_packed_kernels_for(ck_isa_active()), offset / sizeof(float), size / sizeof(float), out, scratch
	};
	const int32_t *order = NULL;
	if (widen(&job, err) < 0 || (ck_member_blob(self, CK_ROLE_ORDER) && read_order(&job, &order, err) < 0) ||
	    apply_factors(&job, order, err) < 0)
		return -1;
	if (self->layout.group->scheme == CK_SCHEME_BNB_INT8) /* as bitsandbytes rounds: last, and by the reciprocal */
		job.kernels->scale_runs(job.out, 1, job.count, (ck_factors){ .scales = &(float){ 1.0F / 127 } });
	return 0;
}

/* A scheme that stores its codes transposed does so with its scales and zero points too. */
static ck_blob *row_by_row(ck_scope *scope, const ck_packed_layout *layout, const ck_tensor *tensor, ck_role role,
                           ck_error *err)
{
	const ck_code_order order = ck_scheme_traits_of(layout->group->scheme)->order;
	const uint64_t bits = layout->group->bits;
	if (order < CK_CODES_DOWN || role == CK_ROLE_ORDER)
		return tensor->data;
	if (role == CK_ROLE_SCALE)
		return ck_blob_transposed(scope, tensor->data, ck_dtype_block_bytes(tensor->dtype), layout->across,
		                          layout->down, err);
	if (role == CK_ROLE_ZERO)
		return ck_blob_transposed(scope, tensor->data, 4, layout->across, ck_tiles(layout->down * bits, 32),
		                          err);
	if (order == CK_CODES_DOWN)
		return ck_blob_transposed(scope, tensor->data, 4, ck_tiles(layout->columns * bits, 32), layout->rows,
		                          err);
	return ck_blob_transposed(scope, tensor->data, 4, layout->columns, layout->rows / 8, err);
}

static ck_unpacked_blob *new_blob(ck_scope *scope, const ck_tensor *plain, const ck_packed_layout *layout,
                                  ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_unpacked };
	const ck_code_order order = ck_scheme_traits_of(layout->group->scheme)->order;
	ck_blob *inputs[CK_ROLES] = { row_by_row(scope, layout, plain->codes, CK_ROLES, err) };
	uint8_t input_of[CK_ROLE_OTHER] = { 0 }, count = 1;
	for (ck_role role = 0; role < CK_ROLE_OTHER; role++) {
		const ck_tensor *member = ck_group_member(layout->group, role);
		if (member)
			inputs[input_of[role] = count++] = row_by_row(scope, layout, member, role, err);
	}
	ck_unpacked_blob *self = ck_blob_new(scope, sizeof *self, &ops, plain->bytes, inputs, count, err);
	if (!self)
		return NULL;
	self->layout = *layout;
	memcpy(self->input_of, input_of, sizeof input_of);
	const uint64_t grain = layout->row_bytes                                    ? layout->columns
	                       : order == CK_CODES_ACROSS || order == CK_CODES_DOWN ? 8
	                                                                            : 1;
	const uint64_t step = sizeof(float) * (order == CK_CODES_STACKED ? 8 * layout->columns : 1);
	self->blob.grain = sizeof(float) * grain;
	self->blob.piece = ck_max(PIECE_BYTES - PIECE_BYTES % step, step);
	self->blob.ordered_inputs = order < CK_CODES_DOWN;
	self->blob.file_label = plain->origin;
	self->blob.tensor_label = plain->name;
	return self;
}

const ck_tensor *ck_unpack_within(ck_scope *scope, const ck_tensor *codes, bool lenient, ck_error *err)
{
	ck_packed_layout layout;
	ck_tensor *plain = ck_lay_out(scope, codes, &layout, err);
	if (!plain || !codes->data)
		return plain;
	if (!plain->elements)
		return ck_op_attach(plain, ck_blob_memory(scope, "", 0, err));
	ck_unpacked_blob *blob = new_blob(scope, plain, &layout, err);
	if (!blob)
		return NULL;
	blob->lenient = lenient;
	return ck_op_attach(plain, &blob->blob);
}
