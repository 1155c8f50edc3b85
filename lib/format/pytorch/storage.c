/* The persistent ids by which a pickle refers to storages. */
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "format/pytorch/torch.h"

enum { LONGEST_KEY = 255 };

/* Protocol 0 has only text for an id, so it holds the tuple's repr. */
static int parse_printed_storage(torch_file *file, const char *text, torch_storage *storage, uint64_t *count,
                                 const char **type, ck_error *err)
{
	char name[64], key[32], digits[20];
	if (sscanf(text, "('storage', <class '%63[^']'>, '%31[^']', '%*[^']', %19[0-9]", name, key, digits) != 3)
		return 0;
	*count = strtoull(digits, NULL, 10);
	*type = ck_copy(&file->pickles.arena, name, strlen(name), err);
	storage->key = ck_copy(&file->pickles.arena, key, strlen(key), err);
	return *type && storage->key ? 1 : -1;
}

/* The id is ("storage", class, key, device, count); in legacy files, None or (key, first, count) follows. */
int torch_parse_storage(torch_file *file, const ck_py *value, torch_storage *storage, ck_error *err)
{
	if (!value || value->kind != CK_PY_PERSISTENT)
		return 0;
	const ck_py *id = value->items[0], *key = ck_py_at(id, 2), *part = ck_py_at(id, 5);
	const char *type = torch_global_name(ck_py_at(id, 1));
	uint64_t count = 0, first = 0;
	if (id->kind == CK_PY_TEXT) {
		int found = id->count > LONGEST_KEY
		                    ? 0
		                    : parse_printed_storage(file, id->text, storage, &count, &type, err);
		if (found <= 0)
			return found;
	} else if (!ck_py_is_text(ck_py_at(id, 0), "storage")) {
		return 0;
	} else if (key && key->kind == CK_PY_TEXT && key->count <= LONGEST_KEY && ck_py_size(ck_py_at(id, 4), &count)) {
		storage->key = key->text;
	} else {
		return ck_fail(err, "the id of a storage is malformed");
	}
	if (!(storage->type = torch_type_of_storage(type)))
		return ck_fail_unreadable(err, "unsupported storage type '%s'", type);
	uint64_t part_count = count, width = storage->type->width;
	if (part && part->kind != CK_PY_NONE &&
	    !(ck_py_size(ck_py_at(part, 1), &first) && ck_py_size(ck_py_at(part, 2), &part_count)))
		return ck_fail(err, "the id of a storage is malformed");
	if (!ck_mul(count, width, &storage->bytes) || !ck_fits(first, part_count, count))
		return ck_fail(err, "the size of storage '%s' is out of range", storage->key);
	storage->first = first * width;
	storage->view_bytes = part_count * width;
	return 1;
}

int torch_set_byte_order(torch_file *file, const char *order, ck_error *err)
{
	file->big_endian = strcmp(order, "big") == 0;
	return file->big_endian || strcmp(order, "little") == 0 ? 0 : ck_fail(err, "unknown byte order '%s'", order);
}

int torch_list_storages(torch_file *file, ck_buffer *storages, ck_error *err)
{
	const ck_buffer *ids = &file->pickles.persistent;
	ck_map seen = { 0 };
	int status = 0;
	for (size_t i = 0; status >= 0 && i < ids->size / sizeof(ck_py *); i++) {
		torch_storage storage = { 0 };
		status = torch_parse_storage(file, ((ck_py *const *)ids->data)[i], &storage, err);
		if (status > 0)
			status = ck_map_add(&seen, storage.key, strlen(storage.key), 0, err);
		if (status > 0)
			ck_put(storages, &storage, sizeof storage);
	}
	ck_map_free(&seen);
	return status < 0 ? -1 : ck_buffer_check(storages, err);
}
