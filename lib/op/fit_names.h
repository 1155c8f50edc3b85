/* Near misses among tensor names. */
#ifndef CK_OP_FIT_NAMES_H
#define CK_OP_FIT_NAMES_H

#include "tensor/tensor.h"

typedef struct ck_fit_entry {
	const char *name, *remark;
	uint64_t elements;
} ck_fit_entry;

/* Sets the remark of each missing entry that has a near miss to the name of that. Takes n log n time. */
int ck_fit_suggest(ck_fit_entry *missing, size_t missing_count, const ck_fit_entry *spare, size_t spare_count,
                   ck_error *err) CK_MUST_USE;

#endif
