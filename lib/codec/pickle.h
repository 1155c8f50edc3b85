/* Python pickles, protocols 0 to 5, read into a graph of inert values. Nothing is imported or called: a call is
 * recorded as an object that names its callable. The graph can share nodes and have cycles. */
#ifndef CK_CODEC_PICKLE_H
#define CK_CODEC_PICKLE_H

#include "blob/scanner.h"

enum {
	CK_PICKLE_MAX_OPCODES = 1 << 27,
	CK_PICKLE_MAX_MEMORY = 1 << 30, /* or a quarter of the address-space limit, if that is less */
	/* Longer ones are opaque. */
	CK_PICKLE_MAX_TEXT = 65535,
	CK_PICKLE_MAX_BYTES = 1024,
	CK_PICKLE_MAX_GLOBAL = 1024,
};

typedef enum ck_py_kind {
	CK_PY_NONE,
	CK_PY_BOOL,   /* `integer` */
	CK_PY_INT,    /* `integer` */
	CK_PY_FLOAT,  /* `real` */
	CK_PY_TEXT,   /* `text`, terminated, of `count` bytes */
	CK_PY_BYTES,  /* likewise */
	CK_PY_GLOBAL, /* `text` is "module.name" */
	CK_PY_OPAQUE, /* not kept: a long string, which has a `span`, or an integer over 64 bits */
	/* The rest have `count` `items`. */
	CK_PY_TUPLE,
	CK_PY_LIST,       /* or a set */
	CK_PY_DICT,       /* keys and values in turn */
	CK_PY_OBJECT,     /* see ck_py_slot */
	CK_PY_PERSISTENT, /* the id of something stored outside the pickle */
} ck_py_kind;

/* An object's items. STATE and CONTENTS, the list or dict that the object itself is, may be None. */
enum ck_py_slot { CK_PY_CALLABLE, CK_PY_ARGS, CK_PY_STATE, CK_PY_CONTENTS, CK_PY_SLOTS };

/* How a string's bytes are written: as they are, as the UTF-8 of Latin-1 text, or as a line of protocol 0. */
typedef enum ck_py_coding { CK_PY_RAW, CK_PY_UTF8, CK_PY_ESCAPED_TEXT, CK_PY_ESCAPED_BYTES } ck_py_coding;

/* Where a long string lies. */
typedef struct ck_py_span {
	ck_blob *pickle;
	uint64_t offset, size;
	ck_py_coding coding;
	ck_blob *bytes; /* once ck_py_blob has made it */
} ck_py_span;

typedef struct ck_py {
	uint8_t kind;
	uint8_t marks; /* the caller's */
	bool called;   /* an object that a call returns, rather than one made by __new__ */
	union {
		uint8_t room_log; /* if not 0, `items` has room for two to this power */
		bool copied;      /* ck_py_blob has moved `text` to its scope */
	};
	uint32_t count;
	union {
		int64_t integer;
		double real;
		const char *text;
		struct ck_py **items;
		ck_py_span *span;
	};
} ck_py;

/* Holds the values of any number of pickles, and the limits apply to them together. A zeroed one is empty. */
typedef struct ck_pickles {
	ck_arena arena;
	uint64_t opcodes, memory_limit;
	ck_buffer persistent; /* of ck_py *: every persistent id met */
} ck_pickles;

/* Reads the pickle at `in`, and leaves that after it. */
ck_py *ck_pickle_read(ck_pickles *pickles, ck_scanner *in, ck_error *err);
void ck_pickles_free(ck_pickles *pickles);

static inline bool ck_py_has_items(const ck_py *value)
{
	return value->kind >= CK_PY_TUPLE;
}

static inline bool ck_py_is_sequence(const ck_py *value)
{
	return value->kind == CK_PY_TUPLE || value->kind == CK_PY_LIST;
}

/* These take NULL, and then give false or NULL, so that calls nest. */
bool ck_py_is_text(const ck_py *value, const char *text);
/* An integer that is not negative. */
bool ck_py_size(const ck_py *value, uint64_t *out);
/* Of a tuple or list; NULL past its end. */
ck_py *ck_py_at(const ck_py *sequence, size_t index);
/* A dict itself, or the one that an OrderedDict or other subclass is. */
ck_py *ck_py_dict(ck_py *value);
/* The value under a text key in what ck_py_dict gives. */
ck_py *ck_py_get(ck_py *dict, const char *key);

/* Whether a value is a string of either kind, of any length. */
bool ck_py_has_bytes(const ck_py *value);
/* The bytes of such a value, which outlive the pickles, but not the blob that those were read from. Fails unless they
 * have that `size`, though perhaps only when they are read. CK_PY_ANY_SIZE may cost a pass over them. */
#define CK_PY_ANY_SIZE UINT64_MAX
ck_blob *ck_py_blob(ck_scope *scope, ck_py *value, uint64_t size, ck_error *err);

#endif
