/* The pickle machine: its stack, its marks and its memo. */
#include "codec/pickle.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "codec/pickle_literal.h"
#include "codec/pickle_opcodes.h"

enum { HIGHEST_PROTOCOL = 5, SMALL_INTS = 256 };

typedef struct machine {
	ck_pickles *pickles;
	pickle_input input;
	ck_buffer stack, memo; /* of ck_py * */
	ck_buffer marks;       /* of size_t: the floors to go back to */
	size_t floor;          /* the depth of the stack at the latest mark */
	ck_py *none, *small_ints[SMALL_INTS];
	ck_error *err;
} machine;

static size_t depth(const machine *m)
{
	return m->stack.size / sizeof(ck_py *);
}

static size_t above_mark(const machine *m)
{
	return depth(m) - m->floor;
}

static int push(machine *m, ck_py *value)
{
	if (!value)
		return -1;
	ck_put(&m->stack, (const void *)&value, sizeof(ck_py *));
	return ck_buffer_check(&m->stack, m->err);
}

/* The top `count` values, which stay on the stack. */
static ck_py **top(machine *m, size_t count)
{
	if (count > above_mark(m)) {
		ck_fail(m->err, "an opcode lacks its operands (corrupt?)");
		return NULL;
	}
	return (ck_py **)m->stack.data + depth(m) - count;
}

/* The same, but they leave it, and hold only until the next push. */
static ck_py **pop(machine *m, size_t count)
{
	ck_py **values = top(m, count);
	if (values)
		m->stack.size -= count * sizeof(ck_py *);
	return values;
}

static int push_mark(machine *m)
{
	ck_put_uint(&m->marks, m->floor, sizeof m->floor);
	m->floor = depth(m);
	return ck_buffer_check(&m->marks, m->err);
}

/* Removes the latest mark, and gives the number of values above it. */
static int pop_mark(machine *m, size_t *count)
{
	if (!m->marks.size)
		return ck_fail(m->err, "an opcode lacks its mark (corrupt?)");
	*count = above_mark(m);
	m->marks.size -= sizeof m->floor;
	m->floor = ck_load64(m->marks.data + m->marks.size);
	return 0;
}

static ck_py *new_container(machine *m, ck_py_kind kind, ck_py *const *items, size_t count)
{
	if (!items)
		return NULL;
	if (kind == CK_PY_DICT && count % 2) {
		ck_fail(m->err, "a key has no value (corrupt?)");
		return NULL;
	}
	ck_py *value = ck_alloc(&m->pickles->arena, 1, sizeof *value + count * sizeof(ck_py *), m->err);
	if (!value)
		return NULL;
	*value = (ck_py){ .kind = (uint8_t)kind, .count = (uint32_t)count, .items = (ck_py **)(value + 1) };
	memcpy((void *)value->items, (const void *)items, count * sizeof(ck_py *));
	return value;
}

static int collect(machine *m, ck_py_kind kind, size_t count)
{
	return push(m, new_container(m, kind, pop(m, count), count));
}

static int collect_marked(machine *m, ck_py_kind kind)
{
	size_t count = 0;
	return pop_mark(m, &count) < 0 ? -1 : collect(m, kind, count);
}

static int make_room(machine *m, ck_py *container, size_t count)
{
	if (count <= (container->room_log ? (size_t)1 << container->room_log : container->count))
		return 0;
	while ((size_t)1 << container->room_log < ck_max(count, 2))
		container->room_log++;
	ck_py **items = (ck_py **)ck_alloc(&m->pickles->arena, (size_t)1 << container->room_log, sizeof *items, m->err);
	if (!items)
		return -1;
	memcpy((void *)items, (const void *)container->items, container->count * sizeof *items);
	container->items = items;
	return 0;
}

/* Adds to a list or a dict, or to an object that is one. */
static int extend(machine *m, ck_py *target, ck_py_kind kind, ck_py *const *items, size_t count)
{
	if (target->kind == CK_PY_OBJECT) {
		ck_py **contents = &target->items[CK_PY_CONTENTS];
		if (*contents == m->none && !(*contents = new_container(m, kind, items, 0)))
			return -1;
		target = *contents;
	}
	if (target->kind != kind || (kind == CK_PY_DICT && count % 2))
		return ck_fail(m->err, "items are added to something that cannot hold them (corrupt?)");
	if (make_room(m, target, target->count + count) < 0)
		return -1;
	memcpy((void *)(target->items + target->count), (const void *)items, count * sizeof *items);
	target->count += (uint32_t)count;
	return 0;
}

