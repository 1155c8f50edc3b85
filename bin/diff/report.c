#include <math.h>

#include "codec/json.h"
#include "diff.h"

static bool differ(const diff_job *job, const diff_totals *totals)
{
	const size_t *count = totals->tensors;
	const bool strict = !job->tolerant && !job->shapes_only;
	return count[DIFF_MISSING] || count[DIFF_EXTRA] || count[DIFF_RESHAPED] || count[DIFF_CHANGED] ||
	       (strict && (count[DIFF_RETYPED] || totals->keys));
}

static double relative_rmse(const diff_totals *totals)
{
	return totals->error_norm == 0 ? 0 : totals->error_norm / totals->norm;
}

static void put_json(ck_buffer *out, const diff_job *job, const diff_totals *totals, ck_buffer *keys,
                     ck_buffer *tensors)
{
	ck_put_format(out, "{\"differ\": %s, \"max_error\": ", differ(job, totals) ? "true" : "false");
	ck_json_put_float(out, job->shapes_only ? NAN : totals->max_error, false);
	ck_put_text(out, ", \"relative_rmse\": ");
	ck_json_put_float(out, job->shapes_only ? NAN : relative_rmse(totals), false);
	ck_put_text(out, ", \"metadata\": [");
	ck_put_text(out, ck_buffer_text(keys));
	ck_put_text(out, "], \"tensors\": [");
	ck_put_text(out, ck_buffer_text(tensors));
	ck_put_text(out, "]}\n");
}

static void put_table(ck_buffer *out, const char *heading, ck_buffer *rows)
{
	ck_buffer table = { 0 };
	ck_put_text(&table, out->size ? "\n" : "");
	ck_put_text(&table, heading);
	ck_put_text(&table, ck_buffer_text(rows));
	cli_put_aligned(out, &table, "llllrrrrr");
}

static void put_for_terminal(ck_buffer *out, const diff_job *job, const diff_totals *totals, ck_buffer *keys,
                             ck_buffer *tensors)
{
	if (keys->size)
		put_table(out, "CHANGE\tKEY\tA\tB\n", keys);
	if (!tensors->size)
		return;
	put_table(out,
	          job->shapes_only ? "CHANGE\tTENSOR\tA\tB\n"
	                           : "CHANGE\tTENSOR\tA\tB\tMAX ERROR\tREL. RMSE\tCOSINE\tDIFFERING\tNAN/INF\n",
	          tensors);
	const char *separator = "\ntensors: ";
	for (diff_change change = 0; change < DIFF_CHANGE_COUNT; change++) {
		if (!totals->tensors[change])
			continue;
		ck_put_format(out, "%s%zu %s", separator, totals->tensors[change], diff_change_name(change));
		separator = ", ";
	}
	if (totals->max_error > 0)
		ck_put_format(out, "; in all, max error %.4g and relative RMSE %.4g", totals->max_error,
		              relative_rmse(totals));
	ck_put_text(out, "\n");
}

int diff_report(ck_buffer *out, const diff_job *job, ck_error *err)
{
	ck_buffer keys = { 0 }, tensors = { 0 };
	diff_totals totals = { 0 };
	diff_metadata(&keys, job, &totals);
	int status = diff_tensors(&tensors, job, &totals, err);
	if (job->style == DIFF_JSON) {
		put_json(out, job, &totals, &keys, &tensors);
	} else if (job->style == DIFF_TERMINAL) {
		put_for_terminal(out, job, &totals, &keys, &tensors);
	} else {
		ck_put_text(out, ck_buffer_text(&keys));
		ck_put_text(out, ck_buffer_text(&tensors));
	}
	out->failed = out->failed || keys.failed || tensors.failed;
	ck_buffer_free(&keys);
	ck_buffer_free(&tensors);
	return status < 0 ? -1 : differ(job, &totals);
}
