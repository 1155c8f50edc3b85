#include "report.h"

#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "os/sink.h"

enum { NAMES_SHOWN = 10 };

static void note_names(const ck_fit *fit, ck_fit_list list, const char *label)
{
	size_t count = ck_fit_count(fit, list);
	for (size_t i = 0; i < ck_min(count, NAMES_SHOWN); i++) {
		const char *near = ck_fit_remark(fit, list, i);
		if (near)
			cli_note("%s: '%s' (is it '%s'?)", label, ck_fit_name(fit, list, i), near);
		else
			cli_note("%s: '%s'", label, ck_fit_name(fit, list, i));
	}
	if (count > NAMES_SHOWN)
		cli_note("%s: %zu more, which --json lists", label, count - NAMES_SHOWN);
}

void report_as_notes(const ck_fit *fit)
{
	size_t loaded = ck_fit_count(fit, CK_FIT_LOADED);
	cli_note("%zu tensor%s loaded, %zu missing, %zu unexpected", loaded, ck_plural(loaded),
	         ck_fit_count(fit, CK_FIT_MISSING), ck_fit_count(fit, CK_FIT_UNEXPECTED));
	note_names(fit, CK_FIT_MISSING, "missing");
	note_names(fit, CK_FIT_UNEXPECTED, "unexpected");
}

/* An array of the names; or, with `remarks`, an object of those that have one. */
static void put_member(ck_buffer *out, const char *key, const ck_fit *fit, ck_fit_list list, bool remarks)
{
	ck_put_format(out, "\"%s\": %c", key, remarks ? '{' : '[');
	for (size_t i = 0, written = 0; i < ck_fit_count(fit, list); i++) {
		const char *name = ck_fit_name(fit, list, i), *remark = ck_fit_remark(fit, list, i);
		if (remarks && !remark)
			continue;
		ck_put_text(out, written++ ? ",\n  " : "\n  ");
		ck_json_put_string(out, name, strlen(name));
		if (remarks) {
			ck_put_text(out, ": ");
			ck_json_put_string(out, remark, strlen(remark));
		}
	}
	ck_put_text(out, remarks ? "}" : "]");
}

void report_as_json(const ck_fit *fit, ck_buffer *out)
{
	static const struct {
		const char *key;
		ck_fit_list list;
		bool remarks;
	} members[] = {
		{ "loaded", CK_FIT_LOADED, false },         { "missing", CK_FIT_MISSING, false },
		{ "unexpected", CK_FIT_UNEXPECTED, false }, { "mismatched", CK_FIT_MISMATCHED, true },
		{ "suggestions", CK_FIT_MISSING, true },
	};
	for (size_t i = 0; i < CK_COUNT(members); i++) {
		ck_put_text(out, i ? ",\n " : "{");
		put_member(out, members[i].key, fit, members[i].list, members[i].remarks);
	}
	ck_put_text(out, "}\n");
}

int report_save(const ck_fit *fit, const char *path, ck_error *err)
{
	ck_buffer json = { 0 };
	report_as_json(fit, &json);
	ck_sink *sink = ck_sink_create(path, err);
	int status = !sink || ck_sink_write_buffer(sink, &json, err) < 0 ? -1 : ck_sink_commit(sink, err);
	if (sink)
		ck_sink_free(sink);
	ck_buffer_free(&json);
	return status;
}
