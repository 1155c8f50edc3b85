#include "format/stream/links.h"

#include "tensor/group.h"

#define LOST UINT32_MAX

unsigned ck_link_flag(const ck_tensor *tensor)
{
	const ck_group *group = tensor->group;
	if (!group || (group->scheme == CK_SCHEME_UNSTATED && !group->member_count)) /* its name says as much */
		return 0;
	return group->scheme == CK_SCHEME_FP8 ? CK_LINK_SCALE : CK_LINK_GROUP;
}

static void put_place(ck_buffer *out, const ck_map *places, const ck_tensor *member)
{
	size_t place = ck_place_of(places, member);
	ck_put_uint(out, place == CK_NO_PLACE ? LOST : place, 4);
}

void ck_put_link(ck_buffer *out, const ck_tensor *tensor, const ck_map *places)
{
	const ck_group *group = tensor->group;
	const unsigned flag = ck_link_flag(tensor);
	if (!flag)
		return;
	if (flag == CK_LINK_SCALE)
		put_place(out, places, ck_group_member(group, CK_ROLE_SCALE));
	ck_put_uint(out, group->tile_rows, 8);
	ck_put_uint(out, group->tile_columns, 8);
	if (flag == CK_LINK_SCALE)
		return;
	const char *problem = group->problem ? group->problem : "";
	ck_put(out, (uint8_t[]){ (uint8_t)group->scheme, group->bits, group->column_axis, group->rank }, 4);
	ck_put(out, group->shape, group->rank * sizeof *group->shape);
	ck_put_uint(out, group->nested_block, 8);
	ck_put(out, &group->nested_offset, 4);
	ck_put_uint(out, strlen(problem), 4);
	ck_put_text(out, problem);
	ck_put_uint(out, group->member_count, 4);
	for (size_t i = 0; i < group->member_count; i++) {
		ck_put_uint(out, group->members[i].role, 1);
		put_place(out, places, group->members[i].tensor);
	}
}

static int take_member(ck_cursor *in, ck_arena *arena, ck_group *group, uint64_t role, ck_buffer *places, ck_error *err)
{
	if (role >= CK_ROLES)
		return ck_fail(err, "has a member whose role needs a later version of ck");
	ck_put_uint(places, ck_take_uint(in, 4), 4);
	return ck_group_add(arena, group, (ck_role)role, NULL, err);
}

static int take_group(ck_cursor *in, ck_arena *arena, ck_group *group, ck_buffer *places, ck_error *err)
{
	const uint64_t scheme = ck_take_uint(in, 1);
	group->bits = (uint8_t)ck_take_uint(in, 1);
	group->column_axis = (uint8_t)ck_take_uint(in, 1);
	group->rank = (uint8_t)ck_take_uint(in, 1);
	if (scheme >= CK_SCHEMES || scheme == CK_SCHEME_FP8 || group->rank > CK_MAX_RANK)
		return ck_fail(err, "is packed in a way that needs a later version of ck");
	group->scheme = (ck_scheme)scheme;
	uint64_t *shape = ck_alloc(arena, group->rank, sizeof *shape, err);
	if (!shape)
		return -1;
	for (size_t axis = 0; axis < group->rank; axis++)
		shape[axis] = ck_take_uint(in, 8);
	group->shape = shape;
	group->nested_block = ck_take_uint(in, 8);
	memcpy(&group->nested_offset, &(uint32_t){ (uint32_t)ck_take_uint(in, 4) }, 4);
	const size_t size = ck_take_uint(in, 4);
	const uint8_t *problem = ck_take(in, size);
	if (size && !in->overrun && !(group->problem = ck_copy(arena, problem, size, err)))
		return -1;
	for (uint64_t count = ck_take_uint(in, 4); count && !in->overrun; count--)
		if (take_member(in, arena, group, ck_take_uint(in, 1), places, err) < 0)
			return -1;
	return 0;
}

int ck_take_link(ck_cursor *in, ck_arena *arena, ck_tensor *tensor, uint64_t flags, ck_buffer *places, ck_error *err)
{
	flags &= CK_LINK_FLAGS;
	if (!flags)
		return 0;
	if (flags == CK_LINK_FLAGS)
		return ck_fail(err, "has flags that need a later version of ck");
	ck_group *group = ck_group_new(arena, tensor, CK_SCHEME_FP8, err);
	if (!group || (flags == CK_LINK_SCALE && take_member(in, arena, group, CK_ROLE_SCALE, places, err) < 0))
		return -1;
	group->tile_rows = ck_take_uint(in, 8);
	group->tile_columns = ck_take_uint(in, 8);
	return flags == CK_LINK_GROUP ? take_group(in, arena, group, places, err) : 0;
}

int ck_resolve_links(ck_manifest *manifest, const ck_buffer *places, ck_error *err)
{
	if (ck_buffer_check(places, err) < 0)
		return -1;
	for (size_t i = 0, taken = 0; i < manifest->count; i++) {
		ck_group *group = manifest->tensors[i]->group;
		for (size_t member = 0; group && member < group->member_count; member++) {
			const uint32_t place = ck_load32(places->data + 4 * taken++);
			if (place == LOST)
				continue;
			if (place >= manifest->count || manifest->tensors[place]->group)
				return ck_fail(err, "tensor '%s': its link to a %s is invalid",
				               manifest->tensors[i]->name, ck_role_name(group->members[member].role));
			group->members[member].tensor = manifest->tensors[place];
		}
	}
	return 0;
}
