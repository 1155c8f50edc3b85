/* Globs whose stars carry over into a new name, and which may stand for the several parts of one whole. */
#ifndef CK_SHAPE_PATTERN_H
#define CK_SHAPE_PATTERN_H

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

enum { PATTERN_MAX_STARS = 16 };

/* One entry of a {list}, or the whole of a pattern without one. */
typedef struct pattern_part {
	const char *glob; /* the pattern, with this entry in place of the list */
	const char *size; /* what followed the entry's colon; NULL if it had none */
} pattern_part;

typedef struct pattern {
	pattern_part *parts;
	size_t count, stars;
	bool listed, numbered; /* it has a {list}; it has a # */
	bool vague;            /* it has a ? or a [class], so it cannot spell a name */
	bool uneven;           /* its parts differ in their * and #, so `stars` and `numbered` say nothing */
} pattern;

typedef struct pattern_match {
	size_t part;     /* the first that matches */
	uint64_t number; /* what # stood for; UINT64_MAX if that is too large */
	struct {
		const char *text;
		size_t size;
	} stars[PATTERN_MAX_STARS];
} pattern_match;

/* The first of `stops` that is not escaped, in a class or in a list; or else the end of the text. */
const char *pattern_scan(const char *text, const char *stops);
int pattern_parse(pattern *out, ck_arena *arena, const char *text, size_t size, ck_error *err) CK_MUST_USE;
/* Each star takes as little as it can, from the left. A # takes a whole run of digits. */
bool pattern_find(const pattern *from, const char *name, pattern_match *match);
/* The name that a glob spells with the stars of `match`, and `number` for #. It replaces what `out` held. */
const char *pattern_spell(const char *glob, const pattern_match *match, uint64_t number, ck_buffer *out);

#endif
