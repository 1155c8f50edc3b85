/* The best way to cut a group's sorted values into three parts, for the levels -1, 0 and 1, all shifted up or down by
 * an eighth. Matches the double loops of ggml's quantize_row_iq1_s_impl and quantize_row_iq1_m_impl.
 *
 * ggml scores every pair of cuts in turn. Here estimates, with a group in each lane, first rule out the cuts that are
 * never near the best, and ggml's arithmetic then decides among the few that are left. */
#ifndef CK_KERNEL_CODEBOOK_SPLITS_H
#define CK_KERNEL_CODEBOOK_SPLITS_H

#include "kernel/codebook/group.h"

#define SHIFT 0.125F
/* Rounding moves a score near the best by under 2^-14 of it. And ggml's comparison, being good to 2^-22, could lead
 * down a chain of near ties through all 1122 splits. */
#define NEAR_BEST (1 - 0x1p-11F)

enum { MAX_CUTS = MAX_GROUP + 1 };

/* Sums over the values below each cut. In iq1_m each half of a group has its own shift, and so its own sums. */
typedef struct running_sums {
	vfloat wx[2][MAX_CUTS], w[2][MAX_CUTS];
} running_sums;

/* Which shifts go down: bit 0 in iq1_s; in iq1_m, bit 1 for the first half, and bit 0 for the second. */
typedef struct split {
	float scale, score;
	int low, high, downs;
} split;

INLINE float shift_of(int down)
{
	return down & 1 ? -SHIFT : SHIFT;
}

INLINE void consider(split *best, float wxq, float wqq, size_t low, size_t high, int downs)
{
	if (wqq > 0 && wxq * wxq > best->score * wqq)
		*best = (split){ wxq / wqq, wxq / wqq * wxq, (int)low, (int)high, downs };
}

INLINE void consider_iq1_s(split *best, const running_sums *s, size_t lane, size_t low, size_t high)
{
	const vfloat *wx = s->wx[0], *w = s->w[0];
	UNROLLED
	for (int down = 0; down < 2; down++) {
		float middle = shift_of(down), below = middle - 1, above = middle + 1;
		float wxq = wx[low][lane] * below + (wx[high][lane] - wx[low][lane]) * middle +
		            (wx[32][lane] - wx[high][lane]) * above;
		float wqq = w[low][lane] * below * below + (w[high][lane] - w[low][lane]) * middle * middle +
		            (w[32][lane] - w[high][lane]) * above * above;
		consider(best, wxq, wqq, low, high, down);
	}
}

INLINE void consider_iq1_m(split *best, const running_sums *s, size_t lane, size_t low, size_t high)
{
	float wxq[2][2], wqq[2][2];
	UNROLLED
	for (int i = 0; i < 4; i++) {
		const vfloat *wx = s->wx[i / 2], *w = s->w[i / 2];
		float shift = shift_of(i), above = shift + 1;
		wxq[i / 2][i % 2] = wx[16][lane] * above - (wx[low][lane] + wx[high][lane]);
		wqq[i / 2][i % 2] =
			w[16][lane] * above * above + w[low][lane] * (1 - 2 * shift) + w[high][lane] * (-1 - 2 * shift);
	}
	UNROLLED
	for (int downs = 0; downs < 4; downs++)
		consider(best, wxq[0][downs / 2] + wxq[1][downs % 2], wqq[0][downs / 2] + wqq[1][downs % 2], low, high,
		         downs);
}

/* The best estimated score of any split with each low cut, and with each high cut. */
typedef struct cut_scores {
	vfloat low[MAX_CUTS], high[MAX_CUTS];
} cut_scores;

/* Both sums of a split are a term for its low cut plus a term for its high cut. This takes in two ways to shift, which
 * share a division. */
