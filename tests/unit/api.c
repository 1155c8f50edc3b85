/* libck as a program that has only its public headers sees it. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"
#include "ck/ck.h"

enum { THREADS = 4, READS = 12 };
static uint64_t seed = 11;
static ck_error err;

static void *allocate(size_t size)
{
	void *memory = calloc(size + 1, 1);
	REQUIRE(memory, &err);
	return memory;
}

static int keep_bytes(void *context, size_t index, uint64_t offset, const void *data, size_t size, ck_error *error)
{
	memcpy(((char **)context)[index] + offset, data, size);
	return 0;
}

/* Every tensor's bytes, by the path that the programs take, which other tests hold to the formats' own tools. */
static char **visited(ck_model *model)
{
	char **all = allocate((ck_model_count(model) + 1) * sizeof *all);
	for (size_t i = 0; i < ck_model_count(model); i++)
		all[i] = allocate(ck_tensor_bytes(ck_model_tensor(model, i)));
	REQUIRE(ck_model_visit(model, keep_bytes, all, &err) == 0, &err);
	return all;
}

static void free_all(char **all)
{
	for (size_t i = 0; all[i]; i++)
		free(all[i]);
	free(all);
}

static bool widens(const ck_tensor *tensor)
{
	return ck_dtype_kind_of(ck_tensor_dtype(tensor)) != CK_KIND_COMPLEX;
}

typedef struct reader {
	ck_model *model;
	char **raw, **widened;
	uint64_t seed;
	size_t wrong;
	ck_error err;
} reader;

static bool reads_rows(reader *self, size_t index, bool whole)
{
	const ck_tensor *tensor = ck_model_find(self->model, ck_tensor_name(ck_model_tensor(self->model, index)));
	const uint64_t rows = ck_tensor_rows(tensor), first = whole ? 0 : test_random(&self->seed) % (rows + 1);
	const uint64_t count = whole ? rows : test_random(&self->seed) % (rows - first + 1);
	const size_t stored = rows ? ck_tensor_bytes(tensor) / rows : 0,
		     wide = ck_tensor_row_length(tensor) * sizeof(float);
	void *got = allocate(count * (stored + wide));
	bool same = ck_tensor_read_rows(tensor, first, count, got, &self->err) == 0 &&
	            memcmp(got, self->raw[index] + first * stored, count * stored) == 0;
	if (same && widens(tensor))
		same = ck_tensor_read_rows_f32(tensor, first, count, got, &self->err) == 0 &&
		       memcmp(got, self->widened[index] + first * wide, count * wide) == 0;
	free(got);
	return same;
}

static void *read_at_random(void *context)
{
	reader *self = context;
	const size_t count = ck_model_count(self->model), start = test_random(&self->seed) % count;
	for (size_t i = 0; i < READS * count; i++)
		self->wrong += !reads_rows(self, (start + i) % count, i / count == READS / 2);
	return NULL;
}

/* `model` is read by the threads, and `reference`, which has the same tensors, is visited. Closes both. */
static void check_threads(ck_model *model, ck_model *reference)
{
	REQUIRE(model && reference && ck_model_count(model), &err);
	char **raw = visited(reference);
	for (size_t i = 0; i < ck_model_count(reference); i++) {
		const ck_tensor *tensor = ck_model_tensor(reference, i);
		REQUIRE(!widens(tensor) ||
		                ck_model_replace(reference, i, ck_op_cast(reference, tensor, CK_F32, &err), &err) == 0,
		        &err);
	}
	char **widened = visited(reference);
	reader readers[THREADS];
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++) {
		readers[i] = (reader){ model, raw, widened, test_random(&seed) };
		REQUIRE(pthread_create(&threads[i], NULL, read_at_random, &readers[i]) == 0, &err);
	}
	for (size_t i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		EXPECT_THAT(!readers[i].wrong, "%zu wrong reads: %s", readers[i].wrong, readers[i].err.message);
	}
	EXPECT_THAT(ck_model_finish(model, &err) == 0, "%s", err.message);
	free_all(raw);
	free_all(widened);
	ck_model_close(model);
	ck_model_close(reference);
}

static void threads_read_every_format(void)
{
	static const char *const fixtures[] = {
		"core/model.pt",
		"pytorch/dtypes.pt",
		"pytorch/views.pt",
		"pytorch/deflated.pt",
		"pytorch/big_endian.pt",
		"pytorch/legacy.pth",
		"pytorch/tar.pth",
		"pytorch/script.pt",
		"containers/dtypes.safetensors",
		"containers/shards",
		"containers/plain.fdl",
		"containers/split/part-00001-of-00003.gguf",
		"edit/before.gguf",
		"cast/fp8",
		"numpy/v2.npy",
		"numpy/dtypes.npz",
		"numpy/deflated.npz",
		"onnx/raw.onnx",
		"onnx/typed.onnx",
		"onnx/external.onnx",
		"tensorflow/plain.index",
		"tensorflow/sliced.index",
		"hdf5/default.h5",
		"hdf5/latest.h5",
		"hdf5/deflated.keras",
	};
	for (size_t i = 0; i < sizeof fixtures / sizeof *fixtures; i++) {
		char path[128];
		snprintf(path, sizeof path, "tests/fixtures/%s", fixtures[i]);
		ck_model *model = ck_open(path, &err);
		if (!model && strstr(err.message, "ck-read-hdf5"))
			test_skip("built without libhdf5");
		else
			check_threads(model, ck_open(path, &err));
		test_report(path);
	}
}

