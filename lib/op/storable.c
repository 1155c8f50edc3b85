#include "op/storable.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "base/own_keys.h"
#include "base/text.h"
#include "format/formats.h"
#include "format/gguf/gguf.h"

/* The dtype that `writer` can store and that holds all of `dtype`: the narrowest, and an integer before a float. */
static ck_dtype widened(const ck_writer *writer, ck_dtype dtype)
{
	static const ck_dtype candidates[] = { CK_I8, CK_I16, CK_I32, CK_I64, CK_F16, CK_F32, CK_F64 };
	for (size_t i = 0; i < CK_COUNT(candidates); i++)
		if (writer->holds(candidates[i]) && ck_dtype_widens(dtype, candidates[i]))
			return candidates[i];
	return CK_NO_DTYPE;
}

static const ck_tensor *refuse(const ck_writer *writer, const ck_tensor *tensor, ck_error *err)
{
	const char *dtype = ck_dtype_name(tensor->dtype);
	ck_dtype_kind kind = ck_dtype_kind_of(tensor->dtype);
	if (ck_tensor_needs_scale(tensor))
		return ck_op_refuse(tensor, err,
		                    "%s cannot hold %s with a separate scale: add ck-cast %s, which applies it",
		                    writer->title, dtype, writer->holds(CK_BF16) ? "bf16" : "f32");
	if (!ck_dtype_can_cast(tensor->dtype, CK_F32))
		return ck_op_refuse(tensor, err, "%s cannot hold %s: leave it out with ck-select --exclude",
		                    writer->title, dtype);
	if (kind == CK_KIND_FLOAT || kind == CK_KIND_BLOCK)
		return ck_op_refuse(tensor, err, "%s cannot hold %s: add ck-cast f32", writer->title, dtype);
	return ck_op_refuse(tensor, err, "%s cannot hold %s: add ck-cast --rule '%s=f32' f32, or ck-select --exclude",
	                    writer->title, dtype, tensor->name);
}

static bool holds(const ck_writer *writer, const ck_meta *meta, const ck_tensor *tensor)
{
	if (writer == &ck_writer_gguf && tensor->dtype == CK_F8_E4M3)
		return !ck_tensor_needs_scale(tensor) && ck_gguf_keeps_fp8(meta);
	return !writer->holds || writer->holds(tensor->dtype);
}

static int add_storable(ck_model *copy, const ck_writer *writer, const ck_tensor *tensor, size_t *widenings,
                        ck_error *err)
{
	if ((!writer->takes_partial || tensor->dtype == CK_OPAQUE) && ck_op_require_data(tensor, err) < 0)
		return -1;
	if (holds(writer, &copy->manifest->meta, tensor))
		return ck_manifest_append(copy->manifest, (ck_tensor *)tensor, err);
	ck_dtype wider = ck_tensor_needs_scale(tensor) ? CK_NO_DTYPE : widened(writer, tensor->dtype);
	widenings[tensor->dtype]++;
	return ck_model_add(copy, tensor->name,
	                    wider == CK_NO_DTYPE ? refuse(writer, tensor, err) : ck_op_cast(copy, tensor, wider, err),
	                    err);
}

/* A key named ck.file.NAME holds a file for a later program, so only the stream keeps it. */
static int copy_metadata(const ck_meta *from, ck_model *copy, const ck_writer *writer, ck_error *err)
{
	bool left_out = false;
	for (size_t i = 0; i < ck_meta_count(from); i++) {
		const char *key = ck_meta_key(from, i);
		if (writer != &ck_writer_stream && ck_starts_with(key, CK_FILE_KEY_PREFIX))
			left_out = true;
		else if (ck_meta_borrow(&copy->manifest->meta, key, ck_meta_value(from, i), err) < 0)
			return -1;
	}
	if (left_out && writer != &ck_writer_raw)
		ck_note(copy->scope, "%s has no place for the adapter's tokenizer files: copy them from its folder",
		        writer->title);
	return 0;
}

static int copy_storable(const ck_manifest *from, ck_model *copy, const ck_writer *writer, ck_error *err)
{
	size_t widenings[CK_DTYPE_LIMIT] = { 0 };
	if (from->parts > 1 && !writer->takes_partial)
		return ck_fail(
			err, "%s: is only part %" PRIu32 " of %" PRIu32 ": the others are missing (give all as files)",
			from->count && from->tensors[0]->origin ? from->tensors[0]->origin : "the input", from->part,
			from->parts);
	if (copy_metadata(&from->meta, copy, writer, err) < 0)
		return -1;
	for (size_t i = 0; i < from->count; i++)
		if (add_storable(copy, writer, from->tensors[i], widenings, err) < 0)
			return -1;
	for (ck_dtype dtype = 0; dtype < (ck_dtype)CK_DTYPE_LIMIT; dtype++)
		if (widenings[dtype])
			ck_note(copy->scope, "%s has no %s: widened %zu tensor%s to %s, exactly", writer->title,
			        ck_dtype_name(dtype), widenings[dtype], ck_plural(widenings[dtype]),
			        ck_dtype_name(widened(writer, dtype)));
	copy->manifest->part = from->part;
	copy->manifest->parts = from->parts;
	copy->manifest->fingerprint = from->fingerprint;
	copy->manifest->provenance = from->provenance;
	return ck_manifest_index(copy->manifest, err);
}

ck_manifest *ck_make_storable(ck_model *model, const ck_writer *writer, ck_error *err)
{
	ck_model *copy = ck_model_new_child(model, err);
	return copy && copy_storable(model->manifest, copy, writer, err) == 0 ? copy->manifest : NULL;
}
