/* Seeded random models through every packer and back; and random plans over a pipe against the same over memory. */
#include <pthread.h>
#include <unistd.h>

#include "base/bytes.h"
#include "check.h"
#include "ck/ck.h"

enum { DATA_BYTES = 4 << 20 };
static uint8_t data[DATA_BYTES], ours[2 * DATA_BYTES], theirs[2 * DATA_BYTES];
static uint64_t seed = 3;
static ck_error err;
static char path[] = "/tmp/ck-round-trip-XXXXXX";

static uint64_t below(uint64_t limit)
{
	return test_random(&seed) % limit;
}

static void add_random_tensor(ck_model *model, ck_dtype dtype, bool large)
{
	static const char *const stems[] = { "weight", "层 β", "a/b\\c", "\"quoted\"\t", "😀" };
	static const uint8_t flags[4096] = { 1, 0, 1, 1, [4095] = 1 };
	uint64_t shape[3], block = ck_dtype_block_elements(dtype);
	size_t rank = block > 1 ? 1 + below(3) : below(4);
	for (size_t axis = 0; axis < rank; axis++)
		shape[axis] = below(12) ? 1 + below(6) : 0;
	if (rank)
		shape[rank - 1] *= block > 1 ? block : large && dtype != CK_BOOL ? 1 + below(2000) : 1;
	char name[40];
	sprintf(name, "%s.%zu", stems[below(CK_COUNT(stems))], ck_model_count(model));
	const void *bytes = dtype == CK_BOOL ? flags : data + below(1000);
	REQUIRE(ck_model_add(model, name, ck_op_borrow(model, dtype, rank, shape, bytes, &err), &err) == 0, &err);
}

static bool same_tensor(const ck_tensor *a, const ck_tensor *b)
{
	return b && ck_tensor_dtype(a) == ck_tensor_dtype(b) && ck_tensor_rank(a) == ck_tensor_rank(b) &&
	       memcmp(ck_tensor_shape(a), ck_tensor_shape(b), 8 * ck_tensor_rank(a)) == 0 &&
	       ck_tensor_read(a, 0, ck_tensor_bytes(a), ours, &err) == 0 &&
	       ck_tensor_read(b, 0, ck_tensor_bytes(b), theirs, &err) == 0 &&
	       memcmp(ours, theirs, ck_tensor_bytes(a)) == 0;
}

static void round_trip(const char *format, const char *dtype_names)
{
	ck_dtype dtypes[64];
	size_t dtype_count = 0;
	char names[200];
	snprintf(names, sizeof names, "%s", dtype_names);
	for (char *name = strtok(names, " "); name; name = strtok(NULL, " "))
		dtypes[dtype_count++] = ck_dtype_parse(name);
	if (!dtype_count)
		abort();
	for (int trial = 0; trial < 30; trial++) {
		ck_model *model = ck_model_new(&err), *back = ck_model_new(&err);
		for (size_t count = 1 + below(12); count--;)
			add_random_tensor(model, dtypes[below(dtype_count)], trial % 3 == 0);
		REQUIRE(ck_model_set(model, CK_SET_CHECKSUM, trial % 2, &err) == 0 &&
		                ck_model_save(model, format, path, &err) == 0,
		        &err);
		REQUIRE(ck_model_set(back, CK_SET_VERIFY, 1, &err) == 0 &&
		                ck_model_load(back, &(const char *){ path }, 1, &err) == 0,
		        &err);
		EXPECT(ck_model_count(back) == ck_model_count(model));
		for (size_t i = 0; i < ck_model_count(model); i++) {
			const ck_tensor *tensor = ck_model_tensor(model, i);
			const ck_tensor *found = ck_model_find(back, ck_tensor_name(tensor));
			if (found && strcmp(format, "gguf") == 0 && !ck_tensor_rank(tensor)) /* ggml has no scalars */
				found = ck_op_reshape(back, found, 0, NULL, &err);
			EXPECT_THAT(same_tensor(tensor, found), "trial %d, tensor %zu", trial, i);
		}
		EXPECT(ck_model_finish(back, &err) == 0);
		ck_model_close(model);
		ck_model_close(back);
	}
	test_report(format);
}

typedef struct producer {
	ck_model *model;
	int fd;
} producer;

