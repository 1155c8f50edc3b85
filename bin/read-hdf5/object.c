/* Object headers: blocks of typed messages, in either of two versions. */
#include "read-hdf5.h"

enum { HEADER_HAS_ORDER = 4, HEADER_HAS_LIMITS = 16, HEADER_HAS_TIMES = 32, MESSAGE_IS_SHARED = 2 };

typedef struct header {
	h5_file *file;
	h5_object *object;
	bool old;
	size_t message_prefix;
	uint32_t shared;  /* a bit for each type whose message only says where the real one is */
	ck_buffer blocks; /* of ck_cursor */
} header;

static int load_first_block(header *h, ck_cursor *block, ck_error *err)
{
	ck_arena *arena = &h->object->arena;
	uint64_t address = h->object->address;
	if (h5_load(h->file, arena, address, 16, block, err) < 0)
		return -1;
	h->old = block->at[0] == 1;
	h->message_prefix = 8;
	if (h->old)
		return h5_load(h->file, arena, address + 16, ck_load32(block->at + 8), block, err);
	if (memcmp(block->at, "OHDR\2", 5) != 0)
		return h5_fail_damaged(err, "header");
	unsigned flags = block->at[5];
	size_t width = (size_t)1 << (flags & 3);
	size_t prefix = 6U + (flags & HEADER_HAS_TIMES ? 16U : 0U) + (flags & HEADER_HAS_LIMITS ? 4U : 0U) + width;
	h->message_prefix = flags & HEADER_HAS_ORDER ? 6 : 4;
	if (h5_load(h->file, arena, address + prefix - width, width, block, err) < 0 ||
	    h5_load_checked(h->file, arena, address, prefix + ck_take_uint(block, width), "", block, err) < 0)
		return -1;
	return ck_take(block, prefix) ? 0 : h5_fail_damaged(err, "header");
}

static int load_continuation(header *h, ck_cursor message, ck_error *err)
{
	uint64_t address = h5_take_address(h->file, &message), size = h5_take_length(h->file, &message);
	ck_cursor block;
	if ((h->old ? h5_load(h->file, &h->object->arena, address, size, &block, err)
	            : h5_load_checked(h->file, &h->object->arena, address, size - 4, "OCHK", &block, err)) < 0)
		return -1;
	ck_put(&h->blocks, &block, sizeof block);
	return ck_buffer_check(&h->blocks, err);
}

static int read_messages(header *h, ck_cursor block, ck_error *err)
{
	while (block.left >= h->message_prefix) {
		ck_cursor prefix = ck_cursor_over(ck_take(&block, h->message_prefix), h->message_prefix);
		uint64_t type = ck_take_uint(&prefix, h->old ? 2 : 1), size = ck_take_uint(&prefix, 2);
		ck_cursor message = ck_cursor_over(ck_take(&block, size), size);
		if (block.overrun)
			return h5_fail_damaged(err, "header");
		if (type == CONTINUATION && load_continuation(h, message, err) < 0)
			return -1;
		if (type >= MESSAGE_TYPES || h->object->messages[type].at)
			continue;
		h->object->messages[type] = message;
		if (ck_take_uint(&prefix, 1) & MESSAGE_IS_SHARED)
			h->shared |= 1U << type;
	}
	return 0;
}

static int read_header(h5_file *file, h5_object *object, uint32_t *shared, ck_error *err)
{
	header h = { .file = file, .object = object };
	ck_cursor first;
	int status = load_first_block(&h, &first, err) < 0 ? -1 : read_messages(&h, first, err);
	for (size_t i = 0; !status && i < h.blocks.size / sizeof first; i++)
		status = read_messages(&h, ((ck_cursor *)h.blocks.data)[i], err);
	ck_buffer_free(&h.blocks);
	*shared = h.shared;
	return status;
}

/* Puts the real message, such as a named datatype's, in the place of one that points to it. */
static int resolve_shared(h5_file *file, h5_object *object, h5_message_type type, ck_error *err)
{
	enum { IN_HEAP = 1 };
	ck_cursor *message = &object->messages[type];
	uint64_t version = ck_take_uint(message, 1), place = ck_take_uint(message, 1);
	if (version > 2 && place == IN_HEAP)
		return ck_fail(err, "HDF5's shared header messages are not supported; h5repack removes them");
	ck_take(message, version == 1 ? 6 + file->length_size : 0);
	h5_object owner = { .address = h5_take_address(file, message), .arena = object->arena };
	uint32_t shared;
	int status = read_header(file, &owner, &shared, err);
	object->arena = owner.arena;
	*message = owner.messages[type];
	return !status && (!message->at || shared >> type & 1) ? h5_fail_damaged(err, "shared header message") : status;
}

int h5_read_object(h5_file *file, uint64_t address, h5_object *object, ck_error *err)
{
	*object = (h5_object){ .address = address };
	uint32_t shared;
	if (read_header(file, object, &shared, err) < 0)
		return -1;
	for (h5_message_type type = DATASPACE; type <= FILTER_PIPELINE; type++)
		if (shared >> type & 1 && resolve_shared(file, object, type, err) < 0)
			return -1;
	return 0;
}
