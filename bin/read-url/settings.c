/* Follows huggingface_hub's constants.py and utils/_auth.py. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "helper.h"
#include "os/io.h"

#define DEFAULT_ENDPOINT "https://huggingface.co"

hub_settings settings;

static const char *variable(const char *name, const char *otherwise)
{
	const char *value = getenv(name);
	return value && *value ? value : otherwise;
}

static bool is_true(const char *value)
{
	return !strcmp(value, "1") || !strcasecmp(value, "on") || !strcasecmp(value, "yes") ||
	       !strcasecmp(value, "true");
}

static long number(const char *name, long least, long otherwise)
{
	char *end;
	long value = strtol(variable(name, "none"), &end, 10);
	return *end || value < least ? otherwise : value > 10000 ? 10000 : value;
}

static const char *expand_home(const char *path)
{
	return ck_starts_with(path, "~/") ? print("%s%s", variable("HOME", ""), path + 1) : path;
}

/* Only visible ASCII is kept, which drops the line ends and byte-order marks that editors add. */
static const char *clean_token(const char *text, size_t size)
{
	ck_buffer token = { 0 };
	for (size_t i = 0; i < size; i++)
		if (text[i] > ' ' && text[i] <= '~')
			ck_put(&token, &text[i], 1);
	return token.size ? ck_buffer_text(&token) : NULL;
}

static const char *find_token(const char *home)
{
	enum { MOST_BYTES = 64 << 10 };
	if (is_true(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN", "")))
		return NULL;
	const char *given = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN", ""));
	const char *token = clean_token(given, strlen(given));
	const char *path = expand_home(variable("HF_TOKEN_PATH", print("%s/token", home)));
	ck_buffer file = { 0 };
	if (!token && !ck_is_url(path) && ck_read_file(path, MOST_BYTES, &file, &(ck_error){ 0 }) == 0)
		token = clean_token(file.data, file.size);
	ck_buffer_free(&file);
	return token;
}

void read_settings(void)
{
	char *endpoint = print("%s", variable("HF_ENDPOINT", DEFAULT_ENDPOINT));
	while (ck_ends_with(endpoint, "/"))
		endpoint[strlen(endpoint) - 1] = '\0';
	const char *home =
		expand_home(variable("HF_HOME", print("%s/huggingface", variable("XDG_CACHE_HOME", "~/.cache"))));
	settings = (hub_settings){
		.endpoint = endpoint,
		.default_endpoint = strcmp(endpoint, DEFAULT_ENDPOINT) == 0,
		.cache =
			expand_home(variable("HF_HUB_CACHE", variable("HUGGINGFACE_HUB_CACHE", print("%s/hub", home)))),
		.token = find_token(home),
		.certificates = variable("SSL_CERT_FILE", variable("CURL_CA_BUNDLE", NULL)),
		.offline = is_true(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE", ""))),
		.timeout = number("HF_HUB_DOWNLOAD_TIMEOUT", 1, 10),
		.retries = number("CK_RETRIES", 0, 7),
	};
}

static bool share(CURLU *a, CURLU *b, CURLUPart part)
{
	char *of_a = NULL, *of_b = NULL;
	bool same = !curl_url_get(a, part, &of_a, CURLU_DEFAULT_PORT) &&
	            !curl_url_get(b, part, &of_b, CURLU_DEFAULT_PORT) && strcasecmp(of_a, of_b) == 0;
	curl_free(of_a);
	curl_free(of_b);
	return same;
}

bool is_on_hub(const char *url)
{
	CURLU *given = must_have(curl_url()), *hub = must_have(curl_url());
	bool same = !curl_url_set(given, CURLUPART_URL, url, 0) &&
	            !curl_url_set(hub, CURLUPART_URL, settings.endpoint, 0) && share(given, hub, CURLUPART_SCHEME) &&
	            share(given, hub, CURLUPART_HOST) && share(given, hub, CURLUPART_PORT);
	curl_url_cleanup(given);
	curl_url_cleanup(hub);
	return same;
}
