/* Datatype messages, as h5py maps them to NumPy's types. */
#include <inttypes.h>

#include "read-hdf5.h"

enum { INTEGER = 0, FLOAT = 1, BIT_FIELD = 4, OPAQUE = 5, COMPOUND = 6, ENUMERATION = 8, ARRAY = 10, COMPLEX = 11 };
enum { BIG_ENDIAN_BIT = 1, SIGNED_BIT = 8, MAX_DEPTH = 8 };

typedef struct head {
	uint64_t class, version, bits, size;
} head;

static int parse(ck_cursor *in, h5_type *type, size_t depth, ck_error *err);

static int parse_integer(ck_cursor *in, const head *h, h5_type *type, ck_error *err)
{
	static const ck_dtype dtypes[][2] = {
		[1] = { CK_U8, CK_I8 }, [2] = { CK_U16, CK_I16 }, [4] = { CK_U32, CK_I32 }, [8] = { CK_U64, CK_I64 }
	};
	uint64_t offset = ck_take_uint(in, 2), precision = ck_take_uint(in, 2);
	if (offset || precision != 8 * h->size || h->size > 8 || __builtin_popcountll(h->size) != 1)
		return ck_fail_unreadable(err, "integers of %" PRIu64 " bits in %" PRIu64 " bytes are not supported",
		                          precision, h->size);
	type->dtype = dtypes[h->size][h->class == INTEGER && h->bits & SIGNED_BIT];
	return 0;
}

static int parse_float(ck_cursor *in, const head *h, h5_type *type, ck_error *err)
{
	enum { ORDER_AND_NORMALIZATION = 0x70, IMPLIED_LEADING_ONE = 0x20 };
	static const struct {
		uint8_t exponent, mantissa, dtype;
	} known[] = {
		{ 11, 52, CK_F64 }, { 8, 23, CK_F32 },    { 5, 10, CK_F16 },
		{ 8, 7, CK_BF16 },  { 4, 3, CK_F8_E4M3 }, { 5, 2, CK_F8_E5M2 },
	};
	uint64_t offset = ck_take_uint(in, 2), precision = ck_take_uint(in, 2);
	uint64_t exponent_at = ck_take_uint(in, 1), exponent = ck_take_uint(in, 1);
	uint64_t mantissa_at = ck_take_uint(in, 1), mantissa = ck_take_uint(in, 1), bias = ck_take_uint(in, 4);
	bool usual = !offset && !mantissa_at && exponent_at == mantissa && precision == 8 * h->size &&
	             precision == 1 + exponent + mantissa && (h->bits >> 8 & 0xff) == precision - 1 &&
	             (h->bits & ORDER_AND_NORMALIZATION) == IMPLIED_LEADING_ONE;
	for (size_t i = 0; usual && i < CK_COUNT(known); i++) {
		if (exponent == known[i].exponent && mantissa == known[i].mantissa &&
		    bias == (1U << (exponent - 1)) - 1) {
			type->dtype = (ck_dtype)known[i].dtype;
			return 0;
		}
	}
	return ck_fail_unreadable(err,
	                          "floats of %" PRIu64 " bytes, with %" PRIu64 " bits of mantissa, are not supported",
	                          h->size, mantissa);
}

/* Whether the next name is `wanted`. */
static bool take_name(ck_cursor *in, const head *h, const char *wanted)
{
	size_t size = strnlen((const char *)in->at, in->left) + 1;
	const uint8_t *name = ck_take(in, size + (h->version < 3 ? ck_padding(size, 8) : 0));
	return name && !strcmp((const char *)name, wanted);
}

static int make_complex(const h5_type *part, h5_type *type, ck_error *err)
{
	if (part->dtype != CK_F32 || part->rank)
		return ck_fail_unreadable(err, "complex numbers of %" PRIu64 " bits are not supported", 8 * type->size);
	type->dtype = CK_C64;
	type->big_endian = part->big_endian;
	return 0;
}

