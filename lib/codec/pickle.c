/* The pickle machine: what each opcode does. */
#include "codec/pickle.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/pickle_opcodes.h"
#include "codec/pickle_stack.h"

enum { HIGHEST_PROTOCOL = 5 };

/* Protocol 2 has no bytes, and writes them, whole NumPy arrays included, as this call on Latin-1 text. */
#define ENCODE "_codecs.encode"

static bool is_global(const ck_py *value, const char *name)
{
	return value->kind == CK_PY_GLOBAL && strcmp(value->text, name) == 0;
}

/* Rewrites the calls that old protocols and Python 2 emit for lack of an opcode into what newer pickles would have. */
static int modernise(pickle_machine *m, ck_py *object)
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
			if (pickle_extend(m, object, CK_PY_DICT, pair, 2) < 0)
				return -1;
		}
	} else {
		return 0;
	}
	slots[CK_PY_ARGS] = pickle_new_container(m, CK_PY_TUPLE, slots, 0);
	return slots[CK_PY_ARGS] ? 0 : -1;
}

/* Makes a copy, as the memo can share the text with a key that is spelt alike. */
static ck_py *encode_latin1(pickle_machine *m, const ck_py *text)
{
	char *bytes = ck_alloc(&m->pickles->arena, 1, text->count + 1, m->err);
	uint32_t count = 0;
	for (size_t at = 0; bytes && at < text->count; count++) {
		uint32_t code = 0;
		at += ck_max(ck_utf8_decode(text->text + at, text->count - at, &code), 1);
		bytes[count] = (char)code;
	}
	return bytes ? pickle_new_value(m, (ck_py){ .kind = CK_PY_BYTES, .count = count, .text = bytes }) : NULL;
}

static int push_object(pickle_machine *m, ck_py *callable, ck_py *args, bool called)
{
	if (args->kind != CK_PY_TUPLE)
		return ck_fail(m->err, "the arguments of a call are not a tuple (corrupt?)");
	if (args->count && args->items[0]->kind == CK_PY_TEXT && is_global(callable, ENCODE))
		return pickle_push(m, encode_latin1(m, args->items[0]));
	if (ck_py_has_bytes(ck_py_at(args, 0)) && is_global(callable, ENCODE))
		return pickle_push(m, args->items[0]);
	ck_py *slots[CK_PY_SLOTS] = { callable, args, m->none, m->none };
	ck_py *object = pickle_new_container(m, CK_PY_OBJECT, slots, CK_PY_SLOTS);
	if (pickle_push(m, object) < 0)
		return -1;
	object->called = called;
	return modernise(m, object);
}

static int call(pickle_machine *m, bool called)
{
	ck_py **operands = pickle_pop(m, 2);
	return operands ? push_object(m, operands[0], operands[1], called) : -1;
}

/* OBJ: the class and its arguments lie above a mark. */
static int call_marked(pickle_machine *m)
{
	size_t count = 0;
	if (pickle_pop_mark(m, &count) < 0 || !pickle_top(m, ck_max(count, 1)) ||
	    pickle_collect(m, CK_PY_TUPLE, count - (count > 0)) < 0)
		return -1;
	return call(m, false);
}

/* An object that is reached again through its own arguments gets its state twice. */
static int build(pickle_machine *m)
{
	ck_py **operands = pickle_top(m, 2);
	if (!operands)
		return -1;
	if (operands[0]->kind != CK_PY_OBJECT)
		return ck_fail(m->err, "state is given to something that cannot take it (corrupt?)");
	/* Raw bytes follow this object, and must not be taken for opcodes. */
	if (is_global(operands[0]->items[CK_PY_CALLABLE], "joblib.numpy_pickle.NumpyArrayWrapper"))
		return ck_fail(m->err,
		               "this is joblib's format, which ck does not read: save it again with pickle.dump");
	operands[0]->items[CK_PY_STATE] = operands[1];
	return pickle_pop(m, 1) ? 0 : -1;
}

