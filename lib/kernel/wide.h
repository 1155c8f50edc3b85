/* The plain types that f32 cannot stand in for: integers and f64. */
#ifndef CK_KERNEL_WIDE_H
#define CK_KERNEL_WIDE_H

#include "tensor/dtype.h"

/* From an integer type or bool to an integer type that holds it. */
void ck_widen_integers(ck_dtype to, void *out, ck_dtype from, const void *in, size_t count);
void ck_integers_to_f64(void *out, ck_dtype from, const void *in, size_t count);
void ck_f32_to_f64(void *out, const float *in, size_t count);

typedef enum ck_rounding {
	CK_TO_NEAREST,
	/* An inexact result gets an odd last bit, so that rounding it again, to a narrower type, gives what one
	 * rounding would have. */
	CK_TO_ODD,
} ck_rounding;

/* From f64, an integer type or bool. False if a finite value became infinite. */
bool ck_round_to_f32(float *out, ck_dtype from, const void *in, size_t count, ck_rounding rounding);

#endif
