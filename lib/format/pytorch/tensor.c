/* From the calls that would rebuild a tensor to a view of its storage. */
#include "base/bytes.h"
#include "base/text.h"
#include "format/pytorch/torch.h"

enum { MAX_WRAPPERS = 8, MAX_FLAGS = 16 };

const char *torch_global_name(const ck_py *value)
{
	/* Legacy files give a module's class as the persistent id ("module", class, file, source). */
	if (value && value->kind == CK_PY_PERSISTENT)
		value = ck_py_at(value->items[0], 1);
	return value && value->kind == CK_PY_GLOBAL ? value->text : "";
}

const char *torch_class_name(const ck_py *value)
{
	return value->kind == CK_PY_OBJECT ? torch_global_name(value->items[CK_PY_CALLABLE]) : "";
}

/* The last part of a name in torch's own modules, or "". */
static const char *torch_name(const char *name)
{
	return ck_starts_with(name, "torch.") ? strrchr(name, '.') + 1 : "";
}

static bool is_wrapper_class(const char *name)
{
	return strcmp(name, "Parameter") == 0 || strcmp(name, "Variable") == 0;
}

bool torch_is_tensor(const torch_file *file, const ck_py *value)
{
	if (value->kind == CK_PY_PERSISTENT)
		return file->find_view && !ck_py_has_items(value->items[0]);
	if (file->reads_arrays && torch_is_numeric_array(value))
		return true;
	const char *name = torch_name(torch_class_name(value));
	return ck_starts_with(name, "_rebuild_") || is_wrapper_class(name) || ck_ends_with(name, "Tensor") ||
	       ck_starts_with(name, "Uninitialized") || strcmp(name, "_load_from_bytes") == 0;
}

ck_py *torch_tensor_attributes(const ck_py *value)
{
	const char *name = torch_name(torch_class_name(value));
	if (ck_starts_with(name, "_rebuild_from_type") || strcmp(name, "_rebuild_parameter_with_state") == 0)
		return ck_py_at(value->items[CK_PY_ARGS], 3);
	return NULL;
}

static const char *reason_to_refuse(const char *maker)
{
	static const struct {
		char word[16], reason[80];
	} kinds[] = {
		{ "sparse", "it is sparse, and ck reads only dense tensors: save its .to_dense()" },
		{ "meta_tensor", "it is on the meta device, so the file has no data for it" },
		{ "Uninitialized", "it belongs to a lazy module that never ran, so the file has no data for it" },
		{ "nested", "it is a nested tensor, which has no one shape: save its .unbind()" },
		{ "DTensor", "it is one rank's shard of a DTensor: save its .full_tensor()" },
		{ "Sharded", "it is one rank's shard of a ShardedTensor: gather it before saving" },
		{ "numpy", "it was saved from an accelerator as a NumPy array: save its .cpu()" },
		{ "from_bytes", "it is a bare storage, which has no shape: save a tensor" },
	};
	for (size_t i = 0; i < CK_COUNT(kinds); i++)
		if (strstr(maker, kinds[i].word))
			return kinds[i].reason;
	return NULL;
}

static int refuse(const char *maker, ck_error *err)
{
	const char *reason = reason_to_refuse(maker);
	if (reason)
		return ck_fail_unreadable(err, "%s", reason);
	return ck_fail_unreadable(
		err, "it is a %s, whose values only that code can work out: save it as a plain tensor", maker);
}

bool torch_read_sizes(const ck_py *sizes, size_t *rank, uint64_t *out)
{
	if (sizes && sizes->kind == CK_PY_OBJECT) /* torch.Size */
		sizes = ck_py_at(sizes->items[CK_PY_ARGS], 0);
	if (!sizes || !ck_py_is_sequence(sizes) || sizes->count > CK_MAX_RANK)
		return false;
	for (size_t i = 0; i < sizes->count; i++)
		if (!ck_py_size(sizes->items[i], &out[i]))
			return false;
	*rank = sizes->count;
	return true;
}

