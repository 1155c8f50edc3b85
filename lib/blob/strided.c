/* A view with long runs, or one that only skips elements, is read run by run. Any other is held: the input's bytes are
 * loaded once, in their own order, and then gathered by any number of threads. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "blob/layout.h"
#include "blob/scanner.h"

enum { LONG_RUN_BYTES = 1024, SCANNED_BYTES = 64 << 10, LARGEST_PIECE_BYTES = 2 << 20 };

typedef struct strided_blob {
	ck_blob blob;
	size_t width;
	ck_layout view; /* over the input; or over `held`, if that is used */
	ck_layout load; /* the input's elements that make up `held` */
	uint64_t held_count;
	pthread_mutex_t lock;
	char *held;
	size_t readers;
	uint64_t served;
} strided_blob;

/* Reads elements of a layout over the input. Short runs that lie close together come through a buffer, many at once. */
static int read_runs(strided_blob *strided, ck_layout layout, uint64_t first, uint64_t count, char *out,
                     ck_scratch *scratch, ck_error *err)
{
	ck_blob *in = strided->blob.inputs[0];
	const size_t width = strided->width;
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
	strided_blob *strided = (strided_blob *)blob;
	return read_runs(strided, strided->view, offset / strided->width, size / strided->width, out, scratch, err);
}

static void release_held(ck_blob *blob)
{
	strided_blob *strided = (strided_blob *)blob;
	free(strided->held);
	strided->held = NULL;
	strided->served = 0;
}

static int load_held(strided_blob *strided, ck_scratch *scratch, ck_error *err)
{
	strided->held = ck_malloc_large(strided->held_count * strided->width);
	if (!strided->held)
		return ck_fail(err, "out of memory for %" PRIu64 " bytes to reorder",
		               strided->held_count * strided->width);
	if (read_runs(strided, strided->load, 0, strided->held_count, strided->held, scratch, err) == 0)
		return 0;
	release_held(&strided->blob);
	return -1;
}

static int read_held(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	strided_blob *strided = (strided_blob *)blob;
	pthread_mutex_lock(&strided->lock);
	int status = strided->held ? 0 : load_held(strided, scratch, err);
	strided->readers += status == 0;
	pthread_mutex_unlock(&strided->lock);
	if (status < 0)
		return -1;
	ck_layout_gather(strided->view, strided->width, strided->held, offset / strided->width, size / strided->width,
	                 out);
	pthread_mutex_lock(&strided->lock);
	strided->served += size;
	if (--strided->readers == 0 && strided->served >= blob->size)
		release_held(blob);
	pthread_mutex_unlock(&strided->lock);
	return 0;
}

/* Holds only the view's own elements, packed in the input's order, and points the view at those. */
static void plan_packed_load(strided_blob *strided)
{
	ck_axis *order[CK_LAYOUT_AXES];
	size_t count = 0;
	for (ck_axis *axis = strided->view.axes; axis < strided->view.axes + strided->view.rank; axis++) {
		if (!axis->stride)
			continue;
		size_t place = count++;
		for (; place && order[place - 1]->stride < axis->stride; place--)
			order[place] = order[place - 1];
		order[place] = axis;
	}
	for (size_t i = 0; i < count; i++)
		ck_layout_push(&strided->load, *order[i]);
	for (uint64_t stride = 1; count--; stride *= order[count]->size)
		order[count]->stride = stride;
}

static void plan_load(strided_blob *strided, uint64_t span)
{
	uint64_t distinct = 1;
	for (size_t i = 0; i < strided->view.rank; i++)
		distinct *= strided->view.axes[i].stride ? strided->view.axes[i].size : 1;
	strided->held_count = ck_min(distinct, span);
	if (distinct < span) {
		plan_packed_load(strided);
		return;
	}
	ck_layout_push(&strided->load, (ck_axis){ span, 1 });
	strided->blob.ordered_inputs = 1;
}

static bool only_skips(ck_layout view)
{
	uint64_t span = 1;
	for (size_t i = view.rank; i--; span += (view.axes[i].size - 1) * view.axes[i].stride)
		if (view.axes[i].stride < span)
			return false;
	return true;
}

static ck_blob *new_strided(ck_scope *scope, ck_blob *in, size_t width, ck_layout view, uint64_t bytes, ck_error *err)
{
	static const ck_blob_ops direct = { .read = read_direct },
				 held = { .read = read_held, .release = release_held };
	const ck_axis inner = view.axes[view.rank - 1];
	bool is_direct = (inner.stride == 1 && inner.size * width >= LONG_RUN_BYTES) || only_skips(view);
	ck_axis *axes = ck_alloc(&scope->arena, 2 * view.rank, sizeof *axes, err);
	strided_blob *strided =
		axes ? ck_blob_new(scope, sizeof *strided, is_direct ? &direct : &held, bytes, &in, 1, err) : NULL;
	if (!strided)
		return NULL;
	strided->blob.grain = strided->width = width;
	strided->view = (ck_layout){ memcpy(axes, view.axes, view.rank * sizeof *axes), view.rank };
	if (is_direct)
		return &strided->blob;
	strided->load.axes = axes + view.rank;
	strided->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	plan_load(strided, in->size / width);
	strided->blob.piece = ck_layout_piece(strided->view, width, CK_PIECE_BYTES, LARGEST_PIECE_BYTES);
	return ck_blob_release_at_end(scope, &strided->blob, err);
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
	return !in || (view.rank == 1 && axes[0].stride == 1) ? in : new_strided(scope, in, width, view, bytes, err);
}
