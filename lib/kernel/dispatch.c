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

bool ck_isa_available(ck_isa isa)
{
#if defined __x86_64__
	/* __builtin_cpu_supports also checks that the system saves the wide registers. */
	unsigned eax, ebx, ecx, edx;
	if (isa == CK_ISA_AVX512 && !(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
	                              __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")))
		return false;
	if (isa == CK_ISA_AVX2 || isa == CK_ISA_AVX512)
		return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
		       __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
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
