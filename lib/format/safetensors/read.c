#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "codec/json.h"
#include "format/formats.h"
#include "format/safetensors/safetensors.h"

enum { LENGTH_BYTES = 8 };

typedef struct entry {
	uint64_t start, end;
	const ck_json *member;
} entry;

static bool recognises(const ck_probe *probe)
{
	size_t at = LENGTH_BYTES;
	while (at < probe->size && probe->head[at] && strchr(" \t\r\n", probe->head[at]))
		at++;
	if (at >= probe->size || probe->head[at] != '{')
		return false;
	static const char sign[] = "\"data_offsets\"";
	return ck_load64(probe->head) <= UINT32_MAX || memmem(probe->head, probe->size, sign, sizeof sign - 1);
}

static const ck_json *read_header(ck_blob *file, ck_arena *arena, uint64_t *data_start, ck_error *err)
{
	uint64_t size;
	if (ck_blob_read(file, 0, LENGTH_BYTES, &size, NULL, err) < 0)
		return NULL;
	if (size > CK_SAFETENSORS_MAX_HEADER) {
		ck_error_set(err, CK_ERROR_FAILED, "a header of %" PRIu64 " bytes exceeds safetensors' limit of 100 MB",
		             size);
		return NULL;
	}
	*data_start = LENGTH_BYTES + size;
	if (*data_start > file->size) {
		ck_error_set(err, CK_ERROR_FAILED,
		             "truncated: %" PRIu64 " of its header's %" PRIu64
		             " bytes, and all tensor data, are missing",
		             *data_start - file->size, size);
		return NULL;
	}
	char *text = ck_alloc(arena, size + 1, 1, err);
	if (!text || ck_blob_read(file, LENGTH_BYTES, size, text, NULL, err) < 0)
		return NULL;
	const ck_json *root = ck_json_parse(arena, text, size, CK_JSON_STRICT, err);
	if (!root)
		ck_error_prefix(err, "safetensors header");
	return root;
}

static int read_metadata(ck_reader *reader, const ck_json *object, ck_error *err)
{
	if (ck_json_type_of(object) != CK_JSON_OBJECT && ck_json_type_of(object) != CK_JSON_NULL)
		return ck_fail(err, CK_SAFETENSORS_METADATA " is not a JSON object");
	for (const ck_json *member = NULL; (member = ck_json_next(object, member));) {
		size_t key_size, size;
		const char *key = ck_json_key(member, &key_size), *text = ck_json_string(member, &size);
		if (strlen(key) != key_size)
			return ck_fail(err, "metadata key '%s' has a NUL byte in its name", key);
		if (!text)
			return ck_fail(err, "metadata key '%s': safetensors allows only strings as values", key);
		if (ck_meta_set_string(&reader->manifest->meta, key, text, size, err) < 0)
			return -1;
	}
	return 0;
}

static bool has_key(const ck_json *member, const char *key)
{
	size_t size;
	const char *text = ck_json_key(member, &size);
	return size == strlen(key) && memcmp(text, key, size) == 0;
}

/* NULL if the field is absent or given twice, as two readers could then see different tensors. */
static const ck_json *field(const ck_json *object, const char *key, ck_json_type type)
{
	if (ck_json_type_of(object) != CK_JSON_OBJECT)
		return NULL;
	const ck_json *found = NULL;
	for (const ck_json *member = NULL; (member = ck_json_next(object, member));) {
		if (!has_key(member, key))
			continue;
		if (found)
			return NULL;
		found = member;
	}
	return ck_json_type_of(found) == type ? found : NULL;
}

static bool read_numbers(const ck_json *list, uint64_t *numbers)
{
	for (const ck_json *item = NULL; (item = ck_json_next(list, item));) {
		if (!ck_json_uint(item, numbers++))
			return false;
	}
	return list != NULL;
}

static int read_entry(const ck_json *member, entry *out, ck_error *err)
{
	const ck_json *list = field(member, "data_offsets", CK_JSON_ARRAY);
	uint64_t offsets[2] = { 0 };
	if (ck_json_count(list) != 2 || !read_numbers(list, offsets) || offsets[0] > offsets[1])
		return ck_fail(err, "tensor '%s': needs one \"data_offsets\", with a start and then an end",
		               ck_json_key(member, NULL));
	*out = (entry){ offsets[0], offsets[1], member };
	return 0;
}

static int compare_entries(const void *a, const void *b)
{
	const entry *x = a, *y = b;
	if (x->start != y->start)
		return x->start < y->start ? -1 : 1;
	if (x->end != y->end)
		return x->end < y->end ? -1 : 1;
	return (x->member > y->member) - (x->member < y->member);
}

