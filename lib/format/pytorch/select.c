/* Finding the part of a pickle that a key names. Keys in the pickle may hold dots themselves, so the user's key is
 * matched against whole paths. Failing that, it may end inside a key: "encoder" picks from "encoder.weight". */
#include "base/bytes.h"
#include "format/pytorch/walk.h"

typedef struct selection {
	torch_walk walk;
	const char *key; /* with a dot after it, as paths have */
	size_t key_size;
	ck_buffer exact, inside; /* of torch_part */
	ck_py *nearest;          /* the deepest value on the way to the key */
	size_t nearest_size;
	ck_buffer names; /* of the children of `nearest` */
	size_t unlisted;
} selection;

static int pick(selection *self, ck_buffer *parts, ck_py *value)
{
	const ck_buffer *path = &self->walk.path;
	torch_part part = { value, ck_copy(&self->walk.file->pickles.arena, path->data + self->key_size,
		                           path->size - self->key_size, self->walk.err) };
	if (!part.prefix)
		return -1;
	ck_put(parts, &part, sizeof part);
	return ck_buffer_check(parts, self->walk.err);
}

static int follow_key(torch_walk *walk, ck_py *value)
{
	selection *self = (selection *)walk;
	size_t size = walk->path.size;
	if (size && memcmp(walk->path.data, self->key, ck_min(size, self->key_size)) != 0)
		return 0;
	if (size == self->key_size) {
		/* A dict's attributes may repeat its items. */
		bool repeats = self->exact.size && ((const torch_part *)self->exact.data)->value == value;
		return repeats ? 0 : pick(self, &self->exact, value);
	}
	if (size > self->key_size)
		return pick(self, &self->inside, value);
	if (size > self->nearest_size) {
		self->nearest = value;
		self->nearest_size = size;
	}
	return torch_visit_children(walk, value);
}

static int list_name(torch_walk *walk, ck_py *value)
{
	enum { ENOUGH_BYTES = 300, LONGEST_NAME = 100 };
	selection *self = (selection *)walk;
	if (!walk->path.size)
		return torch_visit_children(walk, value);
	if (self->names.size > ENOUGH_BYTES)
		self->unlisted++;
	else
		ck_put_format(&self->names, "%s'%.*s'", self->names.size ? ", " : "",
		              (int)ck_min(walk->path.size - 1, LONGEST_NAME), walk->path.data);
	return 0;
}

static int fail_with_choices(selection *self, const char *key)
{
	torch_walk *walk = &self->walk;
	walk->visit = list_name;
	walk->everything = false;
	if (torch_visit_children(walk, self->nearest) < 0)
		return -1;
	if (self->unlisted)
		ck_put_format(&self->names, " and %zu more", self->unlisted);
	const char *names = self->names.size ? ck_buffer_text(&self->names) : "no keys";
	if (!self->nearest_size)
		return ck_fail(walk->err, "no such key '%s': the top level has %s", key, names);
	return ck_fail(walk->err, "no such key '%s': '%.*s' has %s", key, (int)self->nearest_size - 1, key, names);
}

int torch_select(torch_file *file, ck_py *root, const char *key, ck_buffer *parts, ck_error *err)
{
	selection self = {
		.walk = { .file = file, .visit = follow_key, .leaves = true, .err = err },
		.key = ck_print(&file->pickles.arena, err, "%s.", key),
		.key_size = strlen(key) + 1,
		.nearest = root,
	};
	int status = self.key ? torch_visit_children(&self.walk, root) : -1;
	self.walk.everything = true;
	if (status == 0 && !self.exact.size && !self.inside.size)
		status = torch_visit_children(&self.walk, root);
	const ck_buffer *found = self.exact.size ? &self.exact : &self.inside;
	if (status == 0 && !found->size)
		status = fail_with_choices(&self, key);
	ck_put(parts, found->data, found->size);
	ck_buffer_free(&self.walk.path);
	ck_buffer_free(&self.exact);
	ck_buffer_free(&self.inside);
	ck_buffer_free(&self.names);
	return status < 0 ? -1 : ck_buffer_check(parts, err);
}
