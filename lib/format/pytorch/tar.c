/* The first layout of torch.save, in which many early torchvision weights are still served: a tar file with the
 * members "storages", "tensors" and "pickle". The first two are tables: a pickled count, then for each entry a pickled
 * tuple that starts with its key, and binary data. A persistent id in "pickle" is one of those keys. */
#include <stdlib.h>

#include "base/bytes.h"
#include "format/pytorch/torch.h"

enum { BLOCK_BYTES = 512, SIZE_AT = 124, SIZE_BYTES = 12, MAGIC_AT = 257, MAX_ENTRIES = 1 << 20, MAX_DIGITS = 20 };
enum { STORAGES, TENSORS, PICKLE, MEMBERS };

typedef struct tar {
	torch_file file;
	ck_scanner members[MEMBERS];
	ck_map keys;     /* from an int64_t to a place in `views` */
	ck_buffer views; /* of torch_view; a storage is one with a single axis */
} tar;

/* "sys_info" comes first, perhaps after a pax header. */
bool torch_tar_recognises(const uint8_t *head, size_t size)
{
	for (size_t at = 0; at + BLOCK_BYTES <= size && at <= 2 * BLOCK_BYTES; at += BLOCK_BYTES)
		if (memcmp(head + at + MAGIC_AT, "ustar", 5) == 0 &&
		    memcmp(head + at, "sys_info", sizeof "sys_info") == 0)
			return true;
	return false;
}

static int find_members(tar *self, ck_error *err)
{
	static const char names[MEMBERS][10] = { "storages", "tensors", "pickle" };
	ck_reader *reader = self->file.reader;
	char header[BLOCK_BYTES];
	for (uint64_t offset = 0, found = 0; found != (1 << MEMBERS) - 1;) {
		if (ck_blob_read(reader->file, offset, sizeof header, header, NULL, err) < 0)
			return -1;
		if (!header[0])
			return ck_fail(err, "the tar file lacks one of the members 'storages', 'tensors' and 'pickle'");
		header[SIZE_AT + SIZE_BYTES] = '\0';
		uint64_t size = strtoull(header + SIZE_AT, NULL, 8);
		offset += BLOCK_BYTES;
		if (ck_blob_check_range(reader->file, offset, size, err) < 0)
			return ck_context(err, "member '%.100s'", header);
		for (size_t i = 0; i < MEMBERS; i++) {
			if (strcmp(header, names[i]) != 0)
				continue;
			if (!(self->members[i].blob = ck_blob_slice(reader->scope, reader->file, offset, size, err)))
				return -1;
			found |= 1U << i;
		}
		offset += size + ck_padding(size, BLOCK_BYTES);
	}
	return 0;
}

static int malformed(ck_error *err)
{
	return ck_fail(err, "the tables of storages and tensors are malformed");
}

static int add_view(tar *self, const ck_py *key, const torch_view *view, ck_error *err)
{
	size_t index = self->views.size / sizeof *view;
	if (!key || key->kind != CK_PY_INT)
		return malformed(err);
	if (index == MAX_ENTRIES)
		return ck_fail(err, "over the limit of %d storages and tensors in the tar layout", MAX_ENTRIES);
	ck_put(&self->views, view, sizeof *view);
	if (ck_buffer_check(&self->views, err) < 0)
		return -1;
	return ck_map_add(&self->keys, &key->integer, sizeof key->integer, index, err) < 0 ? -1 : 0;
}

/* The key is a number in the tables, and its digits in a persistent id. */
static int find_view(torch_file *file, const ck_py *id, torch_view *view, ck_error *err)
{
	tar *self = (tar *)file;
	if (!id || (id->kind != CK_PY_INT && (id->kind != CK_PY_TEXT || id->count > MAX_DIGITS)))
		return malformed(err);
	int64_t key = id->kind == CK_PY_INT ? id->integer : strtoll(id->text, NULL, 10);
	size_t index;
	if (!ck_map_get(&self->keys, &key, sizeof key, &index))
		return ck_fail(err, "its data is missing from the file");
	*view = ((const torch_view *)self->views.data)[index];
	return 0;
}

/* Narrows a view of a storage to `count` elements from `first`. */
static int narrow(tar *self, torch_view *view, uint64_t first, uint64_t count, ck_error *err)
{
	uint64_t offset, size;
	if (!ck_mul(first, view->type->width, &offset) || !ck_mul(count, view->type->width, &size))
		return malformed(err);
	view->shape[0] = count;
	view->storage = ck_blob_slice(self->file.reader->scope, view->storage, offset, size, err);
	return view->storage ? 0 : -1;
}

