/* compressed-tensors, which llm-compressor writes. */
#include "base/bytes.h"
#include "base/text.h"
#include "source/packed/link.h"

/* compressed-tensors names its layers' settings by class and by pattern. So take the config groups that fit the shapes.
 */
typedef struct int_settings {
	uint64_t bits, run;
	bool ambiguous, symmetric, unordered; /* the last two: some group that fits is */
} int_settings;

static int_settings find_int_settings(const ck_linker *link, const ck_candidate *weight, uint64_t columns, bool packed)
{
	const ck_json *groups = ck_json_get(link->beside.settings, "config_groups");
	const uint64_t across =
		weight->found[CK_ROLE_SCALE]->rank >= 2 ? ck_tensor_row_length(weight->found[CK_ROLE_SCALE]) : 1;
	int_settings found = { 0 };
	for (const ck_json *group = NULL; (group = ck_json_next(groups, group));) {
		const ck_json *weights = ck_json_get(group, "weights");
		const bool grouped = ck_ends_with(ck_setting_text(weights, "strategy", "group"), "group");
		const uint64_t bits = ck_setting_number(weights, "num_bits", 0);
		const uint64_t run = grouped ? ck_setting_number(weights, "group_size", columns) : columns;
		const bool tiled = ck_json_count(ck_json_get(weights, "block_structure"));
		if (!bits || bits > 8 || !run || !ck_word_is_among(ck_setting_text(weights, "type", "int"), "int") ||
		    (packed && ck_tiles(columns * bits, 32) != ck_tensor_row_length(weight->codes)) ||
		    (!tiled && ck_tiles(columns, run) != across))
			continue;
		found.ambiguous |= found.bits && ((packed && found.bits != bits) || (across > 1 && found.run != run));
		found.symmetric |= ck_setting_is_set(weights, "symmetric", true);
		found.unordered |= !ck_word_is_among(ck_setting_text(weights, "actorder", ""), "group dynamic");
		found.bits = bits;
		found.run = tiled ? 0 : run;
	}
	return found;
}

static int read_weight_shape(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *codes = weight->codes, *header = weight->found[CK_ROLE_OTHER];
	const size_t width = ck_dtype_block_bytes(header->dtype);
	uint64_t stored[CK_MAX_RANK], shape[CK_MAX_RANK];
	bool fits = ck_is_integer(header->dtype) && header->elements == codes->rank &&
	            ck_read_header(header, stored, sizeof stored);
	for (size_t axis = 0; fits && axis < codes->rank; axis++) {
		shape[axis] = ck_load((char *)stored + axis * width, width);
		fits = axis + 1 < codes->rank ? shape[axis] == codes->shape[axis]
		                              : shape[axis] <= 32 * ck_tensor_row_length(codes);
	}
	return fits ? ck_set_plain_shape(link, weight->group, codes->rank, shape, err)
	            : ck_misshapen(link, weight, CK_ROLE_OTHER, err);
}

static int describe_integers(ck_linker *link, ck_candidate *weight, bool packed, ck_error *err)
{
	ck_group *group = weight->group;
	const ck_tensor *scale = weight->found[CK_ROLE_SCALE], *zero = weight->found[CK_ROLE_ZERO];
	group->scheme = packed ? CK_SCHEME_CT_INT : CK_SCHEME_AFFINE;
	weight->promised = (unsigned)packed << CK_ROLE_OTHER;
	if (!scale || (packed && !weight->found[CK_ROLE_OTHER]))
		return 0;
	if (packed && read_weight_shape(link, weight, err) < 0)
		return -1;
	if (group->problem)
		return 0;
	const int_settings stated = find_int_settings(link, weight, group->shape[group->rank - 1], packed);
	if (!stated.bits || stated.ambiguous)
		return ck_note_problem(
			link, group, err,
			"no one entry of quantization_config.config_groups fits it and its scale '%s' %s", scale->name,
			ck_shape_text(scale->rank, scale->shape).text);
	/* Versions differ in whether such codes straddle words, and a narrow row can have the same size either way. */
	if (packed && 32 % stated.bits &&
	    ck_tiles(group->shape[group->rank - 1], 32 / stated.bits) == ck_tensor_row_length(weight->codes))
		return ck_unknown_variant(link, weight, "codes that may or may not straddle words", err);
	group->bits = (uint8_t)(packed ? stated.bits : 0);
	weight->promised |= (unsigned)!stated.symmetric << CK_ROLE_ZERO | (unsigned)!stated.unordered << CK_ROLE_ORDER;
	ck_infer_tile(group, scale, stated.run ? (uint64_t[]){ 1, stated.run } : link->beside.tile, false);
	if (!group->tile_rows || (stated.run && scale->elements != 1 && group->tile_rows != 1))
		return ck_misshapen(link, weight, CK_ROLE_SCALE, err);
	return zero && ck_tensor_row_length(zero) != ck_tensor_row_length(scale)
	               ? ck_misshapen(link, weight, CK_ROLE_ZERO, err)
	               : 0;
}

int ck_describe_compressed_tensors(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const char *format = ck_setting_text(link->beside.settings, "format", "mixed-precision");
	const ck_dtype dtype = weight->codes->dtype;
	const bool packed = weight->naming->family == CK_FAMILY_WEIGHT_PACKED;
	if (!ck_word_is_among(format,
	                      "pack-quantized int-quantized naive-quantized float-quantized nvfp4-pack-quantized "
	                      "mxfp4-pack-quantized mixed-precision"))
		return ck_unknown_variant(link, weight, format, err);
	if (dtype == (packed ? CK_I32 : CK_I8))
		return describe_integers(link, weight, packed, err);
	if (!packed || dtype != CK_U8)
		return ck_unknown_variant(link, weight, "codes of this dtype", err);
	if (ck_is_exponent(weight->found[CK_ROLE_SCALE]))
		return ck_describe_rows(link, weight, CK_SCHEME_MXFP4, 4, 32, err);
	return ck_describe_rows(link, weight, CK_SCHEME_CT_NVFP4, 4, 16, err);
}
