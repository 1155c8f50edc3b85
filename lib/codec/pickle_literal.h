/* The pickle opcodes that carry a value without items. */
#ifndef CK_CODEC_PICKLE_LITERAL_H
#define CK_CODEC_PICKLE_LITERAL_H

#include "codec/pickle.h"

typedef struct pickle_input {
	ck_scanner *in;
	ck_arena *arena;
	ck_buffer line;
	bool text_is_bytes; /* the next text stands for bytes, so it is kept only if as short */
} pickle_input;

/* Reads the operand of `opcode` into `value`. Fails on an opcode that is no literal. */
int ck_pickle_literal(pickle_input *input, unsigned opcode, ck_py *value, ck_error *err) CK_MUST_USE;
/* Reads the decimal line of a protocol 0 memo opcode. */
int ck_pickle_decimal(pickle_input *input, uint64_t *number, ck_error *err) CK_MUST_USE;
/* The escape that starts at `at`, with `left` bytes to go: its length, or 0 if it is none. */
size_t ck_pickle_escape(const char *at, size_t left, bool unicode, uint32_t *code);

#endif
