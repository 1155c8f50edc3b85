/* Transfers, which libcurl runs side by side. One that fails is tried again from where it stopped. */
#ifndef CK_READ_URL_HTTP_H
#define CK_READ_URL_HTTP_H

#include "helper.h"

typedef enum transfer_state { WAITING, RUNNING, DONE, FAILED } transfer_state;

typedef struct transfer {
	/* Either a range of a file, into `data`; */
	node *file;
	uint64_t offset, size;
	char *data;
	bool measures; /* the file's size is not known yet, and is taken from the response */
	/* or a whole answer of the hub's API. */
	const char *url;
	ck_buffer body;
	const char *next_page;

	transfer_state state;
	uint64_t received;
	long status; /* of the last response; 0 if none came */
	bool absent; /* it failed because there is no such file */
	ck_error error;

	CURL *easy;
	bool accepted, refused; /* the verdict on the response at hand */
	bool took_shortcut;     /* it was sent to the file's `redirected` */
	uint64_t received_before;
	long failures;
	double start_at;
	char curl_error[CURL_ERROR_SIZE];
	struct transfer *next;
} transfer;

void http_start(transfer *job);
/* Harmless on one that has ended. */
void http_cancel(transfer *job);
/* How many are waiting or running. */
size_t http_busy(void);
/* The bytes that those have yet to receive. */
uint64_t http_outstanding(void);
/* Moves the transfers on, and waits a little for news. True if there is a request to read, or libck has gone. */
bool http_step(void);
/* The same while libck waits for a reply. */
void http_wait(void);
/* Starts it, and waits for its end. */
int http_run(transfer *job, ck_error *err);

/* response.c */
/* Whether the body is the one that was asked for. If not, sets `error`. */
bool response_check(transfer *job);
/* Sets `error` and `absent` from a status that is not success. */
void response_explain(transfer *job);
/* The seconds that the server asks a client to wait; 0 if it does not say. */
long response_delay(transfer *job);
const char *response_next_page(transfer *job);

#endif
