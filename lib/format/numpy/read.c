/* An .npy file is a header and one array. An .npz file is a zip archive of them. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/zip.h"
#include "format/formats.h"
#include "format/numpy/array.h"
#include "format/pytorch/plain.h"

static const char skipped_arrays[] = "array(s) of strings, objects or records";

/* Fails on an .npz of which no array could be read: its records or objects may be the weights. */
static int fail_without_tensors(const char *names, ck_error *err)
{
	return ck_fail(err, "found no tensors, only records or pickled objects (%s): save each weight as a plain array",
	               names);
}

/* `data` is all that follows the header. */
static int add_array(ck_reader *reader, const char *name, size_t name_size, npy_header *header, ck_blob *data,
                     ck_error *err)
{
	if (npy_settle_type(header, reader->options->untyped_dtype, err) < 0)
		return ck_reader_add_opaque(reader, name, name_size, header->rank, header->shape, err);
	ck_tensor *tensor = ck_reader_add(reader, name, name_size, header->dtype, header->rank, header->shape, err);
	if (!tensor)
		return -1;
	if (tensor->bytes > data->size)
		return ck_fail(err, "tensor '%s': truncated: %" PRIu64 " of its %" PRIu64 " bytes are missing",
		               tensor->name, tensor->bytes - data->size, tensor->bytes);
	if (tensor->bytes < data->size)
		ck_note(reader->scope,
		        "%s: ignored %" PRIu64 " bytes after the array '%s' (was np.save called again on one file?)",
		        reader->name, data->size - tensor->bytes, tensor->name);
	tensor->data = npy_in_standard_order(reader->scope, ck_blob_slice(reader->scope, data, 0, tensor->bytes, err),
	                                     header, err);
	return tensor->data ? 0 : -1;
}

static bool recognises_npy(const ck_probe *probe)
{
	return npy_has_magic(probe->head, probe->size);
}

static int read_npy(ck_reader *reader, ck_error *err)
{
	ck_blob *file = reader->file;
	uint8_t preamble[NPY_PREAMBLE_BYTES];
	size_t size = ck_min(file->size, sizeof preamble);
	if (ck_blob_read(file, 0, size, preamble, NULL, err) < 0 || npy_header_size(preamble, size, &size, err) < 0)
		return -1;
	if (ck_check_complete(file, size, err) < 0)
		return ck_context(err, "in the header");
	npy_header header;
	void *text = ck_alloc(&reader->scope->arena, 1, size, err);
	if (!text || ck_blob_read(file, 0, size, text, NULL, err) < 0)
		return -1;
	if (npy_parse_header(text, size, &header, err) < 0)
		return err->kind == CK_ERROR_UNREADABLE
		               ? ck_reader_add_opaque(reader, reader->stem, strlen(reader->stem), header.rank,
		                                      header.shape, err)
		               : -1;
	ck_blob *data = ck_blob_slice(reader->scope, file, size, file->size - size, err);
	if (!data)
		return -1;
	if (header.content == NPY_OBJECTS)
		return ck_read_plain_pickle(reader, data, NULL, err) < 0 ? ck_context(err, "in its pickled objects")
		                                                         : 0;
	if (header.content == NPY_RECORDS)
		return fail_without_tensors(reader->stem, err);
	if (!npy_is_tensor(&header)) {
		ck_tally skipped = { 0 };
		ck_tally_add(&skipped, reader->stem, strlen(reader->stem));
		ck_reader_note_skipped(reader, &skipped, skipped_arrays);
		return 0;
	}
	return add_array(reader, reader->stem, strlen(reader->stem), &header, data, err);
}

const ck_format ck_format_npy = { .name = "npy", .recognises = recognises_npy, .read = read_npy };

typedef struct npz {
	ck_reader *reader;
	ck_zip zip;
	ck_buffer head;
	ck_tally other_arrays, other_members;
	bool may_hide_weights;
} npz;

enum { USUAL_HEADER_BYTES = 128 };

/* Leaves the header, and perhaps more, in `head`. */
static int read_member_header(npz *self, const ck_zip_member *member, npy_header *header, size_t *size, ck_error *err)
{
	self->head.size = 0;
	if (ck_zip_read(&self->zip, member, USUAL_HEADER_BYTES, &self->head, err) < 0)
		return -1;
	if (npy_header_size(self->head.data, self->head.size, size, err) < 0)
		return ck_context(err, "member '%s'", member->name);
	if (*size > member->size)
		return ck_fail(err, "member '%s': truncated: it ends in its header", member->name);
	if (*size > self->head.size) {
		self->head.size = 0;
		if (ck_zip_read(&self->zip, member, *size, &self->head, err) < 0)
			return -1;
	}
	if (npy_parse_header(self->head.data, *size, header, err) == 0)
		return 0;
	return err->kind == CK_ERROR_UNREADABLE ? -1 : ck_context(err, "member '%s'", member->name);
}

