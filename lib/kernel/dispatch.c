#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "kernel/codebook/formats.h"
#include "kernel/convert.h"
#include "kernel/kernels.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ck_isa active_isa;
static ck_kernels active_kernels;

const char *ck_isa_name(ck_isa isa)
{
	static const char names[CK_ISA_COUNT][8] = { "scalar", "avx2", "avx512", "neon" };
	return names[isa];
}

#ifdef __x86_64__
static bool has_all(unsigned bits, unsigned wanted)
{
	return (bits & wanted) == wanted;
}

/* Not __builtin_cpu_supports, which with zig's runtime denies AVX2 to a CPU that has it. */
static bool x86_has(bool avx512)
{
	enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 }; /* in XCR0: the registers that the system saves */
	const unsigned needed = bit_AVX2 | (avx512 ? bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL : 0U);
	unsigned eax, ebx, ecx, edx;
	if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
		return false;
	__asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
	return has_all(eax, avx512 ? ZMM_STATE : YMM_STATE) && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
	       has_all(ebx, needed);
}
#endif

bool ck_isa_available(ck_isa isa)
{
#if defined __x86_64__
	if (isa == CK_ISA_AVX2 || isa == CK_ISA_AVX512)
		return x86_has(isa == CK_ISA_AVX512);
#elif defined __aarch64__
	if (isa == CK_ISA_NEON)
		return true;
#endif
	return isa == CK_ISA_SCALAR;
}

void ck_kernels_build(ck_kernels *kernels, ck_isa isa)
{
	*kernels = (ck_kernels){ 0 };
	ck_kernels_add_scalar(kernels);
	ck_kernels_add_search_scalar(kernels);
	ck_kernels_add_codebooks_scalar(kernels);
#if defined __x86_64__
	if (isa == CK_ISA_AVX2 || isa == CK_ISA_AVX512) {
		ck_kernels_add_avx2(kernels);
		ck_kernels_add_search_avx2(kernels);
		ck_kernels_add_codebooks_avx2(kernels);
	}
	/* Only the compute-bound kernels have AVX-512 forms. The others are bound by memory, and would gain little. */
	if (isa == CK_ISA_AVX512) {
		ck_kernels_add_search_avx512(kernels);
		ck_kernels_add_codebooks_avx512(kernels);
	}
#elif defined __aarch64__
	if (isa == CK_ISA_NEON) {
		ck_kernels_add_neon(kernels);
		ck_kernels_add_search_neon(kernels);
		ck_kernels_add_codebooks_neon(kernels);
	}
#else
	(void)isa;
#endif
}

static ck_isa best_isa(void)
{
	ck_isa isa = CK_ISA_COUNT - 1;
	while (!ck_isa_available(isa))
		isa--;
	return isa;
}

static int choose_isa(ck_isa *chosen, ck_error *err)
{
	const char *name = getenv("CK_ISA");
	ck_isa best = best_isa();
	if (!name || !*name) {
		*chosen = best;
		return 0;
	}
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa++) {
		if (strcmp(name, ck_isa_name(isa)) != 0)
			continue;
		if (!ck_isa_available(isa))
			return ck_fail(err, "CK_ISA=%s: this CPU lacks it; its best is %s", name, ck_isa_name(best));
		*chosen = isa;
		return 0;
	}
	return ck_fail(err,
	               "CK_ISA=%s: ck has no such kernels, only scalar, avx2, avx512 and neon; this CPU's best is %s",
	               name, ck_isa_name(best));
}

int ck_kernels_check(ck_error *err)
{
	/* Every cast asks, and in a virtual machine CPUID is slow. */
	const char *name = getenv("CK_ISA");
	ck_isa isa;
	return name && *name ? choose_isa(&isa, err) : 0;
}

static void activate(void)
{
	ck_error reported_by_check;
	if (choose_isa(&active_isa, &reported_by_check) < 0)
		active_isa = CK_ISA_SCALAR;
	ck_kernels_build(&active_kernels, active_isa);
}

ck_isa ck_isa_active(void)
{
	pthread_once(&once, activate);
	return active_isa;
}

const ck_kernels *ck_kernels_active(void)
{
	pthread_once(&once, activate);
	return &active_kernels;
}
