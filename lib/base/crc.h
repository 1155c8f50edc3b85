/* CRC-32 (zip, the stream) and CRC-32C (TensorBundle). Start from 0, and pass each result to the next call. */
#ifndef CK_BASE_CRC_H
#define CK_BASE_CRC_H

#include <stddef.h>
#include <stdint.h>

typedef enum ck_crc_kind { CK_CRC32, CK_CRC32C } ck_crc_kind;

uint32_t ck_crc(ck_crc_kind kind, uint32_t crc, const void *data, size_t size);
/* The CRC of two runs end to end, from the CRC of each. */
uint32_t ck_crc_join(ck_crc_kind kind, uint32_t first, uint32_t second, uint64_t second_size);

/* A 64-bit digest, made of both CRCs. It starts at 0, and does not depend on how the bytes are cut into calls. */
static inline void ck_digest_add(uint64_t *digest, const void *data, size_t size)
{
	*digest = (uint64_t)ck_crc(CK_CRC32C, (uint32_t)(*digest >> 32), data, size) << 32 |
	          ck_crc(CK_CRC32, (uint32_t)*digest, data, size);
}

#endif
