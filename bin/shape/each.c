/* The rules that take one tensor at a time. */
#include <inttypes.h>

#include "base/bytes.h"
#include "rule.h"

/* In the form of the library's own messages. */
static int blame(const ck_tensor *in, ck_error *err)
{
	ck_context(err, "tensor '%s'", ck_tensor_name(in));
	return ck_tensor_origin(in) ? ck_context(err, "%s", ck_tensor_origin(in)) : -1;
}

#define refuse(in, err, ...) ck_failure((blame(in, ck_error_set(err, CK_ERROR_FAILED, __VA_ARGS__)), err))

int resolve_axis(const ck_tensor *in, int64_t axis, size_t rank, size_t *out, ck_error *err)
{
	if (axis < -(int64_t)rank || axis >= (int64_t)rank)
		return refuse(in, err, "has rank %zu, so there is no axis %" PRId64, ck_tensor_rank(in), axis);
	*out = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
	return 0;
}

static int choose_axes(const rule *step, const ck_tensor *in, size_t *axes, ck_error *err)
{
	size_t rank = ck_tensor_rank(in);
	if (step->kind == PERMUTE) {
		if (rank != step->term_count)
			return refuse(in, err, "has rank %zu, but '%s' orders %zu axes", rank, step->text,
			              step->term_count);
		for (size_t i = 0; i < rank; i++)
			if (resolve_axis(in, step->terms[i].value, rank, &axes[i], err) < 0)
				return -1;
		return 0;
	}
	if (rank < 2)
		return refuse(in, err, "has rank %zu, and cannot be transposed: narrow the pattern '%s'", rank,
		              step->text);
	/* The last two axes change places. From Keras they also go first: [..., in, out] becomes [out, in, ...]. */
	size_t *pair = step->kind == FROM_KERAS ? axes : axes + rank - 2,
	       *others = step->kind == FROM_KERAS ? axes + 2 : axes;
	pair[0] = rank - 1;
	pair[1] = rank - 2;
	for (size_t i = 0; i < rank - 2; i++)
		others[i] = i;
	return 0;
}

static int choose_shape(const rule *step, const ck_tensor *in, uint64_t *shape, ck_error *err)
{
	uint64_t known = 1, *inferred = NULL;
	bool fits = true;
	for (size_t i = 0, axis; i < step->term_count; i++) {
		const rule_term *term = &step->terms[i];
		if (term->relative && resolve_axis(in, term->value, ck_tensor_rank(in), &axis, err) < 0)
			return -1;
		shape[i] = term->relative ? ck_tensor_shape(in)[axis] : (uint64_t)term->value;
		if (!term->relative && term->value < 0)
			inferred = &shape[i];
		else
			fits = fits && ck_mul(known, shape[i], &known);
	}
	if (inferred && (!fits || !known || ck_tensor_elements(in) % known))
		return refuse(in, err, "has %" PRIu64 " elements, which give the -1 in '%s' no size",
		              ck_tensor_elements(in), step->text);
	if (inferred)
		*inferred = ck_tensor_elements(in) / known;
	return 0;
}

int rule_add_rearranged(const rule *step, ck_model *model, const ck_tensor *in, ck_error *err)
{
	uint64_t shape[CK_MAX_RANK];
	size_t axes[CK_MAX_RANK];
	if ((step->kind == RESHAPE ? choose_shape(step, in, shape, err) : choose_axes(step, in, axes, err)) < 0)
		return -1;
	const ck_tensor *result = step->kind == RESHAPE ? ck_op_reshape(model, in, step->term_count, shape, err)
	                                                : ck_op_permute(model, in, axes, err);
	return ck_model_add(model, ck_tensor_name(in), result, err);
}

