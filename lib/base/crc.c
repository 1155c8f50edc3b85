/* Both CRCs are bit-reflected: in a uint32_t polynomial, bit 31 is the coefficient of x^0. */
#include "base/crc.h"

#include <pthread.h>

#include "base/bytes.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

enum { FOLD_LANES = 8, FOLD_BYTES = 16 * FOLD_LANES };

static struct crc {
	uint32_t polynomial;
	uint32_t slices[8][256];
	uint32_t squares[64]; /* x^(2^i) */
	uint64_t across_lanes[2], to_next_lane[2];
} crcs[2];
static bool has_carryless_multiply;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;

static uint32_t times_x(const struct crc *crc, uint32_t value)
{
	return value >> 1 ^ (value & 1 ? crc->polynomial : 0);
}

static uint32_t multiply(const struct crc *crc, uint32_t a, uint32_t b)
{
	uint32_t product = 0;
	for (; a; a <<= 1, b = times_x(crc, b))
		product ^= a >> 31 ? b : 0;
	return product;
}

static uint32_t times_x_to(const struct crc *crc, uint32_t value, uint64_t power)
{
	for (size_t i = 0; power; i++, power >>= 1)
		if (power & 1)
			value = multiply(crc, value, crc->squares[i]);
	return value;
}

/* Multipliers that move the two halves of 16 bytes `bits` further on. A reflected carry-less product of a 64-bit and
 * a 32-bit number comes out 33 places high, which the powers allow for. */
static void fold_constants(const struct crc *crc, uint64_t bits, uint64_t out[2])
{
	out[0] = times_x_to(crc, 1U << 31, bits + 64 - 33);
	out[1] = times_x_to(crc, 1U << 31, bits - 33);
}

static void prepare_one(struct crc *crc, uint32_t polynomial)
{
	crc->polynomial = polynomial;
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t value = byte;
		for (int bit = 0; bit < 8; bit++)
			value = times_x(crc, value);
		crc->slices[0][byte] = value;
	}
	for (size_t slice = 1; slice < 8; slice++)
		for (size_t byte = 0; byte < 256; byte++) {
			uint32_t before = crc->slices[slice - 1][byte];
			crc->slices[slice][byte] = before >> 8 ^ crc->slices[0][before & 0xff];
		}
	crc->squares[0] = 1U << 30;
	for (size_t i = 1; i < CK_COUNT(crc->squares); i++)
		crc->squares[i] = multiply(crc, crc->squares[i - 1], crc->squares[i - 1]);
	fold_constants(crc, (uint64_t)8 * FOLD_BYTES, crc->across_lanes);
	fold_constants(crc, 128, crc->to_next_lane);
}

static void prepare(void)
{
	prepare_one(&crcs[CK_CRC32], 0xedb88320);
	prepare_one(&crcs[CK_CRC32C], 0x82f63b78);
#ifdef __x86_64__
	unsigned eax, ebx, ecx, edx;
	has_carryless_multiply = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_PCLMUL);
#endif
}

static uint32_t by_table(const struct crc *crc, uint32_t state, const uint8_t *at, size_t size)
{
	for (; size >= 8; size -= 8, at += 8) {
		uint64_t word = ck_load64(at) ^ state;
		state = 0;
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++)
			state ^= crc->slices[7 - i][word >> 8 * i & 0xff];
	}
	for (; size; size--, at++)
		state = state >> 8 ^ crc->slices[0][(state ^ *at) & 0xff];
	return state;
}

#ifdef __x86_64__
static __m128i load(const void *at)
{
	return _mm_loadu_si128(at);
}

__attribute__((target("pclmul"))) static __m128i fold_onto(__m128i value, __m128i by, __m128i later)
{
	return _mm_clmulepi64_si128(value, by, 0x00) ^ _mm_clmulepi64_si128(value, by, 0x11) ^ later;
}

/* Folds whole groups of FOLD_BYTES into 16 bytes that have the same CRC. */
__attribute__((target("pclmul"))) static uint32_t by_folding(const struct crc *crc, uint32_t state, const uint8_t *at,
                                                             size_t size)
{
	const __m128i across = load(crc->across_lanes), to_next = load(crc->to_next_lane);
	__m128i lanes[FOLD_LANES];
	for (size_t i = 0; i < FOLD_LANES; i++)
		lanes[i] = load(at + 16 * i);
	lanes[0] ^= _mm_cvtsi32_si128((int)state);
	for (size_t done = FOLD_BYTES; done < size; done += FOLD_BYTES)
#pragma GCC unroll 8
		for (size_t i = 0; i < FOLD_LANES; i++)
			lanes[i] = fold_onto(lanes[i], across, load(at + done + 16 * i));
	__m128i rest = lanes[0];
	for (size_t i = 1; i < FOLD_LANES; i++)
		rest = fold_onto(rest, to_next, lanes[i]);
	return by_table(crc, 0, (const uint8_t *)&rest, sizeof rest);
}
#else
#define by_folding by_table
#endif

uint32_t ck_crc(ck_crc_kind kind, uint32_t crc, const void *data, size_t size)
{
	pthread_once(&prepared, prepare);
	const uint8_t *at = data;
	uint32_t state = ~crc;
	if (has_carryless_multiply && size >= FOLD_BYTES) {
		size_t whole = size - size % FOLD_BYTES;
		state = by_folding(&crcs[kind], state, at, whole);
		at += whole;
		size -= whole;
	}
	return ~by_table(&crcs[kind], state, at, size);
}

uint32_t ck_crc_join(ck_crc_kind kind, uint32_t first, uint32_t second, uint64_t second_size)
{
	pthread_once(&prepared, prepare);
	return first ? times_x_to(&crcs[kind], first, 8 * second_size) ^ second : second;
}
