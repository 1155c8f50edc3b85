/* Making and closing a model, its settings, and its list of tensors. */
#include "op/model.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "source/source.h"

enum { MAX_THREADS = 1024 };

typedef struct root_model {
	ck_model model;
	ck_scope scope;
} root_model;

const char *ck_version(void)
{
	return CK_VERSION;
}

ck_model *ck_model_new(ck_error *err)
{
	root_model *root = calloc(1, sizeof *root);
	if (!root) {
		ck_fail_memory(err);
		return NULL;
	}
	root->model.scope = &root->scope;
	root->model.settings.read.untyped_dtype = CK_NO_DTYPE;
	root->model.manifest = ck_manifest_new(&root->scope.arena, err);
	if (root->model.manifest)
		return &root->model;
	ck_model_close(&root->model);
	return NULL;
}

ck_model *ck_model_new_child(ck_model *parent, ck_error *err)
{
	ck_model *child = ck_alloc(&parent->scope->arena, 1, sizeof *child, err);
	if (!child)
		return NULL;
	*child = *parent;
	child->is_child = true;
	child->manifest = ck_manifest_new(&parent->scope->arena, err);
	return child->manifest ? child : NULL;
}

ck_model *ck_open(const char *path, ck_error *err)
{
	ck_model *model = ck_model_new(err);
	if (model && ck_model_load(model, &path, 1, err) == 0)
		return model;
	ck_model_close(model);
	return NULL;
}

void ck_model_close(ck_model *model)
{
	if (!model || model->is_child)
		return;
	ck_scope_free(model->scope);
	free(model);
}

int ck_model_set(ck_model *model, ck_setting setting, int64_t value, ck_error *err)
{
	ck_settings *settings = &model->settings;
	if (value < 0)
		return ck_fail_usage(err, "setting %d cannot be negative", setting);
	switch (setting) {
	case CK_SET_THREADS:
		settings->threads = ck_min((uint64_t)value, MAX_THREADS);
		return 0;
	case CK_SET_VERIFY:
		settings->read.verify = value;
		return 0;
	case CK_SET_UNTYPED_DTYPE:
		settings->read.untyped_dtype = ck_dtype_from_number((uint64_t)value);
		return settings->read.untyped_dtype == CK_NO_DTYPE ? ck_fail_usage(err, "unknown dtype %" PRId64, value)
		                                                   : 0;
	case CK_SET_ONNX_CONSTANTS:
		settings->read.onnx_constants = value;
		return 0;
	case CK_SET_SPLIT_BYTES:
		settings->split_bytes = (uint64_t)value;
		return 0;
	case CK_SET_CHECKSUM:
		settings->checksum = value;
		return 0;
	}
	return ck_fail_usage(err, "unknown setting %d", setting);
}

void ck_model_set_key(ck_model *model, const char *key)
{
	model->settings.read.key = key;
}

void ck_model_on_note(ck_model *model, ck_note_fn *callback, void *context)
{
	model->scope->note = callback;
	model->scope->note_context = context;
}

void ck_model_on_progress(ck_model *model, ck_progress_fn *callback, void *context)
{
	model->settings.progress = callback;
	model->settings.progress_context = context;
}

void ck_model_share_cpus(ck_model *model, ck_acquire_fn *acquire, ck_release_fn *release, void *context)
{
	model->settings.acquire = acquire;
	model->settings.release = release;
	model->settings.cpu_context = context;
}

void ck_model_note(ck_model *model, const char *format, ...)
{
	ck_buffer note = { 0 };
	va_list args;
	va_start(args, format);
	ck_put_vformat(&note, format, args);
	va_end(args);
	ck_scope_note(model->scope, ck_buffer_text(&note));
	ck_buffer_free(&note);
}

int ck_model_load(ck_model *model, const char *const *paths, size_t count, ck_error *err)
{
	return ck_source_load(model->scope, &model->settings.read, paths, count, model->manifest, err);
}