static void *produce(void *context)
{
	producer *from = context;
	ck_error failure;
	REQUIRE(ck_model_write(from->model, "stream", from->fd, &failure) == 0, &failure);
	close(from->fd);
	return NULL;
}

/* Picks, repeats, reorders, cuts, joins and converts tensors, as `plan` dictates. */
static void edit(ck_model *model, uint64_t plan)
{
	const ck_tensor *in[6];
	for (size_t i = 0; i < CK_COUNT(in); i++)
		in[i] = ck_model_tensor(model, i);
	ck_model_keep(model, NULL);
	for (size_t i = 0; i < 5; i++) {
		uint64_t choice = test_random(&plan);
		const ck_tensor *tensor = in[choice & 3 ? i : (choice >> 2) % 6], *other = in[(choice >> 8) % 6];
		if (choice >> 16 & 1)
			tensor = ck_op_concat(model, (const ck_tensor *[]){ tensor, other }, 2, choice >> 17 & 1, &err);
		if ((choice >> 20) % 4 == 0)
			tensor = ck_op_permute(model, tensor, (size_t[]){ 1, 0 }, &err);
		if ((choice >> 24) % 4 == 0)
			tensor = ck_op_slice(model, tensor, choice >> 28 & 1, 3, 200, &err);
		if (choice >> 30 & 1)
			tensor = ck_op_cast(model, tensor, CK_F32, &err);
		REQUIRE(ck_model_add(model, (char[]){ (char)('a' + i), 0 }, tensor, &err) == 0, &err);
	}
}

static ck_model *six_matrices(void)
{
	ck_model *model = ck_model_new(&err);
	for (size_t i = 0; i < 6; i++)
		REQUIRE(ck_model_add(model, (char[]){ (char)('0' + i), 0 },
		                     ck_op_borrow(model, CK_I16, 2, (uint64_t[]){ 500, 600 }, data + 1000 * i, &err),
		                     &err) == 0,
		        &err);
	return model;
}

static int compare_piece(void *context, size_t index, uint64_t offset, const void *bytes, size_t size, ck_error *error)
{
	if (ck_tensor_read(ck_model_tensor(context, index), offset, size, theirs, error) < 0)
		return -1;
	return memcmp(bytes, theirs, size) == 0 ? 0 : ck_fail(error, "tensor %zu differs", index);
}

static void any_plan_over_a_pipe_equals_the_same_over_memory(void)
{
	for (uint64_t plan = 0; plan < 40; plan++) {
		int ends[2];
		char name[32];
		pthread_t thread;
		REQUIRE(pipe(ends) == 0, &err);
		producer from = { six_matrices(), ends[1] };
		REQUIRE(ck_model_set(from.model, CK_SET_CHECKSUM, plan % 3 == 0, &err) == 0, &err);
		pthread_create(&thread, NULL, produce, &from);
		sprintf(name, "/dev/fd/%d", ends[0]);
		ck_model *piped = ck_open(name, &err), *plain = six_matrices();
		REQUIRE(piped && ck_model_set(piped, CK_SET_THREADS, 1 + plan % 5, &err) == 0, &err);
		edit(piped, plan);
		edit(plain, plan);
		REQUIRE(EXPECT_THAT(ck_model_visit(piped, compare_piece, plain, &err) == 0, "plan %d", (int)plan),
		        &err);
		pthread_join(thread, NULL);
		close(ends[0]);
		ck_model_close(from.model);
		ck_model_close(piped);
		ck_model_close(plain);
	}
}

#define SIGNED "f64 f32 f16 i8 i16 i32 i64 "
#define NUMPY SIGNED "u8 u16 u32 u64 bool c64 "
#define TORCH NUMPY "bf16 f8_e4m3 f8_e5m2 "
#define BLOCKS "q4_0 q8_0 q4_k q6_k iq2_xs mxfp4 "

int main(void)
{
	close(mkstemp(path));
	test_fill(&seed, data, sizeof data);
	round_trip("stream", TORCH BLOCKS);
	round_trip("gguf", SIGNED "bf16 " BLOCKS);
	round_trip("safetensors", TORCH);
	round_trip("pt", TORCH);
	round_trip("npz", NUMPY);
	round_trip("fdl", "f32");
	unlink(path);
	RUN(any_plan_over_a_pipe_equals_the_same_over_memory);
	return test_status();
}
