#include "codec/pickle_stack.h"

#include "base/bytes.h"

size_t pickle_depth(const pickle_machine *m)
{
	return m->stack.size / sizeof(ck_py *);
}

size_t pickle_above_mark(const pickle_machine *m)
{
	return pickle_depth(m) - m->floor;
}

int pickle_push(pickle_machine *m, ck_py *value)
{
	if (!value)
		return -1;
	ck_put(&m->stack, (const void *)&value, sizeof(ck_py *));
	return ck_buffer_check(&m->stack, m->err);
}

ck_py **pickle_top(pickle_machine *m, size_t count)
{
	if (count > pickle_above_mark(m)) {
		ck_fail(m->err, "an opcode lacks its operands (corrupt?)");
		return NULL;
	}
	return (ck_py **)m->stack.data + pickle_depth(m) - count;
}

ck_py **pickle_pop(pickle_machine *m, size_t count)
{
	ck_py **values = pickle_top(m, count);
	if (values)
		m->stack.size -= count * sizeof(ck_py *);
	return values;
}

int pickle_push_mark(pickle_machine *m)
{
	ck_put_uint(&m->marks, m->floor, sizeof m->floor);
	m->floor = pickle_depth(m);
	return ck_buffer_check(&m->marks, m->err);
}

int pickle_pop_mark(pickle_machine *m, size_t *count)
{
	if (!m->marks.size)
		return ck_fail(m->err, "an opcode lacks its mark (corrupt?)");
	*count = pickle_above_mark(m);
	m->marks.size -= sizeof m->floor;
	m->floor = ck_load64(m->marks.data + m->marks.size);
	return 0;
}

ck_py *pickle_new_value(pickle_machine *m, ck_py value)
{
	ck_py *copy = ck_alloc(&m->pickles->arena, 1, sizeof *copy, m->err);
	if (copy)
		*copy = value;
	return copy;
}

ck_py *pickle_new_container(pickle_machine *m, ck_py_kind kind, ck_py *const *items, size_t count)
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

int pickle_collect(pickle_machine *m, ck_py_kind kind, size_t count)
{
	return pickle_push(m, pickle_new_container(m, kind, pickle_pop(m, count), count));
}

int pickle_collect_marked(pickle_machine *m, ck_py_kind kind)
{
	size_t count = 0;
	return pickle_pop_mark(m, &count) < 0 ? -1 : pickle_collect(m, kind, count);
}

static int make_room(pickle_machine *m, ck_py *container, size_t count)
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

int pickle_extend(pickle_machine *m, ck_py *target, ck_py_kind kind, ck_py *const *items, size_t count)
{
	if (target->kind == CK_PY_OBJECT) {
		ck_py **contents = &target->items[CK_PY_CONTENTS];
		if (*contents == m->none && !(*contents = pickle_new_container(m, kind, items, 0)))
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

int pickle_extend_top(pickle_machine *m, ck_py_kind kind, size_t count)
{
	ck_py **items = pickle_pop(m, count), **target = items ? pickle_top(m, 1) : NULL;
	return target ? pickle_extend(m, *target, kind, items, count) : -1;
}

int pickle_extend_marked(pickle_machine *m, ck_py_kind kind)
{
	size_t count = 0;
	return pickle_pop_mark(m, &count) < 0 ? -1 : pickle_extend_top(m, kind, count);
}
