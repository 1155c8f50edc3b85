/* NaNs and infinities, in values and in blocks' scales. */
#include "kernel/blocks.h"
#include "kernel/measure/values.h"

static bool has_faults(const ck_faults *faults)
{
	return faults->nans || faults->infinities || faults->blocks;
}

static void count_fault(ck_faults *faults, uint64_t *counter, size_t index)
{
	if (!has_faults(faults))
		faults->first = faults->seen + index;
	++*counter;
}

/* A mask of the exponent fields of 8 bytes of values. A value that is not finite has all of its field set. */
static uint64_t exponent_fields(ck_dtype dtype)
{
	switch (dtype) {
	case CK_F64:
		return 0x7ff0000000000000;
	case CK_F32:
	case CK_C64:
		return 0x7f8000007f800000;
	case CK_BF16:
		return 0x7f807f807f807f80;
	case CK_F16:
		return 0x7c007c007c007c00;
	case CK_F8_E5M2:
		return 0x7c7c7c7c7c7c7c7c;
	case CK_F8_E4M3:
	case CK_E8M0: /* `saturated` needs a clear top bit, so 1.0 is checked by value too */
		return 0x7f7f7f7f7f7f7f7f;
	default:
		return 0;
	}
}

static void check_values(const ck_sweeps *sweeps, ck_faults *faults, ck_dtype dtype, const char *data, size_t count)
{
	const size_t width = ck_dtype_block_bytes(dtype);
	const uint64_t fields = exponent_fields(dtype);
	for (size_t first = 0; first < count; first += CK_SWEEP_LIMIT) {
		size_t run = ck_min(count - first, CK_SWEEP_LIMIT), swept = run - run % CK_SWEEP_STEP;
		size_t sound = sweeps->saturated(data + first * width, swept * width, fields) ? 0 : swept;
		if (sound == run)
			continue;
		float room[CK_SWEEP_LIMIT];
		ck_values values = ck_values_at(dtype, data, first, run, room);
		for (size_t i = sound; i < run; i++) {
			long double value =
				dtype == CK_C64 ? ck_magnitude(ck_complex_at(values, i)) : ck_real_at(values, i);
			if (!isfinite(value))
				count_fault(faults, isnan(value) ? &faults->nans : &faults->infinities, first + i);
		}
	}
}

static bool bad_f16(uint32_t bits)
{
	return (bits & CK_F16_INFINITY) == CK_F16_INFINITY;
}

static bool bad_block(ck_dtype dtype, const char *block, size_t size)
{
	switch (dtype) {
	case CK_Q4_1:
	case CK_Q5_1:
	case CK_Q8_1:
	case CK_Q4_K:
	case CK_Q5_K:
		return bad_f16(ck_load16(block)) || bad_f16(ck_load16(block + 2));
	case CK_Q2_K:
		return bad_f16(ck_load16(block + size - 4)) || bad_f16(ck_load16(block + size - 2));
	case CK_Q3_K:
	case CK_Q6_K:
	case CK_TQ1_0:
	case CK_TQ2_0:
		return bad_f16(ck_load16(block + size - 2));
	case CK_IQ1_M:
		return bad_f16(ck_iq1_m_scale((const ck_block_iq1_m *)block));
	case CK_Q8_K:
		return (ck_load32(block) & CK_F32_INFINITY) == CK_F32_INFINITY;
	case CK_MXFP4:
		return (uint8_t)*block == 0xff;
	case CK_NVFP4: /* ggml gives every scale byte a finite value */
		return false;
	default:
		return bad_f16(ck_load16(block));
	}
}

static void check_blocks(ck_faults *faults, ck_dtype dtype, const char *block, size_t count)
{
	const size_t size = ck_dtype_block_bytes(dtype), elements = ck_dtype_block_elements(dtype);
	for (size_t first = 0; first < count; first += elements, block += size)
		if (bad_block(dtype, block, size))
			count_fault(faults, &faults->blocks, first);
}

void ck_faults_add(const ck_sweeps *sweeps, ck_faults *faults, ck_dtype dtype, const void *data, size_t count)
{
	if (ck_dtype_kind_of(dtype) == CK_KIND_BLOCK)
		check_blocks(faults, dtype, data, count);
	else if (exponent_fields(dtype))
		check_values(sweeps, faults, dtype, data, count);
	faults->seen += count;
}

void ck_faults_merge(ck_faults *faults, const ck_faults *later)
{
	if (!has_faults(faults))
		faults->first = faults->seen + later->first;
	faults->seen += later->seen;
	faults->nans += later->nans;
	faults->infinities += later->infinities;
	faults->blocks += later->blocks;
}
