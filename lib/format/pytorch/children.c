/* Visits the children of a pickled value: a container's items, a module's parameters and submodules, an object's
 * attributes. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "format/pytorch/walk.h"

enum {
	MAX_DEPTH = 1000,
	FREE_STEPS = 1 << 21,
	STEPS_PER_OPCODE = 16,
	NAME_BYTES_PER_STEP = 8,
	LONGEST_ATTRIBUTE = 1024
};

int torch_spend(torch_walk *walk, uint64_t steps)
{
	uint64_t limit = FREE_STEPS + STEPS_PER_OPCODE * walk->file->pickles.opcodes;
	walk->steps += steps;
	if (walk->steps <= limit)
		return 0;
	return ck_fail(walk->err,
	               "the pickle refers to the same values so often that naming them is over the limit of %" PRIu64
	               " steps; pick a part with --key",
	               limit);
}

static int visit_unnamed(torch_walk *walk, ck_py *child)
{
	if (!child || !ck_py_has_items(child))
		return 0;
	return torch_spend(walk, 1) < 0 ? -1 : walk->visit(walk, child);
}

/* `key` is NULL for an item of a list. */
static int visit_named(torch_walk *walk, const ck_py *key, size_t place, ck_py *child)
{
	if (!walk->leaves && !ck_py_has_items(child))
		return torch_spend(walk, 1);
	size_t start = walk->path.size;
	torch_put_name(&walk->path, key, place);
	ck_put_text(&walk->path, ".");
	size_t size = walk->path.size - start;
	bool is_slow = key && key->kind != CK_PY_TEXT && key->kind != CK_PY_INT;
	if (ck_buffer_check(&walk->path, walk->err) < 0 ||
	    torch_spend(walk, 1 + (is_slow ? 2 * size : size / NAME_BYTES_PER_STEP)) < 0)
		return -1;
	int status = walk->visit(walk, child);
	walk->path.size = start;
	return status;
}

/* Of a tuple, list or dict; anything else has none. */
static int visit_items(torch_walk *walk, const ck_py *container)
{
	if (!container || (container->kind != CK_PY_DICT && !ck_py_is_sequence(container)))
		return 0;
	size_t stride = container->kind == CK_PY_DICT ? 2 : 1;
	for (size_t i = 0; i < container->count; i += stride) {
		ck_py *key = stride == 2 ? container->items[i] : NULL;
		if (visit_named(walk, key, i / stride, container->items[i + stride - 1]) < 0)
			return -1;
		/* An optimizer's state is keyed by its parameters. */
		if (key && walk->everything && torch_is_tensor(walk->file, key) &&
		    visit_named(walk, key, i / 2, key) < 0)
			return -1;
	}
	return 0;
}

static bool is_among(const ck_map *names, const ck_py *key)
{
	return key->kind == CK_PY_TEXT && key->count <= LONGEST_ATTRIBUTE &&
	       ck_map_get(names, key->text, key->count, NULL);
}

/* Before protocol 4, a set is a call on a list. */
static int collect_names(torch_walk *walk, const ck_py *set, ck_map *names)
{
	if (set && set->kind == CK_PY_OBJECT)
		set = ck_py_at(set->items[CK_PY_ARGS], 0);
	const ck_py *name;
	for (size_t i = 0; (name = ck_py_at(set, i)); i++) {
		bool is_text = name->kind == CK_PY_TEXT;
		if (torch_spend(walk, 1 + (is_text ? name->count / NAME_BYTES_PER_STEP : 0)) < 0 ||
		    (is_text && ck_map_add(names, name->text, name->count, 0, walk->err) < 0))
			return -1;
	}
	return 0;
}

static int visit_buffers(torch_walk *walk, ck_py *attributes)
{
	const ck_py *buffers = ck_py_dict(ck_py_get(attributes, "_buffers"));
	ck_map unsaved = { 0 };
	int status = walk->everything
	                     ? 0
	                     : collect_names(walk, ck_py_get(attributes, "_non_persistent_buffers_set"), &unsaved);
	for (size_t i = 0; status == 0 && buffers && i < buffers->count; i += 2)
		status = is_among(&unsaved, buffers->items[i])
		                 ? torch_spend(walk, 1)
		                 : visit_named(walk, buffers->items[i], i / 2, buffers->items[i + 1]);
	ck_map_free(&unsaved);
	return status;
}

/* An object of a C++ class. Quantized modules keep their weights in one, and their state_dict() unpacks it. */
static bool is_native_object(const ck_py *value)
{
	const char *name = torch_class_name(value);
	return strcmp(name, "torch.ScriptObject") == 0 || ck_starts_with(name, "__torch__.torch.classes.");
}

/* In the order of Module.state_dict(). */
static int visit_module(torch_walk *walk, ck_py *attributes)
{
	if (visit_items(walk, ck_py_dict(ck_py_get(attributes, "_parameters"))) < 0 ||
	    visit_buffers(walk, attributes) < 0 || visit_items(walk, ck_py_dict(ck_py_get(attributes, "_modules"))) < 0)
		return -1;
	for (size_t i = 0; i < attributes->count; i += 2) {
		if (!walk->everything && !is_native_object(attributes->items[i + 1]))
			continue;
		const ck_py *key = attributes->items[i];
		bool done = ck_py_is_text(key, "_parameters") || ck_py_is_text(key, "_buffers") ||
		            ck_py_is_text(key, "_modules");
		if (!done && ck_py_has_items(attributes->items[i + 1]) &&
		    visit_named(walk, key, i / 2, attributes->items[i + 1]) < 0)
			return -1;
	}
	return 0;
}

