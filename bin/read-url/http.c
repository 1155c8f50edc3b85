#include "http.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum {
	LARGEST_ANSWER = 16 << 20,
	MOST_REDIRECTS = 20,
	RETRIES_BEFORE_CONTACT = 2, /* a mistyped host should not take long to report */
	LONGEST_DELAY = 900,        /* seconds; the hub's limits are for five minutes */
	DELAY_WORTH_A_NOTE = 5,
};

static CURLM *multi;
static transfer *queue; /* the waiting and the running, oldest first */
static size_t queued;
static double paused_until; /* a rate limit holds for every transfer */
static bool had_contact;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t take_bytes(char *data, size_t one, size_t size, void *context)
{
	(void)one;
	transfer *job = context;
	if (!job->accepted) {
		curl_easy_getinfo(job->easy, CURLINFO_RESPONSE_CODE, &job->status);
		if (job->status / 100 != 2)
			return 0;
		job->accepted = !job->file || response_check(job);
		job->refused = !job->accepted;
	}
	if (!job->refused && size > (job->file ? job->size - job->received : LARGEST_ANSWER - job->body.size))
		job->refused = ck_fail(&job->error, "the server sent more than was asked for") < 0;
	if (job->refused)
		return 0;
	if (job->file) {
		memcpy(job->data + job->received, data, size);
		job->received += size;
	} else {
		ck_put(&job->body, data, size);
	}
	return size;
}

static const char *url_of(const transfer *job)
{
	return !job->file ? job->url : job->file->redirected ? job->file->redirected : job->file->url;
}

static void launch(transfer *job)
{
	CURL *easy = job->easy = must_have(curl_easy_init());
	const char *url = url_of(job);
	job->state = RUNNING;
	job->accepted = false;
	job->status = 0;
	job->body.size = 0;
	job->received_before = job->received;
	job->took_shortcut = job->file && job->file->redirected;
	curl_easy_setopt(easy, CURLOPT_URL, url);
	curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, ck_starts_with(url, "https:") ? "https" : "http,https");
	curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(easy, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
	                 (long)CURL_HTTP_VERSION_1_1); /* a connection for each range is faster */
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "ck/" CK_VERSION);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, settings.timeout);
	curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, settings.timeout);
	curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, job->curl_error);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_bytes);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, job);
	curl_easy_setopt(easy, CURLOPT_PRIVATE, job);
	if (settings.certificates)
		curl_easy_setopt(easy, CURLOPT_CAINFO, settings.certificates);
	/* libcurl drops it at a redirect to another scheme, host or port. */
	if (settings.token && is_on_hub(url)) {
		curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, settings.token);
	}
	if (job->file) {
		char range[48];
		snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, job->offset + job->received,
		         job->offset + job->size - 1);
		curl_easy_setopt(easy, CURLOPT_RANGE, range);
	}
	must_have(curl_multi_add_handle(multi, easy) == CURLM_OK ? easy : NULL);
}

void http_start(transfer *job)
{
	if (!multi)
		multi = must_have(curl_multi_init());
	transfer **end = &queue;
	while (*end)
		end = &(*end)->next;
	*end = job;
	job->state = WAITING;
	queued++;
}

static void move_to(transfer *job, transfer_state state)
{
	if (job->easy) {
		curl_multi_remove_handle(multi, job->easy);
		curl_easy_cleanup(job->easy);
		job->easy = NULL;
	}
	job->state = state;
	for (transfer **link = &queue; state != WAITING && *link; link = &(*link)->next) {
		if (*link == job) {
			*link = job->next;
			queued--;
			return;
		}
	}
}

void http_cancel(transfer *job)
{
	move_to(job, FAILED);
}

size_t http_busy(void)
{
	return queued;
}

uint64_t http_outstanding(void)
{
	uint64_t bytes = 0;
	for (const transfer *job = queue; job; job = job->next)
		bytes += job->size - job->received;
	return bytes;
}

static void set_redirected(node *file, const char *url)
{
	free(file->redirected);
	file->redirected = url && strcmp(url, file->url) != 0 ? print("%s", url) : NULL;
}

static bool may_pass(CURLcode code)
{
	return code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_URL_MALFORMAT && code != CURLE_TOO_MANY_REDIRECTS &&
	       code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE;
}

/* `error` is set. Only failures in a row count, so a connection that keeps dropping still gets to the end. */
static transfer_state plan_retry(transfer *job)
{
	if (job->received > job->received_before) {
		job->failures = 0;
		return WAITING;
	}
	const long delay = job->status >= 400 ? response_delay(job) : 0;
	if (job->failures >= settings.retries || delay > LONGEST_DELAY ||
	    (!had_contact && job->failures >= RETRIES_BEFORE_CONTACT))
		return FAILED;
	job->start_at = now() + fmin(8, ldexp(0.25, (int)job->failures++)) + fmax(0, (double)delay);
	if (delay >= DELAY_WORTH_A_NOTE && paused_until < now())
		send_note(print("the server asks for a pause of %ld seconds; waiting", delay));
	if (delay > 0 || job->status == 429)
		paused_until = fmax(paused_until, job->start_at);
	return WAITING;
}

static transfer_state judge(transfer *job, CURLcode code)
{
	curl_easy_getinfo(job->easy, CURLINFO_RESPONSE_CODE, &job->status);
	const long status = job->status;
	had_contact |= status != 0;
	if (job->refused)
		return FAILED;
	if (job->file && job->received == job->size) {
		char *last = NULL;
		curl_easy_getinfo(job->easy, CURLINFO_EFFECTIVE_URL, &last);
		if (!job->took_shortcut)
			set_redirected(job->file, last);
		return DONE;
	}
	if (!code && status == 200 && !job->file) {
		job->next_page = response_next_page(job);
		return DONE;
	}
	if (job->file && job->took_shortcut && !job->accepted) { /* signed links expire */
		set_redirected(job->file, NULL);
		if (status >= 400 && status < 500 && status != 429)
			return WAITING;
	}
	if (status >= 400 || (!code && status / 100 != 2)) {
		response_explain(job);
		return status == 408 || status == 429 || status >= 500 ? plan_retry(job) : FAILED;
	}
	if (!code && job->measures && !job->accepted) {
		ck_fail(&job->error, "is empty");
		return FAILED;
	}
	ck_fail(&job->error, "cannot download: %s",
	        !code              ? "the server sent too little"
	        : *job->curl_error ? job->curl_error
	                           : curl_easy_strerror(code));
	return may_pass(code) ? plan_retry(job) : FAILED;
}

bool http_step(void)
{
	const double time = now();
	double wait = 1;
	for (transfer *job = queue; job; job = job->next) {
		const double left = fmax(job->start_at, paused_until) - time;
		if (job->state == WAITING && left <= 0)
			launch(job);
		else if (job->state == WAITING)
			wait = fmin(wait, left);
	}
	struct curl_waitfd input = { .fd = STDIN_FILENO, .events = CURL_WAIT_POLLIN };
	int count;
	curl_multi_poll(multi, &input, 1, (int)ceil(wait * 1000), NULL);
	curl_multi_perform(multi, &count);
	for (const CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
		char *job = NULL;
		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &job);
		move_to((transfer *)job, judge((transfer *)job, message->data.result));
	}
	return input.revents != 0;
}

/* libck sends nothing while it waits, so news on standard input is that it has gone. */
void http_wait(void)
{
	if (http_step())
		_exit(0);
}

int http_run(transfer *job, ck_error *err)
{
	http_start(job);
	while (job->state < DONE)
		http_wait();
	if (job->state == FAILED)
		*err = job->error;
	return job->state == DONE ? 0 : -1;
}
