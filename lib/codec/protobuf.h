/* The wire format of Protocol Buffers, over bytes in memory:
 *
 *     for (ck_pb_field field; ck_pb_next(&message, &field);) ...
 *     if (message.overrun) ... it was cut short or malformed
 *
 * Where a field that is not repeated occurs twice, the last one counts. */
#ifndef CK_CODEC_PROTOBUF_H
#define CK_CODEC_PROTOBUF_H

#include "base/cursor.h"

typedef enum ck_pb_wire {
	CK_PB_VARINT = 0,
	CK_PB_FIXED64 = 1,
	CK_PB_BYTES = 2, /* a string, a message, or packed numbers */
	CK_PB_FIXED32 = 5,
} ck_pb_wire;

enum {
	CK_PB_MAX_VARINT = 10,
	CK_PB_MAX_HEAD = 2 * CK_PB_MAX_VARINT, /* the most that ck_pb_head takes */
};

typedef struct ck_pb_field {
	uint32_t number;
	ck_pb_wire wire;
	uint64_t value;  /* the number (a negative one is sign-extended), a float's bits, or the count of bytes */
	ck_cursor bytes; /* empty unless ck_pb_next met CK_PB_BYTES */
} ck_pb_field;

/* Sets `overrun` on one that is cut short or too long. */
static inline uint64_t ck_pb_varint(ck_cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 7 * CK_PB_MAX_VARINT; shift += 7) {
		uint64_t byte = ck_take_uint(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->overrun = true;
	return 0;
}

/* False at the end of the message; and, with `overrun` set, on a field that is cut short or malformed. */
bool ck_pb_next(ck_cursor *message, ck_pb_field *field);
/* The same, but stops before the content of a CK_PB_BYTES field, which need not be in memory. */
bool ck_pb_head(ck_cursor *message, ck_pb_field *field);

static inline bool ck_pb_is(const ck_pb_field *field, uint32_t number, ck_pb_wire wire)
{
	return field->number == number && field->wire == wire;
}

/* Of a CK_PB_FIXED32 field. */
static inline float ck_pb_float(const ck_pb_field *field)
{
	float number;
	memcpy(&number, &field->value, sizeof number);
	return number;
}

#endif
