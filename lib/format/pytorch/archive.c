/* The zip layout, of torch.save since PyTorch 1.6 and of TorchScript: one folder that holds data.pkl, and each
 * storage as data/KEY. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/zip_layout.h"
#include "format/formats.h"
#include "format/pytorch/script.h"

static const char pickle_name[] = "data.pkl";

typedef struct archive {
	torch_file file;
	ck_blob *bytes;
	ck_zip zip;
	torch_script script;
	const char *folder;
	const char *storage_folder; /* within `folder` */
	ck_blob **storages;         /* by member, so that tensors that share one share its blob */
	ck_buffer path;
	size_t next_member;
} archive;

static bool is_pickle(const char *name, size_t size)
{
	size_t length = strlen(pickle_name);
	return size >= length && memcmp(name + size - length, pickle_name, length) == 0 &&
	       (size == length || name[size - length - 1] == '/');
}

/* PyTorch writes data.pkl first, except in TorchScript, so the directory is rarely needed. */
static bool starts_with_pickle(const uint8_t *head, size_t size)
{
	return size >= ZIP_LOCAL_BYTES && ck_load16(head + 26) <= size - ZIP_LOCAL_BYTES &&
	       is_pickle((const char *)head + ZIP_LOCAL_BYTES, ck_load16(head + 26));
}

static bool recognises(const ck_probe *probe)
{
	if (!ck_zip_recognises(probe->head, probe->size))
		return false;
	if (starts_with_pickle(probe->head, probe->size))
		return true;
	ck_zip zip;
	ck_error ignored;
	bool found = false;
	if (ck_zip_open(&zip, probe->file, &ignored) == 0)
		for (size_t i = 0; i < zip.count && !found; i++)
			found = is_pickle(zip.members[i].name, zip.members[i].name_size);
	ck_zip_close(&zip);
	return found;
}

/* Leaves the member's whole name in `path`. */
static const ck_zip_member *find_member(archive *self, const char *folder, const char *name)
{
	self->path.size = 0;
	ck_put_text(&self->path, self->folder);
	ck_put_text(&self->path, folder);
	ck_put_text(&self->path, name);
	const char *path = ck_buffer_text(&self->path);
	/* Storages mostly come in the order of their use, which spares a large table's cache misses. */
	const ck_zip_member *member = &self->zip.members[self->next_member];
	if (self->next_member == self->zip.count || member->name_size != self->path.size ||
	    strcmp(member->name, path) != 0)
		member = ck_zip_find(&self->zip, path);
	if (member)
		self->next_member = (size_t)(member - self->zip.members) + 1;
	return member;
}

static ck_blob *find_storage(torch_file *file, const torch_storage *storage, ck_error *err)
{
	archive *self = (archive *)file;
	ck_reader *reader = file->reader;
	const ck_zip_member *member = find_member(self, self->storage_folder, storage->key);
	if (!member) {
		ck_fail(err, "its storage '%s' is missing from the archive", ck_buffer_text(&self->path));
		return NULL;
	}
	if (member->size < storage->bytes) {
		ck_fail(err, "its storage '%s' should have %" PRIu64 " bytes, but has only %" PRIu64, member->name,
		        storage->bytes, member->size);
		return NULL;
	}
	ck_blob **blob = &self->storages[member - self->zip.members];
	if (!*blob)
		*blob = ck_zip_blob(&self->zip, member, reader->options->verify, reader->scope, reader->name, err);
	return *blob;
}

static const torch_script_class *find_class(torch_file *file, const char *name, ck_error *err)
{
	return torch_script_find(&((archive *)file)->script, name, err);
}

static int find_folder(archive *self, ck_error *err)
{
	const ck_zip_member *found = NULL;
	for (const ck_zip_member *member = self->zip.members; member < self->zip.members + self->zip.count; member++) {
		/* TorchScript can carry any file under extra/. */
		if (!is_pickle(member->name, member->name_size) || (found && strstr(member->name, "/extra/")))
			continue;
		if (found && !strstr(found->name, "/extra/"))
			return ck_fail(err, "the archive holds more than one checkpoint: '%s' and '%s'", found->name,
			               member->name);
		found = member;
	}
	if (!found)
		return ck_fail(err, "the zip directory is damaged: it does not list %s", pickle_name);
	self->folder = ck_copy(&self->zip.arena, found->name, found->name_size - strlen(pickle_name), err);
	return self->folder ? 0 : -1;
}

static int read_byte_order(archive *self, ck_error *err)
{
	const ck_zip_member *member = find_member(self, "", "byteorder");
	if (!member)
		return 0;
	self->path.size = 0;
	if (ck_zip_read(&self->zip, member, sizeof "little", &self->path, err) < 0)
		return -1;
	return torch_set_byte_order(&self->file, ck_buffer_text(&self->path), err);
}

/* A pickle passes through ck anyway, so its CRC is always checked. */
static ck_py *read_pickle(archive *self, const char *name, ck_error *err)
{
	const ck_zip_member *member = find_member(self, "", name);
	if (!member) {
		ck_fail(err, "member '%s' is missing from the archive", ck_buffer_text(&self->path));
		return NULL;
	}
	ck_scanner in = { .blob = ck_zip_blob(&self->zip, member, true, self->file.reader->scope, NULL, err) };
	ck_py *root = in.blob ? ck_pickle_read(&self->file.pickles, &in, err) : NULL;
	if (root && ck_blob_settle(in.blob, err) < 0)
		root = NULL;
	if (in.blob && !root)
		ck_context(err, "member '%s'", member->name);
	ck_scanner_free(&in);
	return root;
}

