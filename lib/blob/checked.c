/* A blob that verifies a CRC as it is read. CRCs of adjacent ranges can be combined, so threads sum their pieces in any
 * order; only bytes that nobody asked for are read just for the checksum. */
#include <pthread.h>

#include "base/bytes.h"
#include "blob/blob.h"

enum { MAX_SPANS = 1024 };

typedef struct span {
	uint64_t start, end;
	uint32_t crc;
} span;

typedef struct checked_blob {
	ck_blob blob;
	ck_crc_kind kind;
	uint32_t expected;
	bool settled;
	pthread_mutex_t lock;
	ck_buffer spans; /* what has been summed: in order, and never touching */
} checked_blob;

static size_t span_count(const checked_blob *checked)
{
	return checked->spans.size / sizeof(span);
}

/* Narrows `piece` to its first stretch that has not been summed, and returns the place for it. */
static size_t narrow_to_gap(const checked_blob *checked, span *piece)
{
	const span *spans = (const span *)checked->spans.data;
	size_t place = 0;
	for (; place < span_count(checked) && spans[place].start <= piece->start; place++)
		piece->start = ck_min(ck_max(piece->start, spans[place].end), piece->end);
	if (place < span_count(checked))
		piece->end = ck_min(piece->end, spans[place].start);
	return place;
}

static void join_with_next(checked_blob *checked, size_t index)
{
	span *first = (span *)checked->spans.data + index, *second = first + 1;
	if (index + 1 >= span_count(checked) || first->end != second->start)
		return;
	first->crc = ck_crc_join(checked->kind, first->crc, second->crc, second->end - second->start);
	first->end = second->end;
	checked->spans.size -= sizeof(span);
	memmove(second, second + 1, (span_count(checked) - index - 1) * sizeof(span));
}

/* Records the CRC of a piece. It is dropped if another thread has summed it meanwhile, or if there is no room:
 * ck_scope_finish reads whatever is still missing. */
static int record(checked_blob *checked, span piece, ck_error *err)
{
	span gap = piece;
	size_t place = narrow_to_gap(checked, &gap), count = span_count(checked);
	bool extends = place && ((span *)checked->spans.data)[place - 1].end == piece.start;
	if (piece.start == piece.end || gap.start != piece.start || gap.end != piece.end ||
	    (count >= MAX_SPANS && piece.start && !extends))
		return 0;
	if (!ck_put_zeros(&checked->spans, sizeof(span)))
		return ck_fail_memory(err);
	span *spans = (span *)checked->spans.data;
	memmove(spans + place + 1, spans + place, (count - place) * sizeof(span));
	spans[place] = piece;
	join_with_next(checked, place);
	if (place)
		join_with_next(checked, place - 1);
	return 0;
}

/* How many bytes from the start have been summed. Fails if that is the whole blob and the CRC is wrong. */
static int64_t summed(const checked_blob *checked, ck_error *err)
{
	const span *first = (const span *)checked->spans.data;
	if (!span_count(checked) || first->start)
		return 0;
	if (first->end == checked->blob.size && first->crc != checked->expected)
		return ck_fail(err, "is damaged: its checksum (CRC) is %08x, but %08x was recorded", first->crc,
		               checked->expected);
	return (int64_t)first->end;
}

static int read_checked(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	checked_blob *checked = (checked_blob *)blob;
	if (ck_blob_read(blob->inputs[0], offset, size, out, scratch, err) < 0)
		return -1;
	span piece = { offset, offset + size, 0 };
	pthread_mutex_lock(&checked->lock);
	narrow_to_gap(checked, &piece);
	pthread_mutex_unlock(&checked->lock);
	piece.crc = ck_crc(checked->kind, 0, (char *)out + (piece.start - offset), piece.end - piece.start);
	pthread_mutex_lock(&checked->lock);
	int status = record(checked, piece, err) < 0 || summed(checked, err) < 0 ? -1 : 0;
	pthread_mutex_unlock(&checked->lock);
	return status;
}

static int sum_gaps(checked_blob *checked, ck_scratch *scratch, ck_error *err)
{
	for (;;) {
		int64_t done = summed(checked, err);
		if (done < 0 || (uint64_t)done == checked->blob.size)
			return done < 0 ? -1 : 0;
		span gap = { (uint64_t)done, ck_min((uint64_t)done + CK_PIECE_BYTES, checked->blob.size), 0 };
		narrow_to_gap(checked, &gap);
		scratch->depth = 0;
		void *buffer = ck_scratch_take(scratch, gap.end - gap.start, err);
		if (!buffer || read_checked(&checked->blob, gap.start, gap.end - gap.start, buffer, scratch, err) < 0)
			return -1;
	}
}

static int finish_checked(void *context, ck_error *err)
{
	checked_blob *checked = context;
	if (!span_count(checked) || checked->settled)
		return 0;
	ck_scratch scratch = { 0 };
	int status = sum_gaps(checked, &scratch, err);
	ck_scratch_free(&scratch);
	return status;
}

int ck_blob_settle(ck_blob *blob, ck_error *err)
{
	int status = 0;
	if (blob->ops->read == read_checked) {
		ck_scratch scratch = { 0 };
		((checked_blob *)blob)->settled = true;
		status = sum_gaps((checked_blob *)blob, &scratch, err);
		ck_scratch_free(&scratch);
	}
	for (size_t i = 0; i < blob->input_count; i++)
		status |= ck_blob_settle(blob->inputs[i], err);
	return status;
}

static void free_checked(void *context)
{
	ck_buffer_free(&((checked_blob *)context)->spans);
}

ck_blob *ck_blob_checked(ck_scope *scope, ck_blob *in, ck_crc_kind kind, uint32_t crc, const char *label, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_checked };
	checked_blob *checked = in ? ck_blob_new(scope, sizeof *checked, &ops, in->size, &in, 1, err) : NULL;
	if (!checked)
		return NULL;
	checked->blob.grain = in->grain;
	checked->blob.ordered_inputs = 1;
	checked->kind = kind;
	checked->expected = crc;
	checked->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	ck_watch watch = { .finish = finish_checked, .context = checked };
	watch.label = label ? ck_copy(&scope->arena, label, strlen(label), err) : NULL;
	if ((label && !watch.label) || ck_arena_defer(&scope->arena, free_checked, checked, err) < 0 ||
	    ck_scope_watch(scope, watch, err) < 0)
		return NULL;
	return &checked->blob;
}
