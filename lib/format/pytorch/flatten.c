/* Listing a pickle's tensors under flat names. A second pass then goes everywhere, to tell of what was left out. */
#include "base/bytes.h"
#include "base/text.h"
#include "format/pytorch/walk.h"

enum mark {
	ON_PATH = 1, /* going in again would be a cycle */
	BARREN = 2,  /* gave no tensor, so it need not be searched under another name */
	LISTED = 4,
	SWEPT = 8,
	MARK_BITS = 4,
};

enum { STEPS_PER_TENSOR = 16, NAME_BYTES_PER_STEP = 4 };

typedef struct flattener {
	torch_walk walk;
	ck_tally tensors, arrays; /* left out */
	size_t first;             /* the tensors that the reader had before */
	bool after_quantized;     /* the last tensor listed was a quantized layer's weight */
} flattener;

/* A pickle without tensors is searched again for arrays, and that search has marks of its own. */
static uint8_t marks(const torch_walk *walk, unsigned wanted)
{
	return (uint8_t)(wanted << (walk->file->reads_arrays ? MARK_BITS : 0));
}

/* A quantized linear layer saves the pair (weight, bias) under this name. They get their usual ones back. */
static const char *usual_name(flattener *self, const ck_py *value, size_t *stem)
{
	static const char pair[] = "_packed_params._packed_params.";
	const ck_buffer *path = &self->walk.path;
	size_t size = strlen(pair) + strlen("0.");
	bool in_pair = path->size >= size && memcmp(path->data + path->size - size, pair, strlen(pair)) == 0;
	bool is_bias = in_pair && self->after_quantized && path->data[path->size - 2] == '1';
	self->after_quantized = in_pair && ck_ends_with(torch_class_name(value), "._rebuild_qtensor");
	*stem = path->size - size;
	return self->after_quantized ? "weight" : is_bias ? "bias" : NULL;
}

static int add_tensor(torch_walk *walk, ck_py *value)
{
	ck_buffer *path = &walk->path;
	value->marks |= marks(walk, LISTED);
	if (!path->size)
		return torch_add_tensor(walk->file, value, walk->file->reader->stem, strlen(walk->file->reader->stem),
		                        walk->err);
	if (torch_spend(walk, STEPS_PER_TENSOR + path->size / NAME_BYTES_PER_STEP) < 0)
		return -1;
	size_t stem;
	const char *leaf = usual_name((flattener *)walk, value, &stem);
	if (leaf) {
		const char *name =
			ck_print(&walk->file->pickles.arena, walk->err, "%.*s%s", (int)stem, path->data, leaf);
		return name ? torch_add_tensor(walk->file, value, name, strlen(name), walk->err) : -1;
	}
	path->data[path->size - 1] = '\0';
	int status = torch_add_tensor(walk->file, value, path->data, path->size - 1, walk->err);
	path->data[path->size - 1] = '.';
	return status;
}

static int list(torch_walk *walk, ck_py *value)
{
	if (torch_is_tensor(walk->file, value))
		return add_tensor(walk, value);
	if (value->marks & marks(walk, ON_PATH | BARREN))
		return 0;
	size_t before = walk->file->reader->manifest->count;
	value->marks |= marks(walk, ON_PATH);
	int status = torch_visit_children(walk, value);
	value->marks ^= marks(walk, ON_PATH);
	if (walk->file->reader->manifest->count == before)
		value->marks |= marks(walk, BARREN);
	return status;
}

static void tally_path(ck_tally *tally, const torch_walk *walk)
{
	if (walk->path.size)
		ck_tally_add(tally, walk->path.data, walk->path.size - 1);
	else
		ck_tally_add(tally, walk->file->reader->stem, strlen(walk->file->reader->stem));
}

static int sweep(torch_walk *walk, ck_py *value)
{
	flattener *self = (flattener *)walk;
	if (value->marks & marks(walk, SWEPT))
		return 0;
	value->marks |= marks(walk, SWEPT);
	bool is_storage = value->kind == CK_PY_PERSISTENT && ck_py_is_text(ck_py_at(value->items[0], 0), "storage");
	if (!(value->marks & marks(walk, LISTED)) && (is_storage || torch_is_tensor(walk->file, value)))
		tally_path(&self->tensors, walk);
	else if (torch_is_array(value) && !(value->marks & marks(walk, LISTED)) &&
	         !(walk->file->reads_arrays && torch_array_objects(value, &(bool){ 0 })))
		tally_path(&self->arrays, walk);
	return torch_visit_children(walk, value);
}

