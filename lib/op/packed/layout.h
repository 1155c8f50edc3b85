/* A packed weight whose members have been checked against each other. The *grid* is its scales, one for each tile. */
#ifndef CK_OP_PACKED_LAYOUT_H
#define CK_OP_PACKED_LAYOUT_H

#include "kernel/packed/packed.h"
#include "op/packed.h"

typedef struct ck_packed_layout {
	const ck_group *group;
	uint64_t rows, columns; /* of one plain matrix */
	uint64_t tile_rows, tile_columns;
	uint64_t down, across; /* tiles in one matrix */
	uint64_t sharers;      /* how many consecutive matrices share one grid */
	uint64_t scale_count;
	uint64_t row_bytes; /* of the codes, if their rows are padded; else 0 */
	ck_dtype code_dtype, scale_dtype;
	bool packed_zeros; /* as the codes' bits, down each column of the grid */
} ck_packed_layout;

/* layout.c: fails, naming the tensor, unless the weight can be decoded. Returns the plain f32 tensor, without data. */
ck_tensor *ck_lay_out(ck_scope *scope, const ck_tensor *codes, ck_packed_layout *layout, ck_error *err);

/* transposed.c: `in` is a stack of matrices of `rows` by `columns` elements of `width` bytes, and the result has each
 * transposed. Unlike a strided view, it holds only a band of columns at a time. */
ck_blob *ck_blob_transposed(ck_scope *scope, ck_blob *in, size_t width, uint64_t rows, uint64_t columns, ck_error *err);

/* The plain weight. Its first input is the codes, row by row. */
typedef struct ck_unpacked_blob {
	ck_blob blob;
	ck_packed_layout layout;
	uint8_t input_of[CK_ROLE_OTHER]; /* each member's place among the inputs; 0 if there is none */
	bool lenient;
} ck_unpacked_blob;

static inline ck_blob *ck_member_blob(const ck_unpacked_blob *weight, ck_role role)
{
	return weight->input_of[role] ? weight->blob.inputs[weight->input_of[role]] : NULL;
}

/* The scales, zero points and biases of consecutive tiles, as floats. */
typedef struct ck_window {
	uint64_t first, count;
	float *scales, *zeros, *biases; /* the last two are NULL if the weight has none */
	bool large;                     /* some scale could make a value overflow */
} ck_window;

/* factors.c: fills the window's arrays for its `first` and `count`. */
int ck_fill_window(const ck_unpacked_blob *weight, ck_window *window, ck_scratch *scratch, ck_error *err) CK_MUST_USE;
/* Elements of a member, as floats that must be finite. */
int ck_read_member(const ck_unpacked_blob *weight, ck_role role, uint64_t first, size_t count, float *out,
                   ck_scratch *scratch, ck_error *err) CK_MUST_USE;

/* Where in its word AWQ keeps the code of a row. From the lowest bits, the rows are 0, 2, 4, 6, 1, 3, 5 and 7. */
static inline unsigned ck_awq_shift(uint64_t row)
{
	return (unsigned)(row % 2 * 16 + row % 8 / 2 * 4);
}

#endif
