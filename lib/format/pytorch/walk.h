/* Walks a pickle's object graph, naming each value by its dotted path, as state_dict() does. */
#ifndef CK_FORMAT_PYTORCH_WALK_H
#define CK_FORMAT_PYTORCH_WALK_H

#include "format/pytorch/torch.h"

typedef struct torch_walk torch_walk;

/* Called with the child's name added to `path`. */
typedef int torch_visit_fn(torch_walk *walk, ck_py *child);

/* A pass's own struct starts with one. */
struct torch_walk {
	torch_file *file;
	torch_visit_fn *visit;
	bool everything; /* also visits what a state_dict() leaves out, keys, and attributes of tensors and containers
	                  */
	bool leaves;     /* also visits numbers, text and the like */
	ck_buffer path;  /* each name is followed by a dot */
	size_t depth;
	uint64_t steps;
	ck_error *err;
};

/* Calls `visit` on each child of `value`. A child that only holds its parent's contents adds no name. */
int torch_visit_children(torch_walk *walk, ck_py *value) CK_MUST_USE;
/* Counts `steps` against the walk's limit, which grows with the pickle's size. Only values that are shared many times
 * over can reach it. */
int torch_spend(torch_walk *walk, uint64_t steps) CK_MUST_USE;

/* Appends a child's name. `key` is NULL for an item of a list. */
void torch_put_name(ck_buffer *path, const ck_py *key, size_t place);

/* Part of a pickle, and the start of its tensors' names: "", or text that ends with a dot. */
typedef struct torch_part {
	ck_py *value;
	const char *prefix;
} torch_part;

/* Appends the parts that a dotted key picks; or fails, and says which keys there are. */
int torch_select(torch_file *file, ck_py *root, const char *key, ck_buffer *parts, ck_error *err) CK_MUST_USE;

#endif