static int extend_top(machine *m, ck_py_kind kind, size_t count)
{
	ck_py **items = pop(m, count), **target = items ? top(m, 1) : NULL;
	return target ? extend(m, *target, kind, items, count) : -1;
}

static int extend_marked(machine *m, ck_py_kind kind)
{
	size_t count = 0;
	return pop_mark(m, &count) < 0 ? -1 : extend_top(m, kind, count);
}

static bool is_global(const ck_py *value, const char *name)
{
	return value->kind == CK_PY_GLOBAL && strcmp(value->text, name) == 0;
}

/* Gives the calls that old protocols and Python 2 make in place of opcodes the form that newer pickles have. */
static int modernise(machine *m, ck_py *object)
{
	ck_py **slots = object->items, *callable = slots[CK_PY_CALLABLE], *args = slots[CK_PY_ARGS];
	ck_py *first = ck_py_at(args, 0), *contents = ck_py_at(args, 2);
	if (contents &&
	    (is_global(callable, "copy_reg._reconstructor") || is_global(callable, "copyreg._reconstructor"))) {
		bool is_container = ck_py_is_sequence(contents) || contents->kind == CK_PY_DICT;
		slots[CK_PY_CALLABLE] = first;
		slots[CK_PY_CONTENTS] = is_container ? contents : m->none;
		object->called = false;
	} else if (first && first->kind == CK_PY_LIST && is_global(callable, "collections.OrderedDict")) {
		m->pickles->opcodes += first->count;
		for (size_t i = 0; i < first->count; i++) {
			ck_py *pair[] = { ck_py_at(first->items[i], 0), ck_py_at(first->items[i], 1) };
			if (!pair[1])
				return ck_fail(m->err, "an OrderedDict is made of something other than pairs");
			if (extend(m, object, CK_PY_DICT, pair, 2) < 0)
				return -1;
		}
	} else {
		return 0;
	}
	slots[CK_PY_ARGS] = new_container(m, CK_PY_TUPLE, slots, 0);
	return slots[CK_PY_ARGS] ? 0 : -1;
}

static int push_object(machine *m, ck_py *callable, ck_py *args, bool called)
{
	if (args->kind != CK_PY_TUPLE)
		return ck_fail(m->err, "the arguments of a call are not a tuple (corrupt?)");
	ck_py *slots[CK_PY_SLOTS] = { callable, args, m->none, m->none };
	ck_py *object = new_container(m, CK_PY_OBJECT, slots, CK_PY_SLOTS);
	if (push(m, object) < 0)
		return -1;
	object->called = called;
	return modernise(m, object);
}

static int call(machine *m, bool called)
{
	ck_py **operands = pop(m, 2);
	return operands ? push_object(m, operands[0], operands[1], called) : -1;
}

/* OBJ: the class and its arguments lie above a mark. */
static int call_marked(machine *m)
{
	size_t count = 0;
	if (pop_mark(m, &count) < 0 || !top(m, ck_max(count, 1)) || collect(m, CK_PY_TUPLE, count - (count > 0)) < 0)
		return -1;
	return call(m, false);
}

static int build(machine *m)
{
	ck_py **operands = top(m, 2);
	if (!operands)
		return -1;
	if (operands[0]->kind != CK_PY_OBJECT || operands[0]->items[CK_PY_STATE] != m->none)
		return ck_fail(m->err, "state is given to something that cannot take it (corrupt?)");
	operands[0]->items[CK_PY_STATE] = operands[1];
	return pop(m, 1) ? 0 : -1;
}

/* A call whose result is dropped is setter(object, state), which stands for BUILD. */
static int discard(machine *m)
{
	size_t count = 0;
	if (!above_mark(m))
		return pop_mark(m, &count);
	ck_py **dropped = pop(m, 1);
	if (!dropped)
		return -1;
	ck_py *args = (*dropped)->kind == CK_PY_OBJECT && (*dropped)->called ? (*dropped)->items[CK_PY_ARGS] : NULL;
	ck_py *object = args && args->count == 2 ? args->items[0] : NULL;
	if (object && object->kind == CK_PY_OBJECT && object->items[CK_PY_STATE] == m->none)
		object->items[CK_PY_STATE] = args->items[1];
	return 0;
}

