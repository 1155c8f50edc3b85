/* The bytes held in memory, and what to fetch next.
 *
 * The plan is the list of ranges that libck has announced, in the order that it will read them, cut and joined into
 * spans of a size worth one request. A block is a fetched range, or one on its way; blocks never overlap. A read in a
 * span has the following spans fetched. A read outside the plan, such as a header's, fetches little more than it needs.
 */
#include <stdlib.h>

#include "base/bytes.h"
#include "http.h"

enum {
	SPAN_BYTES = 4 << 20,
	/* Well below AHEAD_BYTES, so that requests go out as bytes arrive. Otherwise they would all end together, and
	 * the line would be idle for a round trip. */
	OUTSTANDING_BYTES = 32 << 20,
	AHEAD_BYTES = 64 << 20,
	HELD_BYTES = 72 << 20,
	MOST_BLOCKS = 1024,
	AHEAD_SPANS = MOST_BLOCKS / 4,
	MOST_TRANSFERS = 24,
	HEADER_BYTES = 16 << 10,
	SMALLEST_FETCH = 512, /* some formats have a small header before each tensor */
};

#define UNPLANNED SIZE_MAX

typedef struct span {
	node *file;
	uint64_t offset, size;
	bool fetched;
} span;

typedef struct block {
	transfer job;
	size_t span;
	uint64_t awaited; /* bytes that the plan has yet to read from it */
	uint64_t used_at; /* the value of `sent` */
} block;

static ck_buffer plan;  /* of span */
static size_t position; /* the span last read */
static block *blocks[MOST_BLOCKS];
static size_t block_count;
static uint64_t held, sent;
static const block *in_use;

static size_t span_count(void)
{
	return plan.size / sizeof(span);
}

static span *span_at(size_t index)
{
	return (span *)plan.data + index;
}

void blocks_expect(node *file, uint64_t offset, uint64_t size)
{
	for (uint64_t step; size; offset += step, size -= step) {
		span *last = span_count() ? span_at(span_count() - 1) : NULL;
		if (last && !last->fetched && last->file == file && last->offset + last->size == offset &&
		    last->size < SPAN_BYTES) {
			step = ck_min(size, SPAN_BYTES - last->size);
			last->size += step;
		} else {
			step = ck_min(size, SPAN_BYTES);
			ck_put(&plan, &(span){ file, offset, step, false }, sizeof(span));
		}
	}
}

/* The block that holds `offset`, if any. `end` is lowered to the end of that block, or of the gap. */
static block *find_block(const node *file, uint64_t offset, uint64_t *end)
{
	for (size_t i = 0; i < block_count; i++) {
		const transfer *job = &blocks[i]->job;
		if (job->file != file || job->offset + job->size <= offset)
			continue;
		*end = ck_min(*end, job->offset > offset ? job->offset : job->offset + job->size);
		if (job->offset <= offset)
			return blocks[i];
	}
	return NULL;
}

/* Whether a block can be dropped: all its announced bytes were read, or reading has long moved past it. */
static bool is_spent(const block *candidate)
{
	return !candidate->awaited || sent - candidate->used_at > 2 * (uint64_t)HELD_BYTES;
}

static bool goes_before(const block *a, const block *b)
{
	return is_spent(a) != is_spent(b) ? is_spent(a) : a->used_at < b->used_at;
}

static void drop(size_t index)
{
	block *gone = blocks[index];
	blocks[index] = blocks[--block_count];
	held -= gone->job.size;
	http_cancel(&gone->job);
	free(gone->job.data);
	free(gone);
}

/* Blocks that are still awaited give way only to a read that is waiting. */
static bool make_room(uint64_t size, bool urgent)
{
	while (held + size > HELD_BYTES || block_count == MOST_BLOCKS) {
		size_t victim = block_count;
		for (size_t i = 0; i < block_count; i++)
			if (blocks[i] != in_use && (victim == block_count || goes_before(blocks[i], blocks[victim])))
				victim = i;
		if (victim == block_count || !(urgent || is_spent(blocks[victim])))
			return false;
		drop(victim);
	}
	return true;
}

