/* A *packed weight* is a weight that a tool such as GPTQ, AWQ or bitsandbytes stored as a group of tensors: its
 * *codes*, the quantized values, and *members* such as scales and zero points. The codes hold the *link*, a ck_group,
 * which says all that decoding needs, so nothing after the loader reads a config.json. */
#ifndef CK_TENSOR_GROUP_H
#define CK_TENSOR_GROUP_H

#include "tensor/tensor.h"

/* The numbers of schemes and roles are stored in streams; docs/packed.md defines each. */
typedef enum ck_scheme {
	CK_SCHEME_UNSTATED, /* evidently packed, but no file says how */
	CK_SCHEME_UNKNOWN,  /* stated, and not one of these */
	CK_SCHEME_FP8,
	CK_SCHEME_AFFINE,
	CK_SCHEME_CT_INT,
	CK_SCHEME_GPTQ,
	CK_SCHEME_GPTQ_V2,
	CK_SCHEME_AWQ,
	CK_SCHEME_BNB_4BIT,
	CK_SCHEME_BNB_INT8,
	CK_SCHEME_MLX,
	CK_SCHEME_MLX_FP8,
	CK_SCHEME_MXFP4,
	CK_SCHEME_GPT_OSS,
	CK_SCHEME_NVFP4,
	CK_SCHEME_CT_NVFP4,
	CK_SCHEMES,
} ck_scheme;

typedef enum ck_role {
	CK_ROLE_SCALE,
	CK_ROLE_ZERO,
	CK_ROLE_BIAS,
	CK_ROLE_ORDER,  /* for each column, the column of scales that serves it */
	CK_ROLE_GLOBAL, /* one number that scales the scales */
	CK_ROLE_LEVELS, /* what each code stands for */
	CK_ROLE_NESTED_SCALE,
	CK_ROLE_NESTED_LEVELS,
	CK_ROLE_OTHER, /* not read in decoding: a header, or a member of an unknown scheme */
	CK_ROLES,
} ck_role;

/* How the codes of a matrix lie. */
typedef enum ck_code_order {
	CK_CODES_PLAIN,   /* one to an element */
	CK_CODES_ACROSS,  /* a stream of bits along each row, which is padded to whole elements */
	CK_CODES_DOWN,    /* the same, as 32-bit words, then transposed */
	CK_CODES_STACKED, /* a word holds one column of 8 rows, and the words are transposed */
} ck_code_order;

typedef struct ck_scheme_traits {
	char name[20];
	ck_code_order order;
	uint16_t widths;          /* bit b is set if codes may have b bits; bit 0 for plain elements */
	uint16_t needed, allowed; /* a bit for each role */
	ck_dtype byte_scale;      /* what a u8 scale holds, or CK_NO_DTYPE */
	ck_dtype ggml;            /* the block type with the same numbers, or CK_NO_DTYPE */
} ck_scheme_traits;

const ck_scheme_traits *ck_scheme_traits_of(ck_scheme scheme);

typedef struct ck_member {
	const ck_tensor *tensor; /* NULL if it is missing */
	ck_role role;
} ck_member;

/* The plain weight is a stack of matrices: the axes from `column_axis` on are the columns, and the one before is the
 * rows. Each tile of a matrix has one scale; tiles at the edges may be partial. */
typedef struct ck_group {
	ck_scheme scheme;
	uint8_t bits, rank, column_axis;
	uint32_t member_count;
	float nested_offset;
	const uint64_t *shape;
	uint64_t tile_rows, tile_columns; /* 0 if they could not be told */
	uint64_t nested_block;            /* scales that share a nested scale */
	ck_member *members;
	const char *problem; /* why it cannot be decoded, to follow the tensor's name; or NULL */
} ck_group;

/* Gives `codes` a group without members, of its own shape, and returns that. */
ck_group *ck_group_new(ck_arena *arena, ck_tensor *codes, ck_scheme scheme, ck_error *err);
int ck_group_add(ck_arena *arena, ck_group *group, ck_role role, const ck_tensor *member, ck_error *err) CK_MUST_USE;
/* NULL if there is none, or it is missing. */
const ck_tensor *ck_group_member(const ck_group *group, ck_role role);
/* The role of a member that is needed and missing, or CK_ROLES. */
ck_role ck_group_lacks(const ck_group *group);
const char *ck_role_name(ck_role role);

/* The tiles that cover `length`. */
static inline uint64_t ck_tiles(uint64_t length, uint64_t tile)
{
	return length / tile + (length % tile != 0);
}

static inline bool ck_is_fp8(ck_dtype dtype)
{
	return dtype == CK_F8_E4M3 || dtype == CK_F8_E5M2;
}

static inline bool ck_is_integer(ck_dtype dtype)
{
	return ck_dtype_kind_of(dtype) == CK_KIND_SIGNED || ck_dtype_kind_of(dtype) == CK_KIND_UNSIGNED;
}

static inline bool ck_group_is_known(const ck_group *group)
{
	return group->scheme > CK_SCHEME_UNKNOWN;
}

/* For a reader: `codes` are integers that stand for (code - zero) * scale. `zero` may be NULL. If `block` is 0, there
 * is one scale in all, or one for each index of `axis`. Otherwise the scales have the codes' shape, but for one to each
 * `block` indexes of `axis`. All are tensors of the reader's manifest. */
int ck_link_affine(ck_arena *arena, ck_tensor *codes, const ck_tensor *scale, const ck_tensor *zero, size_t axis,
                   uint64_t block, ck_error *err) CK_MUST_USE;

#endif
