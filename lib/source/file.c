/* One input: a file, standard input or a pipe. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "format/stream/stream.h"
#include "os/path.h"
#include "source/source.h"

static const char *stem_of(ck_arena *arena, const char *path, ck_error *err)
{
	if (!path)
		return "tensor";
	const char *slash = strrchr(path, '/'), *leaf = slash ? slash + 1 : path, *dot = strrchr(leaf, '.');
	return ck_copy(arena, leaf, dot && dot > leaf ? (size_t)(dot - leaf) : strlen(leaf), err);
}

/* DeepSpeed and FSDP leave a parameter with this shape on each rank until it is gathered. */
static void note_placeholders(const ck_reader *reader)
{
	ck_tally empty = { 0 };
	for (size_t i = 0; i < reader->manifest->count; i++) {
		const ck_tensor *tensor = reader->manifest->tensors[i];
		if (tensor->rank == 1 && !tensor->elements && ck_ends_with(tensor->name, "weight"))
			ck_tally_add(&empty, tensor->name, strlen(tensor->name));
	}
	if (empty.count)
		ck_note(reader->scope,
		        "%s: %zu weight(s) are empty, as when a model is saved under ZeRO-3 or FSDP without gathering it: %s",
		        reader->name, empty.count, empty.names);
}

static int keep_loaded(ck_source *source, ck_reader *reader, const ck_format *format, ck_error *err)
{
	if (source->options->key && !reader->used_key)
		return ck_fail(err, "%s: has no key '%s': --key is for PyTorch files, and this is %s (try ck-select)",
		               reader->name, source->options->key, format->name);
	if (ck_manifest_index(reader->manifest, err) < 0)
		return ck_context(err, "%s", reader->name);
	for (size_t i = 0; i < reader->manifest->count; i++) {
		const ck_tensor *tensor = reader->manifest->tensors[i];
		if (tensor->data && tensor->dtype == CK_OPAQUE)
			return ck_fail(err, "%s: tensor '%s': is opaque, so it cannot have data", reader->name,
			               tensor->name);
		if (tensor->data && !tensor->data->file_label) {
			tensor->data->file_label = reader->name;
			tensor->data->tensor_label = tensor->name;
		}
	}
	if (format != &ck_format_stream)
		note_placeholders(reader);
	ck_put(&source->loaded, &(ck_loaded){ reader->name, format, reader->manifest }, sizeof(ck_loaded));
	return ck_buffer_check(&source->loaded, err);
}

static int read_seekable(ck_source *source, ck_reader *reader, ck_blob *file, ck_error *err)
{
	if (!file)
		return -1;
	uint8_t head[CK_PROBE_BYTES];
	ck_probe probe = { head, ck_min(file->size, sizeof head), file, reader->path };
	reader->file = file;
	reader->stem = stem_of(&source->scope->arena, reader->path, err);
	if (!reader->stem || ck_blob_read(file, 0, probe.size, head, NULL, err) < 0)
		return ck_context(err, "%s", reader->name);
	if (ck_index_recognises(&probe))
		return ck_source_index(source, file, reader->path, err);
	const ck_format *format = ck_detect(&probe, err);
	if (format && format->read(reader, err) == 0)
		return keep_loaded(source, reader, format, err);
	if (err->kind == CK_ERROR_UNREADABLE)
		err->kind = CK_ERROR_FAILED;
	return ck_context(err, "%s", reader->name);
}

static int copy_to_spool(const ck_reader *reader, int fd, int spool, const void *head, size_t head_size, ck_error *err)
{
	enum { WORTH_A_NOTE = 64 << 20 };
	char buffer[64 << 10];
	if (ck_write_spool(spool, CK_NEXT, head, head_size, err) < 0)
		return -1;
	for (uint64_t copied = 0;; copied += sizeof buffer) {
		if (copied == WORTH_A_NOTE)
			ck_note(reader->scope,
			        "%s: only a ck stream can be read as it comes, so all of this goes to a temporary file in TMPDIR first; name the file instead",
			        reader->name);
		ssize_t got = ck_read_upto(fd, CK_NEXT, buffer, sizeof buffer, err);
		if (got <= 0)
			return (int)got;
		if (ck_write_spool(spool, CK_NEXT, buffer, (size_t)got, err) < 0)
			return -1;
	}
}