static block *add_block(node *file, uint64_t offset, uint64_t size, bool urgent)
{
	if (!make_room(size, urgent))
		return NULL;
	block *added = blocks[block_count++] = allocate(sizeof *added);
	added->job = (transfer){ .file = file, .offset = offset, .size = size, .data = must_have(malloc(size)) };
	added->span = UNPLANNED;
	added->used_at = sent;
	held += size;
	http_start(&added->job);
	return added;
}

/* Fetches the parts of a span that no block holds. False if there is no room. */
static bool fetch_span(size_t index, bool urgent)
{
	span *wanted = span_at(index);
	if (!make_room(wanted->size, urgent))
		return false;
	wanted->fetched = true;
	for (uint64_t at = wanted->offset, end; at < wanted->offset + wanted->size; at = end) {
		end = wanted->offset + wanted->size;
		block *part = find_block(wanted->file, at, &end);
		if (!part && !(part = add_block(wanted->file, at, end - at, urgent)))
			return false;
		if (!part->awaited)
			part->span = index;
		part->awaited += end - at;
		part->used_at = sent;
	}
	return true;
}

void blocks_fetch_ahead(void)
{
	uint64_t ahead = 0;
	for (size_t i = position; sent && i < span_count() && i - position < AHEAD_SPANS && ahead < AHEAD_BYTES; i++) {
		if (!span_at(i)->fetched &&
		    (http_busy() >= MOST_TRANSFERS || http_outstanding() >= OUTSTANDING_BYTES || !fetch_span(i, false)))
			return;
		ahead += span_at(i)->size;
	}
}

static size_t find_span(const node *file, uint64_t offset)
{
	for (size_t step = 0, count = span_count(); step < count; step++) {
		const size_t index = (position + step) % count;
		const span *candidate = span_at(index);
		if (!candidate->fetched && candidate->file == file && offset - candidate->offset < candidate->size)
			return index;
	}
	return UNPLANNED;
}

/* Fetches for a read outside the plan. While such reads are consecutive each fetch grows, so that a long header takes
 * few requests. */
static block *fetch_unplanned(node *file, uint64_t offset, uint64_t size)
{
	if (offset != file->run_end || !offset)
		file->run_start = offset;
	const uint64_t least = offset && offset == file->run_start
	                               ? SMALLEST_FETCH
	                               : ck_max(HEADER_BYTES, (offset - file->run_start) / 2);
	uint64_t end = ck_min(file->info.size, offset + ck_min(ck_max(size, least), SPAN_BYTES));
	find_block(file, offset, &end);
	file->run_end = end;
	return add_block(file, offset, end - offset, true);
}

static block *get_block(node *file, uint64_t offset, uint64_t *end)
{
	const uint64_t size = *end - offset;
	block *found = find_block(file, offset, &(uint64_t){ 0 });
	if (!found) {
		const size_t index = find_span(file, offset);
		if (index != UNPLANNED && fetch_span(index, true))
			found = find_block(file, offset, &(uint64_t){ 0 });
	}
	found = found ? found : must_have(fetch_unplanned(file, offset, size));
	*end = ck_min(*end, found->job.offset + found->job.size);
	return found;
}

int blocks_send(node *file, uint64_t offset, uint64_t size, ck_error *err)
{
	for (const uint64_t last = offset + size; offset < last;) {
		uint64_t end = last;
		block *source = get_block(file, offset, &end);
		const transfer *job = &source->job;
		in_use = source;
		source->used_at = sent += end - offset;
		if (source->span != UNPLANNED)
			position = source->span;
		blocks_fetch_ahead();
		while (job->state != FAILED && job->offset + job->received < end) {
			http_wait();
			blocks_fetch_ahead();
		}
		if (job->state == FAILED) {
			*err = job->error;
			return -1;
		}
		send_data(job->data + (offset - job->offset), end - offset);
		source->awaited -= ck_min(source->awaited, end - offset);
		offset = end;
	}
	return 0;
}
