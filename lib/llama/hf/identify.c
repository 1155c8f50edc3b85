/* Tells from config.json which architecture file describes the model. */
#include <strings.h>

#include "base/text.h"
#include "cli/cli.h"
#include "llama/engine/engine.h"

/* Mistral's own format has no model_type, so a `model` line names the file instead. */
#define PARAMS "params.json"

const char *hf_class_name(const hf_job *job)
{
	return ck_json_string(ck_json_next(ck_json_get(job->config, "architectures"), NULL), NULL);
}

static bool next_line(hf_job *job, arch_line_kind kind, const char *mention, const arch_line **line)
{
	if (!job->failed)
		hf_check(job, arch_next_line(&job->library, kind, mention, line, job->err));
	return *line && !job->failed;
}

/* The first line of that kind that lists the type; NULL if there is none. */
static const arch_line *line_for(hf_job *job, arch_line_kind kind, const char *type)
{
	for (const arch_line *line = NULL; type && next_line(job, kind, type, &line);)
		for (const arch_node *word = line->items; word; word = kind == ARCH_WRAPPER ? word->next : NULL)
			if (strcmp(word->text, type) == 0)
				return line;
	return NULL;
}

typedef enum fit { OTHER_CLASS, OF_CLASS, SAME_CLASS } fit;

/* "Qwen2ForCausalLM" is of the class Qwen2, and "Qwen2MoeForCausalLM" is not. FSDP prefixes the classes it wraps. */
static fit class_fit(const char *name, const arch_line *model)
{
	fit best = OTHER_CLASS;
	if (name && ck_starts_with(name, "FSDP"))
		name += strlen("FSDP");
	for (const char *class = model->items->next->text; name && *class; class += *class == '/') {
		size_t size = strcspn(class, "/");
		const char *rest = strncasecmp(name, class, size) == 0 ? name + size : "-";
		if (!*rest)
			return SAME_CLASS;
		if (ck_starts_with(rest, "For") || hf_is_among(rest, "Model TextModel LMHeadModel EncoderModel"))
			best = OF_CLASS;
		class += size;
	}
	return best;
}

/* Of the lines for the type, the first whose class fits best. Without a type, the class must fit. */
static const arch_line *find_model(hf_job *job, const char *type, const char *class)
{
	const arch_line *best = NULL;
	for (const arch_line *line = NULL; next_line(job, ARCH_MODEL, type ? type : "", &line);) {
		bool suits = type ? strcmp(line->items->text, type) == 0 : class_fit(class, line) != OTHER_CLASS;
		if (suits && (!best || class_fit(class, line) > class_fit(class, best)))
			best = line;
	}
	return best;
}

static const ck_json *follow(hf_job *job, const ck_json *object, const char *path)
{
	for (size_t size; *path; path += size + (path[size] == '.'))
		object = hf_member(object, hf_print(job, "%.*s", (int)(size = strcspn(path, ".")), path));
	return object;
}

/* Lifts the language model's settings out of a wrapper, and returns its type; NULL if only its class tells. */
static const char *unwrap(hf_job *job, const char *type)
{
	const arch_line *wrapper = line_for(job, ARCH_WRAPPER, type);
	if (!wrapper)
		return type;
	const ck_json *inner = follow(job, job->config, wrapper->name);
	if (!inner && line_for(job, ARCH_MODEL, type))
		return type;
	if (!inner && hf_class_name(job) && ck_ends_with(hf_class_name(job), "ForCausalLM"))
		return NULL;
	if (ck_json_type_of(inner) != CK_JSON_OBJECT)
		hf_refuse(job, "a %s needs the object %s", type, wrapper->name);
	job->wrapper = job->config;
	job->config = inner;
	const arch_line *usual = wrapper->file->lines;
	while (usual && usual->kind != ARCH_MODEL)
		usual = usual->next;
	const char *stated = hf_text(inner, "model_type", "");
	return *stated ? stated : usual ? usual->items->text : NULL;
}

/* Checks that config.json's class is the one that its model_type implies, as another may compute anything from the same
 * tensors. transformers runs another only if the folder has its code (auto_map). */
static void check_class(hf_job *job, const char *class)
{
	const char *usual = job->family->items->next->text;
	if (!class || class_fit(class, job->family) != OTHER_CLASS)
		return;
	if (hf_member(job->config, "auto_map"))
		hf_refuse(job, "unsupported architecture '%s': it is the folder's own code (auto_map), not %s's", class,
		          usual);
	else
		cli_warn("%s: names the class %s, but is converted as %s, which its model_type means", job->config_path,
		         class, usual);
}

static void pick_model(hf_job *job, const char *outer_type)
{
	const char *type = unwrap(job, outer_type), *class = hf_class_name(job);
	if (!type && !class)
		hf_refuse(job, "has neither model_type nor architectures");
	job->family = find_model(job, type, class);
	if (job->family)
		check_class(job, class);
	else if (type && class)
		hf_refuse(job, "unsupported architecture '%s' (%s); ck-hf --list names the supported", type, class);
	else
		hf_refuse(job, "unsupported architecture '%s'; ck-hf --list names the supported", type ? type : class);
}

static const char *outer_type(const hf_job *job)
{
	bool is_params = ck_ends_with(job->config_path, "/" PARAMS);
	return is_params ? PARAMS : hf_text(job->wrapper ? job->wrapper : job->config, "model_type", NULL);
}

bool hf_has_projector(hf_job *job)
{
	return line_for(job, ARCH_PROJECTOR, outer_type(job));
}

static void open_config(hf_job *job)
{
	const char *path = hf_find_file(job, "config.json");
	if (!path && !(path = hf_find_file(job, PARAMS)))
		hf_fail(job, job->folder, "has no config.json%s",
		        hf_find_file(job, "adapter_config.json")
		                ? ": it is an adapter, which ck-lora merges into its base"
		                : "");
	job->config_path = path ? path : job->folder;
	job->config = hf_load_json(job, path);
}

void hf_identify(hf_job *job)
{
	open_config(job);
	if (job->failed)
		return;
	const char *type = outer_type(job);
	if (!job->request.projector)
		pick_model(job, type);
	else if (!(job->family = line_for(job, ARCH_PROJECTOR, type)))
		hf_refuse(job, "no projector is known for '%s'; ck-hf --mmproj --list names the supported",
		          type ? type : "a model without a model_type");
	if (!job->failed)
		job->architecture = job->family->items->next->next->text;
}

void hf_print_families(hf_job *job, FILE *out)
{
	ck_buffer rows = { 0 };
	hf_open_library(job);
	for (const arch_line *line = NULL;
	     next_line(job, job->request.projector ? ARCH_PROJECTOR : ARCH_MODEL, "", &line);) {
		const arch_node *type = line->items, *name = type->next->next;
		const char *fields[] = { name->text, type->text, name->next->text };
		for (size_t i = 0; i < CK_COUNT(fields); i++) {
			ck_put_printable(&rows, fields[i], strlen(fields[i]));
			ck_put_text(&rows, i + 1 < CK_COUNT(fields) ? "\t" : "\n");
		}
	}
	for (size_t i = 0; i < job->library.count && !job->failed; i++)
		hf_check(job, hf_check_file(&job->library, &job->library.files[i], job->err));
	if (!job->failed)
		(void)fputs(ck_buffer_text(&rows), out);
	ck_buffer_free(&rows);
}
