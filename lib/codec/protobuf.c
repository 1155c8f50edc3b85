#include "codec/protobuf.h"

bool ck_pb_head(ck_cursor *message, ck_pb_field *field)
{
	if (!message->left)
		return false;
	uint64_t tag = ck_pb_varint(message);
	*field = (ck_pb_field){ .number = (uint32_t)(tag >> 3), .wire = (ck_pb_wire)(tag & 7) };
	switch (field->wire) {
	case CK_PB_VARINT:
	case CK_PB_BYTES:
		field->value = ck_pb_varint(message);
		break;
	case CK_PB_FIXED64:
		field->value = ck_take_uint(message, 8);
		break;
	case CK_PB_FIXED32:
		field->value = ck_take_uint(message, 4);
		break;
	default: /* groups, which no format read here has */
		message->overrun = true;
	}
	if (!field->number || tag > UINT32_MAX)
		message->overrun = true;
	return !message->overrun;
}

bool ck_pb_next(ck_cursor *message, ck_pb_field *field)
{
	if (!ck_pb_head(message, field))
		return false;
	if (field->wire == CK_PB_BYTES)
		field->bytes = ck_cursor_over(ck_take(message, field->value), field->value);
	return !message->overrun;
}
