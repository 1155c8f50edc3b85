#ifndef CK_DIFF_DIFF_H
#define CK_DIFF_DIFF_H

#include "cli/report.h"

typedef enum diff_style { DIFF_TSV, DIFF_TERMINAL, DIFF_JSON } diff_style;

typedef enum diff_change {
	DIFF_SAME,
	DIFF_MISSING, /* only in A */
	DIFF_EXTRA,   /* only in B */
	DIFF_RESHAPED,
	DIFF_RETYPED, /* another dtype, and the same values or none read */
	DIFF_CLOSE,   /* other values, within the tolerances */
	DIFF_CHANGED,
	DIFF_CHANGE_COUNT,
} diff_change;

typedef struct diff_job {
	ck_model *a, *b;
	diff_style style;
	bool shapes_only;
	bool tolerant; /* if not, no value may differ */
	double max_error, max_relative_rmse;
} diff_job;

typedef struct diff_totals {
	size_t tensors[DIFF_CHANGE_COUNT], keys;
	/* Over the tensors whose values were compared. */
	double max_error, norm, error_norm;
} diff_totals;

const char *diff_change_name(diff_change change);
bool diff_same_shape(const ck_tensor *a, const ck_tensor *b);
/* Unpacks the weights that the two models do not pack alike. */
int diff_unpack(const diff_job *job, ck_error *err) CK_MUST_USE;

/* Each puts lines of TSV, or the items of a JSON array, and adds to `totals`. */
int diff_tensors(ck_buffer *out, const diff_job *job, diff_totals *totals, ck_error *err) CK_MUST_USE;
void diff_metadata(ck_buffer *out, const diff_job *job, diff_totals *totals);

/* The whole report. Returns the exit status, or -1. */
int diff_report(ck_buffer *out, const diff_job *job, ck_error *err) CK_MUST_USE;

#endif
