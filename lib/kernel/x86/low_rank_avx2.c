#define LOW_RANK_LANES 8
#define LOW_RANK_ADD ck_low_rank_add_avx2
#include "kernel/low_rank_body.h"
