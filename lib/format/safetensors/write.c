#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "format/formats.h"
#include "format/safetensors/safetensors.h"

enum { WIDEST = 8 }; /* element, in bytes */

typedef struct safetensors_state {
	ck_shard_set files; /* one, unless split */
	size_t started;
	const char *metadata; /* the header's member for it */
} safetensors_state;

static bool holds(ck_dtype dtype)
{
	return ck_safetensors_dtype_name(dtype) != NULL;
}

static int check_names(const ck_packer *packer, ck_error *err)
{
	if (ck_manifest_find(packer->manifest, CK_SAFETENSORS_METADATA))
		return ck_fail(err,
		               "tensor '" CK_SAFETENSORS_METADATA "': safetensors reserves this name; use ck-rename");
	return ck_packer_require_utf8(packer, "safetensors", err);
}

/* safetensors has only strings, so any other value becomes its JSON text. */
static void put_value(ck_buffer *out, const char *key, ck_value value, ck_tally *typed, ck_tally *mended)
{
	const char *text;
	size_t size;
	ck_buffer json = { 0 };
	if (!ck_value_string(value, &text, &size)) {
		ck_json_put_value(&json, value);
		text = ck_buffer_text(&json);
		size = strlen(text);
		ck_tally_add(typed, key, strlen(key));
	} else if (!ck_utf8_valid(text, size)) {
		ck_tally_add(mended, key, strlen(key));
	}
	ck_json_put_string(out, text, size);
	out->failed |= json.failed;
	ck_buffer_free(&json);
}

static const char *metadata_member(ck_packer *packer, ck_error *err)
{
	const ck_meta *meta = &packer->manifest->meta;
	ck_tally typed = { 0 }, mended = { 0 };
	ck_buffer out = { 0 };
	ck_put_text(&out, "\"" CK_SAFETENSORS_METADATA "\":{");
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		const char *key = ck_meta_key(meta, i);
		if (!ck_utf8_valid(key, strlen(key)))
			ck_tally_add(&mended, key, strlen(key));
		ck_put_text(&out, i ? "," : "");
		ck_json_put_string(&out, key, strlen(key));
		ck_put_text(&out, ":");
		put_value(&out, key, ck_meta_value(meta, i), &typed, &mended);
	}
	ck_put_text(&out, "}");
	if (typed.count)
		ck_note(packer->scope, "wrote %zu metadata value%s as JSON text, as safetensors has only strings: %s",
		        typed.count, ck_plural(typed.count), typed.names);
	if (mended.count)
		ck_note(packer->scope, "replaced bytes that are not UTF-8 in metadata: %s", mended.names);
	const char *member =
		ck_buffer_check(&out, err) < 0 ? NULL : ck_copy(&packer->scope->arena, out.data, out.size, err);
	ck_buffer_free(&out);
	return member;
}

static size_t width_of(const ck_tensor *tensor)
{
	return ck_dtype_block_bytes(tensor->dtype);
}

static void mark_ragged(ck_tensor *const *tensors, size_t from, size_t to, bool *late)
{
	for (size_t i = from; i < to; i++)
		late[i] = tensors[i]->bytes % WIDEST != 0;
}

/* Marks the tensors whose odd sizes would leave a later one misaligned. Returns whether there are any. */
static bool find_late(ck_tensor *const *tensors, size_t count, bool *late)
{
	bool any = false;
	uint64_t offset = 0;
	size_t since = 0; /* the last tensor to start at a multiple of WIDEST */
	for (size_t i = 0; i < count; offset += tensors[i++]->bytes) {
		if (offset % width_of(tensors[i])) {
			mark_ragged(tensors, since, i, late);
			any = true;
			offset = 0;
		}
		if (offset % WIDEST == 0)
			since = i;
	}
	if (any && offset % WIDEST)
		mark_ragged(tensors, since, count, late);
	return any;
}

/* safetensors has no padding, so only the order of tensors can align them. Sorting all by element size, as the
 * safetensors library does, would spool most of a pipe; so only those that would misalign another move to the end,
 * widest first. */
static int align_tensors(ck_arena *arena, ck_tensor **tensors, size_t count, ck_error *err)
{
	bool *late = ck_alloc(arena, count + 1, sizeof *late, err);
	if (!late || !find_late(tensors, count, late))
		return late ? 0 : -1;
	ck_tensor **moved = (ck_tensor **)ck_alloc(arena, count, sizeof *moved, err);
	if (!moved)
		return -1;
	size_t kept = 0, moved_count = 0;
	for (size_t i = 0; i < count; i++) {
		if (late[i])
			moved[moved_count++] = tensors[i];
		else
			tensors[kept++] = tensors[i];
	}
	for (size_t width = WIDEST; width; width /= 2) {
		for (size_t i = 0; i < moved_count; i++) {
			if (width_of(moved[i]) == width)
				tensors[kept++] = moved[i];
		}
	}
	return 0;
}

