/* Checks a packed weight's group (tensor/group.h). It may have come from a stream, so nothing in it is trusted. */
#include "op/packed/layout.h"

#include "base/bytes.h"
#include "tensor/namings.h"

static int check_known(const ck_tensor *codes, ck_error *err)
{
	const ck_group *group = codes->group;
	if (group->problem)
		return ck_fail(err, "%s", group->problem);
	if (!ck_group_is_known(group)) {
		const ck_naming *naming = ck_naming_that_renames(codes);
		return ck_fail(err, "is quantized with %s, but no config.json beside the file states how",
		               naming ? naming->tools : "some method");
	}
	const ck_role lacking = ck_group_lacks(group);
	if (lacking != CK_ROLES)
		return ck_fail(err,
		               "this %s weight means nothing without its %s, which is not in the input "
		               "(is it in another shard, or was it dropped or edited?)",
		               group->scheme == CK_SCHEME_FP8 ? "FP8" : ck_tensor_scheme(codes), ck_role_name(lacking));
	return 0;
}

static bool measure_grid(const ck_tensor *plain, ck_packed_layout *layout)
{
	const ck_group *group = layout->group;
	layout->scale_count = ck_group_member(group, CK_ROLE_SCALE)->elements;
	layout->rows = layout->columns = layout->sharers = 1;
	if (!group->tile_rows || !group->tile_columns || group->column_axis > plain->rank)
		return false;
	if (!plain->elements)
		return true;
	layout->rows = group->column_axis ? plain->shape[group->column_axis - 1] : 1;
	for (size_t axis = group->column_axis; axis < plain->rank; axis++)
		layout->columns *= plain->shape[axis];
	layout->tile_rows = ck_min(group->tile_rows, layout->rows);
	layout->tile_columns = ck_min(group->tile_columns, layout->columns);
	layout->down = ck_tiles(layout->rows, layout->tile_rows);
	layout->across = ck_tiles(layout->columns, layout->tile_columns);
	const uint64_t tiles = layout->down * layout->across, grids = layout->scale_count / tiles;
	const uint64_t matrices = plain->elements / layout->rows / layout->columns;
	if (!grids || layout->scale_count % tiles || matrices % grids)
		return false;
	layout->sharers = matrices / grids;
	return true;
}

static bool codes_fit(const ck_tensor *codes, const ck_tensor *plain, ck_packed_layout *layout)
{
	const ck_scheme scheme = layout->group->scheme;
	const ck_scheme_traits *traits = ck_scheme_traits_of(scheme);
	const uint64_t bits = layout->group->bits, rows = plain->elements / layout->columns;
	if (bits > 8 || !(traits->widths >> bits & 1))
		return false;
	if (traits->order == CK_CODES_PLAIN)
		return codes->elements == plain->elements &&
		       (scheme == CK_SCHEME_FP8 ? ck_is_fp8 : ck_is_integer)(codes->dtype);
	if (!plain->elements)
		return true;
	if (traits->order == CK_CODES_STACKED)
		return layout->rows % 8 == 0 && codes->bytes == plain->elements / 2;
	const uint64_t unit = scheme == CK_SCHEME_CT_INT || traits->order == CK_CODES_DOWN ? 4 : 1;
	const uint64_t row_bytes = ck_tiles(layout->columns * bits, 8 * unit) * unit;
	layout->row_bytes = rows > 1 && row_bytes * 8 != layout->columns * bits ? row_bytes : 0;
	return codes->bytes == rows * row_bytes;
}

static bool is_float(const ck_tensor *member)
{
	return ck_dtype_kind_of(member->dtype) == CK_KIND_FLOAT;
}

static bool zeros_fit(const ck_tensor *zero, ck_packed_layout *layout)
{
	const uint64_t bits = layout->group->bits;
	layout->packed_zeros = bits && zero->dtype == CK_I32;
	if (layout->packed_zeros)
		return zero->elements == layout->scale_count / layout->down * ck_tiles(layout->down * bits, 32);
	return ck_scheme_traits_of(layout->group->scheme)->order < CK_CODES_DOWN &&
	       zero->elements == layout->scale_count && (is_float(zero) || ck_is_integer(zero->dtype));
}

