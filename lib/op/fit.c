#include "ck/fit.h"

#include "base/bytes.h"
#include "base/text.h"
#include "op/fit_names.h"
#include "op/model.h"
#include "tensor/group.h"

enum { LISTS = CK_FIT_MISMATCHED + 1 };

typedef struct pairing {
	const ck_tensor *wanted, *given; /* `given` is NULL if it is missing */
	bool as_stored;                  /* an FP8 weight whose scale is wanted beside it */
} pairing;

struct ck_fit {
	ck_model *model;
	const char *origin; /* of the checkpoint, for messages */
	pairing *pairs;
	size_t pair_count;
	ck_fit_entry *entries[LISTS];
	size_t counts[LISTS];
};

static bool same_shape(const ck_tensor *a, const ck_tensor *b)
{
	return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

static bool is_real(ck_dtype dtype)
{
	return ck_dtype_kind_of(dtype) == CK_KIND_FLOAT || ck_dtype_kind_of(dtype) == CK_KIND_BLOCK;
}

/* The scale of an FP8 weight as `manifest` lists it now; NULL if it does not. `places` are the manifest's. */
static const ck_tensor *listed_scale(const ck_manifest *manifest, const size_t *places, size_t index)
{
	bool listed = ck_tensor_needs_scale(manifest->tensors[index]) && places[index] != CK_NO_PLACE;
	return listed ? manifest->tensors[places[index]] : NULL;
}

typedef struct comparing {
	const ck_manifest *given, *wanted;
	const size_t *given_scales, *wanted_scales;
	bool *used; /* for each given tensor */
} comparing;

/* Why an FP8 weight and its scale cannot be loaded, or NULL. The scale must either be applied, or be loaded beside the
 * weight with both as stored; anything else would give wrong weights. */
static const char *scale_fault(const comparing *job, pairing *pair, const ck_tensor *wanted_scale,
                               const ck_tensor *given_scale)
{
	if (!pair->given)
		return wanted_scale && ck_manifest_find(job->given, wanted_scale->name)
		               ? "is missing, but its FP8 scale is not"
		               : NULL;
	const ck_group *wanted = ck_tensor_needs_scale(pair->wanted) ? pair->wanted->group : NULL,
		       *given = pair->given->group;
	const ck_tensor *beside = given_scale ? ck_manifest_find(job->wanted, given_scale->name) : NULL;
	if (ck_tensor_needs_scale(pair->given) && !ck_tensor_scale(pair->given))
		return "is FP8, and its scale is not in the input";
	if (!wanted && !beside)
		return NULL;
	pair->as_stored = beside && beside->dtype == given_scale->dtype && pair->given->dtype == pair->wanted->dtype &&
	                  (!wanted || (beside == wanted_scale && given->tile_rows == wanted->tile_rows &&
	                               given->tile_columns == wanted->tile_columns));
	return pair->as_stored ? NULL : "is wanted with an FP8 scale, and the two are not stored in just that way";
}

/* True, with the reason in `why`, if the shapes or dtypes rule out loading. */
static bool differs(const ck_tensor *given, const ck_tensor *wanted, ck_error *why)
{
	if (!same_shape(given, wanted)) {
		bool transposed = given->rank == 2 && wanted->rank == 2 && given->shape[0] == wanted->shape[1] &&
		                  given->shape[1] == wanted->shape[0];
		return ck_fail(why, "is %s, but %s is wanted%s", ck_shape_text(given->rank, given->shape).text,
		               ck_shape_text(wanted->rank, wanted->shape).text, transposed ? " (transposed?)" : "") < 0;
	}
	if (is_real(given->dtype) == is_real(wanted->dtype) && ck_dtype_can_cast(given->dtype, wanted->dtype))
		return false;
	return ck_fail(why, "is %s, but %s is wanted, and %s", ck_dtype_name(given->dtype),
	               ck_dtype_name(wanted->dtype),
	               ck_dtype_can_cast(given->dtype, wanted->dtype)
	                       ? "integers become floats only by a cast of their own"
	                       : "there is no such cast") < 0;
}

static void record(ck_fit *fit, ck_fit_list list, const ck_tensor *tensor, const char *remark)
{
	fit->entries[list][fit->counts[list]++] = (ck_fit_entry){ tensor->name, remark, tensor->elements };
}

static int compare_one(ck_fit *fit, const comparing *job, size_t index, ck_error *err)
{
	pairing *pair = &fit->pairs[index];
	const ck_tensor *given_scale = NULL;
	size_t place;
	pair->wanted = job->wanted->tensors[index];
	if (ck_map_get(&job->given->names, pair->wanted->name, strlen(pair->wanted->name), &place)) {
		pair->given = job->given->tensors[place];
		given_scale = listed_scale(job->given, job->given_scales, place);
		job->used[place] = true;
		if (given_scale)
			job->used[job->given_scales[place]] = true;
	}
	ck_error why;
	const char *fault = scale_fault(job, pair, listed_scale(job->wanted, job->wanted_scales, index), given_scale);
	if (pair->given && differs(pair->given, pair->wanted, &why) &&
	    !(fault = ck_copy(&fit->model->scope->arena, why.message, strlen(why.message), err)))
		return -1;
	record(fit, fault ? CK_FIT_MISMATCHED : pair->given ? CK_FIT_LOADED : CK_FIT_MISSING, pair->wanted, fault);
	return 0;
}

static int compare_all(ck_fit *fit, ck_manifest *given, ck_manifest *wanted, ck_error *err)
{
	ck_arena *arena = &fit->model->scope->arena;
	comparing job = { given, wanted, ck_manifest_scale_places(given, err), ck_manifest_scale_places(wanted, err),
		          ck_alloc(arena, given->count, sizeof *job.used, err) };
	fit->pair_count = wanted->count;
	fit->pairs = ck_alloc(arena, wanted->count, sizeof *fit->pairs, err);
	bool ready = job.given_scales && job.wanted_scales && job.used && fit->pairs;
	for (size_t list = 0; ready && list < LISTS; list++)
		ready = (fit->entries[list] = ck_alloc(arena, (list == CK_FIT_UNEXPECTED ? given : wanted)->count,
		                                       sizeof(ck_fit_entry), err));
	if (!ready || ck_manifest_index(given, err) < 0 || ck_manifest_index(wanted, err) < 0)
		return -1;
	for (size_t i = 0; i < wanted->count; i++)
		if (compare_one(fit, &job, i, err) < 0)
			return -1;
	for (size_t i = 0; i < given->count; i++)
		if (!job.used[i])
			record(fit, CK_FIT_UNEXPECTED, given->tensors[i], NULL);
	return ck_fit_suggest(fit->entries[CK_FIT_MISSING], fit->counts[CK_FIT_MISSING],
	                      fit->entries[CK_FIT_UNEXPECTED], fit->counts[CK_FIT_UNEXPECTED], err);
}

const ck_fit *ck_fit_compare(ck_model *model, ck_model *wanted, ck_error *err)
{
	if (wanted->scope != model->scope) {
		ck_fail_usage(err, "the wanted tensors must be in a child of the model");
		return NULL;
	}
	ck_fit *fit = ck_alloc(&model->scope->arena, 1, sizeof *fit, err);
	if (!fit)
		return NULL;
	const ck_manifest *given = model->manifest;
	const char *first = given->count ? given->tensors[0]->origin : NULL,
		   *last = first ? given->tensors[given->count - 1]->origin : NULL;
	*fit = (ck_fit){ .model = model, .origin = last && strcmp(first, last) == 0 ? first : "the checkpoint" };
	return compare_all(fit, model->manifest, wanted->manifest, err) < 0 ? NULL : fit;
}

size_t ck_fit_count(const ck_fit *fit, ck_fit_list list)
{
	return (size_t)list < LISTS ? fit->counts[list] : 0;
}

const char *ck_fit_name(const ck_fit *fit, ck_fit_list list, size_t index)
{
	return index < ck_fit_count(fit, list) ? fit->entries[list][index].name : NULL;
}

const char *ck_fit_remark(const ck_fit *fit, ck_fit_list list, size_t index)
{
	return index < ck_fit_count(fit, list) ? fit->entries[list][index].remark : NULL;
}

static int fail_missing(const ck_fit *fit, ck_error *err)
{
	const ck_fit_entry *shown = fit->entries[CK_FIT_MISSING];
	size_t count = fit->counts[CK_FIT_MISSING];
	for (size_t i = 0; i < count && !shown->remark; i++)
		if (shown[i].remark)
			shown += i;
	return ck_fail(err, "%s: lacks %zu of the %zu tensor%s wanted: '%s'%s%s%s%s", fit->origin, count,
	               fit->pair_count, ck_plural(fit->pair_count), shown->name, shown->remark ? " (is it '" : "",
	               shown->remark ? shown->remark : "", shown->remark ? "'?)" : "", count > 1 ? ", ..." : "");
}

static int check_fits(const ck_fit *fit, bool partial, ck_error *err)
{
	const ck_fit_entry *first = fit->entries[CK_FIT_MISMATCHED];
	size_t count = fit->counts[CK_FIT_MISMATCHED];
	if (count > 1)
		return ck_fail(err, "%s: %zu tensors do not fit: '%s' %s, ...", fit->origin, count, first->name,
		               first->remark);
	if (count)
		return ck_fail(err, "%s: tensor '%s' %s", fit->origin, first->name, first->remark);
	return fit->counts[CK_FIT_MISSING] && !(partial && fit->counts[CK_FIT_LOADED]) ? fail_missing(fit, err) : 0;
}

static const ck_tensor *fitted(ck_model *model, pairing pair, ck_error *err)
{
	if (!pair.given)
		return pair.wanted;
	/* A cast to its own dtype would leave a scale unapplied. */
	bool unscales = ck_tensor_needs_scale(pair.given) && !pair.as_stored;
	return ck_op_cast(model, unscales ? ck_op_cast(model, pair.given, CK_F32, err) : pair.given, pair.wanted->dtype,
	                  err);
}

int ck_fit_apply(const ck_fit *fit, bool partial, ck_error *err)
{
	if (!fit || check_fits(fit, partial, err) < 0)
		return -1;
	ck_model_keep(fit->model, NULL);
	for (size_t i = 0; i < fit->pair_count; i++)
		if (ck_model_add(fit->model, fit->pairs[i].wanted->name, fitted(fit->model, fit->pairs[i], err), err) <
		    0)
			return -1;
	return ck_manifest_index(fit->model->manifest, err);
}
