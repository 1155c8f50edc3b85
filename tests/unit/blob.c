/* Each kind of blob against a plain statement of what it means, under reads of any size and order. */
#include "blob/blob.h"

#include "base/bytes.h"
#include "check.h"

enum { SIZE = 1 << 21 };
static uint8_t data[SIZE], want[SIZE], got[SIZE];
static uint64_t seed = 7;
static ck_error err;

static uint64_t below(uint64_t limit)
{
	return test_random(&seed) % limit;
}

static bool reads_as_wanted(ck_blob *blob, size_t size)
{
	REQUIRE(blob, &err);
	bool same = blob->size == size;
	for (int trial = 0; same && trial < 4; trial++) {
		size_t offset = trial ? below(size + 1) : 0, count = trial ? below(size - offset + 1) : size;
		same = ck_blob_read(blob, offset, count, got, NULL, &err) == 0 &&
		       memcmp(got, want + offset, count) == 0;
	}
	return same;
}

static void strided_views_match_their_definition(void)
{
	static const size_t widths[] = { 1, 2, 4, 8, 34 };
	static const uint64_t sizes[] = { 1, 2, 3, 5, 33, 70, 300 },
			      steps[] = { 0, 1, 1, 1, 2, 3, 5, 33, 70, 300, 1500 };
	for (int checked = 0; checked < 1500;) {
		size_t width = widths[below(CK_COUNT(widths))], rank = below(5);
		uint64_t shape[4], strides[4], first = below(9), count = 1, last = first;
		for (size_t axis = 0; axis < rank; axis++) {
			shape[axis] = sizes[below(CK_COUNT(sizes))];
			strides[axis] = steps[below(CK_COUNT(steps))];
			count *= shape[axis];
			last += (shape[axis] - 1) * strides[axis];
		}
		if (count > 30000 || (last + 1) * width > SIZE)
			continue;
		for (uint64_t i = 0; i < count; i++) {
			uint64_t at = first, rest = i;
			for (size_t axis = rank; axis--; rest /= shape[axis])
				at += rest % shape[axis] * strides[axis];
			memcpy(want + i * width, data + at * width, width);
		}
		ck_scope scope = { 0 };
		ck_blob *in = ck_blob_memory(&scope, data, (last + 1) * width, &err);
		EXPECT_THAT(reads_as_wanted(ck_blob_strided(&scope, in, width, first, rank, shape, strides, &err),
		                            count * width),
		            "view %d", checked);
		EXPECT_ERROR(!ck_blob_strided(&scope, in, width, first + 1, rank, shape, strides, &err), &err,
		             "truncated");
		ck_scope_free(&scope);
		checked++;
	}
}

static uint64_t bytes_read, reads;

static int read_tallied(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *error)
{
	bytes_read += size;
	reads++;
	memcpy(out, data + offset, size);
	return 0;
}

static ck_blob *tallied(ck_scope *scope, uint64_t size)
{
	static const ck_blob_ops ops = { .read = read_tallied };
	bytes_read = reads = 0;
	return ck_blob_new(scope, sizeof(ck_blob), &ops, size, NULL, 0, &err);
}

/* Large enough for several bands, the last of them short. */
static void every_order_of_four_axes_reads_its_input_once(void)
{
	static const uint64_t sizes[] = { 13, 7, 45, 122 }, steps[] = { 7 * 45 * 122, 45 * 122, 122, 1 };
	const uint64_t count = 13 * steps[0];
	for (unsigned order = 0; order < 256; order++) {
		uint64_t shape[4], strides[4], seen = 0, done = 0;
		for (size_t i = 0; i < 4; i++) {
			size_t axis = order >> 2 * i & 3;
			seen |= 1U << axis;
			shape[i] = sizes[axis];
			strides[i] = steps[axis];
		}
		if (seen != 15)
			continue;
		for (uint64_t line = 0; line < count / shape[3]; line++) {
			uint64_t at = line % shape[2] * strides[2] + line / shape[2] % shape[1] * strides[1] +
			              line / shape[2] / shape[1] * strides[0];
			for (uint64_t i = 0; i < shape[3]; i++)
				memcpy(want + 2 * done++, data + 2 * (at + i * strides[3]), 2);
		}
		ck_scope scope = { 0 };
		ck_blob *view = ck_blob_strided(&scope, tallied(&scope, 2 * count), 2, 0, 4, shape, strides, &err);
		for (uint64_t at = 0; at < 2 * count; at += 50000)
			EXPECT(ck_blob_read(view, at, ck_min(50000, 2 * count - at), got + at, NULL, &err) == 0);
		EXPECT_THAT(memcmp(got, want, 2 * count) == 0 && bytes_read == 2 * count, "order %u", order);
		EXPECT_THAT(reads_as_wanted(view, 2 * count), "order %u, at random", order);
		ck_scope_free(&scope);
	}
}

static void a_stack_is_transposed_a_matrix_at_a_time(void)
{
	enum { MATRIX = 512 * 512, MATRICES = SIZE / MATRIX };
	ck_scope scope = { 0 };
	ck_blob *view = ck_blob_strided(&scope, tallied(&scope, SIZE), 1, 0, 3, (uint64_t[]){ MATRICES, 512, 512 },
	                                (uint64_t[]){ MATRIX, 1, 512 }, &err);
	EXPECT(ck_blob_read(view, 3 * MATRIX, 100, got, NULL, &err) == 0 && bytes_read == MATRIX);
	for (size_t i = 0; i < 100 * MATRICES; i++) /* a reader that hops between matrices must not reload each time */
		EXPECT(ck_blob_read(view, i % MATRICES * MATRIX + i, 1, got, NULL, &err) == 0);
	EXPECT(bytes_read <= 3 * SIZE);
	ck_scope_free(&scope);
}