static ck_py *new_value(machine *m, ck_py value)
{
	ck_py *copy = ck_alloc(&m->pickles->arena, 1, sizeof *copy, m->err);
	if (copy)
		*copy = value;
	return copy;
}

static int push_literal(machine *m, unsigned opcode)
{
	/* Protocol 2 has no bytes, and writes them, whole NumPy arrays included, as _codecs.encode(text, "latin1"). */
	m->input.text_is_bytes = above_mark(m) && is_global(((ck_py **)m->stack.data)[depth(m) - 1], "_codecs.encode");
	ck_py value;
	if (ck_pickle_literal(&m->input, opcode, &value, m->err) < 0)
		return -1;
	if (value.kind != CK_PY_INT || (uint64_t)value.integer >= SMALL_INTS)
		return push(m, new_value(m, value));
	ck_py **shared = &m->small_ints[value.integer];
	if (!*shared)
		*shared = new_value(m, value);
	return push(m, *shared);
}

/* INST: the class is named by the opcode, and its arguments lie above a mark. */
static int instantiate(machine *m)
{
	if (collect_marked(m, CK_PY_TUPLE) < 0 || push_literal(m, OP_GLOBAL) < 0)
		return -1;
	ck_py **operands = pop(m, 2);
	return operands ? push_object(m, operands[1], operands[0], false) : -1;
}

static int join_global(machine *m)
{
	ck_py **parts = pop(m, 2);
	if (!parts)
		return -1;
	if (parts[0]->kind != CK_PY_TEXT || parts[1]->kind != CK_PY_TEXT)
		return ck_fail(m->err, "a class is not named by text (corrupt?)");
	const char *name = ck_print(&m->pickles->arena, m->err, "%s.%s", parts[0]->text, parts[1]->text);
	if (!name)
		return -1;
	return push(m, new_value(m, (ck_py){ .kind = CK_PY_GLOBAL, .count = (uint32_t)strlen(name), .text = name }));
}

static int make_persistent(machine *m)
{
	ck_py *value = new_container(m, CK_PY_PERSISTENT, pop(m, 1), 1);
	if (push(m, value) < 0)
		return -1;
	ck_put(&m->pickles->persistent, (const void *)&value, sizeof(ck_py *));
	return ck_buffer_check(&m->pickles->persistent, m->err);
}

static int memo_index(machine *m, unsigned opcode, uint64_t *index)
{
	if (opcode == OP_GET || opcode == OP_PUT)
		return ck_pickle_decimal(&m->input, index, m->err);
	return ck_scan_uint(m->input.in, opcode == OP_BINGET || opcode == OP_BINPUT ? 1 : 4, index, m->err);
}

static int memo_put(machine *m, unsigned opcode)
{
	uint64_t count = m->memo.size / sizeof(ck_py *), index = count;
	ck_py **value = top(m, 1);
	if (!value || (opcode != OP_MEMOIZE && memo_index(m, opcode, &index) < 0))
		return -1;
	/* Picklers number what they store in turn, so the memo can be an array. */
	if (index > m->pickles->opcodes + UINT8_MAX)
		return ck_fail(m->err, "memo index %" PRIu64 " is out of range (corrupt?)", index);
	if (index >= count && !ck_put_zeros(&m->memo, (index + 1 - count) * sizeof(ck_py *)))
		return ck_fail_memory(m->err);
	((ck_py **)m->memo.data)[index] = *value;
	return 0;
}

static int memo_get(machine *m, unsigned opcode)
{
	uint64_t index;
	if (memo_index(m, opcode, &index) < 0)
		return -1;
	if (index >= m->memo.size / sizeof(ck_py *) || !((ck_py **)m->memo.data)[index])
		return ck_fail(m->err, "nothing is stored at memo index %" PRIu64 " (corrupt?)", index);
	return push(m, ((ck_py **)m->memo.data)[index]);
}

static int check_protocol(machine *m)
{
	uint64_t protocol;
	if (ck_scan_uint(m->input.in, 1, &protocol, m->err) < 0)
		return -1;
	if (protocol > HIGHEST_PROTOCOL)
		return ck_fail(m->err, "protocol version %" PRIu64 " is newer than ck knows", protocol);
	return 0;
}

