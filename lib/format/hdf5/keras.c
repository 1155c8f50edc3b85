/* Keras 3's .keras: a zip archive with the weights as an HDF5 file. */
#include <string.h>

#include "codec/zip.h"
#include "format/formats.h"
#include "format/hdf5/hdf5.h"

#define WEIGHTS "model.weights.h5"

static int read_weights(ck_reader *reader, const ck_zip *zip, ck_error *err)
{
	const ck_zip_member *member = ck_zip_find(zip, WEIGHTS);
	if (!member)
		return ck_fail(err, "the archive has no " WEIGHTS);
	ck_blob *weights = ck_zip_blob(zip, member, reader->options->verify, reader->scope, reader->name, err);
	return weights ? ck_hdf5_read(reader, weights, err) : -1;
}

static int read_keras(ck_reader *reader, ck_error *err)
{
	ck_zip zip;
	if (ck_zip_open(&zip, reader->file, err) < 0)
		return -1;
	int status = read_weights(reader, &zip, err);
	ck_zip_close(&zip);
	return status;
}

static bool recognises_keras(const ck_probe *probe)
{
	enum { NAME_OFFSET = 30 };
	static const char first_member[] = "metadata.json";
	if (!ck_zip_recognises(probe->head, probe->size))
		return false;
	if (probe->size >= NAME_OFFSET + strlen(first_member) &&
	    !memcmp(probe->head + NAME_OFFSET, first_member, strlen(first_member)) &&
	    memmem(probe->head, probe->size, "keras_version", strlen("keras_version")))
		return true;
	ck_zip zip;
	bool found = ck_zip_open(&zip, probe->file, &(ck_error){ 0 }) == 0 && ck_zip_find(&zip, WEIGHTS);
	ck_zip_close(&zip);
	return found;
}

const ck_format ck_format_keras = { .name = "keras", .recognises = recognises_keras, .read = read_keras };
