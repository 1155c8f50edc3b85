#include "kernel/codebooks.h"

#include <pthread.h>

#include "base/bytes.h"
#include "kernel/codebook_points.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ck_codebooks books;

/* A packed point shares its 16 bits among its coordinates, each an index into `levels`. */
static void unpack(void *out, size_t coordinates, const uint16_t *points, size_t count, const int8_t *levels)
{
	size_t bits = 16 / coordinates;
	for (size_t i = 0; i < count * coordinates; i++)
		((int8_t *)out)[i] =
			levels[(size_t)points[i / coordinates] >> i % coordinates * bits & ((1U << bits) - 1)];
}

#define UNPACK(name) unpack(books.name, sizeof *books.name, name##_points, CK_COUNT(books.name), name##_levels)

static void unpack_all(void)
{
	UNPACK(iq1);
	UNPACK(iq2_xxs);
	UNPACK(iq2_xs);
	UNPACK(iq2_s);
	UNPACK(iq3_xxs);
	UNPACK(iq3_s);
	for (unsigned seven = 0; seven < CK_COUNT(books.even_signs); seven++) {
		unsigned eight = seven | (unsigned)__builtin_parity(seven) << 7;
		for (unsigned i = 0; i < 8; i++)
			books.even_signs[seven] |= (uint64_t)(eight >> i & 1) * 0xff << 8 * i;
	}
}

const ck_codebooks *ck_codebooks_get(void)
{
	pthread_once(&once, unpack_all);
	return &books;
}

#define PACKED(name) ((ck_packed_codebook){ name##_points, CK_COUNT(books.name), sizeof *books.name })

ck_packed_codebook ck_codebook_packed(ck_book book)
{
	const ck_packed_codebook all[CK_BOOK_COUNT] = {
		PACKED(iq1), PACKED(iq2_xxs), PACKED(iq2_xs), PACKED(iq2_s), PACKED(iq3_xxs), PACKED(iq3_s),
	};
	return all[book];
}