static bool member_fits(const ck_tensor *member, ck_role role, ck_packed_layout *layout)
{
	const ck_group *group = layout->group;
	const ck_dtype byte_scale = ck_scheme_traits_of(group->scheme)->byte_scale;
	switch (role) {
	case CK_ROLE_SCALE:
		layout->scale_dtype = member->dtype == CK_U8 && byte_scale != CK_NO_DTYPE ? byte_scale : member->dtype;
		if (ck_group_member(group, CK_ROLE_NESTED_SCALE))
			return member->dtype == CK_U8 && ck_group_member(group, CK_ROLE_NESTED_LEVELS);
		if (byte_scale != CK_NO_DTYPE && group->scheme != CK_SCHEME_FP8)
			return layout->scale_dtype == byte_scale;
		return ck_dtype_kind_of(layout->scale_dtype) == CK_KIND_FLOAT;
	case CK_ROLE_ZERO:
		return zeros_fit(member, layout);
	case CK_ROLE_BIAS:
		return is_float(member) && member->elements == layout->scale_count;
	case CK_ROLE_ORDER:
		return (member->dtype == CK_I32 || member->dtype == CK_I64) && member->elements == layout->columns &&
		       layout->across <= INT32_MAX;
	case CK_ROLE_NESTED_SCALE:
		return is_float(member) && group->nested_block &&
		       member->elements == ck_tiles(layout->scale_count, group->nested_block);
	default:
		return is_float(member) && member->elements == (role == CK_ROLE_GLOBAL   ? 1U
		                                                : role == CK_ROLE_LEVELS ? 16U
		                                                                         : 256U);
	}
}

static int fail_member(const ck_tensor *codes, const ck_tensor *plain, const ck_member *member, ck_error *err)
{
	const ck_tensor *tensor = member->tensor;
	return ck_fail(err, "its %s '%s', which is %s %s, does not fit this %s weight %s", ck_role_name(member->role),
	               tensor->name, ck_dtype_name(tensor->dtype), ck_shape_text(tensor->rank, tensor->shape).text,
	               ck_tensor_scheme(codes), ck_shape_text(plain->rank, plain->shape).text);
}

static int check_members(const ck_tensor *codes, const ck_tensor *plain, ck_packed_layout *layout, ck_error *err)
{
	const ck_group *group = codes->group;
	const ck_scheme_traits *traits = ck_scheme_traits_of(group->scheme);
	const ck_tensor *scale = ck_group_member(group, CK_ROLE_SCALE);
	if (!measure_grid(plain, layout))
		return group->scheme != CK_SCHEME_FP8
		               ? fail_member(codes, plain, &(ck_member){ scale, CK_ROLE_SCALE }, err)
		               : ck_fail(err,
		                         "cannot tell how the scale '%s' %s tiles this FP8 weight %s; it takes one scale tensor, "
		                         "and a matching quantization_config.weight_block_size in config.json beside the file",
		                         scale->name, ck_shape_text(scale->rank, scale->shape).text,
		                         ck_shape_text(plain->rank, plain->shape).text);
	if (!codes_fit(codes, plain, layout))
		return ck_fail(err, "is %s %s, which are not the codes of a %s weight %s", ck_dtype_name(codes->dtype),
		               ck_shape_text(codes->rank, codes->shape).text, ck_tensor_scheme(codes),
		               ck_shape_text(plain->rank, plain->shape).text);
	for (const ck_member *member = group->members; member < group->members + group->member_count; member++) {
		if (member->role == CK_ROLE_OTHER || !plain->elements)
			continue;
		if (!((traits->needed | traits->allowed) >> member->role & 1) || member->tensor->group ||
		    member->tensor != ck_group_member(group, member->role) ||
		    !member_fits(member->tensor, member->role, layout))
			return fail_member(codes, plain, member, err);
		if (codes->data && !member->tensor->data)
			return ck_fail(err, "the bytes of its %s '%s' are not in this part", ck_role_name(member->role),
			               member->tensor->name);
	}
	return 0;
}

ck_tensor *ck_lay_out(ck_scope *scope, const ck_tensor *codes, ck_packed_layout *layout, ck_error *err)
{
	const ck_group *group = codes->group;
	*layout = (ck_packed_layout){ .group = group, .code_dtype = codes->dtype };
	ck_tensor *plain = check_known(codes, err) < 0
	                           ? NULL
	                           : ck_tensor_new(&scope->arena, CK_F32, group->rank, group->shape, err);
	if (!plain || check_members(codes, plain, layout, err) < 0) {
		ck_op_blame(codes, err);
		return NULL;
	}
	if (group->scheme == CK_SCHEME_MLX_FP8)
		layout->code_dtype = CK_F8_E4M3;
	plain->name = codes->name;
	plain->origin = codes->origin;
	plain->codes = codes;
	return ck_kernels_check(err) < 0 ? NULL : plain;
}
