/* An architecture file, parsed. docs/arch-files.md is the reference of the language. */
#ifndef CK_LANGUAGE_SYNTAX_H
#define CK_LANGUAGE_SYNTAX_H

#include <stdbool.h>
#include <string.h>

#include "base/arena.h"

/* The comments say what a node's `text` and children are. */
typedef enum arch_node_kind {
	ARCH_NULL,
	ARCH_BOOL,
	ARCH_NUMBER,
	ARCH_TEXT,
	ARCH_NAME,
	ARCH_JOIN,     /* text with {expressions} in it: the pieces */
	ARCH_LIST,     /* the items */
	ARCH_EACH,     /* [a for text in b] or [a for text in b if c] */
	ARCH_CALL,     /* text(children) */
	ARCH_CHOICE,   /* a if b else c */
	ARCH_OPERATOR, /* text, on one or two operands; indexing is "[" */
	ARCH_BINDING,  /* text = a */
	/* Shapes. Their `text` is as written, and is what tells one axis from another. */
	ARCH_AXIS,    /* its size */
	ARCH_PRODUCT, /* (a b) */
	ARCH_SUM,     /* a+b */
	ARCH_STACK,   /* {:a} in a tensor's name: the axis */
	ARCH_TENSOR,  /* its name, then its dimensions if the line gives them; `number` is 1 if the name is quoted */
} arch_node_kind;

typedef struct arch_node {
	arch_node_kind kind;
	const char *text;
	double number;
	struct arch_node *first, *next;
} arch_node;

typedef enum arch_line_kind {
	ARCH_MODEL,     /* items: model_type, class, llama.cpp's name, description */
	ARCH_PROJECTOR, /* the same */
	ARCH_WRAPPER,   /* items: model types; name: the dotted path of the language model's settings */
	ARCH_PIECE,     /* name; items: parameters; body */
	ARCH_USE,       /* items: calls */
	ARCH_LET,       /* items: bindings */
	ARCH_DEFAULT,   /* the same */
	ARCH_ALIAS,     /* name; items: other spellings */
	ARCH_REQUIRE,   /* name; items: accepted values */
	ARCH_KEY,       /* items: its name; name: its type, or NULL; value */
	ARCH_MAKE,      /* items: the tensor; value */
	ARCH_RULE,      /* items: sources; targets; transforms; name: "maybe", "copy" or NULL */
	ARCH_IF,        /* value; body; otherwise */
	ARCH_FOR,       /* name; value; body */
	ARCH_WITHIN,    /* items: the two prefixes; body */
	ARCH_STRIP,     /* items: prefixes */
	ARCH_RESPELL,   /* items: the old spelling and the new */
	ARCH_DROP,      /* items: globs */
	ARCH_LEAVE,     /* items: globs; value: what they are */
	ARCH_STEP,      /* name */
	/* These have only a value. */
	ARCH_SETTINGS,
	ARCH_ARCHITECTURE,
	ARCH_TOKENIZER,
	ARCH_REFUSE,
	ARCH_WARN,
	ARCH_NOTE,
} arch_line_kind;

typedef struct arch_file {
	const char *name, *text;
	bool built_in;
	const struct arch_line *lines; /* NULL until it is parsed */
} arch_file;

typedef struct arch_line {
	arch_line_kind kind;
	const arch_file *file;
	unsigned number;
	const char *name;
	arch_node *items, *targets, *transforms, *value;
	arch_node *guard; /* a closing "if CONDITION" */
	struct arch_line *body, *otherwise, *next;
} arch_line;

/* Sets file->lines. A message names the file and the line. */
int arch_parse(ck_arena *arena, arch_file *file, ck_error *err) CK_MUST_USE;

static inline size_t arch_count(const arch_node *node)
{
	size_t count = 0;
	for (; node; node = node->next)
		count++;
	return count;
}

static inline const arch_node *arch_binding_named(const arch_node *binding, const char *name)
{
	while (binding && strcmp(binding->text, name) != 0)
		binding = binding->next;
	return binding;
}

#endif
