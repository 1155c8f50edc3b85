/* The parts of ck-read-hdf5 that use libhdf5. */
#ifndef CK_READ_HDF5_LIBRARY_H
#define CK_READ_HDF5_LIBRARY_H

#include <hdf5.h>

#include "read-hdf5.h"

/* library.c */
/* Gives libhdf5 this file and no other, without plugins. Negative on failure. */
hid_t library_open(const h5_file *file, ck_error *err);
/* Fails with `what` and the cause of libhdf5's last failure. */
int library_fail(const char *what, ck_error *err);

/* main.c */
void send_record(ck_hdf5_kind kind, const void *data, size_t size);

/* groups.c: sends a record for each dataset and link. */
int send_listing(h5_file *file, hid_t handle, ck_error *err) CK_MUST_USE;
/* values.c: sends the values of one dataset. */
int send_values(hid_t handle, uint64_t address, ck_error *err) CK_MUST_USE;

#endif
