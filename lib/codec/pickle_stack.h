/* The state of the pickle machine, and the making of values on its stack. A failure is NULL or -1, with `err` set, and
 * a NULL that is passed in fails again, so that calls nest. */
#ifndef CK_CODEC_PICKLE_STACK_H
#define CK_CODEC_PICKLE_STACK_H

#include "codec/pickle_literal.h"

enum { SMALL_INTS = 256 };

typedef struct pickle_machine {
	ck_pickles *pickles;
	pickle_input input;
	ck_buffer stack, memo; /* of ck_py * */
	ck_buffer marks;       /* of size_t: the floors to go back to */
	size_t floor;          /* the depth of the stack at the latest mark */
	ck_py *none, *small_ints[SMALL_INTS];
	ck_error *err;
} pickle_machine;

size_t pickle_depth(const pickle_machine *m);
size_t pickle_above_mark(const pickle_machine *m);
int pickle_push(pickle_machine *m, ck_py *value);
/* The top `count` values, which stay on the stack. */
ck_py **pickle_top(pickle_machine *m, size_t count);
/* The same, but they leave it, and hold only until the next push. */
ck_py **pickle_pop(pickle_machine *m, size_t count);
int pickle_push_mark(pickle_machine *m);
/* Removes the latest mark, and gives the number of values above it. */
int pickle_pop_mark(pickle_machine *m, size_t *count);
ck_py *pickle_new_value(pickle_machine *m, ck_py value);
ck_py *pickle_new_container(pickle_machine *m, ck_py_kind kind, ck_py *const *items, size_t count);
int pickle_collect(pickle_machine *m, ck_py_kind kind, size_t count);
int pickle_collect_marked(pickle_machine *m, ck_py_kind kind);
/* Adds to a list or a dict, or to an object that is one. */
int pickle_extend(pickle_machine *m, ck_py *target, ck_py_kind kind, ck_py *const *items, size_t count);
int pickle_extend_top(pickle_machine *m, ck_py_kind kind, size_t count);
int pickle_extend_marked(pickle_machine *m, ck_py_kind kind);

#endif