/* np.load goes by a member's content, and some writers leave the suffix out. */
static bool starts_as_array(npz *self, const ck_zip_member *member)
{
	self->head.size = 0;
	return ck_zip_read(&self->zip, member, NPY_PREAMBLE_BYTES, &self->head, &(ck_error){ 0 }) == 0 &&
	       npy_has_magic(self->head.data, self->head.size);
}

/* np.savez pickles a dict, or a list of arrays of different shapes, as one array of objects. */
static int add_objects(npz *self, const ck_zip_member *member, size_t name_size, ck_blob *pickle, ck_error *err)
{
	ck_reader *reader = self->reader;
	size_t before = reader->manifest->count;
	const char *prefix = ck_print(&self->zip.arena, err, "%.*s.", (int)name_size, member->name);
	if (!prefix || ck_read_plain_pickle(reader, pickle, prefix, err) < 0)
		return ck_context(err, "member '%s'", member->name);
	if (reader->manifest->count == before)
		ck_tally_add(&self->other_arrays, member->name, name_size);
	return 0;
}

static int read_member(npz *self, const ck_zip_member *member, ck_error *err)
{
	ck_reader *reader = self->reader;
	if (ck_ends_with(member->name, "/") || ck_starts_with(member->name, "__MACOSX/"))
		return 0;
	bool has_suffix = ck_ends_with(member->name, ".npy");
	if (!has_suffix && !starts_as_array(self, member)) {
		ck_tally_add(&self->other_members, member->name, member->name_size);
		return 0;
	}
	npy_header header = { 0 };
	size_t size = 0, name_size = member->name_size - (has_suffix ? strlen(".npy") : 0);
	if (read_member_header(self, member, &header, &size, err) < 0)
		return err->kind == CK_ERROR_UNREADABLE
		               ? ck_reader_add_opaque(reader, member->name, name_size, header.rank, header.shape, err)
		               : -1;
	self->may_hide_weights |= header.content == NPY_RECORDS || header.content == NPY_OBJECTS;
	if (header.content == NPY_OTHER || header.content == NPY_RECORDS) {
		ck_tally_add(&self->other_arrays, member->name, name_size);
		return 0;
	}
	ck_blob *data =
		ck_zip_blob_after(&self->zip, member, self->head.data, size, true, reader->scope, reader->name, err);
	if (!data)
		return -1;
	return header.content == NPY_OBJECTS ? add_objects(self, member, name_size, data, err)
	                                     : add_array(reader, member->name, name_size, &header, data, err);
}

static int fail_as_other_zip(const npz *self, ck_error *err)
{
	static const struct {
		char member[20], what[92];
	} kinds[] = {
		{ "/archive_format",
		  "a torch.export archive, which ck does not read: save the state_dict with torch.save" },
		{ "/extern_modules",
		  "a torch.package archive, which ck does not read: save the state_dict with torch.save" },
		{ "/attributes.pkl", "TorchScript in its first layout, which ck does not read" },
	};
	for (size_t i = 0; i < self->zip.count; i++)
		for (size_t k = 0; k < CK_COUNT(kinds); k++)
			if (ck_ends_with(self->zip.members[i].name, kinds[k].member))
				return ck_fail(err, "is %s", kinds[k].what);
	const ck_tally *held = &self->other_members;
	return ck_fail(err,
	               "is a zip archive, but not in a checkpoint format; unpack it first. It holds %zu file%s: %s",
	               held->count, ck_plural(held->count), held->names);
}

static int read_members(npz *self, ck_error *err)
{
	if (ck_zip_open(&self->zip, self->reader->file, err) < 0)
		return -1;
	ck_zip_prefetch_headers(&self->zip, 2 * (size_t)USUAL_HEADER_BYTES);
	for (size_t i = 0; i < self->zip.count; i++)
		if (read_member(self, &self->zip.members[i], err) < 0)
			return -1;
	if (!self->reader->manifest->count && !self->other_arrays.count && self->other_members.count)
		return fail_as_other_zip(self, err);
	if (!self->reader->manifest->count && self->may_hide_weights)
		return fail_without_tensors(self->other_arrays.names, err);
	ck_reader_note_skipped(self->reader, &self->other_arrays, skipped_arrays);
	ck_reader_note_skipped(self->reader, &self->other_members, "member(s) that are not arrays");
	return 0;
}

/* The last format to be tried on a zip archive, so it also says what is wrong with one that no other takes. */
static bool recognises_npz(const ck_probe *probe)
{
	return ck_zip_recognises(probe->head, probe->size);
}

static int read_npz(ck_reader *reader, ck_error *err)
{
	npz self = { .reader = reader };
	int status = read_members(&self, err);
	ck_buffer_free(&self.head);
	ck_zip_close(&self.zip);
	return status;
}

const ck_format ck_format_npz = { .name = "npz", .recognises = recognises_npz, .read = read_npz };
