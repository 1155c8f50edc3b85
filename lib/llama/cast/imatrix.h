/* An importance matrix, as llama-imatrix writes it: the mean square of the input to each column of each weight.
 * Read one file or several, which add up as llama-imatrix merges them; then call imatrix_average. */
#ifndef CK_CAST_IMATRIX_H
#define CK_CAST_IMATRIX_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "ck/ck.h"

typedef struct imatrix_entry {
	const char *name;
	float *values; /* one run of columns for each expert: sums of squares, and after imatrix_average their means */
	uint64_t count;
	double *samples; /* how many squares went into each run; a .dat file has one number for all experts */
	uint64_t runs;
	size_t last_file; /* the last that added to it, from 1 */
	bool left_out;
} imatrix_entry;

/* A zeroed one is empty. */
typedef struct imatrix {
	ck_arena arena;
	ck_map names;
	ck_buffer entries;
	size_t files, left_out;
	const char *path;   /* the first file's */
	ck_buffer datasets; /* of char * */
	uint64_t chunks, chunk_size, nextn_layers;
} imatrix;

/* Either format, told by content. Messages name the file. `path` must outlive the matrix. */
int imatrix_read(imatrix *matrix, ck_model *model, const char *path, ck_error *err) CK_MUST_USE;
/* Sets the quantize.imatrix.* keys, as llama-quantize does. */
int imatrix_describe(const imatrix *matrix, ck_meta *meta, ck_error *err) CK_MUST_USE;
/* Fills an empty model with the sums and samples, as a GGUF importance matrix. The model borrows from the matrix. */
int imatrix_export(imatrix *matrix, ck_model *model, ck_error *err) CK_MUST_USE;

/* imatrix_table.c: the table, and the older format. */
int imatrix_parse_dat(imatrix *matrix, const void *data, size_t size, ck_error *err) CK_MUST_USE;
/* Adds an entry of the file being read: `count` unaligned floats, and `runs` numbers of samples. Both are multiplied
 * by `scale`. */
int imatrix_add(imatrix *matrix, const char *name, const void *sums, uint64_t count, const float *samples,
                uint64_t runs, float scale, ck_error *err) CK_MUST_USE;
int imatrix_add_dataset(imatrix *matrix, const void *name, size_t size, ck_error *err) CK_MUST_USE;
/* Call before the entries of each file, and after them. */
void imatrix_begin_file(imatrix *matrix, uint64_t chunk_size);
void imatrix_end_file(imatrix *matrix, uint64_t chunks);
/* Tokens to a chunk: the first file's that says, or else llama-imatrix's default. */
uint64_t imatrix_chunk_size(const imatrix *matrix);
/* Turns sums into importances, which are finite and not negative. */
void imatrix_average(imatrix *matrix);
/* Leaves out the entries for which `wanted` is false. */
void imatrix_filter(imatrix *matrix, bool (*wanted)(const char *name));
/* NULL if there is none, or it was left out. */
const imatrix_entry *imatrix_find(const imatrix *matrix, const char *name);
void imatrix_free(imatrix *matrix);

/* The entries that are not left out. */
static inline size_t imatrix_count(const imatrix *matrix)
{
	return matrix->names.count - matrix->left_out;
}

static inline imatrix_entry *imatrix_entries(const imatrix *matrix)
{
	return (imatrix_entry *)matrix->entries.data;
}

#endif
