/* Starting libhdf5, with a file driver that reads one part of one descriptor. That serves a member of a zip archive
 * and a spooled pipe alike, and leaves libhdf5 no way to open a file by name. */
#include "library.h"

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif
#include <stdlib.h>

#include "os/io.h"

static const h5_file *source;
static haddr_t end_of_addresses;

static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t max_address)
{
	(void)name, (void)flags, (void)access, (void)max_address;
	return calloc(1, sizeof(H5FD_t));
}

static herr_t driver_close(H5FD_t *file)
{
	free(file);
	return 0;
}

static haddr_t driver_get_eoa(const H5FD_t *file, H5FD_mem_t type)
{
	(void)file, (void)type;
	return end_of_addresses;
}

static herr_t driver_set_eoa(H5FD_t *file, H5FD_mem_t type, haddr_t address)
{
	(void)file, (void)type;
	end_of_addresses = address;
	return 0;
}

static haddr_t driver_get_eof(const H5FD_t *file, H5FD_mem_t type)
{
	(void)file, (void)type;
	return source->size;
}

/* libhdf5 reads ahead, and expects zeros past the end. */
static herr_t driver_read(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size, void *out)
{
	(void)file, (void)type, (void)transfer;
	size_t present = ck_min(size, source->size - ck_min(address, source->size));
	memset((char *)out + present, 0, size - present);
	return ck_read_upto(source->fd, source->start + address, out, present, &(ck_error){ 0 }) == (ssize_t)present
	               ? 0
	               : -1;
}

static herr_t driver_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                           const void *data)
{
	(void)file, (void)type, (void)transfer, (void)address, (void)size, (void)data;
	return -1;
}

static const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 13, 2)
	.version = H5FD_CLASS_VERSION,
	.value = H5_VFD_RESERVED,
#endif
	.name = "ck",
	.maxaddr = INT64_MAX,
	.fc_degree = H5F_CLOSE_WEAK,
	.open = driver_open,
	.close = driver_close,
	.get_eoa = driver_get_eoa,
	.set_eoa = driver_set_eoa,
	.get_eof = driver_get_eof,
	.read = driver_read,
	.write = driver_write,
	.fl_map = H5FD_FLMAP_DICHOTOMY,
};

static herr_t keep_first_cause(unsigned depth, const H5E_error2_t *error, void *context)
{
	if (!depth && error->desc)
		ck_fail((ck_error *)context, "%s", error->desc);
	return 0;
}

int library_fail(const char *what, ck_error *err)
{
	ck_fail(err, "no cause given");
	H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first_cause, err);
	return ck_context(err, "libhdf5 cannot %s", what);
}

hid_t library_open(const h5_file *file, ck_error *err)
{
	source = file;
	/* These would load code as the library starts. */
	unsetenv("HDF5_VOL_CONNECTOR");
	unsetenv("HDF5_DRIVER");
	H5dont_atexit();
	if (H5Eset_auto2(H5E_DEFAULT, NULL, NULL) < 0 || H5PLset_loading_state(0) < 0)
		return library_fail("start", err);
	hid_t id = H5FDregister(&driver), access = H5Pcreate(H5P_FILE_ACCESS);
	if (id < 0 || access < 0 || H5Pset_driver(access, id, NULL) < 0)
		return library_fail("start", err);
	hid_t handle = H5Fopen("/dev/stdin", H5F_ACC_RDONLY, access);
	return handle < 0 ? library_fail("open it", err) : handle;
}