int ck_model_finish(ck_model *model, ck_error *err)
{
	return ck_scope_finish(model->scope, err);
}

const char *ck_model_file(const ck_model *model, size_t index)
{
	const ck_buffer *files = &model->scope->files;
	return index < files->size / sizeof(char *) ? ((const char **)files->data)[index] : NULL;
}

const char *ck_model_format(const ck_model *model)
{
	return model->manifest->format;
}

ck_meta *ck_model_meta(ck_model *model)
{
	return &model->manifest->meta;
}

size_t ck_model_count(const ck_model *model)
{
	return model->manifest->count;
}

const ck_tensor *ck_model_tensor(const ck_model *model, size_t index)
{
	return index < model->manifest->count ? model->manifest->tensors[index] : NULL;
}

const ck_tensor *ck_model_find(ck_model *model, const char *name)
{
	ck_manifest *manifest = model->manifest;
	if (manifest->indexed || ck_manifest_index(manifest, &(ck_error){ 0 }) == 0)
		return ck_manifest_find(manifest, name);
	for (size_t i = 0; i < manifest->count; i++) /* in mid-edit, names may repeat */
		if (strcmp(manifest->tensors[i]->name, name) == 0)
			return manifest->tensors[i];
	return NULL;
}

const ck_tensor *ck_model_get(ck_model *model, const char *name, ck_error *err)
{
	const ck_tensor *tensor = ck_model_find(model, name);
	if (!tensor)
		ck_fail(err, "there is no tensor '%s'", name);
	return tensor;
}

static const char *copy_name(ck_model *model, const char *name, ck_error *err)
{
	size_t size = strlen(name);
	if (size <= CK_MAX_NAME_BYTES)
		return ck_copy(&model->scope->arena, name, size, err);
	ck_fail(err, "the name '%s' has %zu bytes, and the limit is %d", name, size, CK_MAX_NAME_BYTES);
	return NULL;
}

static ck_tensor *new_entry(ck_model *model, const char *name, const ck_tensor *tensor, ck_error *err)
{
	ck_tensor *entry = tensor && name ? ck_alloc(&model->scope->arena, 1, sizeof *entry, err) : NULL;
	if (entry) {
		*entry = *tensor;
		entry->name = name;
	}
	return entry;
}

static int check_index(const ck_model *model, size_t index, ck_error *err)
{
	size_t count = model->manifest->count;
	return index < count ? 0 : ck_fail(err, "there is no tensor %zu among %zu", index, count);
}

int ck_model_add(ck_model *model, const char *name, const ck_tensor *tensor, ck_error *err)
{
	ck_tensor *entry = tensor ? new_entry(model, copy_name(model, name, err), tensor, err) : NULL;
	return entry ? ck_manifest_append(model->manifest, entry, err) : -1;
}

int ck_model_replace(ck_model *model, size_t index, const ck_tensor *tensor, ck_error *err)
{
	if (!tensor || check_index(model, index, err) < 0)
		return -1;
	ck_tensor *entry = new_entry(model, model->manifest->tensors[index]->name, tensor, err);
	if (!entry)
		return -1;
	model->manifest->tensors[index] = entry;
	return 0;
}

int ck_model_rename(ck_model *model, size_t index, const char *name, ck_error *err)
{
	const char *copy = check_index(model, index, err) < 0 ? NULL : copy_name(model, name, err);
	if (!copy)
		return -1;
	model->manifest->tensors[index]->name = copy;
	model->manifest->indexed = false;
	return 0;
}

void ck_model_keep(ck_model *model, const bool *keep)
{
	ck_manifest *manifest = model->manifest;
	size_t kept = 0;
	for (size_t i = 0; keep && i < manifest->count; i++)
		if (keep[i])
			manifest->tensors[kept++] = manifest->tensors[i];
	manifest->count = kept;
	manifest->indexed = false;
}