/* The flags tell PyTorch to conjugate or negate the stored values as it reads them. */
static int check_flags(ck_py *metadata, ck_error *err)
{
	const ck_py *flags = ck_py_dict(metadata);
	for (size_t i = 0; flags && i < flags->count; i += 2) {
		const ck_py *name = flags->items[i], *set = flags->items[i + 1];
		if (i / 2 < MAX_FLAGS && set->kind == CK_PY_BOOL && !set->integer)
			continue;
		if (ck_py_is_text(name, "conj") || ck_py_is_text(name, "neg"))
			return ck_fail_unreadable(err, "it has the lazy '%s' bit set: save its .resolve_%s()",
			                          name->text, name->text);
		return ck_fail_unreadable(err, "it has a flag that ck does not know, '%s'",
		                          name->kind == CK_PY_TEXT ? name->text : "");
	}
	return 0;
}

static int check_type(const torch_view *view, ck_error *err)
{
	return view->type->dtype == CK_NO_DTYPE
	               ? ck_fail_unreadable(err, "unsupported dtype torch.%s", view->type->name)
	               : 0;
}

static ck_blob *find_storage(torch_file *file, const ck_py *value, torch_storage *storage, ck_error *err)
{
	const char *maker = torch_class_name(value);
	if (strcmp(torch_name(maker), "_load_from_bytes") == 0)
		return torch_embedded_storage(file, ck_py_at(value->items[CK_PY_ARGS], 0), storage, err);
	int found = file->find_storage ? torch_parse_storage(file, value, storage, err) : 0;
	if (found > 0)
		return file->find_storage(file, storage, err);
	if (!found && *maker)
		refuse(maker, err);
	else if (!found)
		ck_fail(err, "its storage is malformed");
	return NULL;
}

/* `args` starts (storage, first, shape, strides). `dtype` is NULL if the storage's own is meant. */
static int read_view(torch_file *file, const ck_py *args, const char *dtype, torch_view *view, ck_error *err)
{
	const ck_py *strides = ck_py_at(args, 3);
	size_t stride_count;
	if (strides && ck_py_is_sequence(strides) && strides->count > CK_MAX_RANK)
		return ck_fail(err, "it has %u dimensions, over the limit of %d", strides->count, CK_MAX_RANK);
	if (!ck_py_size(ck_py_at(args, 1), &view->first) ||
	    !torch_read_sizes(ck_py_at(args, 2), &view->rank, view->shape) ||
	    !torch_read_sizes(strides, &stride_count, view->strides) || stride_count != view->rank)
		return ck_fail(err, "its storage, offset, shape or strides are malformed");
	torch_storage storage = { 0 };
	if (!(view->storage = find_storage(file, args->items[0], &storage, err)))
		return -1;
	if (!(view->type = dtype ? torch_type_named(dtype) : storage.type))
		return ck_fail_unreadable(err, "unsupported dtype %s", dtype);
	if (storage.view_bytes != view->storage->size)
		view->storage =
			ck_blob_slice(file->reader->scope, view->storage, storage.first, storage.view_bytes, err);
	return view->storage ? check_type(view, err) : -1;
}

/* A call that would make a tensor. */
typedef struct call {
	const char *maker;
	const ck_py *args, *state;
} call;

/* Finds the shape of a tensor that cannot be read, to list it. Each _rebuild function has it in another argument. */
static void find_shape(call made, torch_view *view)
{
	const ck_py *sparse = strstr(made.maker, "sparse") ? ck_py_at(made.args, 1) : NULL;
	const ck_py *places[] = { ck_py_at(sparse, 2), ck_py_at(sparse, 3),
		                  ck_py_at(made.args, strstr(made.maker, "meta_tensor") ? 1 : 2) };
	for (size_t i = 0; i < CK_COUNT(places); i++)
		if (torch_read_sizes(places[i], &view->rank, view->shape))
			return;
}

