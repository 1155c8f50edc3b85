/* From a naming, the settings and the dtypes to a scheme and a plain shape. The decoder checks sizes again, since a
 * link may come from a stream; only here can it be seen that a member of the right size has the wrong shape. */
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"
#include "source/packed/link.h"

enum { LONGEST_STATE = 4096 };

static uint64_t last_axis(const ck_tensor *tensor)
{
	return ck_tensor_row_length(tensor);
}

static bool is_matrix(const ck_tensor *tensor, uint64_t rows, uint64_t columns)
{
	return tensor->rank == 2 && tensor->shape[0] == rows && tensor->shape[1] == columns;
}

static bool is_among(const char *word, const char *words)
{
	const size_t size = strlen(word);
	for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ')
		if (strcspn(at, " ") == size && strncasecmp(at, word, size) == 0)
			return true;
	return false;
}

static bool is_set(const ck_json *settings, const char *key, bool otherwise)
{
	bool value;
	return ck_json_bool(ck_json_get(settings, key), &value) ? value : otherwise;
}

static int unknown(ck_linker *link, const ck_candidate *weight, const char *variant, ck_error *err)
{
	const char *method = link->beside.settings ? link->beside.method : weight->naming->tools;
	return ck_note_unknown(link, weight->group, method ? method : "an unnamed method", variant, err);
}

static int misshapen(ck_linker *link, const ck_candidate *weight, ck_role role, ck_error *err)
{
	const ck_tensor *codes = weight->codes, *member = weight->found[role];
	return ck_note_problem(link, weight->group, err, "its %s '%s', which is %s %s, does not fit these %s codes %s",
	                       ck_role_name(role), member->name, ck_dtype_name(member->dtype),
	                       ck_shape_text(member->rank, member->shape).text,
	                       ck_scheme_traits_of(weight->group->scheme)->name,
	                       ck_shape_text(codes->rank, codes->shape).text);
}

static int set_shape(ck_linker *link, ck_group *group, size_t rank, const uint64_t *shape, ck_error *err)
{
	uint64_t *copy = ck_alloc(&link->scope->arena, rank, sizeof *copy, err);
	if (!copy)
		return -1;
	group->shape = memcpy(copy, shape, rank * sizeof *shape);
	group->rank = (uint8_t)rank;
	group->column_axis = (uint8_t)(rank - 1);
	return 0;
}

/* For codes of `bits` along each row, with no padding, and a scale for each `run` of them. */
static int describe_rows(ck_linker *link, ck_candidate *weight, ck_scheme scheme, uint64_t bits, uint64_t run,
                         ck_error *err)
{
	const ck_tensor *codes = weight->codes;
	ck_group *group = weight->group;
	uint64_t shape[CK_MAX_RANK];
	group->scheme = scheme;
	group->bits = (uint8_t)bits;
	memcpy(shape, codes->shape, codes->rank * sizeof *shape);
	shape[codes->rank - 1] = last_axis(codes) * ck_dtype_block_bytes(codes->dtype) * 8 / bits;
	if (set_shape(link, group, codes->rank, shape, err) < 0)
		return -1;
	group->tile_rows = 1;
	group->tile_columns = run;
	shape[codes->rank - 1] = ck_tiles(shape[codes->rank - 1], run);
	for (ck_role role = CK_ROLE_SCALE; role <= CK_ROLE_BIAS; role++) {
		const ck_tensor *member = weight->found[role];
		if (member &&
		    (member->rank != codes->rank || memcmp(member->shape, shape, codes->rank * sizeof *shape) != 0))
			return misshapen(link, weight, role, err);
	}
	return 0;
}

/* Reads a small member whole. One that cannot be read is as good as misshapen; ck-check tells of damage. */
static bool read_header(const ck_tensor *header, void *out, size_t room)
{
	return header->data && header->bytes <= room &&
	       ck_blob_read(header->data, 0, header->bytes, out, NULL, &(ck_error){ 0 }) == 0;
}

