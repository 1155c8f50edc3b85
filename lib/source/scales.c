/* Finds the scale of each FP8 weight, by the names that quantizing tools give it. */
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "source/source.h"

enum { CUSTOMARY_TILE = 128 };

static const struct convention {
	char weight[8], scale[16]; /* the end of the weight's name, and what replaces it */
	bool obligatory;           /* a checkpoint that has one such scale has one for every FP8 weight */
} conventions[] = {
	{ "", "_scale_inv", true },          /* transformers, DeepSeek */
	{ "weight", "weight_scale", true },  /* compressed-tensors, FBGEMM, ModelOpt */
	{ "", "_scale", false },             /* the same, for stacked experts */
	{ "", "_weight_scale", false },      /* ModelOpt's stacked experts */
	{ "weight", "scale_weight", false }, /* ComfyUI */
	{ "weight", "qscale_weight", true }, /* Mistral */
	{ "weight", "scale", false },        /* DeepSeek's own layout */
};

/* What the files beside a checkpoint file say about it. */
typedef struct neighbours {
	const char *folder; /* with its slash; NULL until one has been looked at */
	bool scaled, unreadable;
	uint64_t tile[2]; /* 0 if not stated */
} neighbours;

typedef struct linker {
	ck_scope *scope;
	ck_manifest *merged;
	bool scaled; /* some name shows that FP8 weights come with scales here */
	neighbours beside;
	ck_arena temporary;
	ck_buffer name;
} linker;

static bool is_fp8(const ck_tensor *tensor)
{
	return tensor->dtype == CK_F8_E4M3 || tensor->dtype == CK_F8_E5M2;
}

static bool is_obligatory_scale(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(conventions); i++)
		if (conventions[i].obligatory && ck_ends_with(name, conventions[i].scale))
			return true;
	return false;
}