static int read_call(torch_file *file, call made, torch_view *view, ck_error *err)
{
	const char *name = torch_name(made.maker);
	if (strcmp(name, "_rebuild_tensor") == 0 || strcmp(name, "_rebuild_tensor_v2") == 0)
		return read_view(file, made.args, NULL, view, err) < 0 ? -1 : check_flags(ck_py_at(made.args, 6), err);
	if (strcmp(name, "_rebuild_tensor_v3") == 0) {
		if (read_view(file, made.args, torch_global_name(ck_py_at(made.args, 6)), view, err) < 0)
			return -1;
		return check_flags(ck_py_at(made.args, 7), err);
	}
	if (strcmp(name, "_rebuild_qtensor") == 0) {
		view->quantizer = ck_py_at(made.args, 4);
		return read_view(file, made.args, NULL, view, err) < 0
		               ? -1
		               : torch_check_quantizer(file, view->quantizer, err);
	}
	find_shape(made, view);
	if (strcmp(name, "_rebuild_wrapper_subclass") == 0)
		return refuse(torch_global_name(ck_py_at(made.args, 0)), err);
	/* Early PyTorch made an empty torch.FloatTensor and then set its state. */
	const ck_py *first = ck_py_at(made.state, 0);
	if (ck_ends_with(name, "Tensor") && first && first->kind == CK_PY_PERSISTENT)
		return read_view(file, made.state, NULL, view, err);
	return refuse(made.maker, err);
}

/* The tensor inside a parameter, or inside a copy made to save it from another device; else NULL. */
static const ck_py *wrapped_tensor(call made)
{
	const char *name = torch_name(made.maker);
	if (is_wrapper_class(name) && ck_py_at(made.state, 4)) /* (data, grad, hooks, requires_grad, volatile) */
		return ck_py_at(made.state, 0);
	if (is_wrapper_class(name) || ck_starts_with(name, "_rebuild_parameter") ||
	    strcmp(name, "_rebuild_device_tensor_from_cpu_tensor") == 0)
		return ck_py_at(made.args, 0);
	return NULL;
}

static int find_view(torch_file *file, const ck_py *value, torch_view *view, ck_error *err)
{
	view->rank = 0;
	view->quantizer = NULL;
	for (int i = 0; i < MAX_WRAPPERS && torch_is_tensor(file, value); i++) {
		if (value->kind == CK_PY_PERSISTENT) {
			int status = file->find_view(file, value->items[0], view, err);
			view->quantizer = NULL;
			return status < 0 ? -1 : check_type(view, err);
		}
		call made = { torch_class_name(value), value->items[CK_PY_ARGS], value->items[CK_PY_STATE] };
		/* A subclass, or a tensor with attributes: (maker, class, args, attributes). */
		if (ck_starts_with(torch_name(made.maker), "_rebuild_from_type"))
			made = (call){ torch_global_name(ck_py_at(made.args, 0)), ck_py_at(made.args, 2), NULL };
		if (!(value = wrapped_tensor(made)))
			return read_call(file, made, view, err);
	}
	return ck_fail(err, "it is a parameter that holds no tensor");
}

static ck_blob *view_bytes(torch_file *file, const torch_view *view, ck_error *err)
{
	ck_scope *scope = file->reader->scope;
	ck_blob *bytes = ck_blob_strided(scope, view->storage, view->type->width, view->first, view->rank, view->shape,
	                                 view->strides, err);
	return file->big_endian ? ck_from_big_endian(scope, bytes, view->type->dtype, err) : bytes;
}

ck_blob *torch_plain_tensor(torch_file *file, const ck_py *value, torch_view *view, ck_error *err)
{
	if (find_view(file, value, view, err) < 0)
		return NULL;
	if (!view->quantizer)
		return view_bytes(file, view, err);
	ck_fail_unreadable(err, "it is quantized: save its .dequantize()");
	return NULL;
}

int torch_add_tensor(torch_file *file, const ck_py *value, const char *name, size_t name_size, ck_error *err)
{
	if (torch_is_array(value))
		return torch_add_array(file->reader, value, name, name_size, err);
	torch_view view;
	if (find_view(file, value, &view, err) < 0)
		return ck_reader_add_opaque(file->reader, name, name_size, view.rank, view.shape, err);
	ck_tensor *tensor = ck_reader_add(file->reader, name, name_size, view.type->dtype, view.rank, view.shape, err);
	if (!tensor)
		return -1;
	if (!(tensor->data = view_bytes(file, &view, err)))
		return ck_context(err, "tensor '%s'", name);
	return view.quantizer ? torch_add_quantizer(file, tensor, view.quantizer, err) : 0;
}
