/* What libck and ck-read-url say to each other, on the helper's standard input and output. */
#ifndef CK_OS_REMOTE_MESSAGES_H
#define CK_OS_REMOTE_MESSAGES_H

#include <stdint.h>

#define CK_URL_HELPER "ck-read-url"

enum {
	CK_URL_STAT,   /* `size` bytes of URL follow; the reply is a ck_remote_info */
	CK_URL_READ,   /* the reply is the bytes, in one or more parts */
	CK_URL_EXPECT, /* has no reply */
};

typedef struct ck_url_request {
	uint64_t kind, handle, offset, size;
} ck_url_request;

enum {
	CK_URL_DATA,
	CK_URL_NOTE,  /* text; the reply goes on */
	CK_URL_ERROR, /* text; it ends the reply */
};

/* `size` bytes follow. */
typedef struct ck_url_reply {
	uint64_t kind, size;
} ck_url_reply;

#endif
