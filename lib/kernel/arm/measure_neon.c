#define CK_LANES_NEON
#include "kernel/vector/measure.h"

const ck_sweeps ck_sweeps_neon = SWEEPS;
