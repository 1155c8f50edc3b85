/* Chunked datasets are built here from known values, and read back at random by several threads. */
#include <pthread.h>
#include <zlib.h>

#include "base/bytes.h"
#include "check.h"
#include "format/hdf5/hdf5.h"

enum { RANK = 3, FILL = 0x01020304, THREADS = 4 };

typedef struct grid {
	const char *name;
	uint64_t shape[RANK], chunk[RANK];
	bool deflated;
} grid;

typedef struct job {
	ck_blob *blob;
	const uint8_t *want;
	uint64_t seed;
	bool same;
} job;

static ck_error err;

/* Each element is its own index. Stores the chunk's elements in `want` too. */
static void make_chunk(const grid *g, const uint64_t *first, uint32_t *out, uint32_t *want)
{
	for (uint64_t x = first[0]; x < first[0] + g->chunk[0]; x++)
		for (uint64_t y = first[1]; y < first[1] + g->chunk[1]; y++)
			for (uint64_t z = first[2]; z < first[2] + g->chunk[2]; z++) {
				*out++ = (uint32_t)((x * g->shape[1] + y) * g->shape[2] + z);
				if (x < g->shape[0] && y < g->shape[1] && z < g->shape[2])
					want[out[-1]] = out[-1];
			}
}

/* Every seventh chunk is left unwritten. */
static void store_chunks(const grid *g, ck_buffer *file, ck_buffer *chunks, uint32_t *want)
{
	size_t bytes = 4 * g->chunk[0] * g->chunk[1] * g->chunk[2];
	uint32_t *plain = malloc(bytes);
	uint8_t *packed = malloc(compressBound(bytes));
	uint64_t at[RANK], index = 0;
	for (at[0] = 0; at[0] < g->shape[0]; at[0] += g->chunk[0])
		for (at[1] = 0; at[1] < g->shape[1]; at[1] += g->chunk[1])
			for (at[2] = 0; at[2] < g->shape[2]; at[2] += g->chunk[2], index++) {
				if (index % 7 == 3)
					continue;
				make_chunk(g, at, plain, want);
				uLongf size = g->deflated ? compressBound(bytes) : bytes;
				EXPECT(!g->deflated || compress2(packed, &size, (uint8_t *)plain, bytes, 0) == Z_OK);
				ck_put(chunks, &(ck_hdf5_chunk){ index, file->size, (uint32_t)size, 0 },
				       sizeof(ck_hdf5_chunk));
				ck_put(file, g->deflated ? packed : (uint8_t *)plain, size);
			}
	free(plain);
	free(packed);
}

static bool reads_right(const job *j, uint64_t offset, size_t size)
{
	uint8_t *got = malloc(size + 1);
	bool same = ck_blob_read(j->blob, offset, size, got, NULL, &(ck_error){ 0 }) == 0 &&
	            !memcmp(got, j->want + offset, size);
	free(got);
	return same;
}

static void *read_at_random(void *context)
{
	job *j = context;
	j->same = true;
	for (int i = 0; i < 6; i++) {
		uint64_t offset = test_random(&j->seed) % j->blob->size;
		j->same &= reads_right(j, offset, test_random(&j->seed) % ck_min(j->blob->size - offset, 3 << 20));
	}
	return NULL;
}

static void check_reads(ck_blob *blob, const void *want)
{
	job jobs[THREADS];
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++) {
		jobs[i] = (job){ blob, want, i, false };
		REQUIRE(pthread_create(&threads[i], NULL, read_at_random, &jobs[i]) == 0, &err);
	}
	EXPECT(reads_right(&jobs[0], 0, blob->size));
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(pthread_join(threads[i], NULL) == 0 && jobs[i].same);
}

static void check_grid(const grid *g)
{
	ck_scope scope = { 0 };
	ck_buffer file = { 0 }, chunks = { 0 };
	ck_tensor *tensor = ck_tensor_new(&scope.arena, CK_U32, RANK, g->shape, &err);
	uint32_t *want = tensor ? ck_alloc(&scope.arena, tensor->elements, sizeof *want, &err) : NULL;
	REQUIRE(want, &err);
	for (uint64_t i = 0; i < tensor->elements; i++)
		want[i] = FILL;
	store_chunks(g, &file, &chunks, want);
	ck_hdf5_dataset dataset = { .rank = RANK, .extra = chunks.size, .filter_count = g->deflated };
	dataset.filters[0].id = CK_HDF5_DEFLATE;
	ck_store(dataset.fill, FILL, 4);
	memcpy(dataset.shape, g->shape, sizeof g->shape);
	memcpy(dataset.chunk_shape, g->chunk, sizeof g->chunk);
	ck_blob *blob = ck_hdf5_chunked(&scope, ck_blob_memory(&scope, file.data, file.size, &err), tensor, &dataset,
	                                (ck_hdf5_chunk *)chunks.data, &err);
	REQUIRE(blob, &err);
	check_reads(blob, want);
	if (g->deflated) {
		ck_blob_release(blob);
		file.data[10] ^= 1;
		EXPECT_ERROR(ck_blob_read(blob, 0, 4, want, NULL, &err) < 0, &err, "chunk at offset 0 is damaged");
	}
	ck_scope_free(&scope);
	ck_buffer_free(&file);
	ck_buffer_free(&chunks);
}

int main(void)
{
	static const grid grids[] = {
		{ "ragged edges", { 5, 7, 11 }, { 2, 3, 4 }, true },
		{ "chunks larger than the shape", { 3, 2, 50 }, { 4, 5, 6 }, false },
		{ "several bands to a window", { 5, 301, 500 }, { 1, 7, 130 }, true },
		{ "whole rows", { 700, 30, 40 }, { 9, 30, 40 }, false },
		{ "a band of several windows", { 3, 601, 1301 }, { 3, 500, 67 }, false },
		{ "a compressed band of several windows", { 2, 1001, 3301 }, { 2, 400, 300 }, true },
	};
	for (size_t i = 0; i < CK_COUNT(grids); i++) {
		check_grid(&grids[i]);
		test_report(grids[i].name);
	}
	return test_status();
}
