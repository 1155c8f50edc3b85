#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "format/formats.h"
#include "format/gguf/gguf.h"
#include "format/shard_name.h"

typedef struct gguf_state {
	uint64_t alignment;
	const size_t *ends; /* of each file's tensors */
	size_t files;       /* 0 unless split */
	size_t file;        /* how many have been started */
	size_t end;         /* the index past the current file's last tensor */
} gguf_state;

static bool holds(ck_dtype dtype)
{
	return ck_dtype_ggml_number(dtype) >= 0;
}

static void put_string(ck_buffer *out, const char *text)
{
	ck_put_uint(out, strlen(text), 8);
	ck_put_text(out, text);
}

static void put_number(ck_buffer *out, const char *key, ck_value_type type, uint64_t number)
{
	put_string(out, key);
	ck_put_uint(out, (uint64_t)type, 4);
	ck_put_uint(out, number, ck_value_width(type));
}

static uint64_t padded_bytes(const gguf_state *state, const ck_tensor *tensor)
{
	return tensor->bytes + ck_padding(tensor->bytes, state->alignment);
}

static int write_out(ck_packer *packer, ck_buffer *text, ck_error *err)
{
	int status = ck_sink_write_buffer(packer->sink, text, err);
	text->size = 0;
	return status;
}

/* The model's metadata goes in the first file alone; each of the others needs only the alignment. */
static int write_keys(ck_packer *packer, size_t tensors, ck_buffer *text, ck_error *err)
{
	const gguf_state *state = packer->state;
	const ck_meta *meta = &packer->manifest->meta;
	size_t keys = state->file ? 0 : ck_meta_count(meta);
	bool has_split_keys =
		state->files > (packer->split_ends ? 1 : 0); /* llama-quantize writes no split.* keys in a lone file */
	bool repeat_alignment = state->file && state->alignment != CK_GGUF_DEFAULT_ALIGNMENT;
	ck_put_text(text, CK_GGUF_MAGIC);
	ck_put_uint(text, CK_GGUF_VERSION, 4);
	ck_put_uint(text, tensors, 8);
	ck_put_uint(text, keys + repeat_alignment + (has_split_keys ? 3 : 0), 8);
	for (size_t i = 0; i < keys; i++) {
		ck_value value = ck_meta_value(meta, i);
		put_string(text, ck_meta_key(meta, i));
		ck_put_uint(text, (uint64_t)value.type, 4);
		if (write_out(packer, text, err) < 0 || ck_sink_write(packer->sink, value.data, value.size, err) < 0)
			return -1;
	}
	if (repeat_alignment)
		put_number(text, CK_GGUF_ALIGNMENT, CK_VALUE_U32, state->alignment);
	if (has_split_keys) {
		put_number(text, CK_GGUF_SPLIT_NO, CK_VALUE_U16, state->file);
		/* llama-quantize and llama-gguf-split write the last two split.* keys in opposite orders. */
		if (packer->split_ends)
			put_number(text, CK_GGUF_SPLIT_COUNT, CK_VALUE_U16, state->files);
		put_number(text, CK_GGUF_SPLIT_TENSORS, CK_VALUE_I32, packer->manifest->count);
		if (!packer->split_ends)
			put_number(text, CK_GGUF_SPLIT_COUNT, CK_VALUE_U16, state->files);
	}
	return write_out(packer, text, err);
}

static int write_header(ck_packer *packer, size_t first, ck_buffer *text, ck_error *err)
{
	const gguf_state *state = packer->state;
	uint64_t start = ck_sink_offset(packer->sink), offset = 0;
	if (write_keys(packer, state->end - first, text, err) < 0)
		return -1;
	for (size_t i = first; i < state->end; i++) {
		const ck_tensor *tensor = packer->manifest->tensors[i];
		put_string(text, tensor->name);
		ck_put_uint(text, tensor->rank, 4);
		for (size_t axis = tensor->rank; axis--;)
			ck_put_uint(text, tensor->shape[axis], 8);
		ck_put_uint(text, (uint64_t)ck_dtype_ggml_number(tensor->dtype), 4);
		ck_put_uint(text, offset, 8);
		offset += padded_bytes(state, tensor);
		if (write_out(packer, text, err) < 0)
			return -1;
	}
	if (ck_sink_zeros(packer->sink, ck_padding(ck_sink_offset(packer->sink) - start, state->alignment), err) < 0)
		return -1;
	return ck_sink_reserve(packer->sink, offset, err);
}

static size_t stem_length(const char *path)
{
	return strlen(path) - (ck_ends_with(path, ".gguf") ? strlen(".gguf") : 0);
}

/* Whether `name` is a file of an earlier split of `leaf` into another number of files. */
static bool is_superseded(const char *name, const char *leaf, size_t files)
{
	ck_shard_name shard;
	const size_t stem = stem_length(leaf);
	if (strcmp(name, leaf) == 0)
		return files > 0;
	return ck_shard_name_parse(name, &shard) && shard.start == stem + 1 && memcmp(name, leaf, stem) == 0 &&
	       strcmp(shard.rest, ".gguf") == 0 && shard.count != files;
}

