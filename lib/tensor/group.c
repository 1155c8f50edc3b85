#include "tensor/group.h"

#include "base/bytes.h"

#define ROLE(name) (1 << CK_ROLE_##name)
#define WIDTH(bits) (1 << (bits))

enum {
	PLAIN = WIDTH(0),
	GPTQ_WIDTHS = WIDTH(2) | WIDTH(3) | WIDTH(4) | WIDTH(8),
	ANY_WIDTH = WIDTH(9) - WIDTH(1),
	SCALE = ROLE(SCALE),
	NESTED = ROLE(NESTED_SCALE) | ROLE(NESTED_LEVELS),
};
#define NONE CK_NO_DTYPE

const ck_scheme_traits *ck_scheme_traits_of(ck_scheme scheme)
{
	/* clang-format off */
	static const ck_scheme_traits traits[CK_SCHEMES] = {
		{ "unknown",            CK_CODES_PLAIN,   0,           0,                    0,                        NONE,       NONE },
		{ "unknown",            CK_CODES_PLAIN,   0,           0,                    0,                        NONE,       NONE },
		{ "fp8",                CK_CODES_PLAIN,   PLAIN,       SCALE,                0,                        CK_E8M0,    NONE },
		{ "affine",             CK_CODES_PLAIN,   PLAIN,       SCALE,                ROLE(ZERO) | ROLE(ORDER), NONE,       NONE },
		{ "compressed-tensors", CK_CODES_ACROSS,  ANY_WIDTH,   SCALE,                ROLE(ZERO) | ROLE(ORDER), NONE,       NONE },
		{ "gptq",               CK_CODES_DOWN,    GPTQ_WIDTHS, SCALE | ROLE(ZERO),   ROLE(ORDER),              NONE,       NONE },
		{ "gptq_v2",            CK_CODES_DOWN,    GPTQ_WIDTHS, SCALE | ROLE(ZERO),   ROLE(ORDER),              NONE,       NONE },
		{ "awq",                CK_CODES_STACKED, WIDTH(4),    SCALE | ROLE(ZERO),   0,                        NONE,       NONE },
		{ "bitsandbytes-4bit",  CK_CODES_ACROSS,  WIDTH(4),    SCALE | ROLE(LEVELS), NESTED,                   NONE,       NONE },
		{ "bitsandbytes-int8",  CK_CODES_PLAIN,   PLAIN,       SCALE,                0,                        NONE,       NONE },
		{ "mlx",                CK_CODES_ACROSS,  ANY_WIDTH,   SCALE | ROLE(BIAS),   0,                        NONE,       NONE },
		{ "mlx-mxfp8",          CK_CODES_ACROSS,  WIDTH(8),    SCALE,                0,                        CK_E8M0,    NONE },
		{ "mxfp4",              CK_CODES_ACROSS,  WIDTH(4),    SCALE,                0,                        CK_E8M0,    CK_MXFP4 },
		{ "gpt-oss-mxfp4",      CK_CODES_STACKED, WIDTH(4),    SCALE,                0,                        CK_E8M0,    CK_MXFP4 },
		{ "nvfp4",              CK_CODES_ACROSS,  WIDTH(4),    SCALE,                ROLE(GLOBAL),             CK_F8_E4M3, CK_NVFP4 },
		{ "nvfp4",              CK_CODES_ACROSS,  WIDTH(4),    SCALE | ROLE(GLOBAL), 0,                        CK_F8_E4M3, CK_NVFP4 },
	};
	/* clang-format on */
	return &traits[scheme];
}

const char *ck_role_name(ck_role role)
{
	static const char names[CK_ROLES][20] = { "scale",        "zero point",        "bias",
		                                  "group index",  "global scale",      "code table",
		                                  "nested scale", "nested code table", "header" };
	return names[role];
}

ck_group *ck_group_new(ck_arena *arena, ck_tensor *codes, ck_scheme scheme, ck_error *err)
{
	ck_group *group = ck_alloc(arena, 1, sizeof *group, err);
	if (!group)
		return NULL;
	*group = (ck_group){ .scheme = scheme,
		             .rank = (uint8_t)codes->rank,
		             .column_axis = (uint8_t)(codes->rank - (codes->rank > 0)),
		             .shape = codes->shape };
	return codes->group = group;
}

int ck_group_add(ck_arena *arena, ck_group *group, ck_role role, const ck_tensor *member, ck_error *err)
{
	const size_t count = group->member_count;
	if (!(count & (count - 1))) { /* the array doubles whenever `count` reaches a power of two */
		ck_member *larger = ck_alloc(arena, ck_max(2 * count, 1), sizeof *larger, err);
		if (!larger)
			return -1;
		group->members = count ? memcpy(larger, group->members, count * sizeof *larger) : larger;
	}
	group->members[group->member_count++] = (ck_member){ member, role };
	return 0;
}

const ck_tensor *ck_group_member(const ck_group *group, ck_role role)
{
	for (size_t i = 0; i < group->member_count; i++)
		if (group->members[i].role == role)
			return group->members[i].tensor;
	return NULL;
}

ck_role ck_group_lacks(const ck_group *group)
{
	for (size_t i = 0; i < group->member_count; i++)
		if (!group->members[i].tensor)
			return group->members[i].role;
	for (ck_role role = 0; role < CK_ROLES; role++)
		if (ck_scheme_traits_of(group->scheme)->needed >> role & 1 && !ck_group_member(group, role))
			return role;
	return CK_ROLES;
}

static bool scales_fit(const ck_tensor *codes, const ck_tensor *scale, size_t axis, uint64_t block)
{
	if (!block)
		return scale->elements == codes->shape[axis];
	bool fits = scale->rank == codes->rank;
	for (size_t i = 0; fits && i < codes->rank; i++)
		fits = scale->shape[i] == (i == axis ? ck_tiles(codes->shape[i], block) : codes->shape[i]);
	return fits;
}

int ck_link_affine(ck_arena *arena, ck_tensor *codes, const ck_tensor *scale, const ck_tensor *zero, size_t axis,
                   uint64_t block, ck_error *err)
{
	ck_group *group = ck_group_new(arena, codes, CK_SCHEME_AFFINE, err);
	if (!group || ck_group_add(arena, group, CK_ROLE_SCALE, scale, err) < 0 ||
	    (zero && ck_group_add(arena, group, CK_ROLE_ZERO, zero, err) < 0))
		return -1;
	if (scale->elements == 1 && !block) {
		group->tile_rows = group->tile_columns = UINT64_MAX;
	} else if (axis >= codes->rank || !scales_fit(codes, scale, axis, block)) {
		return 0; /* it can still be listed and copied */
	} else if (axis + 1 == codes->rank) {
		group->tile_rows = block ? 1 : UINT64_MAX;
		group->tile_columns = block ? block : 1;
	} else {
		group->column_axis = (uint8_t)(axis + 1);
		group->tile_rows = block ? block : 1;
		group->tile_columns = block ? 1 : UINT64_MAX;
	}
	return 0;
}