/* GPTQ, AWQ, and auto-round, which writes either. Sets `variant` for one that ck does not know. */
static ck_scheme qweight_scheme(const ck_linker *link, const char **variant)
{
	const ck_json *settings = link->beside.settings;
	if (ck_method_is(link, "awq")) {
		*variant = ck_setting_text(settings, "backend", "");
		if (!is_among(*variant, "llm-awq llm_awq"))
			*variant = ck_setting_text(settings, "version", ck_setting_text(settings, "format", "gemm"));
		return is_among(*variant, "gemm") ? CK_SCHEME_AWQ : CK_SCHEME_UNKNOWN;
	}
	if (ck_method_is(link, "gptq")) {
		*variant = is_set(settings, "is_marlin_format", false)
		                   ? "marlin"
		                   : ck_setting_text(settings, "checkpoint_format",
		                                     ck_setting_text(settings, "format", "gptq"));
		return is_among(*variant, "gptq")      ? CK_SCHEME_GPTQ
		       : is_among(*variant, "gptq_v2") ? CK_SCHEME_GPTQ_V2
		                                       : CK_SCHEME_UNKNOWN;
	}
	if (!ck_method_is(link, "auto-round"))
		return CK_SCHEME_UNKNOWN;
	*variant = ck_setting_text(settings, "data_type", "int");
	if (!is_among(*variant, "int int_sym int_asym"))
		return CK_SCHEME_UNKNOWN;
	*variant = ck_setting_text(settings, "packing_format", "no packing_format");
	return is_among(*variant, "auto_round:auto_gptq")              ? CK_SCHEME_GPTQ
	       : is_among(*variant, "auto_round auto_round:gptqmodel") ? CK_SCHEME_GPTQ_V2
	       : is_among(*variant, "auto_round:auto_awq")             ? CK_SCHEME_AWQ
	                                                               : CK_SCHEME_UNKNOWN;
}

/* Settings may differ by layer, under patterns that are Python's; the shapes then tell them. */
static int describe_qweight(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_json *settings = link->beside.settings;
	const ck_tensor *codes = weight->codes, *scale = weight->found[CK_ROLE_SCALE],
			*zero = weight->found[CK_ROLE_ZERO];
	ck_group *group = weight->group;
	const char *variant = NULL;
	group->scheme = qweight_scheme(link, &variant);
	if (group->scheme == CK_SCHEME_UNKNOWN)
		return unknown(link, weight, variant, err);
	if (codes->dtype != CK_I32 || codes->rank != 2)
		return unknown(link, weight, "codes that are no matrix of i32", err);
	const bool awq = group->scheme == CK_SCHEME_AWQ;
	const bool varies =
		ck_json_count(ck_json_get(settings, "dynamic")) || ck_json_count(ck_json_get(settings, "extra_config"));
	weight->promised = (unsigned)(!awq && !varies && is_set(settings, "desc_act", false)) << CK_ROLE_ORDER;
	if (!scale || !zero)
		return 0;
	const uint64_t rows = codes->shape[1] * (awq ? 8 : 1), groups = scale->rank ? scale->shape[0] : 0;
	if (!rows || !groups || !is_matrix(scale, groups, rows))
		return misshapen(link, weight, CK_ROLE_SCALE, err);
	const uint64_t bits = ck_setting_number(settings, "bits", ck_setting_number(settings, "w_bit", 0));
	const uint64_t width = bits && !varies ? bits : last_axis(zero) * 32 / rows;
	if (width > 8 || !(ck_scheme_traits_of(group->scheme)->widths >> width & 1)) {
		variant = ck_print(&link->temporary, err, "%" PRIu64 " bits", width);
		return variant ? unknown(link, weight, variant, err) : -1;
	}
	const uint64_t columns = awq ? codes->shape[0] : codes->shape[0] * 32 / width;
	group->bits = (uint8_t)width;
	group->tile_rows = 1;
	group->tile_columns =
		ck_setting_number(settings, "group_size", ck_setting_number(settings, "q_group_size", columns));
	if (varies && (!group->tile_columns || ck_tiles(columns, group->tile_columns) != groups))
		group->tile_columns = columns % groups ? 0 : columns / groups;
	if (!group->tile_columns || ck_tiles(columns, group->tile_columns) != groups)
		return misshapen(link, weight, CK_ROLE_SCALE, err);
	if (zero->dtype != CK_I32 || !is_matrix(zero, groups, ck_tiles(rows * width, 32)))
		return misshapen(link, weight, CK_ROLE_ZERO, err);
	return set_shape(link, group, 2, (uint64_t[]){ rows, columns }, err);
}

/* compressed-tensors names its layers' settings by class and by pattern. So take the config groups that fit the shapes.
 */
typedef struct int_settings {
	uint64_t bits, run;
	bool ambiguous, symmetric, unordered; /* the last two: some group that fits is */
} int_settings;

