/* Tensors are paired by name, and reported in A's order, with B's extra ones last. */
#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "ck/experimental/packed.h"
#include "diff.h"

static const char *const columns[] = { "max_error", "relative_rmse", "cosine", "differing", "unmatched" };
enum { ERROR_COLUMNS = 2, ERROR_DIGITS = 4, COSINE_DIGITS = 7 };

typedef struct pairing {
	ck_buffer *out;
	const diff_job *job;
	diff_totals *totals;
	size_t reported;
} pairing;

const char *diff_change_name(diff_change change)
{
	static const char *const names[] = { "same", "missing", "extra", "reshaped", "retyped", "close", "changed" };
	return names[change];
}

bool diff_same_shape(const ck_tensor *a, const ck_tensor *b)
{
	const size_t rank = ck_tensor_rank(a);
	return rank == ck_tensor_rank(b) &&
	       (!rank || memcmp(ck_tensor_shape(a), ck_tensor_shape(b), rank * sizeof(uint64_t)) == 0);
}

static double figure(const ck_meta *figures, const char *key)
{
	double value;
	return figures && ck_value_float(ck_meta_get(figures, key), &value) ? value : 0;
}

static diff_change classify(const diff_job *job, const ck_tensor *a, const ck_tensor *b, const ck_meta *figures)
{
	if (!a || !b)
		return a ? DIFF_MISSING : DIFF_EXTRA;
	if (!diff_same_shape(a, b))
		return DIFF_RESHAPED;
	if (figure(figures, "differing") == 0)
		return ck_tensor_dtype(a) == ck_tensor_dtype(b) && !ck_tensor_codes(a) && !ck_tensor_codes(b)
		               ? DIFF_SAME
		               : DIFF_RETYPED;
	bool close = job->tolerant && figure(figures, "unmatched") == 0 &&
	             figure(figures, "max_error") <= job->max_error &&
	             figure(figures, "relative_rmse") <= job->max_relative_rmse;
	return close ? DIFF_CLOSE : DIFF_CHANGED;
}

/* An unpacked weight shows the dtype of its codes, if those have its shape. */
static const ck_tensor *as_shown(const ck_tensor *tensor)
{
	const ck_tensor *codes = tensor ? ck_tensor_codes(tensor) : NULL;
	return codes && diff_same_shape(codes, tensor) ? codes : tensor;
}

static void put_side(ck_buffer *out, const ck_tensor *tensor)
{
	if (!tensor) {
		ck_put_text(out, "\t-");
		return;
	}
	ck_put_format(out, "\t%s ", ck_dtype_name(ck_tensor_dtype(tensor)));
	cli_put_shape(out, tensor);
}

static void put_json_side(ck_buffer *out, const char *side, const ck_tensor *tensor)
{
	ck_put_format(out, "\"%s\": %s", side, tensor ? "{" : "null");
	if (tensor)
		cli_put_json_layout(out, tensor);
	ck_put_text(out, tensor ? "}, " : ", ");
}

static void put_pair(const pairing *pairs, const ck_tensor *a, const ck_tensor *b, const ck_meta *figures)
{
	ck_buffer *out = pairs->out;
	const char *name = ck_tensor_name(a ? a : b);
	const diff_change change = classify(pairs->job, a, b, figures);
	pairs->totals->tensors[change]++;
	if (pairs->job->style == DIFF_JSON) {
		ck_put_text(out, out->size ? ",\n  {\"name\": " : "\n  {\"name\": ");
		cli_put_json_name(out, name);
		ck_put_format(out, ", \"change\": \"%s\", ", diff_change_name(change));
		put_json_side(out, "a", as_shown(a));
		put_json_side(out, "b", as_shown(b));
		cli_put_json_figures(out, figures, columns, CK_COUNT(columns));
		ck_put_text(out, "}");
	} else if (change != DIFF_SAME) {
		ck_put_format(out, "%s\t", diff_change_name(change));
		cli_put_name(out, name);
		put_side(out, as_shown(a));
		put_side(out, as_shown(b));
		if (pairs->job->style == DIFF_TSV) {
			cli_put_figures(out, figures, columns, CK_COUNT(columns), 0);
		} else if (figures) {
			cli_put_figures(out, figures, columns, ERROR_COLUMNS, ERROR_DIGITS);
			cli_put_figures(out, figures, columns + ERROR_COLUMNS, CK_COUNT(columns) - ERROR_COLUMNS,
			                COSINE_DIGITS);
		}
		ck_put_text(out, "\n");
	}
}

static void put_until(pairing *pairs, size_t end, const ck_meta *figures)
{
	for (; pairs->reported < end; pairs->reported++) {
		const ck_tensor *a = ck_model_tensor(pairs->job->a, pairs->reported);
		put_pair(pairs, a, ck_model_find(pairs->job->b, ck_tensor_name(a)), figures);
	}
}

static int take_distance(void *context, size_t index, const ck_meta *figures, ck_error *err)
{
	pairing *pairs = context;
	diff_totals *totals = pairs->totals;
	put_until(pairs, index, NULL);
	put_until(pairs, index + 1, figures);
	totals->max_error = fmax(totals->max_error, figure(figures, "max_error"));
	totals->norm = hypot(totals->norm, figure(figures, "norm"));
	totals->error_norm = hypot(totals->error_norm, figure(figures, "error_norm"));
	return ck_buffer_check(pairs->out, err);
}

static int compare_values(pairing *pairs, ck_error *err)
{
	const diff_job *job = pairs->job;
	const ck_tensor **partners = calloc(ck_model_count(job->a) + 1, sizeof *partners);
	if (!partners)
		return ck_fail_memory(err);
	for (size_t i = 0; i < ck_model_count(job->a); i++) {
		const ck_tensor *a = ck_model_tensor(job->a, i), *b = ck_model_find(job->b, ck_tensor_name(a));
		partners[i] = b && diff_same_shape(a, b) ? b : NULL;
	}
	int status = ck_model_compare(job->a, partners, take_distance, pairs, err);
	free(partners);
	return status;
}

int diff_tensors(ck_buffer *out, const diff_job *job, diff_totals *totals, ck_error *err)
{
	pairing pairs = { .out = out, .job = job, .totals = totals };
	if (diff_unpack(job, err) < 0 ||
	    (job->shapes_only ? ck_model_finish(job->a, err) : compare_values(&pairs, err)) < 0)
		return -1;
	put_until(&pairs, ck_model_count(job->a), NULL);
	for (size_t i = 0; i < ck_model_count(job->b); i++) {
		const ck_tensor *b = ck_model_tensor(job->b, i);
		if (!ck_model_find(job->a, ck_tensor_name(b)))
			put_pair(&pairs, NULL, b, NULL);
	}
	return 0;
}
