#define LOW_RANK_LANES 16
#define LOW_RANK_ADD ck_low_rank_add_avx512
#include "kernel/low_rank_body.h"
