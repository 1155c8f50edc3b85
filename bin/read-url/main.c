/* Serves libck's requests. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "http.h"
#include "os/io.h"
#include "os/remote_messages.h"

static void send_reply(uint64_t kind, const void *data, size_t size)
{
	ck_error ignored;
	if (ck_write_all(STDOUT_FILENO, CK_NEXT, &(ck_url_reply){ kind, size }, sizeof(ck_url_reply), &ignored) < 0 ||
	    ck_write_all(STDOUT_FILENO, CK_NEXT, data, size, &ignored) < 0)
		_exit(0);
}

void send_data(const void *data, size_t size)
{
	send_reply(CK_URL_DATA, data, size);
}

void send_note(const char *text)
{
	send_reply(CK_URL_NOTE, text, strnlen(text, sizeof(ck_error){ 0 }.message - 1));
}

static _Noreturn void give_up(const char *why)
{
	send_reply(CK_URL_ERROR, why, strlen(why));
	_exit(1);
}

void *must_have(void *memory)
{
	if (!memory)
		give_up("out of memory");
	return memory;
}

void *allocate(size_t size)
{
	return must_have(calloc(1, size));
}

char *print(const char *format, ...)
{
	char *text;
	va_list args;
	va_start(args, format);
	int size = vasprintf(&text, format, args);
	va_end(args);
	return must_have(size < 0 ? NULL : text);
}

static void take(void *out, size_t size)
{
	if (ck_read_upto(STDIN_FILENO, CK_NEXT, out, size, &(ck_error){ 0 }) != (ssize_t)size)
		_exit(0);
}

static int serve_stat(size_t size, ck_error *err)
{
	char url[PATH_MAX] = { 0 };
	take(url, ck_min(size, sizeof url - 1));
	const char *name = ck_starts_with(url, "hf://") ? url + strlen("hf://") : hub_name_of_page(url);
	const node *found = name ? hub_find(name, err) : web_find(url, err);
	if (found)
		send_data(&found->info, sizeof found->info);
	return found ? 0 : -1;
}

static int send_cached(const node *file, uint64_t offset, uint64_t size, ck_error *err)
{
	static char buffer[256 << 10];
	static const node *opened;
	static int fd = -1;
	if (opened != file) {
		if (fd >= 0)
			close(fd);
		fd = open(file->cached, O_RDONLY | O_CLOEXEC);
		opened = fd < 0 ? NULL : file;
		if (fd < 0)
			return ck_fail_errno(err, "%s", file->cached);
	}
	for (size_t step; size; offset += step, size -= step) {
		step = ck_min(size, sizeof buffer);
		ssize_t got = ck_read_upto(fd, offset, buffer, step, err);
		if (got != (ssize_t)step)
			return got < 0 ? ck_context(err, "%s", file->cached)
			               : ck_fail(err, "%s was truncated while it was being read", file->cached);
		send_data(buffer, step);
	}
	return 0;
}

static int serve(const ck_url_request *request, ck_error *err)
{
	if (request->kind == CK_URL_STAT)
		return serve_stat(request->size, err);
	node *file = node_of_handle(request->handle);
	bool fits = file && request->offset <= file->info.size && request->size <= file->info.size - request->offset;
	if (request->kind == CK_URL_EXPECT) {
		if (fits && file->url && !file->cached)
			blocks_expect(file, request->offset, request->size);
		return 0;
	}
	if (!fits)
		return ck_fail(err, "cannot read past the end of the file");
	if (file->info.kind == CK_REMOTE_FOLDER) {
		send_data(file->names.data + request->offset, request->size);
		return 0;
	}
	if (file->cached)
		return send_cached(file, request->offset, request->size, err);
	return blocks_send(file, request->offset, request->size, err);
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	if (argc != 2 || strcmp(argv[1], CK_VERSION) != 0)
		give_up(CK_URL_HELPER " is from ck " CK_VERSION ", and libck is not");
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		give_up("libcurl cannot start");
	read_settings();
	for (;;) {
		while (http_busy() && !http_step())
			blocks_fetch_ahead();
		ck_url_request request;
		ck_error err;
		take(&request, sizeof request);
		if (serve(&request, &err) < 0)
			send_reply(CK_URL_ERROR, err.message, strlen(err.message));
	}
}