static bool is_regular_file(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* `root` is NULL if there is no such file. An unreadable one stops no listing or copy, but nothing is then guessed. */
static int load_neighbour(linker *link, const char *file, const ck_json **root, ck_error *err)
{
	const char *path = ck_print(&link->scope->arena, err, "%s%s", link->beside.folder, file);
	*root = NULL;
	if (!path)
		return -1;
	if (!is_regular_file(path))
		return 0;
	ck_error cause;
	if (!(*root = ck_json_load(&link->temporary, path, &cause))) {
		ck_note(link->scope, "%s; so how FP8 weights are scaled is not known", cause.message);
		link->beside.scaled = link->beside.unreadable = true;
	}
	ck_put(&link->scope->files, (const void *)&path, sizeof path);
	return ck_buffer_check(&link->scope->files, err);
}

static void read_quantization_config(const ck_json *config, neighbours *beside)
{
	const ck_json *settings = ck_json_get(config, "quantization_config");
	if (ck_json_type_of(settings) != CK_JSON_OBJECT)
		settings = ck_json_get(ck_json_get(config, "text_config"), "quantization_config");
	beside->scaled |= ck_json_count(settings) > 0;

	const ck_json *size = ck_json_get(settings, "weight_block_size");
	const ck_json *groups = ck_json_get(settings, "config_groups");
	for (const ck_json *group = NULL; ck_json_count(size) != 2 && (group = ck_json_next(groups, group));)
		size = ck_json_get(ck_json_get(group, "weights"), "block_structure");
	const ck_json *rows = ck_json_next(size, NULL);
	if (ck_json_count(size) != 2 || !ck_json_uint(rows, &beside->tile[0]) ||
	    !ck_json_uint(ck_json_next(size, rows), &beside->tile[1]))
		beside->tile[0] = beside->tile[1] = 0;
}

static int look_beside(linker *link, const char *path, ck_error *err)
{
	neighbours *beside = &link->beside;
	if (!is_regular_file(path)) {
		*beside = (neighbours){ 0 };
		return 0;
	}
	const char *slash = strrchr(path, '/');
	size_t length = slash ? (size_t)(slash + 1 - path) : 0;
	if (beside->folder && strlen(beside->folder) == length && memcmp(beside->folder, path, length) == 0)
		return 0;
	*beside = (neighbours){ .folder = ck_copy(&link->temporary, path, length, err) };
	const ck_json *config, *index = NULL;
	if (!beside->folder || load_neighbour(link, "config.json", &config, err) < 0)
		return -1;
	read_quantization_config(config, beside);
	/* One shard, given alone, may hold weights and none of their scales. */
	if (!beside->scaled && !link->scaled && load_neighbour(link, "model.safetensors.index.json", &index, err) < 0)
		return -1;
	const ck_json *map = ck_json_get(index, "weight_map");
	for (const ck_json *entry = NULL; !beside->scaled && (entry = ck_json_next(map, entry));)
		beside->scaled = is_obligatory_scale(ck_json_key(entry, NULL));
	return 0;
}

static bool tiles_fit(uint64_t length, uint64_t tile, uint64_t count)
{
	return tile && length / tile + (length % tile != 0) == count;
}

/* The tile that cuts `length` into `count`, or 0 if that cannot be told. */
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

static bool leading_axes_agree(const ck_tensor *weight, const ck_tensor *scale)
{
	bool shared = false;
	for (size_t axis = 0; axis + 2 < weight->rank; axis++) {
		shared |= extent(scale, axis) != weight->shape[axis];
		if (shared && extent(scale, axis) != 1)
			return false;
	}
	return true;
}

static ck_scale_link lay_out(const ck_tensor *weight, const ck_tensor *scale, const neighbours *beside)
{
	const uint64_t *stated = beside->tile;
	ck_scale_link link = { .needed = true, .tensor = scale };
	size_t rank = weight->rank;
	uint64_t rows = rank >= 2 ? weight->shape[rank - 2] : 1, columns = rank ? weight->shape[rank - 1] : 1;
	uint64_t down = 1, across = 1;
	if (scale->elements != 1) {
		if (rank < 2 || scale->rank > rank || !leading_axes_agree(weight, scale))
			return link;
		down = extent(scale, rank - 2);
		across = extent(scale, rank - 1);
	}
	bool grid = scale->rank == rank, may_guess = grid && !stated[0] && !beside->unreadable;
	uint64_t tile_rows = infer_tile(rows, down, may_guess);
	uint64_t tile_columns = infer_tile(columns, across, may_guess);
	if (grid && tiles_fit(rows, stated[0], down) && tiles_fit(columns, stated[1], across)) {
		tile_rows = ck_min(stated[0], ck_max(rows, 1));
		tile_columns = ck_min(stated[1], ck_max(columns, 1));
	}
	if (tile_rows && tile_columns) {
		link.tile_rows = tile_rows;
		link.tile_columns = tile_columns;
	}
	return link;
}

/* Sets `rival` if two tensors could each be the scale. */
static const ck_tensor *find_scale(linker *link, const ck_tensor *weight, bool *rival)
{
	const ck_tensor *found = NULL;
	for (size_t i = 0; i < CK_COUNT(conventions); i++) {
		if (!ck_ends_with(weight->name, conventions[i].weight))
			continue;
		link->name.size = 0;
		ck_put(&link->name, weight->name, strlen(weight->name) - strlen(conventions[i].weight));
		ck_put_text(&link->name, conventions[i].scale);
		const ck_tensor *scale = ck_manifest_find(link->merged, ck_buffer_text(&link->name));
		*rival |= found && scale && scale != found;
		found = found ? found : scale;
	}
	return found;
}

static int link_weight(linker *link, const ck_loaded *file, ck_tensor *weight, ck_error *err)
{
	static const neighbours none;
	bool rival = false, streamed = strcmp(file->format->name, "stream") == 0;
	const ck_tensor *scale = find_scale(link, weight, &rival);
	if (ck_buffer_check(&link->name, err) < 0)
		return -1;
	/* A stream that has lost a scale may hold an edited one under the same name. */
	if (weight->scale.needed && (!scale || ck_manifest_find(file->manifest, scale->name)))
		return 0;
	if (!scale &&
	    (streamed || weight->rank < 2 || ck_ends_with(weight->name, "scale") || is_obligatory_scale(weight->name)))
		return 0;
	if (!streamed && look_beside(link, file->name, err) < 0)
		return -1;
	if (!scale)
		weight->scale.needed = link->scaled || link->beside.scaled;
	else if (rival)
		weight->scale = (ck_scale_link){ .needed = true, .tensor = scale };
	else
		weight->scale = lay_out(weight, scale, streamed ? &none : &link->beside);
	return 0;
}

static int link_file(linker *link, const ck_loaded *file, ck_error *err)
{
	for (size_t i = 0; i < file->manifest->count; i++) {
		if (!is_fp8(file->manifest->tensors[i]))
			continue;
		ck_tensor *weight = ck_manifest_find(link->merged, file->manifest->tensors[i]->name);
		if (weight && !weight->scale.tensor && link_weight(link, file, weight, err) < 0)
			return -1;
	}
	return 0;
}

int ck_source_link_scales(ck_source *source, ck_manifest *merged, ck_error *err)
{
	linker link = { .scope = source->scope, .merged = merged };
	for (size_t i = 0; i < merged->count && !link.scaled; i++)
		link.scaled = is_obligatory_scale(merged->tensors[i]->name);
	int status = 0;
	for (size_t i = 0; i < ck_source_count(source) && status == 0; i++)
		status = link_file(&link, ck_source_at(source, i), err);
	ck_arena_free(&link.temporary);
	ck_buffer_free(&link.name);
	return status;
}
