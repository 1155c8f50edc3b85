/* The layout of torch.save before PyTorch 1.6. It has five pickles: a magic number, a version, facts about the system,
 * the object, and a list of storage keys. The storages follow in that order, each after its count of elements, and are
 * little-endian whatever the system. */
#include <inttypes.h>

#include "base/bytes.h"
#include "format/formats.h"
#include "format/pytorch/torch.h"

enum { LAYOUT_VERSION = 1001, MAGIC_WITHIN = 32, COUNT_BYTES = 8 };
enum { MAGIC, VERSION, SYSTEM, ROOT, KEYS, PICKLES };

typedef struct legacy {
	torch_file file;
	ck_scanner in;
	ck_buffer storages; /* of torch_storage */
	ck_map keys;        /* to places in `storages` and `blobs` */
	ck_blob **blobs;
} legacy;

static bool has_magic(const uint8_t *head, size_t size)
{
	static const char binary[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19",
			  text[] = "L119547037146038801333356L";
	size = ck_min(size, MAGIC_WITHIN);
	return memmem(head, size, binary, strlen(binary)) || memmem(head, size, text, strlen(text));
}

static bool recognises(const ck_probe *probe)
{
	return has_magic(probe->head, probe->size) || torch_tar_recognises(probe->head, probe->size);
}

static ck_blob *find_storage(torch_file *file, const torch_storage *storage, ck_error *err)
{
	legacy *self = (legacy *)file;
	size_t index;
	if (ck_map_get(&self->keys, storage->key, strlen(storage->key), &index) && self->blobs[index])
		return self->blobs[index];
	ck_fail(err, "its storage '%s' is missing from the file", storage->key);
	return NULL;
}

static int index_storages(legacy *self, ck_error *err)
{
	if (torch_list_storages(&self->file, &self->storages, err) < 0)
		return -1;
	const torch_storage *storages = (const torch_storage *)self->storages.data;
	size_t count = self->storages.size / sizeof *storages;
	if (ck_map_reserve(&self->keys, count, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (ck_map_add(&self->keys, storages[i].key, strlen(storages[i].key), i, err) < 0)
			return -1;
	self->blobs = (ck_blob **)ck_alloc(&self->file.pickles.arena, count, sizeof *self->blobs, err);
	return self->blobs ? 0 : -1;
}

static int check_length(const legacy *self, ck_error *err)
{
	const torch_storage *storages = (const torch_storage *)self->storages.data;
	uint64_t size = self->in.offset;
	for (size_t i = 0; i < self->storages.size / sizeof *storages; i++)
		if (!ck_add(size, storages[i].bytes, &size) || !ck_add(size, COUNT_BYTES, &size))
			return ck_fail(err, "the sizes of the storages overflow");
	return ck_check_complete(self->in.blob, size, err);
}

static int place_storage(legacy *self, const ck_py *key, uint64_t *offset, ck_error *err)
{
	size_t index;
	if (key->kind != CK_PY_TEXT || !ck_map_get(&self->keys, key->text, key->count, &index) || self->blobs[index])
		return ck_fail(err, "the list of storages does not match the pickle (corrupt?)");
	const torch_storage *storage = (const torch_storage *)self->storages.data + index;
	uint64_t count, expected = storage->bytes / storage->type->width;
	if (ck_blob_read(self->in.blob, *offset, COUNT_BYTES, &count, NULL, err) < 0)
		return -1;
	if (count != expected)
		return ck_fail(err,
		               "storage '%s' has %" PRIu64 " elements, where the pickle says %" PRIu64 " (corrupt?)",
		               storage->key, count, expected);
	self->blobs[index] =
		ck_blob_slice(self->file.reader->scope, self->in.blob, *offset + COUNT_BYTES, storage->bytes, err);
	*offset += COUNT_BYTES + storage->bytes;
	return self->blobs[index] ? 0 : -1;
}

static int read_contents(legacy *self, ck_error *err)
{
	ck_py *pickles[PICKLES], *key;
	for (size_t i = 0; i < PICKLES; i++)
		if (!(pickles[i] = ck_pickle_read(&self->file.pickles, &self->in, err)))
			return -1;
	uint64_t version = 0, offset = self->in.offset;
	if (!ck_py_size(pickles[VERSION], &version) || version != LAYOUT_VERSION)
		return ck_fail(err, "unknown version %" PRIu64 " of PyTorch's legacy layout", version);
	if (index_storages(self, err) < 0 || check_length(self, err) < 0)
		return -1;
	for (size_t i = 0; (key = ck_py_at(pickles[KEYS], i)); i++)
		if (place_storage(self, key, &offset, err) < 0)
			return -1;
	ck_reader *reader = self->file.reader;
	uint8_t next[MAGIC_WITHIN];
	if (ck_fits(offset, sizeof next, reader->file->size) &&
	    ck_blob_read(reader->file, offset, sizeof next, next, NULL, err) == 0 && has_magic(next, sizeof next))
		ck_note(reader->scope, "%s: left out another checkpoint, which starts at byte %" PRIu64, reader->name,
		        offset);
	return torch_flatten(&self->file, pickles[ROOT], reader->options->key, err);
}

ck_blob *torch_embedded_storage(torch_file *file, ck_py *bytes, torch_storage *storage, ck_error *err)
{
	ck_scope *scope = file->reader->scope;
	if (!ck_py_has_bytes(bytes)) {
		ck_fail(err, "its storage is malformed");
		return NULL;
	}
	ck_scanner in = { .blob = ck_py_blob(scope, bytes, CK_PY_ANY_SIZE, err) };
	ck_py *pickles[PICKLES];
	size_t count = 0;
	while (in.blob && count < PICKLES && (pickles[count] = ck_pickle_read(&file->pickles, &in, err)))
		count++;
	ck_scanner_free(&in);
	int found = count == PICKLES ? torch_parse_storage(file, pickles[ROOT], storage, err) : -1;
	if (!found)
		ck_fail(err, "its storage is malformed");
	return found > 0 ? ck_blob_slice(scope, in.blob, in.offset + COUNT_BYTES, storage->bytes, err) : NULL;
}

static int read_legacy(ck_reader *reader, ck_error *err)
{
	uint8_t head[CK_PROBE_BYTES];
	size_t size = ck_min(reader->file->size, sizeof head);
	if (ck_blob_read(reader->file, 0, size, head, NULL, err) < 0)
		return -1;
	if (torch_tar_recognises(head, size))
		return torch_tar_read(reader, err);
	legacy self = { .file = { .reader = reader, .find_storage = find_storage }, .in = { .blob = reader->file } };
	int status = read_contents(&self, err);
	ck_map_free(&self.keys);
	ck_buffer_free(&self.storages);
	ck_scanner_free(&self.in);
	ck_pickles_free(&self.file.pickles);
	return status;
}

const ck_format ck_format_pytorch_legacy = { .name = "pytorch_legacy", .recognises = recognises, .read = read_legacy };
