#define CK_LANES_AVX2
#include "kernel/vector/measure.h"

const ck_sweeps ck_sweeps_avx2 = SWEEPS;
