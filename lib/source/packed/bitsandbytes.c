/* bitsandbytes, whose tensors describe themselves. */
#include <math.h>

#include "source/packed/link.h"

enum { LONGEST_STATE = 4096 };

/* The shape and the block sizes are in a small tensor, as JSON. */
int ck_describe_bnb_4bit(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *header = weight->found[CK_ROLE_OTHER];
	ck_group *group = weight->group;
	group->scheme = CK_SCHEME_BNB_4BIT;
	group->bits = 4;
	weight->promised = 1 << CK_ROLE_OTHER;
	if (!header)
		return 0;
	char text[LONGEST_STATE + 1];
	ck_arena nodes = { 0 };
	const ck_json *state = ck_read_header(header, text, LONGEST_STATE)
	                               ? ck_json_parse(&nodes, text, header->bytes, CK_JSON_STRICT, &(ck_error){ 0 })
	                               : NULL;
	const ck_json *axes = ck_json_get(state, "shape");
	uint64_t shape[CK_MAX_RANK];
	size_t rank = 0;
	for (const ck_json *axis = NULL;
	     rank < CK_MAX_RANK && (axis = ck_json_next(axes, axis)) && ck_json_uint(axis, &shape[rank]);)
		rank++;
	double offset = 0;
	group->tile_rows = 1;
	group->tile_columns = ck_setting_number(state, "blocksize", 0);
	group->nested_block = ck_setting_number(state, "nested_blocksize", 0);
	const bool sound = rank && rank == ck_json_count(axes) && group->tile_columns &&
	                   (!group->nested_block ||
	                    (ck_json_float(ck_json_get(state, "nested_offset"), &offset) && fabs(offset) < 1e38));
	ck_arena_free(&nodes);
	if (!sound)
		return ck_note_problem(link, group, err, "its header '%s' does not give a shape and a block size",
		                       header->name);
	group->nested_offset = (float)offset;
	if (group->nested_block)
		weight->promised |= 1 << CK_ROLE_NESTED_SCALE | 1 << CK_ROLE_NESTED_LEVELS;
	if (ck_set_plain_shape(link, group, rank, shape, err) < 0)
		return -1;
	group->column_axis = 0; /* blocks run on across rows */
	return 0;
}

int ck_describe_bnb_int8(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *format = weight->found[CK_ROLE_OTHER], *scale = weight->found[CK_ROLE_SCALE];
	uint64_t order = 0;
	if (weight->codes->dtype != CK_I8 || (format && (!ck_read_header(format, &order, sizeof order) || order)))
		return ck_note_unknown(link, weight->group, "bitsandbytes", "int8 in a GPU's tiled order", err);
	weight->group->scheme = CK_SCHEME_BNB_INT8;
	weight->group->tile_rows = 1;
	weight->group->tile_columns = UINT64_MAX;
	return scale && scale->elements != ck_tensor_rows(weight->codes)
	               ? ck_misshapen(link, weight, CK_ROLE_SCALE, err)
	               : 0;
}