static int run_pass(torch_walk *walk, const ck_buffer *parts, torch_visit_fn *visit)
{
	walk->visit = visit;
	walk->everything = visit == sweep;
	for (size_t i = 0; i < parts->size / sizeof(torch_part); i++) {
		const torch_part *part = (const torch_part *)parts->data + i;
		walk->path.size = 0;
		ck_put_text(&walk->path, part->prefix);
		if (ck_buffer_check(&walk->path, walk->err) < 0 || visit(walk, part->value) < 0)
			return -1;
	}
	return 0;
}

/* Names the entries beside the state_dict: those with tensors of their own if there are any, else all. */
static int note_other_entries(flattener *self, const ck_py *root)
{
	ck_tally all = { 0 }, with_tensors = { 0 };
	self->tensors = (ck_tally){ 0 };
	for (size_t i = 0; i < root->count; i += 2) {
		const ck_py *key = root->items[i];
		size_t before = self->tensors.count;
		if (ck_py_is_text(key, "state_dict"))
			continue;
		if (sweep(&self->walk, root->items[i + 1]) < 0)
			return -1;
		const char *name = key->kind == CK_PY_TEXT ? key->text : "(unnamed)";
		ck_tally_add(&all, name, strlen(name));
		if (self->tensors.count > before)
			ck_tally_add(&with_tensors, name, strlen(name));
	}
	ck_reader *reader = self->walk.file->reader;
	if (with_tensors.count)
		ck_note(reader->scope,
		        "%s: read only 'state_dict', and left out %zu tensor%s in: %s (--key picks another entry, "
		        "and --key . reads all)",
		        reader->name, self->tensors.count, ck_plural(self->tensors.count), with_tensors.names);
	else if (all.count)
		ck_note(reader->scope, "%s: read only 'state_dict'; there are no tensors in the rest: %s", reader->name,
		        all.names);
	return 0;
}

static int fail_without_tensors(const flattener *self, const char *key)
{
	ck_error *err = self->walk.err;
	if (self->tensors.count)
		ck_fail(err, "found no tensors but some that a state_dict() leaves out, which --key can pick: %s",
		        self->tensors.names);
	else if (self->arrays.count)
		ck_fail(err, "found no tensors, only NumPy arrays of strings or records: %s", self->arrays.names);
	else
		ck_fail(err, "found no tensors");
	return key ? ck_context(err, "in '%s' (--key . reads the whole pickle)", key) : -1;
}

static int flatten_parts(flattener *self, const ck_buffer *parts, const char *key)
{
	torch_file *file = self->walk.file;
	ck_reader *reader = file->reader;
	if (run_pass(&self->walk, parts, list) < 0 || run_pass(&self->walk, parts, sweep) < 0)
		return -1;
	bool found = reader->manifest->count > self->first;
	if (!found && self->arrays.count && !file->reads_arrays) {
		file->reads_arrays = true;
		self->tensors = self->arrays = (ck_tally){ 0 };
		return flatten_parts(self, parts, key);
	}
	if (!found && !file->prefix)
		return fail_without_tensors(self, key);
	if (!file->prefix && ck_manifest_index(reader->manifest, self->walk.err) < 0)
		return ck_context(self->walk.err, "with nested keys joined by dots");
	ck_reader_note_skipped(reader, &self->tensors, "tensor(s) that a state_dict() would leave out");
	ck_reader_note_skipped(reader, &self->arrays,
	                       file->reads_arrays ? "NumPy array(s) of strings or records"
	                                          : "NumPy array(s), which --key can pick");
	return 0;
}

int torch_flatten(torch_file *file, ck_py *root, const char *key, ck_error *err)
{
	ck_py *state_dict = key ? NULL : ck_py_get(root, "state_dict");
	flattener self = { .walk = { .file = file, .err = err }, .first = file->reader->manifest->count };
	ck_buffer parts = { 0 };
	int status;
	file->reader->used_key |= !file->prefix;
	if (key && *key && strcmp(key, ".") != 0) {
		status = torch_select(file, root, key, &parts, err);
	} else {
		key = state_dict ? "state_dict" : NULL;
		ck_put(&parts, &(torch_part){ state_dict ? state_dict : root, file->prefix ? file->prefix : "" },
		       sizeof(torch_part));
		status = ck_buffer_check(&parts, err);
	}
	if (status == 0)
		status = flatten_parts(&self, &parts, key);
	if (status == 0 && state_dict)
		status = note_other_entries(&self, ck_py_dict(root));
	ck_buffer_free(&parts);
	ck_buffer_free(&self.walk.path);
	return status;
}
