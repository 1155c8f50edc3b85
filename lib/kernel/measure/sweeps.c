#include "kernel/vector/measure.h"

const ck_sweeps *ck_sweeps_for(ck_isa isa)
{
	static const ck_sweeps portable = SWEEPS;
#if defined __x86_64__
	return isa == CK_ISA_SCALAR ? &portable : &ck_sweeps_avx2;
#elif defined __aarch64__
	return isa == CK_ISA_SCALAR ? &portable : &ck_sweeps_neon;
#else
	(void)isa;
	return &portable;
#endif
}
