/* What a response means. The server's own words are never passed on, as they could repeat the token. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "http.h"

/* Of the last response, after any redirects; "" if it has none. Lasts until the next call. */
static const char *header(const transfer *job, const char *name)
{
	struct curl_header *found;
	return curl_easy_header(job->easy, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

static bool refuse(transfer *job, const char *why)
{
	ck_fail(&job->error, "%s", why);
	return false;
}

/* From "bytes FIRST-LAST/TOTAL". */
static bool read_range(const char *range, uint64_t *first, uint64_t *total)
{
	const char *slash = strchr(range, '/');
	if (!ck_starts_with(range, "bytes ") || !slash || slash[1] < '0' || slash[1] > '9')
		return false;
	*first = strtoull(range + strlen("bytes "), NULL, 10);
	*total = strtoull(slash + 1, NULL, 10);
	return *total <= INT64_MAX;
}

static bool is_unchanged(transfer *job, uint64_t total)
{
	node *file = job->file;
	const char *validator = *header(job, "ETag") ? header(job, "ETag") : header(job, "Last-Modified");
	if (!file->validator) {
		file->validator = print("%s", validator);
		if (job->measures)
			file->info.size = total;
	}
	return total == file->info.size && strcmp(validator, file->validator) == 0;
}

bool response_check(transfer *job)
{
	uint64_t first = 0, total = 0;
	if (job->status == 206) {
		if (!read_range(header(job, "Content-Range"), &first, &total) || first != job->offset + job->received)
			return refuse(job, "the server sent another range than the one asked for");
	} else {
		curl_off_t length = -1;
		curl_easy_getinfo(job->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
		if (job->status != 200 || job->offset || length < 0 || (uint64_t)length > job->size)
			return refuse(
				job,
				"the server does not serve ranges of a file; download it (curl -LO URL), and give ck the copy");
		total = (uint64_t)length;
		job->received = 0; /* the whole file is all that was asked for */
	}
	const char *encoding = header(job, "Content-Encoding");
	if (*encoding && strcmp(encoding, "identity") != 0)
		return refuse(
			job,
			"the server compresses the file; download it (curl --compressed -LO URL), and give ck the copy");
	return is_unchanged(job, total) || refuse(job, "the file changed while it was being read");
}

static const char *token_advice(void)
{
	return settings.token ? "check that your token may read it" : "set HF_TOKEN or run 'hf auth login'";
}

void response_explain(transfer *job)
{
	ck_error *err = &job->error;
	const long status = job->status;
	char *last = NULL;
	curl_easy_getinfo(job->easy, CURLINFO_EFFECTIVE_URL, &last);
	const bool from_hub = last && is_on_hub(last);
	const char *code = from_hub ? header(job, "X-Error-Code") : "";
	if (strcmp(code, "GatedRepo") == 0)
		ck_fail(err, "the repository is gated: ask for access on its page at %s, and %s", settings.endpoint,
		        token_advice());
	else if (strcmp(code, "RevisionNotFound") == 0)
		ck_fail(err,
		        "the repository has no such revision; give one of its branches, tags or commits after the @");
	else if (strcmp(code, "RepoNotFound") == 0 || (from_hub && (status == 401 || (status == 404 && !job->file))))
		ck_fail(err, "no such repository, or it is private: check the name, and %s", token_advice());
	else if (status == 401 || status == 403)
		ck_fail(err, "the server refuses access (HTTP %ld)%s%s", status, from_hub ? "; " : "",
		        from_hub ? token_advice() : "");
	else if (status == 416)
		ck_fail(err, job->measures ? "is empty" : "the file changed while it was being read");
	else if (status == 429)
		ck_fail(err, "the server limits the rate of requests (HTTP 429); try again later%s",
		        from_hub && !settings.token ? ", or set HF_TOKEN for a higher limit" : "");
	else if ((job->absent = status == 404 || status == 410))
		ck_fail(err, "the file is no longer on the server (HTTP %ld)", status);
	else
		ck_fail(err, "the server failed with HTTP %ld%s", status, status >= 500 ? "; try again later" : "");
}

/* The hub's header is like `RateLimit: "api";r=0;t=55`: no requests remain for 55 seconds. */
long response_delay(transfer *job)
{
	const char *limit = header(job, "RateLimit"), *remaining = strstr(limit, "r="), *reset = strstr(limit, "t=");
	if (job->status == 429 && remaining && reset && strtol(remaining + 2, NULL, 10) == 0)
		return strtol(reset + 2, NULL, 10);
	curl_off_t seconds = 0;
	curl_easy_getinfo(job->easy, CURLINFO_RETRY_AFTER, &seconds);
	return (long)seconds;
}

/* From `Link: <URL>; rel="next"`. */
const char *response_next_page(transfer *job)
{
	const char *links = header(job, "Link"), *next = strstr(links, "rel=\"next\""), *start = NULL;
	if (!next)
		next = strstr(links, "rel=next");
	for (const char *at = links; next && at < next; at++)
		if (*at == '<')
			start = at + 1;
	return start ? print("%.*s", (int)strcspn(start, ">"), start) : NULL;
}