/* A call whose result is dropped is setter(object, state), which stands for BUILD. */
static int discard(pickle_machine *m)
{
	size_t count = 0;
	if (!pickle_above_mark(m))
		return pickle_pop_mark(m, &count);
	ck_py **dropped = pickle_pop(m, 1);
	if (!dropped)
		return -1;
	ck_py *args = (*dropped)->kind == CK_PY_OBJECT && (*dropped)->called ? (*dropped)->items[CK_PY_ARGS] : NULL;
	ck_py *object = args && args->count == 2 ? args->items[0] : NULL;
	if (object && object->kind == CK_PY_OBJECT && object->items[CK_PY_STATE] == m->none)
		object->items[CK_PY_STATE] = args->items[1];
	return 0;
}

static int push_literal(pickle_machine *m, unsigned opcode)
{
	m->input.text_is_bytes =
		pickle_above_mark(m) && is_global(((ck_py **)m->stack.data)[pickle_depth(m) - 1], ENCODE);
	ck_py value;
	if (ck_pickle_literal(&m->input, opcode, &value, m->err) < 0)
		return -1;
	if (value.kind != CK_PY_INT || (uint64_t)value.integer >= SMALL_INTS)
		return pickle_push(m, pickle_new_value(m, value));
	ck_py **shared = &m->small_ints[value.integer];
	if (!*shared)
		*shared = pickle_new_value(m, value);
	return pickle_push(m, *shared);
}

/* INST: the class is named by the opcode, and its arguments lie above a mark. */
static int instantiate(pickle_machine *m)
{
	if (pickle_collect_marked(m, CK_PY_TUPLE) < 0 || push_literal(m, OP_GLOBAL) < 0)
		return -1;
	ck_py **operands = pickle_pop(m, 2);
	return operands ? push_object(m, operands[1], operands[0], false) : -1;
}

static int join_global(pickle_machine *m)
{
	ck_py **parts = pickle_pop(m, 2);
	if (!parts)
		return -1;
	if (parts[0]->kind != CK_PY_TEXT || parts[1]->kind != CK_PY_TEXT)
		return ck_fail(m->err, "a class is not named by text (corrupt?)");
	if (parts[0]->count + parts[1]->count >= CK_PICKLE_MAX_GLOBAL)
		return pickle_push(m, pickle_new_value(m, (ck_py){ .kind = CK_PY_OPAQUE }));
	const char *name = ck_print(&m->pickles->arena, m->err, "%s.%s", parts[0]->text, parts[1]->text);
	if (!name)
		return -1;
	return pickle_push(
		m, pickle_new_value(m, (ck_py){ .kind = CK_PY_GLOBAL, .count = (uint32_t)strlen(name), .text = name }));
}

static int make_persistent(pickle_machine *m)
{
	ck_py *value = pickle_new_container(m, CK_PY_PERSISTENT, pickle_pop(m, 1), 1);
	if (pickle_push(m, value) < 0)
		return -1;
	ck_put(&m->pickles->persistent, (const void *)&value, sizeof(ck_py *));
	return ck_buffer_check(&m->pickles->persistent, m->err);
}

static int memo_index(pickle_machine *m, unsigned opcode, uint64_t *index)
{
	if (opcode == OP_GET || opcode == OP_PUT)
		return ck_pickle_decimal(&m->input, index, m->err);
	return ck_scan_uint(m->input.in, opcode == OP_BINGET || opcode == OP_BINPUT ? 1 : 4, index, m->err);
}

