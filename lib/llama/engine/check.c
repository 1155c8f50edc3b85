/* Finds the mistakes in an architecture file that do not depend on the model. */
#include "rule.h"

static int fail_at(const arch_line *line, ck_error *err)
{
	return ck_context(err, "%s:%u", line->file->name, line->number);
}

static int check_expressions(const arch_node *node, ck_error *err)
{
	for (; node; node = node->next) {
		if (node->kind == ARCH_CALL && !hf_find_function(node->text, arch_count(node->first)))
			return ck_fail(err, "there is no function %s that takes %zu", node->text,
			               arch_count(node->first));
		if (check_expressions(node->first, err) < 0)
			return -1;
	}
	return 0;
}

static int check_transforms(const arch_node *call, ck_error *err)
{
	for (; call; call = call->next) {
		const hf_transform *transform = hf_find_transform(call->text);
		if (!transform && strcmp(call->text, "bias") != 0)
			return ck_fail(err, "there is no transform %s", call->text);
		if (transform && transform->takes_argument != (call->first != NULL))
			return ck_fail(err, "%s takes %s argument", call->text, call->first ? "no" : "an");
		if (check_expressions(call->first, err) < 0)
			return -1;
	}
	return 0;
}

static int check_uses(arch_library *library, const arch_node *call, ck_error *err)
{
	for (; call; call = call->next) {
		const arch_line *piece = arch_find_piece(library, call->text, err);
		if (!piece || check_expressions(call->first, err) < 0)
			return -1;
		for (const arch_node *argument = call->first; argument; argument = argument->next)
			if (!arch_binding_named(piece->items, argument->text))
				return ck_fail(err, "the piece %s has no parameter %s", call->text, argument->text);
	}
	return 0;
}

static int check_line(arch_library *library, const arch_line *line, ck_error *err)
{
	if (line->kind == ARCH_KEY && line->name && hf_key_type(line->name) == CK_VALUE_NONE)
		return ck_fail(err, "a key's type is u32, i32, u64, f32, bool or string, not %s", line->name);
	if (line->kind == ARCH_STEP && !hf_find_step(line->name))
		return ck_fail(err, "there is no step %s", line->name);
	const arch_line *first = line->kind == ARCH_PIECE ? arch_find_piece(library, line->name, err) : line;
	if (!first)
		return -1;
	if (first != line && (first->file->built_in || first->file == line->file))
		return ck_fail(err, "%s:%u has a piece %s already", first->file->name, first->number, line->name);
	if ((line->kind == ARCH_USE ? check_uses(library, line->items, err) : check_expressions(line->items, err)) <
	            0 ||
	    check_expressions(line->targets, err) < 0 || check_expressions(line->value, err) < 0 ||
	    check_expressions(line->guard, err) < 0)
		return -1;
	return check_transforms(line->transforms, err);
}

static int check_lines(arch_library *library, const arch_line *line, ck_error *err)
{
	for (; line; line = line->next) {
		if (check_line(library, line, err) < 0)
			return fail_at(line, err);
		if (check_lines(library, line->body, err) < 0 || check_lines(library, line->otherwise, err) < 0)
			return -1;
	}
	return 0;
}

int hf_check_file(arch_library *library, const arch_file *file, ck_error *err)
{
	return check_lines(library, file->lines, err);
}