/* A pair of floats named r and i is a complex number; any other is a record. */
static int parse_compound(ck_cursor *in, const head *h, h5_type *type, size_t depth, ck_error *err)
{
	h5_type parts[2];
	for (size_t i = 0; i < 2; i++) {
		if ((h->bits & 0xffff) != 2 || h->size > 32 || !take_name(in, h, i ? "i" : "r"))
			return 0;
		uint64_t offset = ck_take_uint(in, h->version < 3 ? 4 : 1);
		ck_take(in, h->version == 1 ? 28 : 0);
		if (parse(in, &parts[i], depth + 1, err) < 0)
			return -1;
		if (ck_dtype_kind_of(parts[i].dtype) != CK_KIND_FLOAT || offset != i * parts[i].size ||
		    2 * parts[i].size != h->size)
			return 0;
	}
	bool alike = parts[0].dtype == parts[1].dtype && parts[0].big_endian == parts[1].big_endian;
	return alike ? make_complex(&parts[0], type, err) : 0;
}

/* One of FALSE and TRUE is a bool; any other reads as its integers. */
static int parse_enumeration(ck_cursor *in, const head *h, h5_type *type, size_t depth, ck_error *err)
{
	if (parse(in, type, depth + 1, err) < 0)
		return -1;
	if ((h->bits & 0xffff) == 2 && type->size == 1 && take_name(in, h, "FALSE") && take_name(in, h, "TRUE") &&
	    ck_take_uint(in, 2) == 0x100)
		type->dtype = CK_BOOL;
	return 0;
}

static int parse_array(ck_cursor *in, const head *h, h5_type *type, size_t depth, ck_error *err)
{
	size_t rank = ck_take_uint(in, 1);
	ck_take(in, h->version < 3 ? 3 : 0);
	ck_cursor dims = *in;
	ck_take(in, rank * (h->version < 3 ? 8 : 4));
	if (parse(in, type, depth + 1, err) < 0)
		return -1;
	if (type->rank + rank > CK_MAX_RANK)
		return ck_fail(err, "has more dimensions than the limit of %d", CK_MAX_RANK);
	memmove(type->shape + rank, type->shape, type->rank * sizeof *type->shape);
	for (size_t i = 0; i < rank; i++)
		type->shape[i] = ck_take_uint(&dims, 4);
	type->rank += rank;
	type->size = h->size;
	type->opaque = false;
	return 0;
}

static int parse_complex(ck_cursor *in, const head *h, h5_type *type, size_t depth, ck_error *err)
{
	enum { ALIKE_AND_RECTANGULAR = 1 };
	h5_type part;
	if ((h->bits & 7) != ALIKE_AND_RECTANGULAR)
		return ck_fail_unreadable(err, "complex numbers in this form are not supported");
	return parse(in, &part, depth + 1, err) < 0 ? -1 : make_complex(&part, type, err);
}

static int parse(ck_cursor *in, h5_type *type, size_t depth, ck_error *err)
{
	uint64_t word = ck_take_uint(in, 8);
	head h = { .class = word & 15, .version = word >> 4 & 15, .bits = word >> 8 & 0xffffff, .size = word >> 32 };
	*type = (h5_type){ .dtype = CK_NO_DTYPE, .size = h.size, .opaque = h.class == OPAQUE };
	if (in->overrun || depth > MAX_DEPTH || !h.version || !h.size)
		return h5_fail_damaged(err, "datatype");
	if (h.version > 5 || h.class > COMPLEX)
		return ck_fail_unreadable(err, "unknown HDF5 datatype, of class %" PRIu64 " and version %" PRIu64,
		                          h.class, h.version);
	switch (h.class) {
	case INTEGER:
	case BIT_FIELD:
	case FLOAT:
		type->big_endian = h.bits & BIG_ENDIAN_BIT;
		return (h.class == FLOAT ? parse_float : parse_integer)(in, &h, type, err);
	case COMPOUND:
		return parse_compound(in, &h, type, depth, err);
	case ENUMERATION:
		return parse_enumeration(in, &h, type, depth, err);
	case ARRAY:
		return parse_array(in, &h, type, depth, err);
	case COMPLEX:
		return parse_complex(in, &h, type, depth, err);
	default:
		return 0;
	}
}

int h5_parse_type(ck_cursor message, h5_type *type, ck_error *err)
{
	if (parse(&message, type, 0, err) < 0)
		return -1;
	uint64_t size = ck_dtype_block_bytes(type->dtype);
	bool fits = true;
	for (size_t i = 0; i < type->rank; i++)
		fits &= ck_mul(size, type->shape[i], &size);
	if (message.overrun || (type->dtype != CK_NO_DTYPE && (!fits || size != type->size)))
		return h5_fail_damaged(err, "datatype");
	return 0;
}
