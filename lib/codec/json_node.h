/* Parsed JSON is one array of nodes in the order of the text. A member's key is the node before its value. */
#ifndef CK_CODEC_JSON_NODE_H
#define CK_CODEC_JSON_NODE_H

#include "codec/json.h"

struct ck_json {
	union {
		const char *text; /* a string is terminated; any other leaf is followed by a delimiter */
		size_t span;      /* the nodes of an array or object, itself included */
	};
	uint32_t size; /* of the text; or the number of items or members */
	ck_json_type type;
};

#endif