/* Reads the metadata, and lists the tensors in the order of their bytes. */
static int list_entries(ck_reader *reader, const ck_json *root, entry *entries, size_t *count, ck_error *err)
{
	bool has_metadata = false, sorted = true;
	for (const ck_json *member = NULL; (member = ck_json_next(root, member));) {
		if (has_key(member, CK_SAFETENSORS_METADATA)) {
			if (has_metadata)
				return ck_fail(err, CK_SAFETENSORS_METADATA " occurs twice");
			has_metadata = true;
			if (read_metadata(reader, member, err) < 0)
				return -1;
			continue;
		}
		entry *next = &entries[(*count)++];
		if (read_entry(member, next, err) < 0)
			return -1;
		sorted = sorted && (next == entries || compare_entries(next - 1, next) < 0);
	}
	if (!sorted)
		qsort(entries, *count, sizeof *entries, compare_entries);
	return 0;
}

static int add_tensor(ck_reader *reader, const entry *found, ck_error *err)
{
	size_t name_size, size;
	const char *name = ck_json_key(found->member, &name_size);
	const char *dtype_name = ck_json_string(field(found->member, "dtype", CK_JSON_STRING), &size);
	if (!dtype_name)
		return ck_fail(err, "tensor '%s': needs one \"dtype\", a string", name);
	ck_dtype dtype = ck_safetensors_dtype(dtype_name, size);
	const ck_json *list = field(found->member, "shape", CK_JSON_ARRAY);
	size_t rank = ck_json_count(list);
	uint64_t shape[CK_MAX_RANK];
	if (rank > CK_MAX_RANK)
		return ck_fail(err, "tensor '%s': %zu dimensions exceed the limit of %d", name, rank, CK_MAX_RANK);
	if (!read_numbers(list, shape))
		return ck_fail(err, "tensor '%s': needs one \"shape\", a list of whole numbers", name);
	if (dtype == CK_NO_DTYPE) {
		ck_fail_unreadable(err, "unsupported dtype '%s'", dtype_name);
		return ck_reader_add_opaque(reader, name, name_size, rank, shape, err);
	}
	const ck_tensor *tensor = ck_reader_add(reader, name, name_size, dtype, rank, shape, err);
	if (!tensor)
		return -1;
	if (tensor->bytes != found->end - found->start)
		return ck_fail(err, "tensor '%s': %s %s needs %" PRIu64 " bytes, but its offsets span %" PRIu64, name,
		               ck_dtype_name(dtype), ck_shape_text(rank, shape).text, tensor->bytes,
		               found->end - found->start);
	return 0;
}

/* Each byte belongs to exactly one tensor, so that a file cannot also be something else. */
static int place_tensors(ck_reader *reader, const entry *entries, size_t count, uint64_t data_start, ck_error *err)
{
	ck_tensor **tensors = reader->manifest->tensors;
	uint64_t end = 0;
	for (size_t i = 0; i < count; end = entries[i++].end) {
		if (entries[i].start < end)
			return ck_fail(err, "tensors '%s' and '%s' overlap", tensors[i - 1]->name, tensors[i]->name);
		if (entries[i].start > end)
			return ck_fail(err, "tensor '%s': the %" PRIu64 " bytes before it belong to no tensor",
			               tensors[i]->name, entries[i].start - end);
	}
	if (end > CK_MAX_BYTES)
		return ck_fail(err, "its last tensor ends beyond any file");
	if (ck_check_complete(reader->file, data_start + end, err) < 0)
		return -1;
	if (reader->file->size > data_start + end)
		return ck_fail(err,
		               "has %" PRIu64 " bytes after its last tensor, which safetensors forbids; it should end "
		               "at %" PRIu64,
		               reader->file->size - data_start - end, data_start + end);
	for (size_t i = 0; i < count; i++) {
		if (tensors[i]->dtype != CK_OPAQUE &&
		    ck_reader_place(reader, tensors[i], reader->file, data_start + entries[i].start, err) < 0)
			return -1;
	}
	return 0;
}

static int read_with(ck_reader *reader, ck_arena *arena, ck_error *err)
{
	uint64_t data_start;
	const ck_json *root = read_header(reader->file, arena, &data_start, err);
	if (!root)
		return -1;
	if (ck_json_type_of(root) != CK_JSON_OBJECT)
		return ck_fail(err, "the safetensors header is not a JSON object");
	entry *entries = ck_alloc(arena, ck_json_count(root) + 1, sizeof *entries, err);
	size_t count = 0;
	if (!entries || list_entries(reader, root, entries, &count, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		if (add_tensor(reader, &entries[i], err) < 0)
			return -1;
	}
	/* Before the offsets, so that a repeated entry is called that and not an overlap. */
	if (ck_manifest_index(reader->manifest, err) < 0)
		return -1;
	return place_tensors(reader, entries, count, data_start, err);
}

static int read_safetensors(ck_reader *reader, ck_error *err)
{
	ck_arena arena = { 0 };
	int status = read_with(reader, &arena, err);
	ck_arena_free(&arena);
	return status;
}

const ck_format ck_format_safetensors = { .name = "safetensors", .recognises = recognises, .read = read_safetensors };
