/* Checked arithmetic and unaligned little-endian access. */
#ifndef CK_BASE_BYTES_H
#define CK_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ck needs a little-endian host");
_Static_assert(sizeof(size_t) == 8, "ck needs a 64-bit host");

#define CK_COUNT(array) (sizeof(array) / sizeof *(array))

/* False on overflow. */
static inline bool ck_add(uint64_t a, uint64_t b, uint64_t *sum)
{
	return !__builtin_add_overflow(a, b, sum);
}

static inline bool ck_mul(uint64_t a, uint64_t b, uint64_t *product)
{
	return !__builtin_mul_overflow(a, b, product);
}

/* Whether `size` bytes at `offset` lie within `total`, where offset + size could wrap. */
static inline bool ck_fits(uint64_t offset, uint64_t size, uint64_t total)
{
	return offset <= total && size <= total - offset;
}

static inline uint64_t ck_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t ck_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t ck_lcm(uint64_t a, uint64_t b)
{
	uint64_t divisor = a;
	for (uint64_t rest = b; rest;) {
		uint64_t next = divisor % rest;
		divisor = rest;
		rest = next;
	}
	return divisor ? a / divisor * b : 0;
}

/* The bytes from `offset` to the next multiple of `alignment`. */
static inline uint64_t ck_padding(uint64_t offset, uint64_t alignment)
{
	return (alignment - offset % alignment) % alignment;
}

/* An unsigned number of up to 8 bytes. */
static inline uint64_t ck_load(const void *at, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, at, size);
	return value;
}

static inline void ck_store(void *at, uint64_t value, size_t size)
{
	memcpy(at, &value, size);
}

static inline uint16_t ck_load16(const void *at)
{
	return (uint16_t)ck_load(at, 2);
}

static inline uint32_t ck_load32(const void *at)
{
	return (uint32_t)ck_load(at, 4);
}

static inline uint64_t ck_load64(const void *at)
{
	return ck_load(at, 8);
}

#endif
