/* Each thread that comes to merge a piece of a tensor first helps with that tensor's survey, until it is over. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "merge.h"

/* So that a tally can count elements in 32 bits. */
enum { CHUNKS_PER_TALLY = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool failed; /* one failure ends all surveys, as it ends the program */
static ck_error failure;

void survey_plan(merged_tensor *merged, const survey_pass *pass, uint64_t first, uint64_t end)
{
	merged->survey.pass = pass;
	merged->survey.next_step = pass->then;
	merged->survey.next = first;
	merged->survey.end = end;
}

static int scan_chunk(merged_tensor *merged, uint64_t first, float *const *values, void *tally, ck_error *err)
{
	const size_t count = ck_min(CHUNK_ELEMENTS, merged->elements - first), size = count * sizeof(float);
	for (size_t i = 0; i < merged->count; i++) {
		if (ck_tensor_read(merged->inputs[i].tensor, first * sizeof(float), size, values[i], err) < 0)
			return -1;
		memset(values[i] + count, 0, ck_padding(size, 64));
	}
	return merged->survey.pass->scan(merged, first, count, values, tally, err);
}

/* Called with the lock, which it gives up while it reads. */
static int scan_chunks(merged_tensor *merged, ck_error *err)
{
	survey *state = &merged->survey;
	const survey_pass *pass = state->pass;
	float *chunks = aligned_alloc(64, merged->count * CHUNK_ELEMENTS * sizeof *chunks);
	float **values = (float **)calloc(merged->count, sizeof *values);
	/* Most of a tally is never written, and fresh pages cost nothing until they are. */
	const size_t tally_bytes = merged->count * pass->tally_bytes;
	void *tally = tally_bytes ? mmap(NULL, tally_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
	                          : NULL;
	int status = chunks && values && tally != MAP_FAILED ? 0 : ck_fail_memory(err);
	for (size_t i = 0; status == 0 && i < merged->count; i++)
		values[i] = chunks + i * CHUNK_ELEMENTS;
	state->workers++;
	for (size_t taken = 0; status == 0 && !failed && state->next < state->end && taken < CHUNKS_PER_TALLY;
	     taken++) {
		const uint64_t first = state->next;
		state->next += CHUNK_ELEMENTS;
		pthread_mutex_unlock(&lock);
		status = scan_chunk(merged, first, values, tally, err);
		pthread_mutex_lock(&lock);
	}
	if (status == 0 && !failed && pass->gather)
		pass->gather(merged, tally);
	state->workers--;
	if (tally && tally != MAP_FAILED)
		munmap(tally, tally_bytes);
	free((void *)values);
	free(chunks);
	return status;
}

static int take_step(merged_tensor *merged, ck_error *err)
{
	survey_step *step = merged->survey.next_step;
	merged->survey.next_step = NULL;
	int status = step(merged, err);
	pthread_cond_broadcast(&changed);
	return status;
}

int survey_complete(void *context, ck_error *err)
{
	merged_tensor *merged = context;
	survey *state = &merged->survey;
	int status = 0;
	pthread_mutex_lock(&lock);
	while (status == 0 && !failed && state->next_step) {
		if (state->next < state->end)
			status = scan_chunks(merged, err);
		else if (state->workers)
			pthread_cond_wait(&changed, &lock);
		else
			status = take_step(merged, err);
	}
	if (status < 0 && !failed) {
		failed = true;
		failure = *err;
		pthread_cond_broadcast(&changed);
	}
	if (failed) {
		*err = failure;
		status = -1;
	}
	if (!state->workers)
		ck_arena_free(&state->memory);
	pthread_mutex_unlock(&lock);
	return status;
}
