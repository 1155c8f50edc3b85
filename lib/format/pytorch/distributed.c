/* torch.distributed.checkpoint. Its .metadata is a pickled object with two dicts:
 *
 *     state_dict_metadata   a name: the tensor's size and its chunks, each with offsets and sizes
 *     storage_data          a name and a chunk's offsets: a .distcp file, and a range of it
 *
 * Each range is a whole torch.save of that chunk. A value that is no tensor has one range and no chunks. */
#include "base/bytes.h"
#include "base/text.h"
#include "format/boxes.h"
#include "format/pytorch/torch.h"

typedef struct checkpoint {
	ck_reader *reader;
	ck_arena arena;
	const ck_py *ranges; /* storage_data */
	ck_map places;       /* from what put_key writes to a place in `ranges` */
	ck_buffer key;
	ck_neighbours files;
	size_t steps; /* values that are shared many times over could otherwise take quadratic time */
} checkpoint;

enum { MAX_STEPS = 1 << 24, KEY_BYTES_PER_STEP = 16 };

static ck_py *attribute(const ck_py *object, const char *name)
{
	enum { MAX_ATTRIBUTES = 64 };
	ck_py *state = object && object->kind == CK_PY_OBJECT ? object->items[CK_PY_STATE] : NULL;
	return state && state->kind == CK_PY_DICT && state->count <= 2 * MAX_ATTRIBUTES ? ck_py_get(state, name) : NULL;
}

static int fail_malformed(ck_error *err)
{
	return ck_fail(err, "the distributed checkpoint's metadata is malformed");
}

static int put_key(checkpoint *self, const ck_py *name, const ck_py *offsets, ck_error *err)
{
	uint64_t start[CK_MAX_RANK];
	size_t rank = 0;
	if (!name || name->kind != CK_PY_TEXT ||
	    (offsets && offsets->kind != CK_PY_NONE && !torch_read_sizes(offsets, &rank, start)))
		return fail_malformed(err);
	self->key.size = 0;
	ck_put(&self->key, name->text, name->count + 1);
	ck_put(&self->key, start, rank * sizeof *start);
	self->steps += 1 + self->key.size / KEY_BYTES_PER_STEP;
	if (self->steps > MAX_STEPS)
		return ck_fail(err, "the names of its chunks are over the limit of %d MiB",
		               (MAX_STEPS >> 20) * KEY_BYTES_PER_STEP);
	return ck_buffer_check(&self->key, err);
}

static int index_ranges(checkpoint *self, ck_error *err)
{
	for (size_t i = 0; i < self->ranges->count; i += 2) {
		const ck_py *index = self->ranges->items[i];
		if (put_key(self, attribute(index, "fqn"), attribute(index, "offset"), err) < 0)
			return -1;
		const char *key = ck_copy(&self->arena, self->key.data, self->key.size, err);
		if (!key || ck_map_add(&self->places, key, self->key.size, i + 1, err) < 0)
			return -1;
	}
	return 0;
}

/* Sets `saved` to the bytes of the torch.save. */
static int find_range(checkpoint *self, const ck_py *name, const ck_py *offsets, ck_blob **saved, ck_error *err)
{
	size_t place;
	if (put_key(self, name, offsets, err) < 0)
		return -1;
	if (!ck_map_get(&self->places, self->key.data, self->key.size, &place))
		return ck_fail(err, "the metadata does not say where one of its chunks is stored");
	const ck_py *range = self->ranges->items[place], *path = attribute(range, "relative_path");
	uint64_t offset, length;
	if (!path || path->kind != CK_PY_TEXT || !ck_py_size(attribute(range, "offset"), &offset) ||
	    !ck_py_size(attribute(range, "length"), &length))
		return fail_malformed(err);
	if (ck_py_at(attribute(range, "transform_descriptors"), 0))
		return ck_fail_unreadable(
			err,
			"it was saved through an extension, such as zstd: convert the folder with torch's dcp_to_torch_save");
	ck_blob *file = ck_reader_neighbour(self->reader, &self->files, path->text, err);
	if (!file)
		return -1;
	*saved = ck_blob_slice(self->reader->scope, file, offset, length, err);
	return *saved ? 0 : ck_context(err, "%s", path->text);
}

