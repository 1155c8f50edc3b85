/* From a naming, the settings and the dtypes to a scheme and a plain shape. The decoder checks sizes again, since a
 * link may come from a stream; only here can it be seen that a member of the right size has the wrong shape. */
#include "base/bytes.h"
#include "base/text.h"
#include "source/packed/link.h"

int ck_unknown_variant(ck_linker *link, const ck_candidate *weight, const char *variant, ck_error *err)
{
	const char *method = link->beside.settings ? link->beside.method : weight->naming->tools;
	return ck_note_unknown(link, weight->group, method ? method : "an unnamed method", variant, err);
}

int ck_misshapen(ck_linker *link, const ck_candidate *weight, ck_role role, ck_error *err)
{
	const ck_tensor *codes = weight->codes, *member = weight->found[role];
	return ck_note_problem(link, weight->group, err, "its %s '%s', which is %s %s, does not fit these %s codes %s",
	                       ck_role_name(role), member->name, ck_dtype_name(member->dtype),
	                       ck_shape_text(member->rank, member->shape).text,
	                       ck_scheme_traits_of(weight->group->scheme)->name,
	                       ck_shape_text(codes->rank, codes->shape).text);
}

int ck_set_plain_shape(ck_linker *link, ck_group *group, size_t rank, const uint64_t *shape, ck_error *err)
{
	uint64_t *copy = ck_alloc(&link->scope->arena, rank, sizeof *copy, err);
	if (!copy)
		return -1;
	group->shape = memcpy(copy, shape, rank * sizeof *shape);
	group->rank = (uint8_t)rank;
	group->column_axis = (uint8_t)(rank - 1);
	return 0;
}

int ck_describe_rows(ck_linker *link, ck_candidate *weight, ck_scheme scheme, uint64_t bits, uint64_t run,
                     ck_error *err)
{
	const ck_tensor *codes = weight->codes;
	ck_group *group = weight->group;
	uint64_t shape[CK_MAX_RANK];
	group->scheme = scheme;
	group->bits = (uint8_t)bits;
	memcpy(shape, codes->shape, codes->rank * sizeof *shape);
	shape[codes->rank - 1] = ck_tensor_row_length(codes) * ck_dtype_block_bytes(codes->dtype) * 8 / bits;
	if (ck_set_plain_shape(link, group, codes->rank, shape, err) < 0)
		return -1;
	group->tile_rows = 1;
	group->tile_columns = run;
	shape[codes->rank - 1] = ck_tiles(shape[codes->rank - 1], run);
	for (ck_role role = CK_ROLE_SCALE; role <= CK_ROLE_BIAS; role++) {
		const ck_tensor *member = weight->found[role];
		if (member &&
		    (member->rank != codes->rank || memcmp(member->shape, shape, codes->rank * sizeof *shape) != 0))
			return ck_misshapen(link, weight, role, err);
	}
	return 0;
}

bool ck_read_header(const ck_tensor *header, void *out, size_t room)
{
	return header->data && header->bytes <= room &&
	       ck_blob_read(header->data, 0, header->bytes, out, NULL, &(ck_error){ 0 }) == 0;
}

static int describe_weight_scale(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *scale = weight->found[CK_ROLE_SCALE];
	const char *algorithm = ck_setting_text(link->beside.settings, "quant_algo", NULL);
	const bool bytes = ck_dtype_block_bytes(weight->codes->dtype) == 1;
	if (bytes && ck_method_is(link, "modelopt") && algorithm &&
	    ck_word_is_among(algorithm, "NVFP4 W4A16_NVFP4 MIXED_PRECISION") &&
	    (!scale || scale->dtype == CK_F8_E4M3)) {
		weight->promised = 1 << CK_ROLE_GLOBAL;
		return ck_describe_rows(link, weight, CK_SCHEME_NVFP4, 4, 16, err);
	}
	if (bytes && ck_method_is(link, "fp8") && ck_is_exponent(scale)) /* DeepSeek-V4's experts */
		return ck_describe_rows(link, weight, CK_SCHEME_MXFP4, 4, 32, err);
	return ck_unknown_variant(link, weight, algorithm, err);
}

