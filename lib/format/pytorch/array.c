/* NumPy arrays in a pickle. One is made in either of two ways, or by JAX's wrapper of the first:
 *
 *     _reconstruct(...), with the state (version, shape, dtype, is_fortran, data)
 *     _frombuffer(data, dtype, shape, order[, axes])                                 in protocol 5 */
#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "format/numpy/array.h"
#include "format/pytorch/torch.h"

typedef struct pickled_array {
	ck_py *shape, *dtype, *data; /* `data` is a list if the elements are objects */
	const ck_py *axes;           /* if set, the array is this transposition of what is stored */
	bool fortran_order, masked;
} pickled_array;

static bool parse(const ck_py *value, pickled_array *array)
{
	const char *maker = torch_class_name(value);
	bool is_jax = strcmp(maker, "jax._src.array._reconstruct_array") == 0;
	if (!is_jax && !ck_starts_with(maker, "numpy."))
		return false;
	const ck_py *args = value->items[CK_PY_ARGS], *state = is_jax ? ck_py_at(args, 2) : value->items[CK_PY_STATE];
	if (ck_ends_with(maker, "._frombuffer")) {
		const ck_py *order = ck_py_at(args, 3);
		*array = (pickled_array){ .shape = ck_py_at(args, 2),
			                  .dtype = ck_py_at(args, 1),
			                  .data = ck_py_at(args, 0),
			                  .axes = ck_py_is_text(order, "K") ? ck_py_at(args, 4) : NULL,
			                  .fortran_order = ck_py_is_text(order, "F") };
		return order != NULL;
	}
	size_t first = ck_py_at(state, 4) != NULL; /* the earliest have no version */
	const ck_py *fortran = ck_py_at(state, first + 2);
	*array = (pickled_array){
		.shape = ck_py_at(state, first),
		.dtype = ck_py_at(state, first + 1),
		.data = ck_py_at(state, first + 3),
		.fortran_order =
			fortran && (fortran->kind == CK_PY_BOOL || fortran->kind == CK_PY_INT) && fortran->integer,
		.masked = ck_ends_with(maker, "._mareconstruct"),
	};
	return array->data && (is_jax || ck_ends_with(maker, "reconstruct"));
}

/* A dtype is dtype("f4"), or dtype(ml_dtypes.bfloat16), with the byte order in its state. */
static int read_type(const ck_py *dtype, npy_header *header, ck_error *err)
{
	static const struct {
		char name[26];
		uint8_t dtype;
	} extensions[] = { { "ml_dtypes.bfloat16", CK_BF16 },
		           { "ml_dtypes.float8_e4m3fn", CK_F8_E4M3 },
		           { "ml_dtypes.float8_e5m2", CK_F8_E5M2 },
		           { "ml_dtypes.float8_e8m0fnu", CK_E8M0 } };
	const ck_py *code = dtype->kind == CK_PY_OBJECT ? ck_py_at(dtype->items[CK_PY_ARGS], 0) : NULL;
	if (!code || (code->kind != CK_PY_TEXT && code->kind != CK_PY_GLOBAL))
		return ck_fail(err, "its NumPy dtype is malformed");
	header->big_endian = ck_py_is_text(ck_py_at(dtype->items[CK_PY_STATE], 1), ">");
	if (code->kind == CK_PY_TEXT) {
		char descr[32];
		snprintf(descr, sizeof descr, "%c%s", header->big_endian ? '>' : '<', code->text);
		return npy_read_type(descr, header, err);
	}
	for (size_t i = 0; i < CK_COUNT(extensions); i++) {
		if (strcmp(code->text, extensions[i].name) == 0) {
			header->dtype = extensions[i].dtype;
			header->width = ck_dtype_block_bytes(header->dtype);
			return 0;
		}
	}
	return ck_fail_unreadable(err, "unsupported dtype %s", code->text);
}

bool torch_is_array(const ck_py *value)
{
	return parse(value, &(pickled_array){ 0 });
}

bool torch_is_numeric_array(const ck_py *value)
{
	pickled_array array;
	npy_header header = { 0 };
	ck_error unsupported;
	return parse(value, &array) && (read_type(array.dtype, &header, &unsupported) < 0 || npy_is_tensor(&header));
}

ck_py *torch_array_objects(const ck_py *value, bool *is_scalar)
{
	pickled_array array;
	if (!parse(value, &array) || array.data->kind != CK_PY_LIST)
		return NULL;
	*is_scalar = !ck_py_at(array.shape, 0);
	return array.data;
}

static int transpose(ck_scope *scope, const ck_py *order, const npy_header *header, uint64_t *shape, ck_blob **data,
                     ck_error *err)
{
	uint64_t axes[CK_MAX_RANK], stored[CK_MAX_RANK], strides[CK_MAX_RANK], stride = 1, seen = 0;
	size_t rank = 0;
	for (size_t axis = header->rank; axis--; stride *= header->shape[axis])
		stored[axis] = stride;
	bool sound = torch_read_sizes(order, &rank, axes) && rank == header->rank;
	for (size_t i = 0; sound && i < rank; i++) {
		if (axes[i] >= rank)
			break;
		seen |= (uint64_t)1 << axes[i];
		shape[i] = header->shape[axes[i]];
		strides[i] = stored[axes[i]];
	}
	if (!sound || seen != ((uint64_t)1 << rank) - 1)
		return ck_fail(err, "the order of its axes is malformed");
	*data = ck_blob_strided(scope, *data, header->width, 0, rank, shape, strides, err);
	return *data ? 0 : -1;
}

/* Sets `data` to the elements, row-major in `shape`. */
static int describe(ck_reader *reader, const pickled_array *array, npy_header *header, uint64_t *shape, ck_blob **data,
                    ck_error *err)
{
	ck_scope *scope = reader->scope;
	if (!torch_read_sizes(array->shape, &header->rank, header->shape))
		return ck_fail(err, "its shape is malformed");
	memcpy(shape, header->shape, sizeof header->shape);
	if (read_type(array->dtype, header, err) < 0 ||
	    npy_settle_type(header, reader->options->untyped_dtype, err) < 0)
		return -1;
	if (array->masked)
		return ck_fail_unreadable(err, "it is a masked array: save its .filled()");
	const ck_tensor *stored = ck_tensor_new(&scope->arena, header->dtype, header->rank, header->shape, err);
	if (!stored)
		return -1;
	if (stored->bytes && !ck_py_has_bytes(array->data))
		return ck_fail_unreadable(err, "its data was passed out of band, and is not in the pickle");
	*data = stored->bytes ? ck_py_blob(scope, array->data, stored->bytes, err) : ck_blob_memory(scope, "", 0, err);
	if (!*data || !(*data = npy_in_standard_order(scope, *data, header, err)))
		return -1;
	return array->axes && array->axes->kind != CK_PY_NONE ? transpose(scope, array->axes, header, shape, data, err)
	                                                      : 0;
}

int torch_add_array(ck_reader *reader, const ck_py *value, const char *name, size_t name_size, ck_error *err)
{
	pickled_array array;
	if (!parse(value, &array))
		return ck_fail(err, "tensor '%s': is not a NumPy array", name);
	npy_header header = { .fortran_order = array.fortran_order };
	uint64_t shape[CK_MAX_RANK];
	ck_blob *data = NULL;
	if (describe(reader, &array, &header, shape, &data, err) < 0)
		return ck_reader_add_opaque(reader, name, name_size, header.rank, shape, err);
	ck_tensor *tensor = ck_reader_add(reader, name, name_size, header.dtype, header.rank, shape, err);
	if (tensor)
		tensor->data = data;
	return tensor ? 0 : -1;
}
