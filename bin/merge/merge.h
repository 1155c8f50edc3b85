/* Merging one tensor of several models, in f32.
 *
 * A *delta* is a model minus the base (a task vector). Some methods must first know something of whole tensors, such as
 * a norm or a threshold: a *survey* finds that, in one or more *passes* over them. Threads share a pass out in
 * *chunks*, and each adds up its own *tally*. */
#ifndef CK_MERGE_MERGE_H
#define CK_MERGE_MERGE_H

#include "ck/experimental/combine.h"
#include "settings.h"

enum { CHUNK_ELEMENTS = 1 << 15 };

typedef struct merge_input {
	const ck_tensor *tensor; /* f32 */
	float weight;
	double density;
	/* Of a delta. Its largest elements are those above `threshold`, and those equal to it before `equal_end`. */
	int32_t threshold; /* as magnitude_bits gives it */
	uint64_t equal_end;
	uint64_t seed; /* of the elements that are dropped at random */
	float rescale;
} merge_input;

typedef struct merged_tensor merged_tensor;

/* A function that ends a pass, or starts a survey: it calls survey_plan, or else the survey is over. */
typedef int survey_step(merged_tensor *merged, ck_error *err);

typedef struct survey_pass {
	/* Called from many threads at once. `values` are as for ck_combine_fn, and `tally` is the thread's own. */
	int (*scan)(merged_tensor *merged, uint64_t first, size_t count, float *const *values, void *tally,
	            ck_error *err);
	/* Optional: adds a tally, which began as zeros, to the findings. One call comes at a time, in any order. */
	void (*gather)(merged_tensor *merged, const void *tally);
	size_t tally_bytes; /* for each input */
	survey_step *then;
} survey_pass;

typedef struct survey {
	const survey_pass *pass;
	survey_step *next_step; /* NULL when all is known */
	uint64_t next, end;     /* the elements that no thread has taken yet */
	size_t workers;
	void *findings;  /* the passes' own */
	ck_arena memory; /* freed when the survey is over */
} survey;

struct merged_tensor {
	const merge_method *method;
	merge_input *inputs; /* the base is the first */
	size_t count;
	uint64_t elements;
	float lambda;
	survey survey;
};

/* lineup.c: loads the inputs, the first into `model`, and puts each merge in the place of that input's tensor. */
int merge_models(ck_model *model, merge_request *request, ck_error *err) CK_MUST_USE;

/* methods.c */
ck_combine_fn merge_piece;
/* The start of the survey that the method needs for this tensor; NULL if it needs none. */
survey_step *merge_first_step(const merged_tensor *merged);
/* What follows once the thresholds are known. */
survey_step merge_find_rescales;
bool merge_is_thinned(const merge_input *input);

/* survey.c */
ck_prepare_fn survey_complete;
/* The next pass is to read the elements from `first`, which starts a chunk, up to `end`. */
void survey_plan(merged_tensor *merged, const survey_pass *pass, uint64_t first, uint64_t end);

/* threshold.c */
#define MAX_RANKED_ELEMENTS (UINT64_C(1) << 33)
survey_step merge_find_thresholds;

#endif