static int step(machine *m, unsigned opcode)
{
	size_t count = 0;
	switch (opcode) {
	case OP_PROTO:
		return check_protocol(m);
	case OP_FRAME:
		return ck_scan_skip(m->input.in, 8, m->err);
	case OP_READONLY_BUFFER:
		return 0;
	case OP_NONE:
		return push(m, m->none);
	case OP_MARK:
		return push_mark(m);
	case OP_POP:
		return discard(m);
	case OP_POP_MARK:
		return pop_mark(m, &count) == 0 && pop(m, count) ? 0 : -1;
	case OP_DUP:
		return top(m, 1) ? push(m, *top(m, 1)) : -1;
	case OP_PUT:
	case OP_BINPUT:
	case OP_LONG_BINPUT:
	case OP_MEMOIZE:
		return memo_put(m, opcode);
	case OP_GET:
	case OP_BINGET:
	case OP_LONG_BINGET:
		return memo_get(m, opcode);
	case OP_EMPTY_TUPLE:
		return collect(m, CK_PY_TUPLE, 0);
	case OP_TUPLE1:
	case OP_TUPLE2:
	case OP_TUPLE3:
		return collect(m, CK_PY_TUPLE, opcode - OP_TUPLE1 + 1);
	case OP_TUPLE:
		return collect_marked(m, CK_PY_TUPLE);
	case OP_EMPTY_LIST:
	case OP_EMPTY_SET:
		return collect(m, CK_PY_LIST, 0);
	case OP_LIST:
	case OP_FROZENSET:
		return collect_marked(m, CK_PY_LIST);
	case OP_APPEND:
		return extend_top(m, CK_PY_LIST, 1);
	case OP_APPENDS:
	case OP_ADDITEMS:
		return extend_marked(m, CK_PY_LIST);
	case OP_EMPTY_DICT:
		return collect(m, CK_PY_DICT, 0);
	case OP_DICT:
		return collect_marked(m, CK_PY_DICT);
	case OP_SETITEM:
		return extend_top(m, CK_PY_DICT, 2);
	case OP_SETITEMS:
		return extend_marked(m, CK_PY_DICT);
	case OP_STACK_GLOBAL:
		return join_global(m);
	case OP_REDUCE:
	case OP_NEWOBJ:
		return call(m, opcode == OP_REDUCE);
	case OP_NEWOBJ_EX: /* the arguments become (positional, keywords) */
		return collect(m, CK_PY_TUPLE, 2) < 0 ? -1 : call(m, false);
	case OP_OBJ:
		return call_marked(m);
	case OP_INST:
		return instantiate(m);
	case OP_BUILD:
		return build(m);
	case OP_PERSID:
		return push_literal(m, opcode) < 0 ? -1 : make_persistent(m);
	case OP_BINPERSID:
		return make_persistent(m);
	default:
		return push_literal(m, opcode);
	}
}

static int check_limits(machine *m)
{
	ck_pickles *pickles = m->pickles;
	if (++pickles->opcodes > CK_PICKLE_MAX_OPCODES)
		return ck_fail(m->err, "over the limit of %d opcodes", CK_PICKLE_MAX_OPCODES);
	if (pickles->arena.total + m->stack.size + m->marks.size + m->memo.size > CK_PICKLE_MAX_MEMORY)
		return ck_fail(m->err, "its values are over the limit of %d bytes of memory", CK_PICKLE_MAX_MEMORY);
	return 0;
}

static ck_py *run(machine *m)
{
	for (;;) {
		uint64_t offset = m->input.in->offset;
		const uint8_t *opcode = ck_scan(m->input.in, 1, m->err);
		if (opcode && *opcode == OP_STOP && top(m, 1))
			return *top(m, 1);
		if (!opcode || *opcode == OP_STOP || check_limits(m) < 0 || step(m, *opcode) < 0) {
			ck_context(m->err, "pickle, at byte %" PRIu64, offset);
			return NULL;
		}
	}
}

ck_py *ck_pickle_read(ck_pickles *pickles, ck_scanner *in, ck_error *err)
{
	machine m = { .pickles = pickles, .input = { .in = in, .arena = &pickles->arena }, .err = err };
	m.none = new_value(&m, (ck_py){ .kind = CK_PY_NONE });
	/* The stack is given memory at once, so that no run of values is at NULL. */
	ck_py *root = push(&m, m.none) == 0 && pop(&m, 1) ? run(&m) : NULL;
	ck_buffer_free(&m.stack);
	ck_buffer_free(&m.marks);
	ck_buffer_free(&m.memo);
	ck_buffer_free(&m.input.line);
	return root;
}

void ck_pickles_free(ck_pickles *pickles)
{
	ck_arena_free(&pickles->arena);
	ck_buffer_free(&pickles->persistent);
}
