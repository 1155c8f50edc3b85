/* Reads a strided view, as PyTorch has them, in row-major order. A view with long contiguous runs, or one that only
 * skips elements, is read run by run. Any other is cut into *slabs*, such as the matrices of a stack: the smallest
 * blocks of its inner axes that do not interleave in the input. A band of slabs (banded.h) is loaded in the input's
 * order, and its elements are gathered from memory. A plain transpose is one slab. */
#include "base/bytes.h"
#include "blob/banded.h"
#include "blob/layout.h"
#include "blob/scanner.h"

enum { LONG_RUN_BYTES = 1024, SCANNED_BYTES = 64 << 10, LARGEST_PIECE_BYTES = 2 << 20 };

typedef struct direct_blob {
	ck_blob blob;
	ck_layout view;
} direct_blob;

typedef struct held_blob {
	ck_banded banded;
	ck_layout load; /* over the input: the elements to hold, for all the bands end to end */
	ck_layout view; /* over one band in memory */
	uint64_t load_count;
} held_blob;

/* Reads elements of a layout over the input. Short runs that lie close together come through a buffer, many at once. */
static int read_runs(const ck_blob *blob, ck_layout layout, uint64_t first, uint64_t count, char *out,
                     ck_scratch *scratch, ck_error *err)
{
	ck_blob *in = blob->inputs[0];
	const size_t width = blob->grain;
	const ck_axis *inner = &layout.axes[layout.rank - 1];
	const uint64_t run = inner->stride == 1 ? inner->size : 1, piece = ck_blob_piece(in, width) / width;
	const ck_axis line = inner->stride != 1 ? *inner : layout.rank > 1 ? inner[-1] : (ck_axis){ 1, UINT32_MAX };
	const bool buffered = run * width < LONG_RUN_BYTES && line.stride * width < 2 * LONG_RUN_BYTES;
	ck_scanner scanner = { .blob = in };
	int status = 0;
	for (uint64_t done = 0, step, runs = 1; done < count && status == 0; done += step * runs) {
		const uint64_t at = first + done;
		step = ck_min(ck_min(run - at % run, count - done), piece);
		scanner.offset = ck_layout_position(layout, at) * width;
		if (!buffered) {
			status = ck_blob_read(in, scanner.offset, step * width, out + done * width, scratch, err);
			continue;
		}
		runs = step < run ? 1 : ck_min(line.size - at / run % line.size, (count - done) / run);
		runs = ck_min(runs, SCANNED_BYTES / width / ck_max(line.stride, 1));
		const char *bytes = (const char *)ck_scan(&scanner, ((runs - 1) * line.stride + step) * width, err);
		if (bytes)
			ck_copy_runs(out + done * width, step * width, bytes, line.stride * width, step * width, runs);
		status = bytes ? 0 : -1;
	}
	ck_scanner_free(&scanner);
	return status;
}

static int read_direct(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	return read_runs(blob, ((direct_blob *)blob)->view, offset / blob->grain, size / blob->grain, out, scratch,
	                 err);
}

static int load_slabs(ck_banded *banded, uint64_t index, char *held, ck_scratch *scratch, ck_error *err)
{
	const held_blob *slabs = (held_blob *)banded;
	const uint64_t count = banded->held_bytes / banded->blob.grain, first = index * count;
	return read_runs(&banded->blob, slabs->load, first, ck_min(count, slabs->load_count - first), held, scratch,
	                 err);
}

static void gather_slabs(const ck_banded *banded, const char *held, uint64_t offset, size_t size, char *out)
{
	const size_t width = banded->blob.grain;
	ck_layout_gather(((const held_blob *)banded)->view, width, held, offset / width, size / width, out);
}

static ck_layout inner_axes(ck_layout view, size_t first)
{
	return (ck_layout){ view.axes + first, view.rank - first };
}

/* From the first element to the last. */
static uint64_t span_of(ck_layout layout)
{
	uint64_t span = 1;
	for (size_t i = 0; i < layout.rank; i++)
		span += (layout.axes[i].size - 1) * layout.axes[i].stride;
	return span;
}

/* The number of leading axes whose stride spans all the axes inside them. If that is every axis, the view skips
 * elements but does not reorder them. */
static size_t axes_in_place(ck_layout view)
{
	size_t count = 0;
	while (count < view.rank && view.axes[count].stride >= span_of(inner_axes(view, count + 1)))
		count++;
	return count;
}

/* The number of leading axes that index slabs. They may be permuted too, if each slab is still a long read. */
static size_t outer_rank(ck_layout view, size_t width)
{
	size_t outer = axes_in_place(view);
	uint64_t shortest = UINT64_MAX;
	for (size_t i = 0; i + 1 < view.rank; i++) {
		const uint64_t span = span_of(inner_axes(view, i + 1));
		shortest = ck_min(shortest, view.axes[i].stride);
		if (shortest >= span && span * width >= LONG_RUN_BYTES)
			outer = ck_max(outer, i + 1);
	}
	return outer;
}

