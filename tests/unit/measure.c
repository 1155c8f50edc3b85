/* What ck/measure.h promises a caller, beyond what the programs ask of it. */
#include <unistd.h>

#include "check.h"
#include "ck/ck.h"

enum { COUNT = 200000 };

static ck_error err;

static int count_up(void *context, uint64_t offset, size_t size, void *out, ck_error *error)
{
	(void)error;
	const uint64_t first = offset / sizeof(float) + (size_t)context;
	for (size_t i = 0; i < size / sizeof(float); i++)
		((float *)out)[i] = (float)(first + i);
	return 0;
}

static int fail_to_read(void *context, uint64_t offset, size_t size, void *out, ck_error *error)
{
	return offset ? ck_fail(error, "bad sector") : count_up(context, offset, size, out, error);
}

static void add(ck_model *model, const char *name, uint64_t count, ck_fill_fn *fill, void *start)
{
	REQUIRE(ck_model_add(model, name, ck_op_generate(model, CK_F32, 1, &count, fill, start, &err), &err) == 0,
	        &err);
}

static ck_model *two_ramps(void)
{
	ck_model *model = ck_model_new(&err);
	REQUIRE(model && ck_model_set(model, CK_SET_THREADS, 4, &err) == 0, &err);
	add(model, "from 0", COUNT, count_up, NULL);
	add(model, "from 3", COUNT, count_up, (void *)3);
	return model;
}

typedef struct seen {
	const char *key;
	size_t calls;
	double values[3];
	char damage[3][32];
} seen;

static int note_figure(void *context, size_t index, const ck_meta *figures, ck_error *error)
{
	seen *figure = context;
	const char *text;
	size_t size;
	figure->calls++;
	if (ck_value_string(ck_meta_get(figures, "damage"), &text, &size))
		snprintf(figure->damage[index], sizeof *figure->damage, "%.*s", (int)size, text);
	if (figure->key && !ck_value_float(ck_meta_get(figures, figure->key), &figure->values[index]))
		return ck_fail(error, "no %s", figure->key);
	return 0;
}

static void both_sides_may_come_down_one_pipe(void)
{
	int ends[2];
	REQUIRE(pipe(ends) == 0, &err);
	if (fork() == 0)
		_exit(close(ends[0]) < 0 || ck_model_write(two_ramps(), "stream", ends[1], &err) < 0);
	REQUIRE(close(ends[1]) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO, &err);
	ck_model *model = ck_open("-", &err);
	REQUIRE(model, &err);
	seen figure = { .key = "max_error" };
	const ck_tensor *others[] = { ck_model_tensor(model, 1), NULL };
	EXPECT(ck_model_compare(model, others, note_figure, &figure, &err) == 0);
	EXPECT(figure.calls == 1 && figure.values[0] == 3);
	ck_model_close(model);
}

static void sides_must_be_as_long(void)
{
	ck_model *model = two_ramps();
	add(model, "short", 5, count_up, NULL);
	const ck_tensor *others[] = { NULL, ck_model_tensor(model, 2), NULL };
	EXPECT_ERROR(ck_model_compare(model, others, note_figure, &(seen){ 0 }, &err) < 0, &err,
	             "tensor 'from 3': cannot be compared with a tensor of shape [5]");
	ck_model_close(model);
}

static void a_failing_report_stops_the_call(void)
{
	ck_model *model = two_ramps();
	seen figure = { .key = "median" };
	EXPECT_ERROR(ck_model_stats(model, note_figure, &figure, &err) < 0, &err, "no median");
	EXPECT(figure.calls == 1);
	ck_model_close(model);
}

static void only_a_check_goes_on_past_damage(void)
{
	ck_model *model = two_ramps();
	const uint64_t count = COUNT;
	REQUIRE(ck_model_replace(model, 0, ck_op_generate(model, CK_F32, 1, &count, fail_to_read, NULL, &err), &err) ==
	                0,
	        &err);
	seen figure = { 0 };
	EXPECT(ck_model_check(model, note_figure, &figure, &err) == 0);
	EXPECT(figure.calls == 2 && strcmp(figure.damage[0], "bad sector") == 0 && !*figure.damage[1]);
	EXPECT_ERROR(ck_model_stats(model, note_figure, &figure, &err) < 0, &err, "bad sector");
	ck_model_close(model);
}

static void note_progress(void *context, uint64_t done, uint64_t total)
{
	uint64_t *last = context;
	EXPECT(done > *last && total == sizeof(float) * 2 * COUNT);
	*last = done;
}

static void progress_counts_tensor_bytes(void)
{
	ck_model *model = two_ramps();
	uint64_t done = 0;
	seen figure = { .key = "mean" };
	ck_model_on_progress(model, note_progress, &done);
	EXPECT(ck_model_stats(model, note_figure, &figure, &err) == 0);
	EXPECT(done == sizeof(float) * 2 * COUNT && figure.values[1] == 3 + (COUNT - 1) / 2.0);
	ck_model_close(model);
}

int main(void)
{
	alarm(60); /* a pipe read out of turn would wait for ever */
	RUN(both_sides_may_come_down_one_pipe);
	RUN(sides_must_be_as_long);
	RUN(a_failing_report_stops_the_call);
	RUN(only_a_check_goes_on_past_damage);
	RUN(progress_counts_tensor_bytes);
	return test_status();
}
