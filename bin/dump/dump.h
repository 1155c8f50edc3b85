#ifndef CK_DUMP_DUMP_H
#define CK_DUMP_DUMP_H

#include "cli/cli.h"

/* A summarized axis shows this many items at each end. */
enum { EDGE_ITEMS = 3 };

typedef struct dump_array {
	const ck_tensor *tensor; /* f32, f64, c64, bool or of integers */
	bool is_half;            /* its f32 values stand for f16 ones */
	bool summarized;
	FILE *values; /* the bytes of those that are shown */
	uint64_t count;
} dump_array;

static inline bool dump_elides(const dump_array *array, size_t axis)
{
	return array->summarized && ck_tensor_shape(array->tensor)[axis] > 2 * (uint64_t)EDGE_ITEMS;
}

/* As print() shows a NumPy array. */
int dump_print_array(FILE *out, const dump_array *array, ck_error *err) CK_MUST_USE;
/* Each tensor's name, dtype, shape and values. */
int dump_model(FILE *out, ck_model *model, bool all_values, ck_error *err) CK_MUST_USE;

#endif
