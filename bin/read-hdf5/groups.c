/* Walks the groups as h5py's visititems does: by name, along hard links only, and to each object once. */
#include <stdio.h>

#include "base/map.h"
#include "library.h"

enum { MAX_DEPTH = 256 };

typedef struct walk {
	h5_file *file;
	ck_buffer name, extra;
	ck_map seen; /* addresses */
	ck_arena arena;
	size_t depth;
	bool failed;
	ck_error *err;
} walk;

static int walk_group(walk *w, hid_t parent, const char *link);

/* 1 the first time, then 0; or -1. */
static int meet(walk *w, uint64_t address)
{
	const char *key = ck_copy(&w->arena, &address, sizeof address, w->err);
	return key ? ck_map_add(&w->seen, key, sizeof address, 0, w->err) : -1;
}

static int send_name(walk *w, ck_hdf5_kind kind)
{
	send_record(kind, w->name.data, w->name.size);
	return 0;
}

static bool attribute_is(hid_t attribute, const char *wanted)
{
	hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
	bool one_string = H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1, equal = false;
	char *text = NULL, fixed[32] = { 0 };
	if (one_string && H5Tis_variable_str(type) > 0)
		equal = H5Aread(attribute, type, (void *)&text) >= 0 && text && !strcmp(text, wanted);
	else if (one_string && H5Tget_size(type) < sizeof fixed)
		equal = H5Aread(attribute, type, fixed) >= 0 && !strcmp(fixed, wanted);
	H5free_memory(text);
	H5Sclose(space);
	H5Tclose(type);
	return equal;
}

/* Keras saves bfloat16 as two opaque bytes, and says so in an attribute. */
static int find_bfloat16(walk *w, hid_t group, const char *link, h5_type *type)
{
	if (type->size != 2 || !(type->opaque || type->dtype == CK_U16))
		return 0;
	htri_t exists = H5Aexists_by_name(group, link, "dtype", H5P_DEFAULT);
	if (!exists || (exists < 0 && !type->opaque))
		return 0;
	hid_t attribute = H5Aopen_by_name(group, link, "dtype", H5P_DEFAULT, H5P_DEFAULT);
	if (attribute < 0)
		return library_fail("read its attributes", w->err);
	if (attribute_is(attribute, "bfloat16"))
		type->dtype = CK_BF16;
	H5Aclose(attribute);
	return 0;
}

static int send_dataset(walk *w, const ck_hdf5_dataset *dataset, const void *extra)
{
	send_name(w, CK_HDF5_DATASET);
	fwrite(dataset, sizeof *dataset, 1, stdout);
	if (dataset->extra)
		fwrite(extra, dataset->extra, 1, stdout);
	return 0;
}

/* After a failure to describe `dataset`, which has its shape if that is known. */
static int send_if_unreadable(walk *w, ck_hdf5_dataset *dataset)
{
	if (w->err->kind != CK_ERROR_UNREADABLE)
		return -1;
	dataset->dtype = CK_OPAQUE;
	dataset->extra = strlen(w->err->message);
	return send_dataset(w, dataset, w->err->message);
}

static int visit_dataset(walk *w, hid_t group, const char *link, const h5_object *object)
{
	h5_type type;
	ck_hdf5_dataset dataset = { 0 };
	w->extra.size = 0;
	if (h5_parse_type(object->messages[DATATYPE], &type, w->err) < 0) {
		type = (h5_type){ .dtype = CK_OPAQUE };
		return h5_describe(w->file, object, &type, &dataset, &w->extra, w->err) < 0
		               ? -1
		               : send_if_unreadable(w, &dataset);
	}
	if (find_bfloat16(w, group, link, &type) < 0)
		return -1;
	int described =
		type.dtype == CK_NO_DTYPE ? 0 : h5_describe(w->file, object, &type, &dataset, &w->extra, w->err);
	if (described < 0)
		return send_if_unreadable(w, &dataset);
	return described ? send_dataset(w, &dataset, w->extra.data) : send_name(w, CK_HDF5_NOT_NUMBERS);
}

static int visit_link(walk *w, hid_t group, const char *link, const H5L_info_t *info)
{
	if (ck_buffer_check(&w->name, w->err) < 0)
		return -1;
	if (info->type == H5L_TYPE_EXTERNAL) {
		ck_fail_unreadable(w->err, "it is a link into another file, which ck does not follow");
		return send_if_unreadable(w, &(ck_hdf5_dataset){ 0 });
	}
	int first = info->type == H5L_TYPE_HARD ? meet(w, info->u.address) : 0;
	if (first <= 0)
		return first < 0 ? -1 : send_name(w, CK_HDF5_LINK);
	h5_object object;
	int status = h5_read_object(w->file, info->u.address, &object, w->err);
	const ck_cursor *messages = object.messages;
	bool is_group = messages[SYMBOL_TABLE].at || messages[LINK_INFO].at;
	bool is_named_type = messages[DATATYPE].at && !messages[DATASPACE].at && !messages[LAYOUT].at;
	if (!status && !is_group && !is_named_type)
		status = visit_dataset(w, group, link, &object);
	ck_arena_free(&object.arena);
	if (status < 0)
		return ck_context(w->err, "%s '%s'", is_group ? "group" : "tensor", ck_buffer_text(&w->name));
	return is_group ? walk_group(w, group, link) : 0;
}

static herr_t on_link(hid_t group, const char *link, const H5L_info_t *info, void *context)
{
	walk *w = context;
	size_t prefix = w->name.size;
	ck_put_format(&w->name, "%s%s", prefix ? "." : "", link);
	/* libhdf5 would take a name with a slash for a path, and follow any kind of link along it. */
	w->failed = (strchr(link, '/') ? ck_fail(w->err, "the link '%s' is damaged", link)
	                               : visit_link(w, group, link, info)) < 0;
	w->name.size = prefix;
	return w->failed ? -1 : 0;
}

static int walk_group(walk *w, hid_t parent, const char *link)
{
	if (++w->depth > MAX_DEPTH)
		return ck_fail(w->err, "groups nest deeper than the limit of %d", MAX_DEPTH);
	herr_t status = H5Literate_by_name(parent, link, H5_INDEX_NAME, H5_ITER_INC, NULL, on_link, w, H5P_DEFAULT);
	w->depth--;
	if (status >= 0 || w->failed)
		return w->failed ? -1 : 0;
	library_fail("list it", w->err);
	return ck_context(w->err, "group '%s'", w->name.size ? ck_buffer_text(&w->name) : "/");
}

int send_listing(h5_file *file, hid_t handle, ck_error *err)
{
	walk w = { .file = file, .err = err };
	int status = meet(&w, file->root) < 0 ? -1 : walk_group(&w, handle, "/");
	ck_buffer_free(&w.name);
	ck_buffer_free(&w.extra);
	ck_map_free(&w.seen);
	ck_arena_free(&w.arena);
	return status;
}
