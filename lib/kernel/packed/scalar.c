#include "kernel/blocks.h"
#include "kernel/packed/packed.h"

static void unpack(ck_loose_float *out, const uint8_t *in, size_t count, const ck_code_format *format)
{
	const ck_code_format f = *format;
	for (size_t i = 0; i < count; i++) {
		const size_t bit = (i ^ f.high_first) * f.bits;
		const int32_t code = ck_load16(in + bit / 8) >> bit % 8 & ((1 << f.bits) - 1);
		out[i] = f.levels ? f.levels[code] : (float)((code ^ f.flip) - f.offset);
	}
}

static void pick(ck_loose_float *out, const uint8_t *words, size_t count, unsigned shift, const float *levels)
{
	for (size_t i = 0; i < count; i++) {
		const uint32_t code = ck_load32(words + 4 * i) >> shift & 15;
		out[i] = levels ? levels[code] : (float)code;
	}
}

/* Written for four lanes, which every 64-bit CPU has. A missing zero point is 0 and a missing bias -0, which change no
 * value, not even a zero's sign. */
static void scale_runs(ck_loose_float *values, size_t runs, size_t run, ck_factors factors)
{
	typedef float lanes __attribute__((vector_size(16), aligned(1), may_alias));
	for (size_t at = 0; at < runs; at++, values += run) {
		const float scale = factors.scales[at], zero = factors.zeros ? factors.zeros[at] : 0;
		const float bias = factors.biases ? factors.biases[at] : -0.0F;
		size_t i = 0;
		for (; i + 4 <= run; i += 4)
			*(lanes *)(values + i) = (*(lanes *)(values + i) - zero) * scale + bias;
		for (; i < run; i++)
			values[i] = (values[i] - zero) * scale + bias;
	}
}

static void scale_in_order(ck_loose_float *values, size_t count, const int32_t *order, ck_factors factors)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (values[i] - (factors.zeros ? factors.zeros[order[i]] : 0)) * factors.scales[order[i]];
}

const ck_packed_kernels ck_packed_scalar = { unpack, pick, scale_runs, scale_in_order };

const ck_packed_kernels *ck_packed_kernels_for(ck_isa isa)
{
#ifdef __x86_64__
	if (isa != CK_ISA_SCALAR)
		return &ck_packed_avx2;
#endif
	(void)isa;
	return &ck_packed_scalar;
}

/* Eight nibbles, each to the low half of a byte. */
static uint64_t nibbles_to_bytes(const uint8_t *in)
{
	uint64_t bits = ck_load32(in);
	bits = (bits | bits << 16) & 0x0000ffff0000ffffU;
	bits = (bits | bits << 8) & 0x00ff00ff00ff00ffU;
	return (bits | bits << 4) & 0x0f0f0f0f0f0f0f0fU;
}

static void interleave(uint8_t *out, const uint8_t *low, const uint8_t *high)
{
	ck_store(out, nibbles_to_bytes(low) | nibbles_to_bytes(high) << 4, 8);
}

void ck_repack_fp4(ck_dtype to, uint8_t *out, const uint8_t *codes, const uint8_t *scales, size_t blocks)
{
	for (size_t i = 0; to == CK_MXFP4 && i < blocks; i++, codes += 16) {
		ck_block_mxfp4 *block = (ck_block_mxfp4 *)out + i;
		block->exponent = scales[i];
		interleave(block->nibbles, codes, codes + 8);
		interleave(block->nibbles + 8, codes + 4, codes + 12);
	}
	for (size_t i = 0; to == CK_NVFP4 && i < blocks; i++) {
		ck_block_nvfp4 *block = (ck_block_nvfp4 *)out + i;
		memcpy(block->scales, scales + 4 * i, 4);
		for (size_t run = 0; run < 4; run++, codes += 8)
			interleave(block->nibbles + 8 * run, codes, codes + 4);
	}
}