/* Sets `found` if the value is an instance of a TorchScript module, and otherwise to NULL. */
static int find_script_module(torch_walk *walk, const ck_py *value, const torch_script_class **found)
{
	const char *name = torch_class_name(value);
	*found = NULL;
	if (!walk->file->find_class || !ck_starts_with(name, "__torch__."))
		return 0;
	const torch_script_class *class = walk->file->find_class(walk->file, name, walk->err);
	if (class && class->is_module)
		*found = class;
	return class ? torch_spend(walk, strlen(name) / NAME_BYTES_PER_STEP) : -1;
}

static int visit_script_module(torch_walk *walk, const torch_script_class *class, const ck_py *attributes)
{
	for (size_t i = 0; i < attributes->count; i += 2) {
		ck_py *key = attributes->items[i], *child = attributes->items[i + 1];
		const torch_script_class *submodule;
		if (find_script_module(walk, child, &submodule) < 0)
			return -1;
		bool saved = submodule || is_native_object(child) || is_among(&class->saved, key) ||
		             (!class->declares_buffers && torch_is_tensor(walk->file, child));
		if (saved && visit_named(walk, key, i / 2, child) < 0)
			return -1;
	}
	return 0;
}

/* The __dict__ is the state, or its first half if there are __slots__, or the first argument for a torch.fx graph. */
static ck_py *attributes_of(const ck_py *object)
{
	ck_py *state = object->items[CK_PY_STATE];
	if (state->kind == CK_PY_NONE)
		return ck_py_dict(ck_py_at(object->items[CK_PY_ARGS], 0));
	return ck_py_dict(state->kind == CK_PY_TUPLE && state->count == 2 ? state->items[0] : state);
}

/* A Counter, a set, a TorchScript list and the like are calls on their contents. */
static bool wraps_first_argument(const ck_py *object)
{
	const char *name = torch_class_name(object);
	return (object->called && object->items[CK_PY_ARGS]->count == 1) ||
	       ck_starts_with(name, "torch.return_types.") || ck_starts_with(name, "torch.jit._pickle.");
}

/* Arguments go by place, like the fields of a named tuple, and attributes by name. */
static int visit_plain_object(torch_walk *walk, ck_py *object)
{
	ck_py *args = object->items[CK_PY_ARGS], *state = object->items[CK_PY_STATE];
	ck_py *contents = object->items[CK_PY_CONTENTS];
	if (visit_items(walk, contents) < 0)
		return -1;
	/* The attributes of a dict or list are not its contents, and often repeat them. */
	if (contents->kind != CK_PY_NONE && !walk->everything)
		return 0;
	if ((wraps_first_argument(object) ? visit_unnamed(walk, ck_py_at(args, 0)) : visit_items(walk, args)) < 0)
		return -1;
	bool has_slots = state->kind == CK_PY_TUPLE && state->count == 2 && state->items[1]->kind == CK_PY_DICT &&
	                 (state->items[0]->kind == CK_PY_NONE || state->items[0]->kind == CK_PY_DICT);
	if (!has_slots)
		return visit_unnamed(walk, state);
	return visit_items(walk, state->items[0]) < 0 ? -1 : visit_items(walk, state->items[1]);
}

static int visit_object(torch_walk *walk, ck_py *object)
{
	if (torch_is_tensor(walk->file, object))
		return visit_unnamed(walk, torch_tensor_attributes(object));
	bool is_scalar;
	ck_py *elements = walk->file->reads_arrays ? torch_array_objects(object, &is_scalar) : NULL;
	if (elements)
		return is_scalar ? visit_unnamed(walk, ck_py_at(elements, 0)) : visit_items(walk, elements);
	if (strcmp(torch_class_name(object), "torch.ScriptObject") == 0) /* its state is (contents, class) */
		return visit_unnamed(walk, ck_py_at(object->items[CK_PY_STATE], 0));
	/* What torch.compile returns is pickled as a call on the module that is its one child. */
	static const ck_py compiled = { .kind = CK_PY_TEXT, .count = sizeof "_orig_mod" - 1, .text = "_orig_mod" };
	ck_py *first = ck_py_at(object->items[CK_PY_ARGS], 0);
	if (first && strcmp(torch_class_name(object), "torch._dynamo.eval_frame.OptimizedModule") == 0)
		return visit_named(walk, &compiled, 0, first);
	ck_py *attributes = attributes_of(object);
	if (!attributes)
		return visit_plain_object(walk, object);
	const torch_script_class *class;
	if (torch_spend(walk, attributes->count / 2) < 0 || find_script_module(walk, object, &class) < 0)
		return -1;
	if (class && !walk->everything)
		return visit_script_module(walk, class, attributes);
	if (ck_py_get(attributes, "_parameters") && ck_py_get(attributes, "_modules"))
		return visit_module(walk, attributes);
	return visit_plain_object(walk, object);
}

int torch_visit_children(torch_walk *walk, ck_py *value)
{
	if (walk->depth == MAX_DEPTH)
		return ck_fail(walk->err, "the pickle's values are nested deeper than the limit of %d", MAX_DEPTH);
	walk->depth++;
	int status = value->kind == CK_PY_OBJECT ? visit_object(walk, value) : visit_items(walk, value);
	walk->depth--;
	return status;
}