static int describe_mlx(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const char *name = weight->codes->name;
	const ck_json *settings = link->beside.settings;
	size_t own = 0;
	if (ck_ends_with(name, ".weight") &&
	    ck_map_get(&link->beside.keys, name, strlen(name) - strlen(".weight"), &own) &&
	    ck_json_count((const ck_json *)own)) /* NOLINT(performance-no-int-to-ptr) */
		settings = (const ck_json *)own; /* NOLINT(performance-no-int-to-ptr) */
	const char *mode = weight->found[CK_ROLE_BIAS] ? "affine" : ck_setting_text(settings, "mode", "affine");
	const uint64_t bits = ck_setting_number(settings, "bits", 4),
		       run = ck_setting_number(settings, "group_size", 64);
	if (weight->codes->dtype != CK_U32)
		return ck_unknown_variant(link, weight, "codes of this dtype", err);
	if (ck_word_is_among(mode, "affine") && bits >= 1 && bits <= 8 && run)
		return ck_describe_rows(link, weight, CK_SCHEME_MLX, bits, run, err);
	if (ck_word_is_among(mode, "mxfp4"))
		return ck_describe_rows(link, weight, CK_SCHEME_MXFP4, 4, 32, err);
	if (ck_word_is_among(mode, "mxfp8"))
		return ck_describe_rows(link, weight, CK_SCHEME_MLX_FP8, 8, 32, err);
	if (ck_word_is_among(mode, "nvfp4") && !ck_find_relative(link, weight->codes, "weight", "global_scale"))
		return ck_describe_rows(link, weight, CK_SCHEME_NVFP4, 4, 16, err);
	return ck_unknown_variant(link, weight, mode, err);
}

/* The codes are [..., O, I / 32, 16] bytes, and the plain weight is [..., I, O]. */
static int describe_gpt_oss(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *codes = weight->codes, *scale = weight->found[CK_ROLE_SCALE];
	const size_t rank = codes->rank - 1;
	uint64_t shape[CK_MAX_RANK];
	if (codes->dtype != CK_U8 || rank < 2 || ck_tensor_row_length(codes) != 16)
		return ck_unknown_variant(link, weight, "blocks that are not 16 bytes", err);
	weight->group->scheme = CK_SCHEME_GPT_OSS;
	weight->group->bits = 4;
	weight->group->tile_rows = 32;
	weight->group->tile_columns = 1;
	if (scale && (scale->rank != rank || memcmp(scale->shape, codes->shape, rank * sizeof *shape) != 0))
		return ck_misshapen(link, weight, CK_ROLE_SCALE, err);
	memcpy(shape, codes->shape, rank * sizeof *shape);
	shape[rank - 2] = codes->shape[rank - 1] * 32;
	shape[rank - 1] = codes->shape[rank - 2];
	return ck_set_plain_shape(link, weight->group, rank, shape, err);
}

int ck_describe_scheme(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_family family = weight->naming->family;
	const char *variant = ck_foreign_variant(link, weight->codes);
	if (variant)
		return ck_unknown_variant(link, weight, variant, err);
	/* These three families need no settings: their tensors say it all. */
	if (family == CK_FAMILY_BNB_4BIT)
		return ck_describe_bnb_4bit(link, weight, err);
	if (family == CK_FAMILY_BNB_INT8)
		return ck_describe_bnb_int8(link, weight, err);
	if (family == CK_FAMILY_GPT_OSS && (!link->beside.settings || ck_method_is(link, "mxfp4")))
		return describe_gpt_oss(link, weight, err);
	if (!link->beside.settings)
		return 0;
	if (family == CK_FAMILY_QWEIGHT)
		return ck_describe_qweight(link, weight, err);
	if (family == CK_FAMILY_MLX && ck_method_is(link, "mlx"))
		return describe_mlx(link, weight, err);
	if ((family == CK_FAMILY_WEIGHT_PACKED || family == CK_FAMILY_WEIGHT_SCALE) &&
	    ck_method_is(link, "compressed-tensors"))
		return ck_describe_compressed_tensors(link, weight, err);
	return family == CK_FAMILY_WEIGHT_SCALE ? describe_weight_scale(link, weight, err)
	                                        : ck_unknown_variant(link, weight, NULL, err);
}
