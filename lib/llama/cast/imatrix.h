/* An importance matrix, as llama-imatrix writes it: the mean square of the input to each column of each weight. */
#ifndef CK_CAST_IMATRIX_H
#define CK_CAST_IMATRIX_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "ck/ck.h"

typedef struct imatrix_entry {
	float *values; /* finite and not negative; one run of columns for each expert */
	uint64_t count;
} imatrix_entry;

/* A zeroed one is empty. */
typedef struct imatrix {
	ck_arena arena;
	ck_map names;
	ck_buffer entries;
	const char *dataset; /* NULL if the file names none */
	uint64_t chunks;
} imatrix;

/* Either format, told by content. Messages name the file. */
int imatrix_load(imatrix *matrix, ck_model *model, const char *path, ck_error *err) CK_MUST_USE;
/* Sets the quantize.imatrix.* keys, as llama-quantize does. */
int imatrix_describe(const imatrix *matrix, const char *path, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* imatrix_table.c: the table, and the older format. */
int imatrix_parse_dat(imatrix *matrix, const void *data, size_t size, ck_error *err) CK_MUST_USE;
/* Returns the new entry's values, for the caller to fill and then pass to imatrix_average. */
float *imatrix_add(imatrix *matrix, const char *name, size_t name_size, uint64_t count, ck_error *err);
/* Divides sums by `samples`, and checks them. */
int imatrix_average(float *sums, uint64_t count, float samples, ck_error *err) CK_MUST_USE;
const imatrix_entry *imatrix_find(const imatrix *matrix, const char *name);
void imatrix_free(imatrix *matrix);

#endif
