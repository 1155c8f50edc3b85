/* Conversion between dtypes, on the fastest kernels that the CPU has. Any thread may call these. Pointers to stored
 * values need no alignment, and counts are of elements, in whole blocks of both types. Input and output do not overlap.
 */
#ifndef CK_KERNEL_CONVERT_H
#define CK_KERNEL_CONVERT_H

#include "tensor/dtype.h"

typedef enum ck_convert_status {
	CK_CONVERTED,
	CK_CONVERT_NOT_FINITE, /* a NaN or an infinity was fed to a type that cannot hold it */
	CK_CONVERT_OVERFLOW,   /* a finite value would have become infinite */
} ck_convert_status;

/* Fails if CK_ISA names an instruction set that is unknown, or that this CPU or build lacks. */
int ck_kernels_check(ck_error *err) CK_MUST_USE;

/* Any pair that ck_dtype_can_cast allows: any real type (integers and bool too) to a float type or an encodable block
 * type, and the exact widenings of ck_dtype_widens. */
ck_convert_status ck_convert(ck_dtype to, void *out, ck_dtype from, const void *in, size_t count);

#endif