/* (key, device, class), a count of elements, and the elements. */
static int read_storage(tar *self, ck_scanner *in, const ck_py *entry, ck_error *err)
{
	const ck_py *class = ck_py_at(entry, 2);
	torch_view view = { .rank = 1, .strides = { 1 } };
	uint64_t count;
	if (!class || class->kind != CK_PY_GLOBAL || !(view.type = torch_type_of_storage(class->text)))
		return malformed(err);
	if (ck_scan_uint(in, 8, &count, err) < 0)
		return -1;
	view.storage = ck_blob_slice(self->file.reader->scope, in->blob, in->offset, ck_scan_left(in), err);
	if (!view.storage || narrow(self, &view, 0, count, err) < 0)
		return -1;
	in->offset += view.storage->size;
	return add_view(self, ck_py_at(entry, 0), &view, err);
}

/* After the storages comes one pickled list of (key, key of the whole, first, count). */
static int read_storage_parts(tar *self, ck_error *err)
{
	const ck_py *parts = ck_pickle_read(&self->file.pickles, &self->members[STORAGES], err), *part;
	for (size_t i = 0; (part = ck_py_at(parts, i)); i++) {
		torch_view view;
		uint64_t first, count;
		if (!ck_py_size(ck_py_at(part, 2), &first) || !ck_py_size(ck_py_at(part, 3), &count))
			return malformed(err);
		if (find_view(&self->file, ck_py_at(part, 1), &view, err) < 0 ||
		    narrow(self, &view, first, count, err) < 0 || add_view(self, ck_py_at(part, 0), &view, err) < 0)
			return -1;
	}
	return parts ? 0 : -1;
}

/* (key, key of the storage, class), then in 8 bytes each: the rank, the shape, the strides and the offset. */
static int read_tensor(tar *self, ck_scanner *in, const ck_py *entry, ck_error *err)
{
	torch_view view;
	uint64_t rank;
	if (find_view(&self->file, ck_py_at(entry, 1), &view, err) < 0 || ck_scan_uint(in, 8, &rank, err) < 0)
		return -1;
	view.rank = (uint32_t)rank; /* the upper half is not set */
	if (view.rank > CK_MAX_RANK)
		return malformed(err);
	const uint8_t *numbers = ck_scan(in, 16 * view.rank + 8, err);
	if (!numbers)
		return -1;
	memcpy(view.shape, numbers, 8 * view.rank);
	memcpy(view.strides, numbers + 8 * view.rank, 8 * view.rank);
	view.first = ck_load64(numbers + 16 * view.rank);
	/* There were no scalars yet: no axes meant no elements. */
	if (!view.rank)
		view = (torch_view){ .storage = view.storage, .type = view.type, .rank = 1 };
	return add_view(self, ck_py_at(entry, 0), &view, err);
}

static int read_table(tar *self, size_t member, ck_error *err)
{
	ck_scanner *in = &self->members[member];
	const ck_py *entry = ck_pickle_read(&self->file.pickles, in, err);
	uint64_t count;
	if (!ck_py_size(entry, &count))
		return entry ? malformed(err) : -1;
	for (uint64_t i = 0; i < count; i++)
		if (!(entry = ck_pickle_read(&self->file.pickles, in, err)) ||
		    (member == STORAGES ? read_storage : read_tensor)(self, in, entry, err) < 0)
			return -1;
	return 0;
}

int torch_tar_read(ck_reader *reader, ck_error *err)
{
	tar self = { .file = { .reader = reader, .find_view = find_view } };
	ck_py *root = NULL;
	if (find_members(&self, err) == 0 && read_table(&self, STORAGES, err) == 0 &&
	    read_storage_parts(&self, err) == 0 && read_table(&self, TENSORS, err) == 0)
		root = ck_pickle_read(&self.file.pickles, &self.members[PICKLE], err);
	int status = root ? torch_flatten(&self.file, root, reader->options->key, err) : -1;
	for (size_t i = 0; i < MEMBERS; i++)
		ck_scanner_free(&self.members[i]);
	ck_map_free(&self.keys);
	ck_buffer_free(&self.views);
	ck_pickles_free(&self.file.pickles);
	return status;
}
