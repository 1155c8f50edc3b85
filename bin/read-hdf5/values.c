/* Datasets with the filters that only libhdf5 has: szip, N-bit and scale-offset. */
#include <stdlib.h>

#include "library.h"

/* One row of chunks at a time, so that each is decoded once. Values keep the file's type and byte order. */
static int send_bands(hid_t dataset, hid_t type, hid_t space, hsize_t rows, ck_error *err)
{
	hsize_t shape[H5S_MAX_RANK], start[H5S_MAX_RANK] = { 0 };
	int rank = H5Sget_simple_extent_dims(space, shape, NULL);
	if (rank < 1)
		return library_fail("read its shape", err);
	uint64_t total = shape[0], row_bytes = H5Tget_size(type);
	for (int i = 1; i < rank; i++)
		row_bytes *= shape[i];
	void *band = calloc(ck_min(rows, total), row_bytes);
	int status = band ? 0 : ck_fail_memory(err);
	for (; !status && start[0] < total; start[0] += rows) {
		shape[0] = ck_min(rows, total - start[0]);
		hid_t memory = H5Screate_simple(rank, shape, NULL);
		memset(band, 0, shape[0] * row_bytes);
		if (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, shape, NULL) < 0 ||
		    H5Dread(dataset, type, memory, space, H5P_DEFAULT, band) < 0)
			status = library_fail("decode it", err);
		else
			send_record(CK_HDF5_VALUES, band, shape[0] * row_bytes);
		H5Sclose(memory);
	}
	free(band);
	return status;
}

int send_values(hid_t handle, uint64_t address, ck_error *err)
{
	hid_t dataset = H5Oopen_by_addr(handle, address);
	if (dataset < 0)
		return library_fail("open it, as its szip, N-bit or scale-offset filter needs", err);
	hsize_t chunk_shape[H5S_MAX_RANK];
	if (H5Pget_chunk(H5Dget_create_plist(dataset), H5S_MAX_RANK, chunk_shape) < 1)
		return library_fail("read its layout", err);
	return send_bands(dataset, H5Dget_type(dataset), H5Dget_space(dataset), chunk_shape[0], err);
}