static int_settings find_int_settings(const ck_linker *link, const ck_candidate *weight, uint64_t columns, bool packed)
{
	const ck_json *groups = ck_json_get(link->beside.settings, "config_groups");
	const uint64_t across = weight->found[CK_ROLE_SCALE]->rank >= 2 ? last_axis(weight->found[CK_ROLE_SCALE]) : 1;
	int_settings found = { 0 };
	for (const ck_json *group = NULL; (group = ck_json_next(groups, group));) {
		const ck_json *weights = ck_json_get(group, "weights");
		const bool grouped = ck_ends_with(ck_setting_text(weights, "strategy", "group"), "group");
		const uint64_t bits = ck_setting_number(weights, "num_bits", 0);
		const uint64_t run = grouped ? ck_setting_number(weights, "group_size", columns) : columns;
		const bool tiled = ck_json_count(ck_json_get(weights, "block_structure"));
		if (!bits || bits > 8 || !run || !is_among(ck_setting_text(weights, "type", "int"), "int") ||
		    (packed && ck_tiles(columns * bits, 32) != last_axis(weight->codes)) ||
		    (!tiled && ck_tiles(columns, run) != across))
			continue;
		found.ambiguous |= found.bits && ((packed && found.bits != bits) || (across > 1 && found.run != run));
		found.symmetric |= is_set(weights, "symmetric", true);
		found.unordered |= !is_among(ck_setting_text(weights, "actorder", ""), "group dynamic");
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
	            read_header(header, stored, sizeof stored);
	for (size_t axis = 0; fits && axis < codes->rank; axis++) {
		shape[axis] = ck_load((char *)stored + axis * width, width);
		fits = axis + 1 < codes->rank ? shape[axis] == codes->shape[axis]
		                              : shape[axis] <= 32 * last_axis(codes);
	}
	return fits ? set_shape(link, weight->group, codes->rank, shape, err)
	            : misshapen(link, weight, CK_ROLE_OTHER, err);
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
	    ck_tiles(group->shape[group->rank - 1], 32 / stated.bits) == last_axis(weight->codes))
		return unknown(link, weight, "codes that may or may not straddle words", err);
	group->bits = (uint8_t)(packed ? stated.bits : 0);
	weight->promised |= (unsigned)!stated.symmetric << CK_ROLE_ZERO | (unsigned)!stated.unordered << CK_ROLE_ORDER;
	ck_infer_tile(group, scale, stated.run ? (uint64_t[]){ 1, stated.run } : link->beside.tile, false);
	if (!group->tile_rows || (stated.run && scale->elements != 1 && group->tile_rows != 1))
		return misshapen(link, weight, CK_ROLE_SCALE, err);
	return zero && last_axis(zero) != last_axis(scale) ? misshapen(link, weight, CK_ROLE_ZERO, err) : 0;
}

static bool is_exponent(const ck_tensor *scale)
{
	return scale && (scale->dtype == CK_U8 || scale->dtype == CK_E8M0);
}

static int describe_compressed_tensors(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const char *format = ck_setting_text(link->beside.settings, "format", "mixed-precision");
	const ck_dtype dtype = weight->codes->dtype;
	const bool packed = weight->naming->family == CK_FAMILY_WEIGHT_PACKED;
	if (!is_among(format, "pack-quantized int-quantized naive-quantized float-quantized nvfp4-pack-quantized "
	                      "mxfp4-pack-quantized mixed-precision"))
		return unknown(link, weight, format, err);
	if (dtype == (packed ? CK_I32 : CK_I8))
		return describe_integers(link, weight, packed, err);
	if (!packed || dtype != CK_U8)
		return unknown(link, weight, "codes of this dtype", err);
	if (is_exponent(weight->found[CK_ROLE_SCALE]))
		return describe_rows(link, weight, CK_SCHEME_MXFP4, 4, 32, err);
	return describe_rows(link, weight, CK_SCHEME_CT_NVFP4, 4, 16, err);
}

