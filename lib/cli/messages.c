/* Standard error: notes, warnings and the progress line. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/driver.h"

#define ERASE_LINE "\r\033[K"

const char *cli_name = "ck";
static volatile bool progress_shown;

static bool on_terminal(void)
{
	const char *terminal = getenv("TERM");
	return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool tagged(void)
{
	return getenv(CLI_TAGS_VARIABLE) != NULL;
}

/* In one write, so that the lines of a pipeline's stages do not mix. */
static void write_out(const char *text, size_t size)
{
	if (write(STDERR_FILENO, text, size) < 0)
		progress_shown = false;
}

CK_PRINTF(2, 0) static void say(const char *tag, const char *format, va_list args)
{
	ck_buffer text = { 0 }, line = { 0 };
	ck_put_vformat(&text, format, args);
	ck_put_format(&line, "%s%s: ", on_terminal() ? ERASE_LINE : tag,
	              cli_name); /* another stage may show progress */
	ck_put_printable(&line, text.data, text.size);
	ck_put_text(&line, "\n");
	write_out(line.data, line.size);
	ck_buffer_free(&text);
	ck_buffer_free(&line);
}

void cli_note(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (!cli_given.quiet)
		say("", format, args);
	va_end(args);
}

void cli_warn(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	say("", format, args);
	va_end(args);
}

void cli_say_failure(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	say(tagged() ? CLI_FAILURE_TAG : "", format, args);
	va_end(args);
}

void cli_relay(const char *line)
{
	cli_clear_progress();
	fprintf(stderr, "%s\n", line);
}

double cli_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void cli_clear_progress(void)
{
	if (progress_shown)
		write_out(ERASE_LINE, strlen(ERASE_LINE));
	progress_shown = false;
}

/* Claims the progress line by locking one byte of the terminal. Each process group has its own byte, so a suspended job
 * blocks no other. */
bool cli_claim_progress(void)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = getpgrp(), .l_len = 1 };
	return on_terminal() && (fcntl(STDERR_FILENO, F_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES));
}

static bool in_foreground(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return foreground < 0 || foreground == getpgrp();
}

/* A line that wrapped could not be erased. No character takes more columns than bytes. */
static void cut_to_width(ck_buffer *line)
{
	struct winsize window = { 0 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	size_t limit = strlen(ERASE_LINE) + (window.ws_col ? window.ws_col : 80U) - 1;
	if (line->size <= limit)
		return;
	while (((uint8_t)line->data[limit] & 0xc0) == 0x80)
		limit--;
	line->size = limit;
}

static void draw_progress(uint64_t done, uint64_t total, double seconds)
{
	double rate = (double)done / seconds;
	uint64_t left = (uint64_t)((double)(total - done) / rate) + 1;
	ck_buffer line = { 0 };
	ck_put_format(&line, ERASE_LINE "%s: %s of %s, %s/s, ", cli_name, cli_size_text(done).text,
	              cli_size_text(total).text, cli_size_text((uint64_t)rate).text);
	if (left >= 3600)
		ck_put_format(&line, "%" PRIu64 ":%02u", left / 3600, (unsigned)(left / 60 % 60));
	else
		ck_put_format(&line, "%u", (unsigned)(left / 60));
	ck_put_format(&line, ":%02u left", (unsigned)(left % 60));
	if (cli_given.output) {
		ck_put_text(&line, " for ");
		ck_put_printable(&line, cli_given.output, strlen(cli_given.output));
	}
	cut_to_width(&line);
	progress_shown = true;
	write_out(line.data, line.size);
	ck_buffer_free(&line);
}

void cli_show_progress(uint64_t done, uint64_t total)
{
	static const double quiet_seconds = 0.5, redraw_seconds = 0.2;
	static double started, due;
	double now = cli_seconds();
	if (started == 0) {
		started = now;
		due = now + quiet_seconds;
	}
	if (done == total) {
		started = 0;
		cli_clear_progress();
	} else if (done && now >= due) {
		due = now + redraw_seconds;
		if (!cli_given.quiet && in_foreground() && cli_claim_progress())
			draw_progress(done, total, now - started);
	}
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	cli_show_progress(done, total);
}

static void send_progress(void *context, uint64_t done, uint64_t total)
{
	static const double interval_seconds = 0.1;
	static double due;
	(void)context;
	if (done < total && cli_seconds() < due)
		return;
	due = cli_seconds() + interval_seconds;
	fprintf(stderr, CLI_PROGRESS_TAG "%" PRIu64 "\t%" PRIu64 "\n", done, total);
}

void cli_watch_progress(ck_model *model)
{
	if (tagged())
		ck_model_on_progress(model, send_progress, NULL);
	else if (!cli_given.quiet && on_terminal())
		ck_model_on_progress(model, show_progress, NULL);
}
