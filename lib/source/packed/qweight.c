/* GPTQ and AWQ, which have the same names. */
#include <inttypes.h>

#include "source/packed/link.h"

static bool is_matrix(const ck_tensor *tensor, uint64_t rows, uint64_t columns)
{
	return tensor->rank == 2 && tensor->shape[0] == rows && tensor->shape[1] == columns;
}

/* GPTQ, AWQ, and auto-round, which writes either. Sets `variant` for one that ck does not know. */
static ck_scheme qweight_scheme(const ck_linker *link, const char **variant)
{
	const ck_json *settings = link->beside.settings;
	if (ck_method_is(link, "awq")) {
		*variant = ck_setting_text(settings, "backend", "");
		if (!ck_word_is_among(*variant, "llm-awq llm_awq"))
			*variant = ck_setting_text(settings, "version", ck_setting_text(settings, "format", "gemm"));
		return ck_word_is_among(*variant, "gemm") ? CK_SCHEME_AWQ : CK_SCHEME_UNKNOWN;
	}
	if (ck_method_is(link, "gptq")) {
		*variant = ck_setting_is_set(settings, "is_marlin_format", false)
		                   ? "marlin"
		                   : ck_setting_text(settings, "checkpoint_format",
		                                     ck_setting_text(settings, "format", "gptq"));
		return ck_word_is_among(*variant, "gptq")      ? CK_SCHEME_GPTQ
		       : ck_word_is_among(*variant, "gptq_v2") ? CK_SCHEME_GPTQ_V2
		                                               : CK_SCHEME_UNKNOWN;
	}
	if (!ck_method_is(link, "auto-round"))
		return CK_SCHEME_UNKNOWN;
	*variant = ck_setting_text(settings, "data_type", "int");
	if (!ck_word_is_among(*variant, "int int_sym int_asym"))
		return CK_SCHEME_UNKNOWN;
	*variant = ck_setting_text(settings, "packing_format", "no packing_format");
	return ck_word_is_among(*variant, "auto_round:auto_gptq")              ? CK_SCHEME_GPTQ
	       : ck_word_is_among(*variant, "auto_round auto_round:gptqmodel") ? CK_SCHEME_GPTQ_V2
	       : ck_word_is_among(*variant, "auto_round:auto_awq")             ? CK_SCHEME_AWQ
	                                                                       : CK_SCHEME_UNKNOWN;
}

/* Per-layer settings are keyed by Python regular expressions, so bits and group size are worked out from the shapes. */
int ck_describe_qweight(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_json *settings = link->beside.settings;
	const ck_tensor *codes = weight->codes, *scale = weight->found[CK_ROLE_SCALE],
			*zero = weight->found[CK_ROLE_ZERO];
	ck_group *group = weight->group;
	const char *variant = NULL;
	group->scheme = qweight_scheme(link, &variant);
	if (group->scheme == CK_SCHEME_UNKNOWN)
		return ck_unknown_variant(link, weight, variant, err);
	if (codes->dtype != CK_I32 || codes->rank != 2)
		return ck_unknown_variant(link, weight, "codes that are no matrix of i32", err);
	const bool awq = group->scheme == CK_SCHEME_AWQ;
	const bool varies =
		ck_json_count(ck_json_get(settings, "dynamic")) || ck_json_count(ck_json_get(settings, "extra_config"));
	weight->promised = (unsigned)(!awq && !varies && ck_setting_is_set(settings, "desc_act", false))
	                   << CK_ROLE_ORDER;
	if (!scale || !zero)
		return 0;
	const uint64_t rows = codes->shape[1] * (awq ? 8 : 1), groups = scale->rank ? scale->shape[0] : 0;
	if (!rows || !groups || !is_matrix(scale, groups, rows))
		return ck_misshapen(link, weight, CK_ROLE_SCALE, err);
	const uint64_t bits = ck_setting_number(settings, "bits", ck_setting_number(settings, "w_bit", 0));
	const uint64_t width = bits && !varies ? bits : ck_tensor_row_length(zero) * 32 / rows;
	if (width > 8 || !(ck_scheme_traits_of(group->scheme)->widths >> width & 1)) {
		variant = ck_print(&link->temporary, err, "%" PRIu64 " bits", width);
		return variant ? ck_unknown_variant(link, weight, variant, err) : -1;
	}
	const uint64_t columns = awq ? codes->shape[0] : codes->shape[0] * 32 / width;
	group->bits = (uint8_t)width;
	group->tile_rows = 1;
	group->tile_columns =
		ck_setting_number(settings, "group_size", ck_setting_number(settings, "q_group_size", columns));
	if (varies && (!group->tile_columns || ck_tiles(columns, group->tile_columns) != groups))
		group->tile_columns = columns % groups ? 0 : columns / groups;
	if (!group->tile_columns || ck_tiles(columns, group->tile_columns) != groups)
		return ck_misshapen(link, weight, CK_ROLE_SCALE, err);
	if (zero->dtype != CK_I32 || !is_matrix(zero, groups, ck_tiles(rows * width, 32)))
		return ck_misshapen(link, weight, CK_ROLE_ZERO, err);
	return ck_set_plain_shape(link, group, 2, (uint64_t[]){ rows, columns }, err);
}
