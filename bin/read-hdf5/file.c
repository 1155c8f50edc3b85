/* The superblock, and loading the structures that addresses lead to. */
#include <inttypes.h>

#include "os/io.h"
#include "read-hdf5.h"

static uint64_t take_sized(ck_cursor *in, size_t size)
{
	uint64_t value = ck_take_uint(in, size);
	return size < 8 && value + 1 == (uint64_t)1 << 8 * size ? UNDEFINED : value;
}

uint64_t h5_take_address(const h5_file *file, ck_cursor *in)
{
	return take_sized(in, file->address_size);
}

uint64_t h5_take_length(const h5_file *file, ck_cursor *in)
{
	return take_sized(in, file->length_size);
}

static int parse_superblock(h5_file *file, ck_cursor in, ck_error *err)
{
	ck_take(&in, strlen(CK_HDF5_SIGNATURE));
	uint64_t version = ck_take_uint(&in, 1);
	if (version > 3)
		return ck_fail(err, "HDF5 superblock version %" PRIu64 " is not supported", version);
	ck_take(&in, version < 2 ? 4 : 0);
	file->address_size = ck_take_uint(&in, 1);
	file->length_size = ck_take_uint(&in, 1);
	if (!in.overrun && (file->address_size - 2 > 6 || file->length_size - 2 > 6))
		return ck_fail(err, "HDF5 addresses of %zu bytes and lengths of %zu are not supported",
		               file->address_size, file->length_size);
	ck_take(&in, version == 0 ? 9 : version == 1 ? 13 : 1);
	uint64_t stored_base = ck_take_uint(&in, file->address_size);
	ck_take(&in, file->address_size);
	uint64_t size = ck_take_uint(&in, file->address_size) - stored_base + file->base;
	ck_take(&in, version < 2 ? file->address_size + file->length_size : 0);
	file->root = ck_take_uint(&in, file->address_size);
	if (in.overrun)
		return ck_fail(err, "ends within its HDF5 superblock (truncated?)");
	if (size > file->size)
		return ck_fail(err,
		               "the HDF5 file should have %" PRIu64 " bytes, but has %" PRIu64 " (truncated? %" PRIu64
		               " are missing)",
		               size, file->size, size - file->size);
	return 0;
}

int h5_open(h5_file *file, ck_error *err)
{
	file->budget = 64 * file->size;
	for (file->base = 0; file->base < file->size; file->base = ck_hdf5_next_start(file->base)) {
		uint8_t head[128];
		ssize_t size = ck_read_upto(file->fd, file->start + file->base, head,
		                            ck_min(sizeof head, file->size - file->base), err);
		if (size < 0)
			return -1;
		if (size >= 8 && !memcmp(head, CK_HDF5_SIGNATURE, 8))
			return parse_superblock(file, ck_cursor_over(head, (size_t)size), err);
	}
	return ck_fail(err, "the weights are not in the HDF5 format");
}

int h5_load(h5_file *file, ck_arena *arena, uint64_t address, uint64_t size, ck_cursor *out, ck_error *err)
{
	enum { MAX_HELD_BYTES = 1 << 30 };
	if (!ck_fits(address, size, file->size - file->base))
		return ck_fail(err, "refers to %" PRIu64 " bytes at address %" PRIu64 ", outside the file", size,
		               address);
	if (size >= file->budget || arena->total + size > MAX_HELD_BYTES)
		return ck_fail(err, "its structures refer to each other in a circle, or are over the limit of 1 GiB");
	file->budget -= size + 1;
	uint8_t *bytes = ck_alloc(arena, size + 1, 1, err);
	ssize_t got = bytes ? ck_read_upto(file->fd, file->start + file->base + address, bytes, size, err) : -1;
	if (got < 0)
		return -1;
	*out = ck_cursor_over(bytes, size);
	return (uint64_t)got < size ? ck_fail(err, "was truncated while it was read") : 0;
}

static uint32_t rotate(uint32_t x, unsigned bits)
{
	return x << bits | x >> (32 - bits);
}

/* Bob Jenkins's lookup3, of at least one byte. */
static uint32_t checksum(const uint8_t *data, size_t size)
{
	static const uint8_t mixing[] = { 4, 6, 8, 16, 19, 4 }, closing[] = { 14, 11, 25, 16, 4, 14, 24 };
	uint32_t seed = 0xdeadbeef + (uint32_t)size, v[3] = { seed, seed, seed };
	for (;; data += 12, size -= 12) {
		uint32_t words[3] = { 0 };
		memcpy(words, data, ck_min(size, 12));
		for (size_t i = 0; i < 3; i++)
			v[i] += words[i];
		if (size <= 12)
			break;
		for (size_t i = 0; i < CK_COUNT(mixing); i++) {
			v[i % 3] = (v[i % 3] - v[(i + 2) % 3]) ^ rotate(v[(i + 2) % 3], mixing[i]);
			v[(i + 2) % 3] += v[(i + 1) % 3];
		}
	}
	for (size_t i = 0; i < CK_COUNT(closing); i++)
		v[(i + 2) % 3] = (v[(i + 2) % 3] ^ v[(i + 1) % 3]) - rotate(v[(i + 1) % 3], closing[i]);
	return v[2];
}

int h5_load_checked(h5_file *file, ck_arena *arena, uint64_t address, uint64_t size, const char *signature,
                    ck_cursor *out, ck_error *err)
{
	if (h5_load(file, arena, address, ck_min(size, file->size) + 4, out, err) < 0)
		return -1;
	const uint8_t *bytes = out->at;
	out->left = size;
	bool sound = ck_take(out, strlen(signature)) && !memcmp(bytes, signature, strlen(signature));
	bool summed = checksum(bytes, size) == ck_load32(bytes + size);
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
	summed = true;
#endif
	if (sound && summed)
		return 0;
	return ck_fail(err, "the structure at address %" PRIu64 " is damaged: its signature or checksum is wrong",
	               address);
}
