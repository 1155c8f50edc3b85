#include "base/bytes.h"
#include "blob/banded.h"
#include "blob/layout.h"

/* When very many inputs are interleaved finely, a piece of the output would read only a few bytes from each. */
enum { MANY_INPUTS = 128, WORTHWHILE_READ_BYTES = 2048 };

typedef struct joined_blob {
	ck_blob blob;
	uint64_t *starts; /* of each input's run within a turn; one more is the size of a turn */
} joined_blob;

/* An input's bytes come in runs of `run`, at `start` in each `period` of the output. */
typedef struct interleave {
	uint64_t start, run, period;
} interleave;

static uint64_t input_before(interleave share, uint64_t output_offset)
{
	uint64_t within = output_offset % share.period;
	return output_offset / share.period * share.run + ck_min(within - ck_min(within, share.start), share.run);
}

static uint64_t output_of(interleave share, uint64_t input_offset)
{
	return input_offset / share.run * share.period + share.start + input_offset % share.run;
}

static int read_share(ck_blob *in, interleave share, uint64_t offset, size_t size, char *out, ck_scratch *scratch,
                      ck_error *err)
{
	uint64_t first = input_before(share, offset), end = input_before(share, offset + size);
	if (first == end)
		return 0;
	if (first / share.run == (end - 1) / share.run)
		return ck_blob_read(in, first, end - first, out + (output_of(share, first) - offset), scratch, err);
	char *runs = ck_scratch_take(scratch, end - first, err);
	if (!runs || ck_blob_read(in, first, end - first, runs, scratch, err) < 0)
		return -1;
	for (uint64_t at = first, step, count; at < end; at += step * count) {
		step = ck_min(share.run - at % share.run, end - at);
		count = step < share.run ? 1 : (end - at) / step;
		ck_copy_runs(out + (output_of(share, at) - offset), share.period, runs + (at - first), step, step,
		             count);
	}
	scratch->depth--;
	return 0;
}

/* The input whose run has the byte at `offset`. */
static size_t input_at(const joined_blob *joined, uint64_t offset)
{
	size_t low = 0, high = joined->blob.input_count;
	offset %= joined->starts[high];
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(joined->starts[middle] <= offset ? &low : &high) = middle;
	}
	return low;
}

static int read_joined(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const joined_blob *joined = (joined_blob *)blob;
	const uint64_t *starts = joined->starts, period = starts[blob->input_count];
	const size_t first = input_at(joined, offset);
	uint64_t left = size + offset % period - starts[first];
	for (size_t visited = 0; left && visited < blob->input_count; visited++) {
		const size_t i = (first + visited) % blob->input_count;
		const interleave share = { starts[i], starts[i + 1] - starts[i], period };
		if (share.run && read_share(blob->inputs[i], share, offset, size, out, scratch, err) < 0)
			return -1;
		left -= ck_min(left, share.run);
	}
	return 0;
}

static int send_end_to_end(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
{
	const joined_blob *joined = (joined_blob *)blob;
	for (uint64_t run = 0, moved = 0; *sent < size && moved == run; *sent += moved) {
		const size_t i = input_at(joined, offset + *sent);
		run = ck_min(size - *sent, joined->starts[i + 1] - (offset + *sent));
		if (ck_blob_send(blob->inputs[i], offset + *sent - joined->starts[i], run, sink, &moved, err) < 0)
			return -1;
	}
	return 0;
}

ck_blob *ck_blob_joined(ck_scope *scope, ck_blob *const *inputs, size_t count, uint64_t turns, ck_error *err)
{
	static const ck_blob_ops reading = { .read = read_joined },
				 sending = { .read = read_joined, .send = send_end_to_end };
	joined_blob *joined = ck_blob_new(scope, sizeof *joined, &reading, 0, inputs, count, err);
	if (!joined || !(joined->starts = ck_alloc(&scope->arena, count + 1, sizeof *joined->starts, err)))
		return NULL;
	ck_blob *blob = &joined->blob;
	turns = ck_max(turns, 1);
	uint64_t grain = 1;
	bool aligned = true, sends = turns == 1;
	for (size_t i = 0; i < count; i++) {
		if (!ck_add(blob->size, inputs[i]->size, &blob->size)) {
			ck_fail(err, "the joined size overflows");
			return NULL;
		}
		joined->starts[i + 1] = blob->size / turns;
		grain = ck_max(grain, inputs[i]->grain);
		sends = sends && inputs[i]->ops->send;
	}
	for (size_t i = 0; i < count; i++)
		aligned = aligned && grain % inputs[i]->grain == 0 && inputs[i]->size / turns % grain == 0;
	blob->ops = sends ? &sending : &reading;
	blob->grain = aligned ? grain : 1;
	blob->ordered_inputs = aligned && turns == 1 ? blob->input_count : 0;
	const uint64_t band = count * WORTHWHILE_READ_BYTES;
	if (turns > 1 && count > MANY_INPUTS && blob->size && joined->starts[count] < band)
		return ck_blob_in_bands(scope, blob, band, err);
	return blob;
}