INLINE void estimate_two_shifts(cut_scores *scores, const running_sums *s, int size, int downs, vfloat per_wx,
                                vfloat per_w)
{
	vfloat cut_wx[MAX_CUTS], low_w[2][MAX_CUTS], high_w[2][MAX_CUTS], total_wx[2];
	for (int k = 0; k < 2; k++) {
		float first = shift_of(size == 32 ? k : downs / 2), second = shift_of(k);
		total_wx[k] = (s->wx[0][size] * (first + 1) + s->wx[1][size] * (second + 1)) * per_wx;
		vfloat total_w =
			(s->w[0][size] * ((first + 1) * (first + 1)) + s->w[1][size] * ((second + 1) * (second + 1))) *
			per_w;
		for (int cut = 0; cut <= size; cut++) {
			vfloat both = (s->w[0][cut] + s->w[1][cut]) * per_w;
			vfloat shifted = (s->w[0][cut] * (-2 * first) + s->w[1][cut] * (-2 * second)) * per_w;
			low_w[k][cut] = total_w + shifted + both;
			high_w[k][cut] = shifted - both;
			cut_wx[cut] = (s->wx[0][cut] + s->wx[1][cut]) * per_wx;
		}
	}
	for (int low = 0; low <= size; low++) {
		vfloat wx[2] = { total_wx[0] - cut_wx[low], total_wx[1] - cut_wx[low] }, best = scores->low[low];
		for (int high = low; high <= size; high++) {
			vfloat wxq[2] = { wx[0] - cut_wx[high], wx[1] - cut_wx[high] };
			vfloat wqq[2] = { low_w[0][low] + high_w[0][high], low_w[1][low] + high_w[1][high] };
			vint score =
				(vint)(greater(wxq[0] * wxq[0] * wqq[1], wxq[1] * wxq[1] * wqq[0]) / (wqq[0] * wqq[1]));
			best = (vfloat)int_max((vint)best, score);
			scores->high[high] = (vfloat)int_max((vint)scores->high[high], score);
		}
		scores->low[low] = best;
	}
}

/* A bit for each of the cuts from 0 to 31 that might be the best, and one more for the last. */
typedef struct likely_cuts {
	vint first[2], last[2]; /* of the low cuts, and of the high ones */
} likely_cuts;

/* Where ggml's own underflow or overflow could upset the order of the scores, no cut is ruled out. */
OUTLINE void find_likely_cuts(likely_cuts *likely, const running_sums *s, int size, vfloat peak)
{
	vfloat w = s->w[0][size] + s->w[1][size], wx = w * peak;
	cut_scores scores;
	for (int cut = 0; cut <= size; cut++)
		scores.low[cut] = scores.high[cut] = splat(0);
	for (int downs = 0; downs < (size == 32 ? 2 : 4); downs += 2)
		estimate_two_shifts(&scores, s, size, downs, 1 / wx, 1 / w);
	vfloat best = peak_of(scores.low, size + 1);
	vmask sound = (w > 0x1p-90F) & (w < 0x1p90F) & (wx > 0x1p-60F) & (wx < 0x1p60F) & (wx * peak < 0x1p110F) &
	              (best > 0x1p-90F) & (best * wx * wx > 0x1p-110F) & (best * wx * peak > 0x1p-110F);
	vfloat enough = best * NEAR_BEST;
	for (int side = 0; side < 2; side++) {
		const vfloat *score = side ? scores.high : scores.low;
		vuint bits = { 0 };
		for (int cut = size - 1; cut >= 0; cut--)
			bits += bits - (vuint)(~sound | (score[cut] >= enough));
		likely->first[side] = (vint)bits;
		likely->last[side] = ~sound | (score[size] >= enough);
	}
}

INLINE uint64_t cuts_of(const likely_cuts *likely, int side, size_t lane, int size)
{
	return (uint32_t)likely->first[side][lane] | (uint64_t)(likely->last[side][lane] & 1) << size;
}

/* Its `low` is -1 if no split has any weight. */
INLINE split best_split(const running_sums *s, const likely_cuts *likely, size_t lane, int size)
{
	split best = { .score = -FLT_MAX, .low = -1 };
	EACH_BIT(low, cuts_of(likely, 0, lane, size))
	{
		EACH_BIT(high, cuts_of(likely, 1, lane, size) >> low << low)
		{
			if (size == 32)
				consider_iq1_s(&best, s, lane, low, high);
			else
				consider_iq1_m(&best, s, lane, low, high);
		}
	}
	return best;
}

#endif