enum { TALL = 700, WIDE = 320 };
static int16_t matrix[TALL * WIDE];

/* Tensors of several pieces: one plain, one that is held to be transposed, and one in blocks. */
static ck_model *computed_model(void)
{
	ck_model *model = ck_model_new(&err);
	REQUIRE(model, &err);
	const ck_tensor *plain = ck_op_borrow(model, CK_I16, 2, (uint64_t[]){ TALL, WIDE }, matrix, &err);
	REQUIRE(ck_model_add(model, "plain", plain, &err) == 0 &&
	                ck_model_add(model, "turned", ck_op_permute(model, plain, (size_t[]){ 1, 0 }, &err), &err) ==
	                        0 &&
	                ck_model_add(model, "blocks", ck_op_cast(model, plain, CK_Q8_0, &err), &err) == 0 &&
	                ck_model_find(model, "plain"),
	        &err);
	return model;
}

static void threads_read_computed_tensors(void)
{
	check_threads(computed_model(), computed_model());
}

static int pipe_ends[2];

static void *write_to_pipe(void *model)
{
	ck_error error;
	REQUIRE(ck_model_write(model, "stream", pipe_ends[1], &error) == 0, &error);
	close(pipe_ends[1]);
	ck_model_close(model);
	return NULL;
}

static void threads_read_a_pipe(void)
{
	pthread_t writer;
	REQUIRE(pipe(pipe_ends) == 0 && dup2(pipe_ends[0], STDIN_FILENO) >= 0, &err);
	REQUIRE(pthread_create(&writer, NULL, write_to_pipe, computed_model()) == 0, &err);
	check_threads(ck_open("-", &err), computed_model());
	pthread_join(writer, NULL);
}

static void check_permutation(ck_dtype dtype, size_t rank, const uint64_t *shape, const size_t *axes)
{
	const size_t width = ck_dtype_block_bytes(dtype);
	uint64_t strides[4], count = 1;
	for (size_t axis = rank; axis--; count *= shape[axis])
		strides[axis] = count;
	char *in = allocate(count * width), *want = allocate(count * width), *got = allocate(count * width);
	test_fill(&seed, in, count * width);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t at = 0, rest = i;
		for (size_t axis = rank; axis--; rest /= shape[axes[axis]])
			at += rest % shape[axes[axis]] * strides[axes[axis]];
		memcpy(want + i * width, in + at * width, width);
	}
	ck_model *model = ck_model_new(&err);
	REQUIRE(model, &err);
	const ck_tensor *out = ck_op_permute(model, ck_op_borrow(model, dtype, rank, shape, in, &err), axes, &err);
	REQUIRE(out, &err);
	for (int trial = 0; trial < 3; trial++) {
		size_t offset = trial ? test_random(&seed) % (count * width) : 0;
		size_t size = trial ? test_random(&seed) % (count * width - offset) : count * width;
		EXPECT_THAT(ck_tensor_read(out, offset, size, got, &err) == 0 && memcmp(got, want + offset, size) == 0,
		            "%s, rank %zu, %zu bytes from %zu", ck_dtype_name(dtype), rank, size, offset);
	}
	ck_model_close(model);
	free(in), free(want), free(got);
}

static void permutations_match_their_definition(void)
{
	static const ck_dtype dtypes[] = { CK_U8, CK_BF16, CK_F32, CK_C64 };
	static const uint64_t sizes[] = { 1, 2, 3, 7, 16, 17, 63, 64, 65, 128, 129, 300 };
	for (int checked = 0; checked < 400;) {
		uint64_t shape[4], count = 1;
		size_t axes[4] = { 0 }, rank = 2 + test_random(&seed) % 3;
		for (size_t axis = 0; axis < rank; count *= shape[axis++]) {
			size_t other = test_random(&seed) % (axis + 1);
			axes[axis] = axes[other];
			axes[other] = axis;
			shape[axis] = sizes[test_random(&seed) % (sizeof sizes / sizeof *sizes)];
		}
		if (count < 100000)
			check_permutation(dtypes[checked++ % 4], rank, shape, axes);
	}
	/* Rows of the result so long that a piece takes only a few, or a part of one. */
	check_permutation(CK_F32, 2, (uint64_t[]){ 100003, 7 }, (size_t[]){ 1, 0 });
	check_permutation(CK_F64, 2, (uint64_t[]){ 270001, 2 }, (size_t[]){ 1, 0 });
}

