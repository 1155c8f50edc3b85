#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "library.h"

void send_record(ck_hdf5_kind kind, const void *data, size_t size)
{
	ck_hdf5_record record = { kind, size };
	if (fwrite(&record, sizeof record, 1, stdout) != 1 || (size && fwrite(data, size, 1, stdout) != 1))
		exit(1);
}

/* Limits what a damaged file can do, as it can crash libhdf5 or make it loop. The time allowed is far above any real
 * file's. */
static void limit_damage(uint64_t file_size)
{
	rlim_t seconds = 20 + file_size / 100000;
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setrlimit(RLIMIT_CPU, &(struct rlimit){ seconds, seconds + 1 });
}

static int run(char **arguments, ck_error *err)
{
	if (strcmp(arguments[0], CK_VERSION) != 0)
		return ck_fail(err, CK_HDF5_HELPER " is of version " CK_VERSION ", but libck is of %s", arguments[0]);
	static h5_file file = { .fd = STDIN_FILENO };
	file.start = strtoull(arguments[1], NULL, 10);
	file.size = strtoull(arguments[2], NULL, 10);
	limit_damage(file.size);
	hid_t handle = h5_open(&file, err) < 0 ? -1 : library_open(&file, err);
	if (handle < 0)
		return -1;
	return arguments[3] ? send_values(handle, strtoull(arguments[3], NULL, 10), err)
	                    : send_listing(&file, handle, err);
}

int main(int argc, char **argv)
{
	if (argc < 4 || argc > 5) {
		fputs(CK_HDF5_HELPER ": this is run by libck; give HDF5 files to ck-list, ck-extract or any other\n",
		      stderr);
		return 2;
	}
	ck_error err;
	int status = run(argv + 1, &err);
	send_record(status < 0 ? CK_HDF5_ERROR : CK_HDF5_END, err.message, status < 0 ? strlen(err.message) : 0);
	return fclose(stdout) || status;
}