/* Loads only the slab's own elements, packed in the input's order, and points its axes at those. */
static void pack_slab(ck_layout slab, ck_layout *load)
{
	ck_axis *order[CK_LAYOUT_AXES];
	size_t count = 0;
	for (ck_axis *axis = slab.axes; axis < slab.axes + slab.rank; axis++) {
		if (!axis->stride)
			continue;
		size_t place = count++;
		for (; place && order[place - 1]->stride < axis->stride; place--)
			order[place] = order[place - 1];
		order[place] = axis;
	}
	for (size_t i = 0; i < count; i++)
		ck_layout_push(load, *order[i]);
	for (uint64_t stride = 1; count--; stride *= order[count]->size)
		order[count]->stride = stride;
}

/* Appends one slab's axes to `load`, and returns how many elements that holds. */
static uint64_t plan_slab(ck_layout slab, ck_layout *load)
{
	uint64_t distinct = 1, span = span_of(slab);
	for (size_t i = 0; i < slab.rank; i++)
		distinct *= slab.axes[i].stride ? slab.axes[i].size : 1;
	if (distinct < span)
		pack_slab(slab, load);
	else if (span > 1 || !load->rank)
		ck_layout_push(load, (ck_axis){ span, 1 });
	return ck_min(distinct, span);
}

static void plan_bands(held_blob *held, ck_layout view, size_t width)
{
	ck_blob *blob = &held->banded.blob;
	const size_t outer = outer_rank(view, width);
	const ck_layout slab = inner_axes(view, outer);
	uint64_t slabs = 1;
	for (size_t i = 0; i < outer; slabs *= view.axes[i++].size)
		ck_layout_push(&held->load, view.axes[i]);
	const uint64_t slab_count = plan_slab(slab, &held->load), slab_bytes = blob->size / slabs;
	const uint64_t per_band = ck_min(ck_max(CK_PIECE_BYTES / slab_bytes, 1), slabs);
	held->load_count = slabs * slab_count;
	held->banded.band_bytes = per_band * slab_bytes;
	held->banded.held_bytes = per_band * slab_count * width;
	ck_layout_push(&held->view, (ck_axis){ per_band, slab_count });
	for (size_t i = 0; i < slab.rank; i++)
		ck_layout_push(&held->view, slab.axes[i]);
	blob->grain = width;
	blob->piece = per_band > 1 ? held->banded.band_bytes
	                           : ck_layout_piece(held->view, width, CK_PIECE_BYTES, LARGEST_PIECE_BYTES);
	blob->ordered_inputs = held->load.rank == 1 && held->load.axes[0].stride == 1 &&
	                       (per_band == slabs || held->banded.held_bytes % blob->inputs[0]->grain == 0);
}

static ck_blob *new_held(ck_scope *scope, ck_blob *in, size_t width, ck_layout view, uint64_t bytes, ck_error *err)
{
	static const ck_band_ops ops = { load_slabs, gather_slabs };
	ck_axis *axes = ck_alloc(&scope->arena, 2 * view.rank + 1, sizeof *axes, err);
	held_blob *held = axes ? ck_banded_new(scope, sizeof *held, in, bytes, err) : NULL;
	if (!held)
		return NULL;
	held->banded.ops = &ops;
	held->load.axes = axes;
	held->view.axes = axes + view.rank;
	plan_bands(held, view, width);
	return &held->banded.blob;
}

static ck_blob *new_strided(ck_scope *scope, ck_blob *in, size_t width, ck_layout view, uint64_t bytes, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_direct };
	const ck_axis inner = view.axes[view.rank - 1];
	if ((inner.stride != 1 || inner.size * width < LONG_RUN_BYTES) && axes_in_place(view) < view.rank)
		return new_held(scope, in, width, view, bytes, err);
	ck_axis *axes = ck_alloc(&scope->arena, view.rank, sizeof *axes, err);
	direct_blob *direct = axes ? ck_blob_new(scope, sizeof *direct, &ops, bytes, &in, 1, err) : NULL;
	if (!direct)
		return NULL;
	direct->blob.grain = width;
	direct->view = (ck_layout){ memcpy(axes, view.axes, view.rank * sizeof *axes), view.rank };
	return &direct->blob;
}

ck_blob *ck_blob_strided(ck_scope *scope, ck_blob *in, size_t width, uint64_t first, size_t rank, const uint64_t *shape,
                         const uint64_t *strides, ck_error *err)
{
	for (size_t i = 0; i < rank; i++)
		if (!shape[i])
			return ck_blob_slice(scope, in, 0, 0, err);
	if (!in)
		return NULL;
	ck_axis axes[CK_LAYOUT_AXES] = { { 1, 1 } };
	ck_layout view = { axes, 1 };
	uint64_t bytes = width, span = 1, reach, start;
	bool fits = ck_mul(first, width, &start);
	for (size_t i = 0; i < rank && fits; i++) {
		fits = ck_mul(bytes, shape[i], &bytes) && ck_mul(shape[i] - 1, strides[i], &reach) &&
		       ck_add(span, reach, &span);
		if (fits && shape[i] > 1)
			ck_layout_push(&view, (ck_axis){ shape[i], strides[i] });
	}
	if (!fits || !ck_mul(span, width, &reach)) {
		ck_fail(err, "its offset, shape and strides overflow");
		return NULL;
	}
	in = ck_blob_slice(scope, in, start, reach, err);
	if (!in || (view.rank == 1 && axes[0].stride == 1))
		return in;
	return ck_blob_limit_expansion(scope, new_strided(scope, in, width, view, bytes, err), reach, err);
}