static void bad_requests_fail_with_a_reason(void)
{
	float out[64];
	EXPECT_ERROR(!ck_open("tests/fixtures/absent", &err), &err, "absent");
	ck_model *model = ck_open("tests/fixtures/core/model.pt", &err), *stranger = ck_model_new(&err);
	REQUIRE(model && stranger, &err);
	const ck_tensor *embed = ck_model_find(model, "model.embed.weight");
	EXPECT(!ck_model_find(model, "absent") && !ck_model_tensor(model, 5));
	EXPECT_ERROR(ck_tensor_read_rows(embed, 96, 1, out, &err) < 0, &err, "has 96 rows");
	EXPECT_ERROR(ck_tensor_read_rows_f32(embed, UINT64_MAX, 2, out, &err) < 0, &err, "has 96 rows");
	EXPECT_ERROR(ck_tensor_read(embed, UINT64_MAX, 2, out, &err) < 0, &err, "too few");
	EXPECT_ERROR(ck_model_add(model, "x", ck_op_cast(model, ck_op_slice(model, embed, 2, 0, 1, &err), CK_F32, &err),
	                          &err) < 0,
	             &err, "has no axis 2");
	EXPECT_ERROR(!ck_op_concat(model, NULL, 0, 0, &err), &err, "no tensors");
	const ck_tensor *described = ck_op_borrow(model, CK_F32, 0, NULL, NULL, &err);
	EXPECT_ERROR(ck_tensor_read(described, 0, 4, out, &err) < 0, &err, "without its data");
	EXPECT_ERROR(ck_model_save(model, "onnx", "/dev/null", &err) < 0, &err, "cannot write the format");
	EXPECT_ERROR(ck_fit_apply(ck_fit_compare(model, stranger, &err), true, &err) < 0, &err, "child");
	ck_model_close(model);
	ck_model_close(stranger);
}

static void want(ck_model *wanted, const char *name, ck_dtype dtype, uint64_t rows, uint64_t columns)
{
	REQUIRE(ck_model_add(wanted, name, ck_op_borrow(wanted, dtype, 2, (uint64_t[]){ rows, columns }, NULL, &err),
	                     &err) == 0,
	        &err);
}

static void a_fit_that_fails_leaves_the_model_alone(void)
{
	ck_model *model = ck_open("tests/fixtures/core/model.pt", &err),
		 *wanted = model ? ck_model_new_child(model, &err) : NULL;
	REQUIRE(wanted, &err);
	want(wanted, "model.layers.1.mlp.weight", CK_F32, 64, 64);
	want(wanted, "embed.weight", CK_F32, 96, 64);
	const ck_fit *fit = ck_fit_compare(model, wanted, &err);
	EXPECT_ERROR(ck_fit_apply(fit, false, &err) < 0, &err, "'embed.weight' (is it 'model.embed.weight'?)");
	EXPECT(ck_model_count(model) == 5 && ck_fit_count(fit, CK_FIT_UNEXPECTED) == 4);
	EXPECT(!ck_fit_name(fit, CK_FIT_LOADED, 1) && !ck_fit_remark(fit, CK_FIT_LOADED, 0) &&
	       !ck_fit_count(fit, (ck_fit_list)4));
	EXPECT(ck_fit_apply(fit, true, &err) == 0 && ck_model_count(model) == 2);
	EXPECT(ck_tensor_dtype(ck_model_tensor(model, 0)) == CK_F32 && !ck_tensor_present(ck_model_tensor(model, 1)));
	ck_model_close(model);
}

static void a_program_may_want_fp8_weights_and_scales_as_stored(void)
{
	uint8_t stored[200], fitted[200];
	ck_model *model = ck_open("tests/fixtures/cast/fp8", &err),
		 *wanted = model ? ck_model_new_child(model, &err) : NULL;
	REQUIRE(wanted && ck_tensor_read(ck_model_find(model, "a.weight"), 0, sizeof stored, stored, &err) == 0, &err);
	want(wanted, "a.weight", CK_F8_E4M3, 10, 20);
	want(wanted, "a.weight_scale_inv", CK_F32, 3, 3);
	REQUIRE(ck_fit_apply(ck_fit_compare(model, wanted, &err), false, &err) == 0, &err);
	EXPECT(ck_tensor_read(ck_model_tensor(model, 0), 0, sizeof fitted, fitted, &err) == 0);
	EXPECT(memcmp(fitted, stored, sizeof stored) == 0);
	ck_model_keep(wanted, (bool[]){ false, true });
	want(wanted, "a.weight", CK_F32, 10, 20); /* the program would scale it a second time */
	EXPECT_ERROR(ck_fit_apply(ck_fit_compare(model, wanted, &err), false, &err) < 0, &err, "FP8 scale");
	ck_model_close(model);
}

int main(void)
{
	test_fill(&seed, matrix, sizeof matrix);
	threads_read_every_format();
	RUN(threads_read_computed_tensors);
	RUN(threads_read_a_pipe);
	RUN(permutations_match_their_definition);
	RUN(bad_requests_fail_with_a_reason);
	RUN(a_fit_that_fails_leaves_the_model_alone);
	RUN(a_program_may_want_fp8_weights_and_scales_as_stored);
	return test_status();
}
