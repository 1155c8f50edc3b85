/* --explain: a row of KIND, NAME, VALUE and LINE for each setting, default, key and tensor. */
#include "base/text.h"
#include "llama/engine/engine.h"

enum { MAX_DEPTH = 3 };

typedef struct use {
	const ck_json *setting;
	const arch_line *line;
} use;

static void put_row(ck_buffer *out, const char *kind, const char *name, const char *result, const arch_line *line)
{
	const char *fields[] = { kind, name, result, line ? line->file->name : "none" };
	for (size_t i = 0; i < CK_COUNT(fields); i++) {
		ck_put_text(out, i ? "\t" : "");
		ck_put_printable(out, fields[i], strlen(fields[i]));
	}
	if (line)
		ck_put_format(out, ":%u", line->number);
	ck_put_text(out, "\n");
}

void hf_explain(hf_job *job, const char *kind, const char *name, const char *result, const arch_line *line)
{
	if (job->request.explain && !job->failed)
		put_row(&job->explanation, kind, name, result, line);
}

void hf_explain_use(hf_job *job, const ck_json *setting)
{
	if (job->request.explain && setting && job->line)
		ck_put(&job->uses, &(use){ setting, job->line }, sizeof(use));
}

static void put_settings(hf_job *job, const ck_map *first_uses, const ck_json *object, const char *prefix,
                         unsigned depth, ck_buffer *out)
{
	for (const ck_json *item = NULL; !job->failed && (item = ck_json_next(object, item));) {
		const char *key = ck_json_key(item, NULL), *name = hf_print(job, "%s%s", prefix, key);
		if (ck_json_type_of(item) == CK_JSON_OBJECT && ck_json_count(item) && depth < MAX_DEPTH) {
			put_settings(job, first_uses, item, hf_print(job, "%s.", name), depth + 1, out);
			continue;
		}
		size_t place;
		const arch_line *line = ck_map_get(first_uses, (const void *)&item, sizeof(const ck_json *), &place)
		                                ? ((const use *)(void *)job->uses.data)[place].line
		                                : NULL;
		if (!line && hf_is_among(key, "model_type architectures") && (object == job->config || !depth))
			line = job->family;
		put_row(out, "setting", name, hf_show(job, hf_from_json(job, item, name)), line);
	}
}

void hf_print_explanation(hf_job *job, FILE *out)
{
	ck_map first_uses = { 0 };
	ck_buffer settings = { 0 };
	const use *uses = (const void *)job->uses.data;
	for (size_t i = 0; i < job->uses.size / sizeof *uses && !job->failed; i++)
		hf_check(job,
		         ck_map_add(&first_uses, (const void *)&uses[i].setting, sizeof(const ck_json *), i, job->err));
	put_settings(job, &first_uses, job->wrapper ? job->wrapper : job->config, "", 0, &settings);
	job->failed = job->failed || ck_buffer_check(&settings, job->err) < 0 ||
	              ck_buffer_check(&job->uses, job->err) < 0 || ck_buffer_check(&job->explanation, job->err) < 0;
	if (!job->failed)
		(void)fprintf(out, "%s%s", ck_buffer_text(&settings), ck_buffer_text(&job->explanation));
	ck_buffer_free(&settings);
	ck_map_free(&first_uses);
}
