/* Talking to ck-read-hdf5. */
#include <errno.h>
#include <inttypes.h>

#include "base/bytes.h"
#include "format/hdf5/hdf5.h"

int ck_hdf5_start(ck_child *helper, const ck_blob *file, const uint64_t *address, ck_error *err)
{
	char path[PATH_MAX], numbers[3][24];
	if (!ck_find_helper(CK_HDF5_HELPER, path))
		return ck_fail(err, "HDF5 is read by " CK_HDF5_HELPER ", which this ck lacks: install libhdf5-dev "
		                    "(hdf5-devel on Fedora) and pkg-config, then build ck again");
	uint64_t values[] = { 0, file->size, address ? *address : 0 };
	int fd = ck_blob_locate(file, &values[0]);
	for (size_t i = 0; i < CK_COUNT(values); i++)
		snprintf(numbers[i], sizeof numbers[i], "%" PRIu64, values[i]);
	const char *argv[] = { path, CK_VERSION, numbers[0], numbers[1], address ? numbers[2] : NULL, NULL };
	return ck_child_start(helper, argv, fd, err);
}

int ck_hdf5_take(ck_child *helper, void *out, size_t size, ck_error *err)
{
	for (size_t done = 0; (done += fread((char *)out + done, 1, size - done, helper->output)) < size;) {
		if (feof(helper->output) || errno != EINTR)
			return ck_child_fail(helper, CK_HDF5_HELPER, err);
		clearerr(helper->output);
	}
	return 0;
}

int ck_hdf5_next(ck_child *helper, ck_hdf5_record *record, ck_error *err)
{
	if (ck_hdf5_take(helper, record, sizeof *record, err) < 0)
		return -1;
	if (record->kind != CK_HDF5_ERROR)
		return 0;
	char message[sizeof err->message] = { 0 };
	if (ck_hdf5_take(helper, message, ck_min(record->size, sizeof message - 1), err) < 0)
		return -1;
	return ck_fail(err, "%s", message);
}

typedef struct served {
	ck_blob blob;
	uint64_t address, position;
	uint64_t left; /* of the record at hand */
	ck_child helper;
} served;

static int take_values(served *s, char *out, size_t size, ck_error *err)
{
	for (size_t done = 0, step; done < size; done += step, s->left -= step) {
		ck_hdf5_record record = { CK_HDF5_VALUES, s->left };
		if (!s->left && ck_hdf5_next(&s->helper, &record, err) < 0)
			return -1;
		if (record.kind != CK_HDF5_VALUES)
			return ck_fail(err, "libhdf5 gave fewer values than its shape needs");
		s->left = record.size;
		step = ck_min(s->left, size - done);
		if (ck_hdf5_take(&s->helper, out + done, step, err) < 0)
			return -1;
	}
	s->position += size;
	return 0;
}

static void served_rewind(ck_blob *blob)
{
	served *s = (served *)blob;
	ck_child_stop(&s->helper);
	s->position = s->left = 0;
}

static int served_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch;
	served *s = (served *)blob;
	if (offset < s->position)
		served_rewind(blob);
	int status = s->helper.output ? 0 : ck_hdf5_start(&s->helper, blob->inputs[0], &s->address, err);
	while (!status && s->position < offset + size)
		status = take_values(s, out, s->position < offset ? ck_min(size, offset - s->position) : size, err);
	if (status < 0 || s->position == blob->size)
		served_rewind(blob);
	return status;
}

ck_blob *ck_hdf5_served(ck_scope *scope, ck_blob *file, uint64_t address, uint64_t size, ck_error *err)
{
	static const ck_blob_ops ops = { .read = served_read, .release = served_rewind };
	served *s = ck_blob_new(scope, sizeof *s, &ops, size, &file, 1, err);
	if (!s)
		return NULL;
	s->address = address;
	return ck_blob_forward(scope, ck_blob_release_at_end(scope, &s->blob, err), err);
}
