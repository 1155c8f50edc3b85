/* Talking to ck-read-url. Programs use libck's copy of this file, so a process has one helper. */
#include "ck/experimental/remote.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "os/io.h"
#include "os/remote_messages.h"
#include "os/spawn.h"
#include "os/system.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ck_child helper;
static int requests = -1; /* a socket, which unlike a pipe can be written without the risk of SIGPIPE */
static void (*take_note)(void *context, const char *note);
static void *note_context;

bool ck_is_url(const char *path)
{
	return ck_starts_with(path, "hf://") || ck_starts_with(path, "https://") || ck_starts_with(path, "http://");
}

static int start(ck_error *err)
{
	char path[PATH_MAX];
	int ends[2];
	if (!ck_find_helper(CK_URL_HELPER, path))
		return ck_fail(err,
		               "URLs are read by " CK_URL_HELPER ", which this ck lacks: install libcurl4-openssl-dev "
		               "(libcurl-devel on Fedora; 7.85 or later) and pkg-config, then build ck again");
	if (ck_open_socket_pair(ends) < 0)
		return ck_fail_errno(err, "cannot run %s", path);
	int status = ck_child_start(&helper, (const char *[]){ path, CK_VERSION, NULL }, ends[1], err);
	close(ends[1]);
	if (status < 0)
		close(ends[0]);
	else
		requests = ends[0];
	return status;
}

/* A failure shows when the reply is read. */
static void put(const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t sent = ck_send(requests, (const char *)data + done, size - done);
		if (sent < 0 && errno != EINTR)
			return;
		done += sent < 0 ? 0 : (size_t)sent;
	}
}

static int take(void *out, size_t size, ck_error *err)
{
	if (ck_read_upto(fileno(helper.output), CK_NEXT, out, size, err) == (ssize_t)size)
		return 0;
	shutdown(requests, SHUT_RDWR);
	return ck_child_fail(&helper, CK_URL_HELPER, err);
}

static int take_reply(char *out, size_t size, ck_error *err)
{
	while (size) {
		ck_url_reply reply;
		char text[sizeof err->message] = { 0 };
		if (take(&reply, sizeof reply, err) < 0)
			return -1;
		const bool is_data = reply.kind == CK_URL_DATA;
		if (reply.size > (is_data ? size : sizeof text - 1)) {
			ck_child_stop(&helper);
			return ck_fail(err, CK_URL_HELPER " is not the one that was built with this ck");
		}
		if (take(is_data ? out : text, reply.size, err) < 0)
			return -1;
		if (reply.kind == CK_URL_ERROR)
			return ck_fail(err, "%s", text);
		if (is_data) {
			out += reply.size;
			size -= reply.size;
		} else if (take_note) {
			take_note(note_context, text);
		}
	}
	return 0;
}

/* A helper that has died is not started again, since a new one would know none of the handles. */
static int ask(ck_url_request request, const char *url, void *out, size_t size, ck_error *err)
{
	pthread_mutex_lock(&lock);
	int status = helper.output ? 0 : requests < 0 ? start(err) : ck_fail(err, CK_URL_HELPER " has stopped");
	if (status == 0) {
		put(&request, sizeof request);
		put(url, url ? request.size : 0);
		status = take_reply(out, size, err);
	}
	pthread_mutex_unlock(&lock);
	return status;
}

int ck_remote_stat(const char *url, ck_remote_info *info, ck_error *err)
{
	if (strlen(url) >= PATH_MAX)
		return ck_fail(err, "%.60s...: the URL is longer than %d bytes", url, PATH_MAX - 1);
	if (ask((ck_url_request){ .kind = CK_URL_STAT, .size = strlen(url) }, url, info, sizeof *info, err) < 0)
		return ck_context(err, "%s", url);
	return 0;
}

int ck_remote_read(uint64_t handle, uint64_t offset, size_t size, void *out, ck_error *err)
{
	return size ? ask((ck_url_request){ CK_URL_READ, handle, offset, size }, NULL, out, size, err) : 0;
}

void ck_remote_expect(uint64_t handle, uint64_t offset, uint64_t size)
{
	ask((ck_url_request){ CK_URL_EXPECT, handle, offset, size }, NULL, NULL, 0, &(ck_error){ 0 });
}

void ck_remote_set_notes(void (*note)(void *context, const char *note), void *context)
{
	pthread_mutex_lock(&lock);
	take_note = note;
	note_context = context;
	pthread_mutex_unlock(&lock);
}