/* ck's own stream is read as it arrives. Any other format needs seeking, so it is spooled first. */
static int read_pipe(ck_source *source, ck_reader *reader, int fd, ck_error *err)
{
	uint8_t head[CK_STREAM_MAGIC_BYTES];
	ck_grow_pipe(fd);
	ssize_t size = ck_read_upto(fd, CK_NEXT, head, sizeof head, err);
	if (size == 0)
		ck_fail(err, "is empty (was an earlier stage killed?)");
	if (size <= 0)
		return ck_context(err, "%s", reader->name);
	if (ck_format_stream.recognises(&(ck_probe){ .head = head, .size = (size_t)size })) {
		if (ck_stream_read_pipe(reader, fd, head, (size_t)size, err) < 0)
			return ck_context(err, "%s", reader->name);
		return keep_loaded(source, reader, &ck_format_stream, err);
	}
	int spool = ck_open_spool(err);
	if (spool >= 0 && copy_to_spool(reader, fd, spool, head, (size_t)size, err) == 0)
		return read_seekable(source, reader, ck_blob_adopt(source->scope, spool, reader->name, err), err);
	if (spool >= 0)
		close(spool);
	return ck_context(err, "%s", reader->name);
}

static void close_descriptor(void *context)
{
	close(*(int *)context);
}

/* Takes `fd`, which may be -1 after a failed call. */
static int read_descriptor(ck_source *source, ck_reader *reader, int fd, ck_error *err)
{
	struct stat status;
	if (fd < 0)
		return ck_fail_errno(err, "%s", reader->name);
	bool known = fstat(fd, &status) == 0;
	if (known && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
		return read_seekable(source, reader, ck_blob_adopt(source->scope, fd, reader->name, err), err);
	if (known && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) {
		bool empty = !isatty(fd) && ck_read_upto(fd, CK_NEXT, &(char){ 0 }, 1, err) == 0;
		close(fd);
		return ck_fail(err, "%s: %s", reader->name, empty ? "is empty" : "is a device, not a checkpoint");
	}
	int *kept = (int *)ck_copy(&source->scope->arena, &fd, sizeof fd, err);
	if (!kept) {
		close(fd);
		return -1;
	}
	return ck_arena_defer(&source->scope->arena, close_descriptor, kept, err) < 0
	               ? -1
	               : read_pipe(source, reader, fd, err);
}

/* Readers name a neighbour by changing what follows the last slash, or the suffix. If that lies in a URL's query, the
 * server would answer with the first file again. */
static bool can_have_neighbours(const char *path)
{
	const char *query = ck_is_url(path) && !ck_starts_with(path, "hf:") ? strpbrk(path, "?#") : NULL;
	return !query || !(strchr(query, '/') || strstr(path, ".index?"));
}

int ck_source_file(ck_source *source, const char *path, ck_error *err)
{
	ck_arena *arena = &source->scope->arena;
	bool standard = strcmp(path, "-") == 0;
	ck_reader reader = { .scope = source->scope, .options = source->options };
	reader.name = standard ? "standard input" : ck_copy(arena, path, strlen(path), err);
	reader.manifest = ck_manifest_new(arena, err);
	if (!reader.name || !reader.manifest)
		return -1;
	if (standard)
		return read_descriptor(source, &reader, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), err);
	struct stat status;
	if (!ck_is_url(path) && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return read_descriptor(source, &reader, open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), err);
	reader.path = can_have_neighbours(path) ? reader.name : NULL;
	return read_seekable(source, &reader, ck_blob_open(source->scope, path, err), err);
}
