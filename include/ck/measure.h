/* Measuring tensors. Each call reads the model once, on all its threads and in flat memory, and finishes it. The
 * results do not depend on the CPU's instruction set or the number of threads.
 *
 * `report` is called for each present tensor in order, one call at a time, with a table that is valid until it returns.
 * A figure that is undefined is left out of the table, and later versions may add keys. Counts are u64, and other
 * figures f64 unless it says otherwise.
 *
 * Quantized values are decoded. An FP8 weight is multiplied by its scale; if that cannot be done, it is measured as
 * stored, with a note. */
#ifndef CK_MEASURE_H
#define CK_MEASURE_H

#include "ck/model.h"

typedef int ck_figures_fn(void *context, size_t index, const ck_meta *figures, ck_error *err);

/* A sound tensor's table is empty. Set CK_SET_VERIFY before loading, to have every checksum checked.
 *
 *   damage            a string: why the bytes could not be read, or that a checksum over them is wrong. This then
 *                     fails neither the call nor ck_model_finish. Damage to a pipe fails both.
 *   nans, infinities  how many values are
 *   bad_blocks        of a block type: how many have a scale that is not finite
 *   first             the first element that one of those counts */
CK_API int ck_model_check(ck_model *model, ck_figures_fn *report, void *context, ck_error *err) CK_MUST_USE;

/* A complex number counts as its magnitude. All but the first three are of the finite values.
 *
 *   zeros, nans, infinities
 *   min, max              i64 or u64 for integers and bool
 *   mean, std             the deviation divides by the count, as NumPy's does
 *   bin_start, bin_width  the width is a power of two and the start a multiple of it, of the type of `min`; but if
 *                         all values are the same, the start is that value and the width 0
 *   histogram             a few counts: item i is of the values from start + i * width up to the next such edge */
CK_API int ck_model_stats(ck_model *model, ck_figures_fn *report, void *context, ck_error *err) CK_MUST_USE;

/* Compares the values of each tensor, a, with those of others[index], b, which belongs to this model or a child and
 * has as many elements. A NULL passes over the tensor; otherwise both must be present. A NaN equals any other.
 *
 *   differing      the places where a and b are not equal
 *   unmatched      those among them where a or b is not finite. The rest are of the places where both are.
 *   max_error      the greatest |a - b|
 *   norm           the Euclidean norm of a
 *   error_norm     that of a - b
 *   relative_rmse  error_norm / norm, and 0 if both are
 *   cosine         of the angle between a and b: 1 if error_norm is 0, and else undefined if either is all zeros */
CK_API int ck_model_compare(ck_model *model, const ck_tensor *const *others, ck_figures_fn *report, void *context,
                            ck_error *err) CK_MUST_USE;

#endif
