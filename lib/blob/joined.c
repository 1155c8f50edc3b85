#include "base/bytes.h"
#include "blob/blob.h"
#include "blob/layout.h"

typedef struct joined_blob {
	ck_blob blob;
	uint64_t turns;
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

static int read_joined(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	uint64_t turns = ((joined_blob *)blob)->turns;
	interleave share = { .period = blob->size / turns };
	for (size_t i = 0; i < blob->input_count; i++, share.start += share.run) {
		share.run = blob->inputs[i]->size / turns;
		if (share.run && read_share(blob->inputs[i], share, offset, size, out, scratch, err) < 0)
			return -1;
	}
	return 0;
}

ck_blob *ck_blob_joined(ck_scope *scope, ck_blob *const *inputs, size_t count, uint64_t turns, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_joined };
	joined_blob *joined = ck_blob_new(scope, sizeof *joined, &ops, 0, inputs, count, err);
	if (!joined)
		return NULL;
	joined->turns = ck_max(turns, 1);
	uint64_t grain = 1;
	for (size_t i = 0; i < count; i++) {
		if (!ck_add(joined->blob.size, inputs[i]->size, &joined->blob.size)) {
			ck_fail(err, "the joined size overflows");
			return NULL;
		}
		grain = ck_max(grain, inputs[i]->grain);
	}
	bool aligned = true;
	for (size_t i = 0; i < count; i++)
		aligned = aligned && grain % inputs[i]->grain == 0 && inputs[i]->size / joined->turns % grain == 0;
	joined->blob.grain = aligned ? grain : 1;
	joined->blob.ordered_inputs = aligned && joined->turns == 1 ? count : 0;
	return &joined->blob;
}
