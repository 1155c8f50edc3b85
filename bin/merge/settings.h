/* What the command line asks of a merge. */
#ifndef CK_MERGE_SETTINGS_H
#define CK_MERGE_SETTINGS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "ck/dtype.h"

typedef struct merge_method {
	const char *name;
	bool on_sphere;
	bool of_deltas; /* merges each model's difference from a base */
	enum { DROP_NOTHING, DROP_SMALLEST, DROP_AT_RANDOM } drops;
	bool elects_sign;
	bool normalizes, rescales; /* by default */
} merge_method;

/* NULL after the last. */
const merge_method *merge_method_at(size_t index);

/* One use of an option that may vary by tensor: [GLOB=]NUMBER,NUMBER... */
typedef struct merge_rule {
	const char *glob; /* NULL for the default */
	const double *numbers;
	size_t count;
	bool matched;
	struct merge_rule *next;
} merge_rule;

typedef struct merge_setting {
	const char *option;
	merge_rule *rules; /* in the order given */
} merge_setting;

typedef struct merge_request {
	merge_method method;
	const char **paths; /* the base, if there is one, and then the models */
	size_t inputs;
	merge_setting weights, density, lambda, keep;
	uint64_t seed;
	ck_dtype dtype; /* CK_NO_DTYPE: that of the inputs */
	ck_arena arena;
} merge_request;

int merge_setting_add(merge_setting *setting, ck_arena *arena, const char *text, ck_error *err) CK_MUST_USE;
/* For a setting that has no numbers. */
int merge_setting_add_glob(merge_setting *setting, ck_arena *arena, const char *glob, ck_error *err) CK_MUST_USE;
/* The first rule whose glob matches, or else the default, or else NULL. */
const merge_rule *merge_setting_find(merge_setting *setting, const char *name);
/* Checks the settings against the method and the number of inputs. */
int merge_request_check(const merge_request *request, ck_error *err) CK_MUST_USE;
/* Once every tensor has been looked up: fails on a glob that matched none. */
int merge_request_check_globs(const merge_request *request, ck_error *err) CK_MUST_USE;

#endif