/* The size of one share, once the fixed sizes have been taken out. */
static int measure_share(const rule *step, const ck_tensor *in, size_t axis, uint64_t *share, ck_error *err)
{
	uint64_t length = ck_tensor_shape(in)[axis], fixed = 0, shares = 0;
	bool fits = true;
	for (size_t i = 0; i < step->term_count; i++) {
		uint64_t *sum = step->terms[i].relative ? &shares : &fixed;
		fits = fits && ck_add(*sum, (uint64_t)step->terms[i].value, sum);
	}
	*share = shares && fixed <= length ? (length - fixed) / shares : 0;
	if (!fits || fixed + shares * *share != length || (shares && length && !*share))
		return refuse(in, err, "axis %zu has %" PRIu64 " entries, which the parts of '%s' do not add up to",
		              axis, length, step->text);
	return 0;
}

static const ck_tensor *without_axis(ck_model *model, const ck_tensor *in, size_t axis, ck_error *err)
{
	uint64_t shape[CK_MAX_RANK];
	if (!in)
		return NULL;
	for (size_t i = 0; i + 1 < ck_tensor_rank(in); i++)
		shape[i] = ck_tensor_shape(in)[i + (i >= axis)];
	return ck_op_reshape(model, in, ck_tensor_rank(in) - 1, shape, err);
}

/* Axis `from` goes to place `to`, and the others keep their order. */
static const ck_tensor *move_axis(ck_model *model, const ck_tensor *in, size_t from, size_t to, ck_error *err)
{
	size_t axes[CK_MAX_RANK];
	for (size_t i = 0, other = 0; in && i < ck_tensor_rank(in); i++) {
		other += other == from;
		axes[i] = i == to ? from : other++;
	}
	return ck_op_permute(model, in, axes, err);
}

/* Whether a split interleaves many parts in short runs. Each part would then read the whole tensor, so they are cut
 * from one transposed copy instead. */
static bool is_finely_cut(const ck_tensor *in, size_t axis, uint64_t parts)
{
	enum { FEW_PARTS = 8, SHORT_RUN_BYTES = 1024 };
	uint64_t turns = 1;
	for (size_t i = 0; i < axis; i++)
		turns *= ck_tensor_shape(in)[i];
	bool cuts_blocks = ck_dtype_block_elements(ck_tensor_dtype(in)) > 1 && axis + 1 == ck_tensor_rank(in);
	return parts > FEW_PARTS && turns > 1 && !cuts_blocks && ck_tensor_bytes(in) / turns / parts < SHORT_RUN_BYTES;
}

int rule_add_pieces(const rule *step, ck_model *model, const ck_tensor *in, const pattern_match *match, ck_error *err)
{
	size_t axis;
	uint64_t share = 0;
	if (resolve_axis(in, step->axis, ck_tensor_rank(in), &axis, err) < 0 ||
	    (step->kind == SPLIT && measure_share(step, in, axis, &share, err) < 0))
		return -1;
	uint64_t length = ck_tensor_shape(in)[axis], count = step->to.listed ? step->to.count : length;
	if (step->kind == UNSTACK && (count != length || !length))
		return refuse(in, err, "axis %zu has %" PRIu64 " entries, which '%s' does not name", axis, length,
		              step->text);
	const size_t cut_axis = is_finely_cut(in, axis, count) ? 0 : axis;
	const ck_tensor *whole = cut_axis == axis ? in : move_axis(model, in, axis, cut_axis, err);
	ck_buffer name = { 0 };
	int status = 0;
	for (uint64_t i = 0, first = 0, size = 1; i < count && status == 0; i++, first += size) {
		if (step->kind == SPLIT)
			size = (uint64_t)step->terms[i].value * (step->terms[i].relative ? share : 1);
		const ck_tensor *piece = ck_op_slice(model, whole, cut_axis, first, size, err);
		if (step->kind == UNSTACK)
			piece = without_axis(model, piece, cut_axis, err);
		else if (cut_axis != axis)
			piece = move_axis(model, piece, cut_axis, axis, err);
		pattern_spell(step->to.parts[step->to.listed ? i : 0].glob, match, i, &name);
		status = ck_buffer_check(&name, err) < 0 ? -1 : ck_model_add(model, name.data, piece, err);
	}
	ck_buffer_free(&name);
	return status;
}
