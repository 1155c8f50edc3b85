/* ck-read-url reads URLs for libck: see lib/os/remote_messages.h. It has one thread, and lives as long as the program
 * that started it, so what it learns about files is never freed. */
#ifndef CK_READ_URL_HELPER_H
#define CK_READ_URL_HELPER_H

#include <curl/curl.h>

#include "base/buffer.h"
#include "base/map.h"
#include "ck/experimental/remote.h"

/* A file or a folder. */
typedef struct node {
	ck_remote_info info;
	const char *url;    /* of a file's bytes */
	char *redirected;   /* where that last led: asking there saves a round trip, and the hub's rate limit */
	char *validator;    /* the ETag, or else the Last-Modified, of the first response */
	const char *cached; /* a local copy, which is read instead */
	bool listed;
	ck_buffer names;             /* of a folder, as ck_remote_read gives them */
	uint64_t run_start, run_end; /* the latest stretch that was fetched unannounced, from start to end */
} node;

/* main.c. Running out of memory ends the helper. */
void *allocate(size_t size);
void *must_have(void *memory);
/* The text lasts as long as the helper. */
char *print(const char *format, ...) CK_PRINTF(1, 2);
void send_data(const void *data, size_t size);
void send_note(const char *text);

/* settings.c: the environment, as huggingface_hub reads it. */
typedef struct hub_settings {
	const char *endpoint, *cache;
	const char *token;        /* NULL if there is none */
	const char *certificates; /* NULL for the system's */
	bool offline, default_endpoint;
	long timeout, retries;
} hub_settings;
extern hub_settings settings;
void read_settings(void);
/* Whether a URL has the endpoint's scheme, host and port. Only those get the token. */
bool is_on_hub(const char *url);

/* nodes.c. A key is a plain URL, or a hub's "ORG/NAME@COMMIT/PATH". */
node *node_find(const char *key);
node *node_add(const char *key, ck_remote_kind kind);
node *node_of_handle(uint64_t handle);

/* These give a node of the kind CK_REMOTE_ABSENT for what is not there, and NULL on failure. */
/* hub.c: `name` is what follows "hf://". */
node *hub_find(const char *name, ck_error *err);
/* The name of what the address of one of the hub's web pages shows; or NULL. */
const char *hub_name_of_page(const char *url);
/* web.c: any other server. */
node *web_find(const char *url, ck_error *err);

/* blocks.c */
void blocks_expect(node *file, uint64_t offset, uint64_t size);
int blocks_send(node *file, uint64_t offset, uint64_t size, ck_error *err);
/* Starts to fetch what will be read next, if there is room. */
void blocks_fetch_ahead(void);

#endif