/* Removes the files of such earlier splits; or, before any work, checks that none is write-protected. */
static int sweep_superseded(ck_packer *packer, bool removing, ck_error *err)
{
	const gguf_state *state = packer->state;
	const char *slash = strrchr(packer->path, '/'), *leaf = slash ? slash + 1 : packer->path;
	const char *folder = ck_print(&packer->scope->arena, err, "%.*s.", (int)(leaf - packer->path), packer->path);
	DIR *listing = folder ? opendir(folder) : NULL;
	int status = folder ? 0 : -1;
	for (const struct dirent *found; status == 0 && listing && (found = readdir(listing));) {
		if (!is_superseded(found->d_name, leaf, state->files))
			continue;
		packer->supersedes = true;
		if (removing ? unlinkat(dirfd(listing), found->d_name, 0) < 0
		             : faccessat(dirfd(listing), found->d_name, W_OK, AT_EACCESS) < 0 && errno != ENOENT)
			status = ck_fail_errno(err, "%s: cannot remove the earlier %s", packer->path, found->d_name);
	}
	if (listing)
		closedir(listing);
	return status;
}

static void committed(ck_packer *packer)
{
	ck_error err;
	if (packer->supersedes && sweep_superseded(packer, true, &err) < 0)
		ck_scope_note(packer->scope, err.message);
}

static int open_part(ck_packer *packer, ck_error *err)
{
	const gguf_state *state = packer->state;
	if (!state->files)
		return ck_packer_next_file(packer, packer->path, err);
	const char *path = ck_print(&packer->scope->arena, err, "%.*s-%05zu-of-%05zu.gguf",
	                            (int)stem_length(packer->path), packer->path, state->file + 1, state->files);
	return path ? ck_packer_next_file(packer, path, err) : -1;
}

static int start_file(ck_packer *packer, ck_error *err)
{
	gguf_state *state = packer->state;
	size_t first = state->end;
	state->end = state->files ? state->ends[state->file] : packer->manifest->count;
	if (ck_packer_splits(packer) && open_part(packer, err) < 0)
		return -1;
	ck_buffer text = { 0 };
	int status = write_header(packer, first, &text, err);
	ck_buffer_free(&text);
	state->file++;
	return status;
}

static int arrange(ck_packer *packer, ck_error *err)
{
	gguf_state *state = packer->state = ck_alloc(&packer->scope->arena, 1, sizeof *state, err);
	ck_meta *meta = &packer->manifest->meta;
	if (!state || ck_gguf_alignment(meta, &state->alignment, err) < 0)
		return -1;
	ck_gguf_drop_split_keys(meta);
	ck_meta_remove(meta, CK_GGUF_KEEP_FP8);
	if (ck_meta_get(meta, CK_GGUF_ALIGNMENT).type == CK_VALUE_NONE)
		return 0;
	return ck_meta_set_uint(meta, CK_GGUF_ALIGNMENT, CK_VALUE_U32, state->alignment, err); /* ggml takes no other */
}

static uint64_t tensor_overhead(const ck_packer *packer, const ck_tensor *tensor)
{
	return 8 + strlen(tensor->name) + 4 + 8 * tensor->rank + 4 + 8 + padded_bytes(packer->state, tensor) -
	       tensor->bytes;
}

static uint64_t key_bytes(const char *key, uint64_t value_bytes)
{
	return 8 + strlen(key) + 4 + value_bytes;
}

static ck_overhead overhead_of(const ck_packer *packer)
{
	const gguf_state *state = packer->state;
	const ck_meta *meta = &packer->manifest->meta;
	const uint64_t shared = 24 + key_bytes(CK_GGUF_SPLIT_NO, 2) + key_bytes(CK_GGUF_SPLIT_TENSORS, 4) +
	                        key_bytes(CK_GGUF_SPLIT_COUNT, 2) + state->alignment - 1;
	ck_overhead overhead = { shared, shared + key_bytes(CK_GGUF_ALIGNMENT, 4), tensor_overhead };
	for (size_t i = 0; i < ck_meta_count(meta); i++)
		overhead.first_file += key_bytes(ck_meta_key(meta, i), ck_meta_value(meta, i).size);
	return overhead;
}

static int begin(ck_packer *packer, ck_error *err)
{
	gguf_state *state = packer->state;
	if (!ck_packer_splits(packer))
		return start_file(packer, err);
	if (ck_ends_with(packer->path, "/"))
		return ck_fail_usage(err, "%s: the parts of a split GGUF need a name, such as %smodel.gguf",
		                     packer->path, packer->path);
	state->files = packer->split_files;
	state->ends = packer->split_ends ? packer->split_ends
	                                 : ck_packer_split(packer, overhead_of(packer), &state->files, err);
	if (!state->ends)
		return -1;
	if (state->ends[state->files - 1] != packer->manifest->count)
		return ck_fail(err, "the files are to hold %zu tensors, but there are %zu",
		               state->ends[state->files - 1], packer->manifest->count);
	if (state->files > CK_GGUF_MAX_FILES)
		return ck_fail(err, "%zu files exceed GGUF's limit of %d; split at a larger size", state->files,
		               CK_GGUF_MAX_FILES);
	if (packer->split_if_needed && state->files == 1)
		state->files = 0;
	if (packer->split_if_needed && sweep_superseded(packer, false, err) < 0)
		return -1;
	return start_file(packer, err);
}

static int begin_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	const gguf_state *state = packer->state;
	while (index == state->end && state->file < state->files)
		if (start_file(packer, err) < 0)
			return -1;
	return 0;
}

/* The last files may be empty. */
static int finish(ck_packer *packer, ck_error *err)
{
	return begin_tensor(packer, packer->manifest->count, err);
}

static int end_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	const gguf_state *state = packer->state;
	return ck_sink_zeros(packer->sink, ck_padding(packer->manifest->tensors[index]->bytes, state->alignment), err);
}

const ck_writer ck_writer_gguf = {
	.name = "gguf",
	.title = "GGUF",
	.splits = true,
	.holds = holds,
	.arrange = arrange,
	.begin = begin,
	.begin_tensor = begin_tensor,
	.end_tensor = end_tensor,
	.end = finish,
	.committed = committed,
};