/* Sets `dtype` to the chunk's. */
static int read_chunk(checkpoint *self, const ck_py *name, const ck_py *chunk, size_t rank, const uint64_t *shape,
                      ck_box *box, ck_dtype *dtype, ck_error *err)
{
	ck_reader *reader = self->reader;
	uint64_t start[CK_MAX_RANK], length[CK_MAX_RANK];
	size_t starts, lengths;
	if (!torch_read_sizes(attribute(chunk, "offsets"), &starts, start) ||
	    !torch_read_sizes(attribute(chunk, "sizes"), &lengths, length) || starts != rank || lengths != rank)
		return fail_malformed(err);
	for (size_t axis = 0; axis < rank; axis++)
		if (length[axis] && !ck_fits(start[axis], length[axis], shape[axis]))
			return ck_fail(err, "one of its chunks lies outside its shape");
	box->start = (uint64_t *)ck_copy(&reader->scope->arena, start, rank * sizeof *start, err);
	box->length = (uint64_t *)ck_copy(&reader->scope->arena, length, rank * sizeof *length, err);
	ck_blob *saved;
	torch_view view;
	if (!box->start || !box->length || find_range(self, name, attribute(chunk, "offsets"), &saved, err) < 0 ||
	    !(box->data = torch_read_saved_tensor(reader, saved, &view, err)))
		return -1;
	if (view.rank != rank || memcmp(view.shape, length, rank * sizeof *length) != 0 ||
	    (*dtype != CK_NO_DTYPE && *dtype != view.type->dtype))
		return ck_fail(err,
		               "a chunk's shape or type is not what the metadata says (files of different saves?)");
	*dtype = view.type->dtype;
	return 0;
}

static int add_tensor(checkpoint *self, const ck_py *name, const char *listed, const ck_py *entry, ck_error *err)
{
	ck_reader *reader = self->reader;
	const ck_py *chunks = attribute(entry, "chunks");
	uint64_t shape[CK_MAX_RANK];
	size_t rank;
	if (!ck_py_at(chunks, 0) || !torch_read_sizes(attribute(entry, "size"), &rank, shape))
		return fail_malformed(err);
	if (chunks->count > CK_MAX_BOXES)
		return ck_fail(err, "tensor '%s': its chunks are over the limit of %d", listed, CK_MAX_BOXES);
	ck_box *boxes = ck_alloc(&reader->scope->arena, chunks->count, sizeof *boxes, err);
	if (!boxes)
		return -1;
	ck_dtype dtype = CK_NO_DTYPE;
	for (size_t i = 0; i < chunks->count; i++)
		if (read_chunk(self, name, chunks->items[i], rank, shape, &boxes[i], &dtype, err) < 0)
			return ck_reader_add_opaque(reader, listed, strlen(listed), rank, shape, err);
	ck_tensor *tensor = ck_reader_add(reader, listed, strlen(listed), dtype, rank, shape, err);
	if (!tensor)
		return -1;
	bool whole = chunks->count == 1 && boxes->data->size == tensor->bytes;
	tensor->data = whole ? boxes->data : ck_boxes_assemble(reader->scope, tensor, boxes, chunks->count, err);
	return tensor->data ? 0 : ck_context(err, "tensor '%s'", listed);
}

/* Such as a step count, or an object with tensors inside it. */
static int add_other(checkpoint *self, const ck_py *name, const char *listed, ck_error *err)
{
	ck_blob *saved;
	const char *prefix = ck_print(&self->arena, err, "%s.", listed);
	if (!prefix || find_range(self, name, NULL, &saved, err) < 0)
		return ck_reader_add_opaque(self->reader, listed, strlen(listed), 0, NULL, err);
	return torch_read_saved(self->reader, saved, prefix, err) < 0 ? ck_context(err, "entry '%s'", listed) : 0;
}

/* As in any PyTorch file, names are relative to the key. NULL for a name outside it. */
static const char *name_within(const ck_reader *reader, const char *name)
{
	const char *key = reader->options->key;
	if (!key || !*key || strcmp(key, ".") == 0 || strcmp(key, name) == 0)
		return name;
	return ck_starts_with(name, key) && name[strlen(key)] == '.' ? name + strlen(key) + 1 : NULL;
}

static int read_entries(checkpoint *self, const ck_py *entries, ck_error *err)
{
	if (!entries || !self->ranges)
		return fail_malformed(err);
	if (index_ranges(self, err) < 0)
		return -1;
	for (size_t i = 0; i < entries->count; i += 2) {
		const ck_py *name = entries->items[i], *entry = entries->items[i + 1];
		if (name->kind != CK_PY_TEXT)
			return fail_malformed(err);
		const char *listed = name_within(self->reader, name->text);
		if (listed && (attribute(entry, "chunks") ? add_tensor(self, name, listed, entry, err)
		                                          : add_other(self, name, listed, err)) < 0)
			return -1;
	}
	const char *key = self->reader->options->key;
	if (self->reader->manifest->count)
		return 0;
	return key ? ck_fail(err, "no tensor's name starts with the key '%s'", key) : ck_fail(err, "found no tensors");
}

int torch_read_distributed(ck_reader *reader, const ck_py *metadata, ck_error *err)
{
	checkpoint self = { .reader = reader, .ranges = ck_py_dict(attribute(metadata, "storage_data")) };
	reader->used_key = true;
	int status = read_entries(&self, ck_py_dict(attribute(metadata, "state_dict_metadata")), err);
	ck_arena_free(&self.arena);
	ck_map_free(&self.places);
	ck_buffer_free(&self.key);
	ck_neighbours_free(&self.files);
	return status;
}