static void views_may_repeat_only_so_many_bytes(void)
{
	ck_scope scope = { 0 };
	for (int i = 0; i < 3; i++) {
		ck_blob *view = ck_blob_strided(&scope, tallied(&scope, 4), 4, 0, 1, (uint64_t[]){ 100 << 20 },
		                                (uint64_t[]){ 0 }, &err);
		bool failed = ck_blob_read(view, 0, 8, got, NULL, &err) < 0;
		if (i < 2)
			EXPECT(!failed && memcmp(got + 4, data, 4) == 0);
		else
			EXPECT_ERROR(failed && view->ops->expect, &err, "limit of 1 GiB");
	}
	ck_scope_free(&scope);
}

static void many_short_turns_are_read_in_long_runs(void)
{
	enum { INPUTS = 1024, TURNS = SIZE / INPUTS };
	static ck_blob *inputs[INPUTS];
	ck_scope scope = { 0 };
	for (size_t i = 0; i < INPUTS; i++)
		inputs[i] = ck_blob_slice(&scope, tallied(&scope, SIZE), i * TURNS, TURNS, &err);
	for (size_t i = 0; i < SIZE; i++)
		want[i] = data[i % INPUTS * TURNS + i / INPUTS];
	ck_blob *joined = ck_blob_joined(&scope, inputs, INPUTS, TURNS, &err);
	for (size_t at = 0; at < SIZE; at += CK_PIECE_BYTES)
		EXPECT(ck_blob_read(joined, at, CK_PIECE_BYTES, got + at, NULL, &err) == 0);
	EXPECT(memcmp(got, want, SIZE) == 0 && reads == INPUTS);
	ck_scope_free(&scope);
}

static void joined_blobs_take_turns(void)
{
	for (int trial = 0; trial < 200; trial++) {
		ck_scope scope = { 0 };
		ck_blob *inputs[4];
		size_t count = 1 + below(4), turns = 1 + below(3) * below(20), runs[4], size = 0;
		for (size_t i = 0; i < count; i++) {
			runs[i] = below(50);
			inputs[i] = ck_blob_memory(&scope, data + 5000 * i, runs[i] * turns, &err);
		}
		for (size_t turn = 0; turn < turns; turn++)
			for (size_t i = 0; i < count; size += runs[i++])
				memcpy(want + size, data + 5000 * i + turn * runs[i], runs[i]);
		EXPECT(reads_as_wanted(ck_blob_joined(&scope, inputs, count, turns, &err), size));
		ck_scope_free(&scope);
	}
}

static void a_checksum_is_checked_however_it_is_read(void)
{
	const size_t size = 600000;
	for (int trial = 0; trial < 60; trial++) {
		ck_scope scope = { 0 };
		bool damaged = trial % 2, failed = false;
		uint32_t crc = ck_crc(CK_CRC32C, 0, data, size) ^ damaged;
		ck_blob *blob =
			ck_blob_checked(&scope, ck_blob_memory(&scope, data, size, &err), CK_CRC32C, crc, "x", &err);
		for (size_t left = trial < 4 ? 3000 : 1 + below(30), longest = trial < 4 ? 9 : 90000; left--;)
			failed |= ck_blob_read(blob, below(size - longest), 1 + below(longest), got, NULL, &err) < 0;
		failed |= ck_scope_finish(&scope, &err) < 0;
		EXPECT_THAT(failed == damaged, "trial %d", trial);
		ck_scope_free(&scope);
	}
}

static uint64_t position, restarts;

static int read_counting(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *error)
{
	restarts += offset < position;
	position = offset + size;
	memcpy(out, data + offset, size);
	return 0;
}

static void a_forward_blob_seldom_goes_back(void)
{
	static const ck_blob_ops ops = { .read = read_counting };
	enum { PIECE = 4096, PIECES = SIZE / PIECE };
	ck_scope scope = { 0 };
	ck_blob *blob = ck_blob_forward(&scope, ck_blob_new(&scope, sizeof(ck_blob), &ops, SIZE, NULL, 0, &err), &err);
	for (size_t i = 0; i < PIECES; i++)
		EXPECT(ck_blob_read(blob, (i ^ 3) * PIECE, PIECE, got + (i ^ 3) * PIECE, NULL, &err) == 0);
	EXPECT(restarts == 0 && memcmp(got, data, SIZE) == 0);
	memset(got, 0, SIZE);
	for (size_t i = PIECES; i--;)
		EXPECT(ck_blob_read(blob, i * PIECE, PIECE, got + i * PIECE, NULL, &err) == 0);
	EXPECT(restarts <= 2 && memcmp(got, data, SIZE) == 0);
	ck_scope_free(&scope);
}

int main(void)
{
	test_fill(&seed, data, sizeof data);
	RUN(strided_views_match_their_definition);
	RUN(every_order_of_four_axes_reads_its_input_once);
	RUN(a_stack_is_transposed_a_matrix_at_a_time);
	RUN(views_may_repeat_only_so_many_bytes);
	RUN(joined_blobs_take_turns);
	RUN(many_short_turns_are_read_in_long_runs);
	RUN(a_checksum_is_checked_however_it_is_read);
	RUN(a_forward_blob_seldom_goes_back);
	return test_status();
}