static void put_entry(ck_buffer *out, const ck_tensor *tensor, uint64_t offset)
{
	ck_put_text(out, ",");
	ck_json_put_string(out, tensor->name, strlen(tensor->name));
	ck_put_format(out, ":{\"dtype\":\"%s\",\"shape\":[", ck_safetensors_dtype_name(tensor->dtype));
	for (size_t axis = 0; axis < tensor->rank; axis++)
		ck_put_format(out, "%s%" PRIu64, axis ? "," : "", tensor->shape[axis]);
	ck_put_format(out, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + tensor->bytes);
}

/* align_tensors may yet move it, so its offsets are counted at their longest. */
static uint64_t entry_bytes(const ck_packer *packer, const ck_tensor *tensor)
{
	ck_buffer entry = { 0 };
	put_entry(&entry, tensor, packer->split_bytes);
	const uint64_t size = entry.size;
	ck_buffer_free(&entry);
	return size;
}

static int plan_files(ck_packer *packer, safetensors_state *state, ck_error *err)
{
	ck_manifest *manifest = packer->manifest;
	ck_shard_set *files = &state->files;
	const uint64_t header = 8 + strlen("{}") + strlen(state->metadata) + WIDEST - 1;
	files->count = 1;
	files->ends = packer->split_bytes ? ck_packer_split(packer, (ck_overhead){ header, header, entry_bytes },
	                                                    &files->count, err)
	                                  : &manifest->count;
	if (!files->ends)
		return -1;
	files->unnumbered = packer->side_files && packer->split_if_needed && files->count == 1;
	for (size_t i = 0, first = 0; i < files->count; first = files->ends[i++])
		if (files->ends[i] > first &&
		    align_tensors(&packer->scope->arena, manifest->tensors + first, files->ends[i] - first, err) < 0)
			return -1;
	manifest->indexed = false;
	return 0;
}

static int arrange(ck_packer *packer, ck_error *err)
{
	safetensors_state *state = packer->state = ck_alloc(&packer->scope->arena, 1, sizeof *state, err);
	if (!state || check_names(packer, err) < 0)
		return -1;
	if (packer->split_bytes && !packer->manifest->count)
		return ck_fail(err, "there are no tensors to make shards of");
	ck_meta *meta = &packer->manifest->meta;
	if (ck_meta_get(meta, "format").type == CK_VALUE_NONE && ck_meta_set_string(meta, "format", "pt", 2, err) < 0)
		return -1;
	state->metadata = metadata_member(packer, err);
	return state->metadata ? plan_files(packer, state, err) : -1;
}

static int write_header(ck_packer *packer, size_t first, size_t end, ck_buffer *json, ck_error *err)
{
	const safetensors_state *state = packer->state;
	ck_put_text(json, "{");
	ck_put_text(json, state->metadata);
	uint64_t offset = 0;
	for (size_t i = first; i < end; offset += packer->manifest->tensors[i++]->bytes)
		put_entry(json, packer->manifest->tensors[i], offset);
	ck_put_text(json, "}");
	ck_put(json, "       ", ck_padding(json->size, WIDEST));
	uint64_t size = json->size;
	if (size > CK_SAFETENSORS_MAX_HEADER)
		return ck_fail(err,
		               "a header of %" PRIu64 " bytes would exceed safetensors' limit of 100 MB; "
		               "split the output, or delete metadata",
		               size);
	if (ck_buffer_check(json, err) < 0 || ck_sink_write(packer->sink, &size, sizeof size, err) < 0 ||
	    ck_sink_write_buffer(packer->sink, json, err) < 0)
		return -1;
	return ck_sink_reserve(packer->sink, offset, err);
}

static int start_file(ck_packer *packer, ck_error *err)
{
	safetensors_state *state = packer->state;
	size_t file = state->started++;
	if (packer->split_bytes && ck_shards_open(packer, &state->files, file, err) < 0)
		return -1;
	ck_buffer json = { 0 };
	int status = write_header(packer, file ? state->files.ends[file - 1] : 0, state->files.ends[file], &json, err);
	ck_buffer_free(&json);
	return status;
}

static int begin_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	const safetensors_state *state = packer->state;
	return index == state->files.ends[state->started - 1] ? start_file(packer, err) : 0;
}

static int finish(ck_packer *packer, ck_error *err)
{
	safetensors_state *state = packer->state;
	return packer->split_bytes ? ck_shards_finish(packer, &state->files, err) : 0;
}

static void committed(ck_packer *packer)
{
	const safetensors_state *state = packer->state;
	if (packer->split_bytes)
		ck_shards_remove_stale(packer, &state->files);
}

static void abandon(ck_packer *packer)
{
	const safetensors_state *state = packer->state;
	if (state)
		ck_shards_abandon(&state->files);
}

const ck_writer ck_writer_safetensors = {
	.name = "safetensors",
	.title = "safetensors",
	.splits = true,
	.holds = holds,
	.arrange = arrange,
	.begin = start_file,
	.begin_tensor = begin_tensor,
	.end = finish,
	.committed = committed,
	.abort = abandon,
};
