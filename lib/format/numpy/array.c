#include "format/numpy/array.h"

#include "base/text.h"

int npy_settle_type(npy_header *header, ck_dtype given, ck_error *err)
{
	if (header->content != NPY_UNTYPED)
		return 0;
	if (ck_dtype_block_elements(given) == 1 && ck_dtype_block_bytes(given) == header->width) {
		header->dtype = given;
		return 0;
	}
	if (given != CK_NO_DTYPE)
		return ck_fail_unreadable(err,
		                          "its untyped elements have %zu byte%s each, so --untyped %s does not fit",
		                          header->width, ck_plural(header->width), ck_dtype_name(given));
	if (header->width == 2)
		return ck_fail_unreadable(
			err, "its 2-byte elements have no type, which is how ml_dtypes saves bfloat16: state it "
			     "with --untyped bf16");
	return ck_fail_unreadable(err,
	                          "its 1-byte elements have no type, which is how ml_dtypes saves fp8: state it with "
	                          "--untyped f8_e4m3 or --untyped f8_e5m2");
}

bool npy_is_tensor(const npy_header *header)
{
	return header->content == NPY_NUMBERS || header->content == NPY_UNTYPED;
}

ck_blob *npy_in_standard_order(ck_scope *scope, ck_blob *stored, const npy_header *header, ck_error *err)
{
	if (header->fortran_order) {
		uint64_t strides[CK_MAX_RANK], stride = 1;
		for (size_t axis = 0; axis < header->rank; stride *= header->shape[axis++])
			strides[axis] = stride;
		stored = ck_blob_strided(scope, stored, header->width, 0, header->rank, header->shape, strides, err);
	}
	return header->big_endian ? ck_from_big_endian(scope, stored, header->dtype, err) : stored;
}
