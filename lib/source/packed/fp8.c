/* Finds the scale of an FP8 weight, and the tile that each of its elements serves. */
#include "base/bytes.h"
#include "base/text.h"
#include "source/packed/link.h"

enum { CUSTOMARY_TILE = 128 };

static bool tiles_fit(uint64_t length, uint64_t tile, uint64_t count)
{
	return tile && ck_tiles(length, tile) == count;
}

/* The tile size that cuts `length` into `count` tiles, or 0 if that cannot be told. */
static uint64_t infer_tile(uint64_t length, uint64_t count, bool may_guess)
{
	if (count == 1 || count == length)
		return count == 1 ? ck_max(length, 1) : 1;
	if (!count || !may_guess)
		return 0;
	if (tiles_fit(length, CUSTOMARY_TILE, count))
		return CUSTOMARY_TILE;
	uint64_t least = (length + count - 1) / count;
	return tiles_fit(length, least, count) && !tiles_fit(length, least + 1, count) ? least : 0;
}

/* The scale's axes line up with the weight's from the front: [rows] is one scale a row, [experts] one an expert. */
static uint64_t extent(const ck_tensor *tensor, size_t axis)
{
	return axis < tensor->rank ? tensor->shape[axis] : 1;
}

static bool leading_axes_agree(const ck_group *group, const ck_tensor *scale)
{
	bool shared = false;
	for (size_t axis = 0; axis + 2 < group->rank; axis++) {
		shared |= extent(scale, axis) != group->shape[axis];
		if (shared && extent(scale, axis) != 1)
			return false;
	}
	return true;
}

void ck_infer_tile(ck_group *group, const ck_tensor *scale, const uint64_t stated[2], bool may_guess)
{
	const size_t rank = group->rank;
	const uint64_t rows = rank >= 2 ? group->shape[rank - 2] : 1, columns = rank ? group->shape[rank - 1] : 1;
	/* ModelOpt keeps an axis of 1 for the inside of a tile: [down, 1, across, 1]. */
	const bool spaced =
		rank >= 2 && scale->rank == rank + 2 && scale->shape[rank - 1] == 1 && scale->shape[rank + 1] == 1;
	const bool grid = scale->rank == rank || spaced;
	uint64_t down = 1, across = 1;
	if (scale->elements != 1) {
		if (rank < 2 || (scale->rank > rank && !spaced) || !leading_axes_agree(group, scale))
			return;
		down = extent(scale, rank - 2);
		across = extent(scale, spaced ? rank : rank - 1);
	}
	uint64_t tile_rows = infer_tile(rows, down, may_guess && grid && !stated[0]);
	uint64_t tile_columns = infer_tile(columns, across, may_guess && grid && !stated[0]);
	if (grid && tiles_fit(rows, stated[0], down) && tiles_fit(columns, stated[1], across)) {
		tile_rows = ck_min(stated[0], ck_max(rows, 1));
		tile_columns = ck_min(stated[1], ck_max(columns, 1));
	}
	if (tile_rows && tile_columns) {
		group->tile_rows = tile_rows;
		group->tile_columns = tile_columns;
	}
}

/* Sets `rival` if two tensors could each be the scale. */
static const ck_tensor *find_scale(ck_linker *link, const ck_tensor *weight, bool *rival)
{
	const ck_tensor *found = NULL;
	const ck_naming *naming;
	for (size_t i = 0; (naming = ck_naming_at(i)) && naming->family == CK_FAMILY_FP8; i++) {
		if (!ck_naming_fits(naming, weight))
			continue;
		const ck_tensor *scale = ck_find_relative(link, weight, naming->codes, naming->members[CK_ROLE_SCALE]);
		*rival |= found && scale && scale != found;
		found = found ? found : scale;
	}
	return found;
}

/* torchao and ComfyUI store MX scales in the order of a GPU's tiles, under the names and shapes of plain ones. */
static const char *swizzled_by(ck_linker *link, const ck_tensor *weight, const ck_tensor *scale)
{
	if (!ck_is_exponent(scale))
		return NULL;
	if (ck_ends_with(weight->name, "_weight_qdata"))
		return "torchao";
	const bool comfy =
		ck_meta_get(&link->merged->meta, "_quantization_metadata").type != CK_VALUE_NONE ||
		(ck_ends_with(weight->name, "weight") && ck_find_relative(link, weight, "weight", "comfy_quant"));
	return comfy ? "ComfyUI" : NULL;
}

static int lay_out(ck_linker *link, ck_tensor *weight, const ck_tensor *scale, ck_error *err)
{
	static const uint64_t mx_tile[2] = { 1, 32 };
	const char *tool = swizzled_by(link, weight, scale), *variant = ck_foreign_variant(link, weight);
	if (tool || variant)
		return ck_note_unknown(link, weight->group, tool ? tool : link->beside.method, tool ? "MXFP8" : variant,
		                       err);
	if (ck_is_exponent(scale))
		ck_infer_tile(weight->group, scale, link->beside.tile[0] ? link->beside.tile : mx_tile, false);
	if (!weight->group->tile_rows)
		ck_infer_tile(weight->group, scale, link->beside.tile, !link->beside.unreadable);
	return 0;
}

int ck_link_fp8(ck_linker *link, ck_tensor *weight, ck_error *err)
{
	bool rival = false, streamed = strcmp(link->file->format->name, "stream") == 0;
	if (weight->group && (weight->group->scheme != CK_SCHEME_FP8 || ck_tensor_scale(weight)))
		return 0;
	const ck_tensor *scale = find_scale(link, weight, &rival);
	/* A stream that has lost a scale may hold an edited one under the same name. */
	if (weight->group && (!scale || ck_manifest_find(link->file->manifest, scale->name)))
		return 0;
	if (!scale && (streamed || weight->rank < 2 || ck_ends_with(weight->name, "scale") ||
	               ck_is_named_as_fp8_scale(weight->name)))
		return 0;
	if (ck_look_beside(link, err) < 0)
		return -1;
	if (!scale && !link->scaled && !link->beside.scaled)
		return 0;
	if (!ck_group_new(&link->scope->arena, weight, CK_SCHEME_FP8, err) ||
	    ck_claim(link, weight->group, CK_ROLE_SCALE, scale, err) < 0)
		return -1;
	return scale && !rival ? lay_out(link, weight, scale, err) : 0;
}
