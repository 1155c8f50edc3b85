/* The parts of ck-plan. A weight is a tensor that a recipe would quantize, and a trial is a type that its sample of
 * rows is measured in. Damage estimates the KL divergence that a trial's error adds to the model's predictions.
 * Whatever decides a plan uses only arithmetic and sqrt, in a fixed order, so that every CPU gives the same. */
#ifndef CK_PLAN_PLAN_H
#define CK_PLAN_PLAN_H

#include <string.h>

#include "cli/cli.h"
#include "llama/cast/casting.h"

enum { MAX_TYPES = 48 };

/* The runs of rows in a weight that holds an attention's queries, keys and values. */
enum { QUERY_ROWS, KEY_ROWS, VALUE_ROWS, SECTIONS };

typedef struct type_set {
	ck_dtype types[MAX_TYPES];
	size_t count;
} type_set;

typedef struct trial {
	ck_dtype dtype;
	uint64_t bytes; /* of the whole tensor in the file */
	double error;   /* the mean square that it adds to one of the tensor's outputs */
	double section_error[SECTIONS];
	double damage;
} trial;

typedef struct weight {
	size_t index; /* in the model */
	const ck_tensor *tensor;
	uint32_t role; /* as role_of gives it */
	bool is_ruled;
	const float *importance; /* the mean square of each input; NULL if all count alike */
	double signal;           /* the mean square of one of its outputs */
	uint64_t query_rows;     /* 0 unless it has sections; keys and values share the other rows equally */
	double section_signal[SECTIONS];
	/* First the candidates, which --best makes; then, for the curve, what the stock recipes make without it. */
	trial *trials;
	size_t candidates, trial_count;
	size_t chosen;
} weight;

/* The rows of a tensor that are read. */
typedef struct sample {
	uint64_t *rows;
	size_t count;
	uint64_t spooled_at;
} sample;

typedef struct plan {
	casting job;
	cast_request request;
	imatrix importance;
	type_set allowed; /* empty unless --types is given */
	bool for_curve, from_pipe;
	int spool; /* holds the samples of a pipe; or -1 */

	weight *weights; /* in llama-quantize's order */
	size_t count;
	const float *head_importance; /* as estimated; NULL if it was not */
	uint64_t head_columns;
	tally stood_in;       /* none of the allowed types suits them */
	ck_dtype *ruled;      /* for each tensor that is no weight: the type that a rule changes it to, or CK_OPAQUE */
	sample *samples;      /* for each tensor */
	uint64_t elements;    /* of all tensors */
	uint64_t alignment;   /* of the file's header and tensors */
	uint64_t header_size; /* with its padding */
	uint64_t other_size;  /* of the tensors that are no weights */
} plan;

/* weights.c */
void type_set_add(type_set *set, ck_dtype dtype);
/* Lists the weights and their trials, and sizes the rest of the file. Reads no tensor. */
int list_weights(plan *work, ck_error *err) CK_MUST_USE;
/* blk.N.`name`, in the weight's layer; or NULL. */
const ck_tensor *layer_mate(const plan *work, const weight *item, const char *name);
/* The stock recipes that the model and its importances allow, then NULL. */
const recipe *stock_recipe_at(const plan *work, size_t index);
/* After this, recipe_result gives what ck-cast would make of each tensor, given the recipe and the rules. */
int follow_recipe(plan *work, const recipe *stock, ck_error *err) CK_MUST_USE;
ck_dtype recipe_result(const plan *work, size_t index);

/* size.c: bytes as ck-pack-gguf writes them, with padding. */
int size_header(plan *work, ck_error *err) CK_MUST_USE;
uint64_t size_as(const plan *work, const ck_tensor *tensor, ck_dtype dtype);
/* The whole file: with each weight's smallest candidate, its chosen one, or the type of the last recipe followed. */
uint64_t least_size(const plan *work);
uint64_t chosen_size(const plan *work);
uint64_t recipe_size(const plan *work);
double bits_per_weight(const plan *work, uint64_t file_size);

/* sample.c */
/* Picks about `wanted` rows of a tensor. */
int pick_rows(plan *work, size_t index, size_t wanted, ck_error *err) CK_MUST_USE;
/* Reads a pipe to its end, and keeps the picked rows. */
int spool_samples(plan *work, ck_error *err) CK_MUST_USE;
/* From any thread. `values` has room for the picked rows. */
int read_sample(const plan *work, size_t index, float *values, ck_error *err) CK_MUST_USE;

/* head.c: an importance matrix seldom has an entry for the head, so its inputs are estimated from the norms. */
int pick_norms(plan *work, ck_error *err) CK_MUST_USE;
int estimate_head_inputs(plan *work, ck_error *err) CK_MUST_USE;
/* What the model multiplies its head's outputs by. */
double logit_scale(const plan *work);
/* ARCHITECTURE.`name` */
ck_value model_setting(const plan *work, const char *name);

/* measure.c: fills in each weight's signal and errors. */
int measure_weights(plan *work, ck_error *err) CK_MUST_USE;

/* damage.c: turns errors into damage. */
int estimate_damage(plan *work, ck_error *err) CK_MUST_USE;
double chosen_damage(const plan *work);

/* spend.c: chooses the candidates with the least damage in a file of at most `size`, which is least_size or more. */
int spend(plan *work, uint64_t size, ck_error *err) CK_MUST_USE;

/* print.c and curve.c */
int put_plan(plan *work, ck_buffer *out, ck_error *err) CK_MUST_USE;
int put_curve(plan *work, bool as_plot, ck_buffer *out, ck_error *err) CK_MUST_USE;

#endif
