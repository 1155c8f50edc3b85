/* Fitting a checkpoint to the tensors that a program expects, by name. First compare, which only reports; then apply.
 */
#ifndef CK_FIT_H
#define CK_FIT_H

#include "ck/model.h"

/* A report. It belongs to the model, and so does its text. */
typedef struct ck_fit ck_fit;

typedef enum ck_fit_list {
	CK_FIT_LOADED = 0,     /* in both, with one shape, and dtypes that convert */
	CK_FIT_MISSING = 1,    /* only wanted */
	CK_FIT_UNEXPECTED = 2, /* only in the checkpoint; a scale that goes into its FP8 weight is not listed */
	CK_FIT_MISMATCHED = 3, /* in both, but cannot be loaded */
} ck_fit_list;

/* `wanted` is a child of `model` (ck_model_new_child), loaded from a file or filled with ck_op_borrow; its tensors need
 * no data. Neither is changed, and nothing is read. Floats and block types convert to each other, and integers to wider
 * integers. An integer does not become a float, as it may be a quantized weight without its scale. */
CK_API const ck_fit *ck_fit_compare(ck_model *model, ck_model *wanted, ck_error *err);

CK_API size_t ck_fit_count(const ck_fit *fit, ck_fit_list list);
/* In the order of `wanted`, or of the checkpoint for the unexpected; NULL after the last. */
CK_API const char *ck_fit_name(const ck_fit *fit, ck_fit_list list, size_t index);
/* For a missing tensor, an unexpected one of the same size and a similar name; for a mismatched one, what is wrong.
 * Otherwise NULL. */
CK_API const char *ck_fit_remark(const ck_fit *fit, ck_fit_list list, size_t index);

/* Replaces the list of the model that was compared with the wanted tensors, in their order and dtypes, holding the
 * checkpoint's values. Its metadata stays. A mismatch is an error, and so is a missing tensor unless `partial` is set:
 * then it is the wanted tensor itself, with or without data, but at least one must load. These errors leave the model
 * as it was. Given a NULL report, fails with the error as it stands. */
CK_API int ck_fit_apply(const ck_fit *fit, bool partial, ck_error *err) CK_MUST_USE;

#endif