static int memo_put(pickle_machine *m, unsigned opcode)
{
	uint64_t count = m->memo.size / sizeof(ck_py *), index = count;
	ck_py **value = pickle_top(m, 1);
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

static int memo_get(pickle_machine *m, unsigned opcode)
{
	uint64_t index;
	if (memo_index(m, opcode, &index) < 0)
		return -1;
	if (index >= m->memo.size / sizeof(ck_py *) || !((ck_py **)m->memo.data)[index])
		return ck_fail(m->err, "nothing is stored at memo index %" PRIu64 " (corrupt?)", index);
	return pickle_push(m, ((ck_py **)m->memo.data)[index]);
}

static int check_protocol(pickle_machine *m)
{
	uint64_t protocol;
	if (ck_scan_uint(m->input.in, 1, &protocol, m->err) < 0)
		return -1;
	if (protocol > HIGHEST_PROTOCOL)
		return ck_fail(m->err, "protocol version %" PRIu64 " is newer than ck knows", protocol);
	return 0;
}

static int step(pickle_machine *m, unsigned opcode)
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
		return pickle_push(m, m->none);
	case OP_MARK:
		return pickle_push_mark(m);
	case OP_POP:
		return discard(m);
	case OP_POP_MARK:
		return pickle_pop_mark(m, &count) == 0 && pickle_pop(m, count) ? 0 : -1;
	case OP_DUP:
		return pickle_top(m, 1) ? pickle_push(m, *pickle_top(m, 1)) : -1;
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
		return pickle_collect(m, CK_PY_TUPLE, 0);
	case OP_TUPLE1:
	case OP_TUPLE2:
	case OP_TUPLE3:
		return pickle_collect(m, CK_PY_TUPLE, opcode - OP_TUPLE1 + 1);
	case OP_TUPLE:
		return pickle_collect_marked(m, CK_PY_TUPLE);
	case OP_EMPTY_LIST:
	case OP_EMPTY_SET:
		return pickle_collect(m, CK_PY_LIST, 0);
	case OP_LIST:
	case OP_FROZENSET:
		return pickle_collect_marked(m, CK_PY_LIST);
	case OP_APPEND:
		return pickle_extend_top(m, CK_PY_LIST, 1);
	case OP_APPENDS:
	case OP_ADDITEMS:
		return pickle_extend_marked(m, CK_PY_LIST);
	case OP_EMPTY_DICT:
		return pickle_collect(m, CK_PY_DICT, 0);
	case OP_DICT:
		return pickle_collect_marked(m, CK_PY_DICT);
	case OP_SETITEM:
		return pickle_extend_top(m, CK_PY_DICT, 2);
	case OP_SETITEMS:
		return pickle_extend_marked(m, CK_PY_DICT);
	case OP_STACK_GLOBAL:
		return join_global(m);
	case OP_REDUCE:
	case OP_NEWOBJ:
		return call(m, opcode == OP_REDUCE);
	case OP_NEWOBJ_EX: /* the arguments become (positional, keywords) */
		return pickle_collect(m, CK_PY_TUPLE, 2) < 0 ? -1 : call(m, false);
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

static int check_limits(pickle_machine *m)
{
	ck_pickles *pickles = m->pickles;
	if (++pickles->opcodes > CK_PICKLE_MAX_OPCODES)
		return ck_fail(m->err, "over the limit of %d opcodes", CK_PICKLE_MAX_OPCODES);
	if (pickles->arena.total + m->stack.capacity + m->marks.capacity + m->memo.capacity +
	            pickles->persistent.capacity >
	    pickles->memory_limit)
		return ck_fail(m->err, "its values are over the limit of %" PRIu64 " bytes of memory",
		               pickles->memory_limit);
	return 0;
}

static ck_py *run(pickle_machine *m)
{
	for (;;) {
		uint64_t offset = m->input.in->offset;
		const uint8_t *opcode = ck_scan(m->input.in, 1, m->err);
		if (opcode && *opcode == OP_STOP && pickle_top(m, 1))
			return *pickle_top(m, 1);
		if (!opcode || *opcode == OP_STOP || check_limits(m) < 0 || step(m, *opcode) < 0) {
			ck_context(m->err, "pickle, at byte %" PRIu64, offset);
			return NULL;
		}
	}
}

static uint64_t memory_limit(void)
{
	struct rlimit space;
	return getrlimit(RLIMIT_AS, &space) == 0 ? ck_min(space.rlim_cur / 4, CK_PICKLE_MAX_MEMORY)
	                                         : CK_PICKLE_MAX_MEMORY;
}

ck_py *ck_pickle_read(ck_pickles *pickles, ck_scanner *in, ck_error *err)
{
	if (!pickles->memory_limit)
		pickles->memory_limit = memory_limit();
	pickle_machine m = { .pickles = pickles, .input = { .in = in, .arena = &pickles->arena }, .err = err };
	m.none = pickle_new_value(&m, (ck_py){ .kind = CK_PY_NONE });
	/* The stack is given memory at once, so that no run of values is at NULL. */
	ck_py *root = pickle_push(&m, m.none) == 0 && pickle_pop(&m, 1) ? run(&m) : NULL;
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