/* Tracing and freezing turn tensors into constants of the code, which calls them CONSTANTS.c0 and so on. */
static size_t count_constants(archive *self)
{
	size_t count = 0;
	find_member(self, "constants/", "");
	for (size_t i = 0; i < self->zip.count; i++)
		count += self->zip.members[i].name_size > self->path.size &&
		         ck_starts_with(self->zip.members[i].name, ck_buffer_text(&self->path));
	return count;
}

static int read_script(archive *self, ck_error *err)
{
	ck_reader *reader = self->file.reader;
	const ck_read_options *options = reader->options;
	self->script = (torch_script){ .zip = &self->zip, .folder = self->folder };
	self->file.find_class = find_class;
	bool wants_constants = options->key && strcmp(options->key, "CONSTANTS") == 0;
	size_t constants = options->key ? 0 : count_constants(self);
	if (wants_constants)
		self->storage_folder = "constants/";
	ck_py *root = read_pickle(self, wants_constants ? "constants.pkl" : pickle_name, err);
	if (!root)
		return -1;
	if (torch_flatten(&self->file, root, wants_constants ? "." : options->key, err) < 0)
		return constants && !reader->manifest->count
		               ? ck_context(err, "a frozen model? (--key CONSTANTS reads the constants of its code)")
		               : -1;
	if (constants)
		ck_note(reader->scope, "%s: left out %zu constant%s of the TorchScript code (see --key CONSTANTS)",
		        reader->name, constants, ck_plural(constants));
	return 0;
}

/* The directory is gone, but a pickle that comes first and is whole still tells how much should follow. */
static int explain_truncation(archive *self, ck_error *err)
{
	ck_scanner in = { .blob = self->bytes };
	ck_error ignored;
	const uint8_t *header = ck_scan(&in, ZIP_LOCAL_BYTES, &ignored);
	if (header)
		in.offset += (uint64_t)ck_load16(header + 26) + ck_load16(header + 28);
	uint64_t bytes = 0;
	ck_buffer storages = { 0 };
	if (ck_pickle_read(&self->file.pickles, &in, &ignored) &&
	    torch_list_storages(&self->file, &storages, &ignored) == 0)
		for (size_t i = 0; i < storages.size / sizeof(torch_storage); i++)
			bytes += ck_min(((torch_storage *)storages.data)[i].bytes, CK_MAX_BYTES);
	if (bytes > ck_scan_left(&in))
		ck_fail(err,
		        "truncated: the file ends after %" PRIu64 " bytes, and at least %" PRIu64 " more are missing",
		        in.blob->size, bytes - ck_scan_left(&in));
	ck_buffer_free(&storages);
	ck_scanner_free(&in);
	return -1;
}

static int open_archive(archive *self, ck_reader *reader, ck_blob *bytes, ck_error *err)
{
	*self = (archive){ .file = { .reader = reader, .find_storage = find_storage },
		           .bytes = bytes,
		           .storage_folder = "data/" };
	if (ck_zip_open(&self->zip, bytes, err) < 0)
		return explain_truncation(self, err);
	ck_zip_prefetch_headers(&self->zip, 0);
	self->zip.crc_optional = true;
	self->storages = (ck_blob **)ck_alloc(&self->zip.arena, self->zip.count, sizeof *self->storages, err);
	return !self->storages || find_folder(self, err) < 0 ? -1 : read_byte_order(self, err);
}

static void close_archive(archive *self)
{
	torch_script_free(&self->script);
	ck_pickles_free(&self->file.pickles);
	ck_buffer_free(&self->path);
	ck_zip_close(&self->zip);
}

static int read_contents(archive *self, const char *key, ck_error *err)
{
	ck_py *root = read_pickle(self, pickle_name, err);
	return root ? torch_flatten(&self->file, root, key, err) : -1;
}

int torch_read_saved(ck_reader *reader, ck_blob *saved, const char *prefix, ck_error *err)
{
	archive self;
	int status = open_archive(&self, reader, saved, err);
	self.file.prefix = prefix;
	if (status == 0)
		status = read_contents(&self, ".", err);
	close_archive(&self);
	return status;
}

ck_blob *torch_read_saved_tensor(ck_reader *reader, ck_blob *saved, torch_view *view, ck_error *err)
{
	archive self;
	const ck_py *root = open_archive(&self, reader, saved, err) < 0 ? NULL : read_pickle(&self, pickle_name, err);
	ck_blob *data = root ? torch_plain_tensor(&self.file, root, view, err) : NULL;
	close_archive(&self);
	return data;
}

static int read_archive(ck_reader *reader, ck_error *err)
{
	archive self;
	int status = open_archive(&self, reader, reader->file, err);
	if (status == 0)
		status = find_member(&self, "", "constants.pkl") ? read_script(&self, err)
		                                                 : read_contents(&self, reader->options->key, err);
	close_archive(&self);
	return status;
}

const ck_format ck_format_pytorch_zip = { .name = "pytorch_zip", .recognises = recognises, .read = read_archive };