static int describe_weight_scale(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *scale = weight->found[CK_ROLE_SCALE];
	const char *algorithm = ck_setting_text(link->beside.settings, "quant_algo", NULL);
	const bool bytes = ck_dtype_block_bytes(weight->codes->dtype) == 1;
	if (bytes && ck_method_is(link, "modelopt") && algorithm &&
	    is_among(algorithm, "NVFP4 W4A16_NVFP4 MIXED_PRECISION") && (!scale || scale->dtype == CK_F8_E4M3)) {
		weight->promised = 1 << CK_ROLE_GLOBAL;
		return describe_rows(link, weight, CK_SCHEME_NVFP4, 4, 16, err);
	}
	if (bytes && ck_method_is(link, "fp8") && is_exponent(scale)) /* DeepSeek-V4's experts */
		return describe_rows(link, weight, CK_SCHEME_MXFP4, 4, 32, err);
	return unknown(link, weight, algorithm, err);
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
		return unknown(link, weight, "codes of this dtype", err);
	if (is_among(mode, "affine") && bits >= 1 && bits <= 8 && run)
		return describe_rows(link, weight, CK_SCHEME_MLX, bits, run, err);
	if (is_among(mode, "mxfp4"))
		return describe_rows(link, weight, CK_SCHEME_MXFP4, 4, 32, err);
	if (is_among(mode, "mxfp8"))
		return describe_rows(link, weight, CK_SCHEME_MLX_FP8, 8, 32, err);
	if (is_among(mode, "nvfp4") && !ck_find_relative(link, weight->codes, "weight", "global_scale"))
		return describe_rows(link, weight, CK_SCHEME_NVFP4, 4, 16, err);
	return unknown(link, weight, mode, err);
}

/* The codes are [..., O, I / 32, 16] bytes, and the plain weight is [..., I, O]. */
static int describe_gpt_oss(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *codes = weight->codes, *scale = weight->found[CK_ROLE_SCALE];
	const size_t rank = codes->rank - 1;
	uint64_t shape[CK_MAX_RANK];
	if (codes->dtype != CK_U8 || rank < 2 || last_axis(codes) != 16)
		return unknown(link, weight, "blocks that are not 16 bytes", err);
	weight->group->scheme = CK_SCHEME_GPT_OSS;
	weight->group->bits = 4;
	weight->group->tile_rows = 32;
	weight->group->tile_columns = 1;
	if (scale && (scale->rank != rank || memcmp(scale->shape, codes->shape, rank * sizeof *shape) != 0))
		return misshapen(link, weight, CK_ROLE_SCALE, err);
	memcpy(shape, codes->shape, rank * sizeof *shape);
	shape[rank - 2] = codes->shape[rank - 1] * 32;
	shape[rank - 1] = codes->shape[rank - 2];
	return set_shape(link, weight->group, rank, shape, err);
}

/* The shape and the block sizes are in a small tensor, as JSON. */
static int describe_bnb_4bit(ck_linker *link, ck_candidate *weight, ck_error *err)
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
	const ck_json *state = read_header(header, text, LONGEST_STATE)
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
	if (set_shape(link, group, rank, shape, err) < 0)
		return -1;
	group->column_axis = 0; /* blocks run on across rows */
	return 0;
}

static int describe_bnb_int8(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_tensor *format = weight->found[CK_ROLE_OTHER], *scale = weight->found[CK_ROLE_SCALE];
	uint64_t order = 0;
	if (weight->codes->dtype != CK_I8 || (format && (!read_header(format, &order, sizeof order) || order)))
		return ck_note_unknown(link, weight->group, "bitsandbytes", "int8 in a GPU's tiled order", err);
	weight->group->scheme = CK_SCHEME_BNB_INT8;
	weight->group->tile_rows = 1;
	weight->group->tile_columns = UINT64_MAX;
	return scale && scale->elements != ck_tensor_rows(weight->codes) ? misshapen(link, weight, CK_ROLE_SCALE, err)
	                                                                 : 0;
}

int ck_describe_scheme(ck_linker *link, ck_candidate *weight, ck_error *err)
{
	const ck_family family = weight->naming->family;
	const char *variant = ck_foreign_variant(link, weight->codes);
	if (variant)
		return unknown(link, weight, variant, err);
	/* These three describe themselves. */
	if (family == CK_FAMILY_BNB_4BIT)
		return describe_bnb_4bit(link, weight, err);
	if (family == CK_FAMILY_BNB_INT8)
		return describe_bnb_int8(link, weight, err);
	if (family == CK_FAMILY_GPT_OSS && (!link->beside.settings || ck_method_is(link, "mxfp4")))
		return describe_gpt_oss(link, weight, err);
	if (!link->beside.settings)
		return 0;
	if (family == CK_FAMILY_QWEIGHT)
		return describe_qweight(link, weight, err);
	if (family == CK_FAMILY_MLX && ck_method_is(link, "mlx"))
		return describe_mlx(link, weight, err);
	if ((family == CK_FAMILY_WEIGHT_PACKED || family == CK_FAMILY_WEIGHT_SCALE) &&
	    ck_method_is(link, "compressed-tensors"))
		return describe_compressed_tensors(link, weight, err);
	return family == CK_FAMILY_WEIGHT_SCALE ? describe_weight_scale(link, weight, err)
	                                        : unknown(link, weight, NULL, err);
}
