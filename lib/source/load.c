/* Several inputs become one manifest. */
#include <string.h>
#include <sys/stat.h>

#include "format/formats.h"
#include "os/path.h"
#include "source/packed/link.h"

static int load_paths(ck_source *source, const char *const *paths, size_t count, ck_error *err)
{
	bool took_standard_input = false;
	for (size_t i = 0; i < count; i++) {
		struct stat status = { 0 };
		bool standard = strcmp(paths[i], "-") == 0;
		if (!standard && ck_path_stat(paths[i], &status, err) < 0)
			return -1;
		if (standard && took_standard_input)
			return ck_fail_usage(err, "standard input is named twice");
		took_standard_input = took_standard_input || standard;
		if ((S_ISDIR(status.st_mode) ? ck_source_folder : ck_source_file)(source, paths[i], err) < 0)
			return -1;
	}
	return 0;
}

static int merge_metadata(ck_source *source, const ck_loaded *loaded, ck_meta *into, ck_error *err)
{
	const ck_meta *meta = &loaded->manifest->meta;
	ck_tally conflicts = { 0 };
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		const char *key = ck_meta_key(meta, i);
		ck_value earlier = ck_meta_get(into, key), value = ck_meta_value(meta, i);
		if (earlier.type == CK_VALUE_NONE && ck_meta_borrow(into, key, value, err) < 0)
			return -1;
		if (earlier.type != CK_VALUE_NONE && !ck_value_equal(earlier, value))
			ck_tally_add(&conflicts, key, strlen(key));
	}
	ck_reader_note_skipped(&(ck_reader){ .scope = source->scope, .name = loaded->name }, &conflicts,
	                       "metadata value(s) that an earlier input sets otherwise");
	return 0;
}

static void point_at_copies(ck_group *group, const ck_map *places, const ck_tensor *copies)
{
	for (size_t i = 0; i < group->member_count; i++) {
		size_t place = ck_place_of(places, group->members[i].tensor);
		if (place != CK_NO_PLACE)
			group->members[i].tensor = &copies[place];
	}
}

/* Copies the tensors, since a stream's reader goes on using its own manifest as data arrives, and must not see
 * renames. */
static int copy_tensors(const ck_manifest *from, ck_manifest *into, ck_error *err)
{
	ck_tensor *copies = ck_alloc(into->arena, from->count, sizeof *copies, err);
	ck_map places = { 0 };
	int status = copies ? ck_manifest_places(from, &places, err) : -1;
	for (size_t i = 0; status == 0 && i < from->count; i++) {
		copies[i] = *from->tensors[i];
		status = ck_manifest_append(into, &copies[i], err);
	}
	for (size_t i = 0; status == 0 && i < from->count; i++)
		if (copies[i].group)
			point_at_copies(copies[i].group, &places, copies);
	ck_map_free(&places);
	return status;
}

static int move_tensors(ck_manifest *from, ck_manifest *into, ck_error *err)
{
	ck_map_free(&from->names);
	from->indexed = false;
	for (size_t i = 0; i < from->count; i++)
		if (ck_manifest_append(into, from->tensors[i], err) < 0)
			return -1;
	return 0;
}

static int merge(ck_source *source, ck_manifest *into, ck_error *err)
{
	for (size_t i = 0; i < ck_source_count(source); i++) {
		const ck_loaded *loaded = ck_source_at(source, i);
		ck_manifest *from = loaded->manifest;
		if (!into->format)
			into->format = loaded->format->name;
		if (from->parts) {
			into->part = from->part;
			into->parts = from->parts;
			into->fingerprint = from->fingerprint;
			into->provenance = from->provenance;
		}
		into->checksummed = into->checksummed || from->checksummed;
		if (merge_metadata(source, loaded, &into->meta, err) < 0 ||
		    (loaded->format == &ck_format_stream ? copy_tensors(from, into, err)
		                                         : move_tensors(from, into, err)) < 0)
			return -1;
	}
	return ck_manifest_index(into, err);
}

int ck_source_load(ck_scope *scope, const ck_read_options *options, const char *const *paths, size_t count,
                   ck_manifest *into, ck_error *err)
{
	ck_source source = { .scope = scope, .options = options };
	bool failed = load_paths(&source, paths, count, err) < 0 || ck_source_join_ranks(&source, 0, false, err) < 0 ||
	              ck_source_join_splits(&source, err) < 0 || ck_source_join_parts(&source, err) < 0 ||
	              merge(&source, into, err) < 0 || ck_source_link_packed(&source, into, err) < 0;
	ck_buffer_free(&source.loaded);
	return failed ? -1 : 0;
}
