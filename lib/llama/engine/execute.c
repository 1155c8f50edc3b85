/* Runs the lines of an architecture file. */
#include "base/text.h"
#include "cli/cli.h"
#include "llama/hf/inputs.h"
#include "rule.h"

enum { MAX_DEPTH = 200, MAX_PARAMETERS = 16 };

static void run_lines(hf_job *job, const arch_line *line);

static const arch_line *find_piece(hf_job *job, const char *name)
{
	size_t known;
	if (!ck_map_get(&job->scope->pieces, name, strlen(name), &known)) {
		known = (size_t)arch_find_piece(&job->library, name, job->err);
		job->failed = !known || ck_map_add(&job->scope->pieces, name, strlen(name), known, job->err) < 0;
	}
	return job->failed ? NULL : (const arch_line *)known; /* NOLINT(performance-no-int-to-ptr) */
}

/* Arguments are worked out before any parameter hides a name; a parameter's default may use the earlier ones. */
static void use_piece(hf_job *job, const arch_node *call)
{
	const arch_line *piece = find_piece(job, call->text);
	hf_value arguments[MAX_PARAMETERS];
	size_t locals[MAX_PARAMETERS], count = 0;
	if (piece && arch_count(piece->items) > MAX_PARAMETERS)
		hf_fault(job, "a piece has at most %d parameters", MAX_PARAMETERS);
	if (!piece || job->failed)
		return;
	for (const arch_node *parameter = piece->items; parameter; parameter = parameter->next) {
		const arch_node *given = arch_binding_named(call->first, parameter->text);
		arguments[count++] = given ? hf_evaluate(job, given->first) : (hf_value){ 0 };
	}
	count = 0;
	for (const arch_node *parameter = piece->items; parameter; parameter = parameter->next, count++) {
		if (!arch_binding_named(call->first, parameter->text))
			arguments[count] = hf_evaluate(job, parameter->first);
		locals[count] = hf_bind_local(job, parameter->text, arguments[count]);
	}
	run_lines(job, piece->body);
	while (count)
		hf_unbind(job, locals[--count]);
}

/* The first default of a name stands, so that a family's comes before that of a piece which it then uses. */
static void set_default(hf_job *job, const arch_node *binding)
{
	if (hf_binding_of(job, binding->text, HF_DEFAULT) || ck_json_get(job->scope->settings, binding->text) ||
	    hf_binding_of(job, binding->text, HF_ALIAS))
		return;
	hf_value value = hf_evaluate(job, binding->first);
	value.setting = binding->text;
	hf_bind(job, binding->text, HF_DEFAULT, value);
	hf_explain(job, "default", binding->text, job->request.explain ? hf_show(job, value) : "", job->line);
}

static void set_alias(hf_job *job, const arch_line *line)
{
	for (const arch_node *other = line->items; other && !hf_binding_of(job, line->name, HF_ALIAS);
	     other = other->next) {
		hf_value value = hf_member_of(job, job->scope->settings, other->text);
		if (value.json)
			hf_bind(job, line->name, HF_ALIAS, value);
	}
}

/* --explain goes on, to show the rest. */
static void refuse(hf_job *job, const char *message)
{
	if (!job->request.explain)
		hf_refuse(job, "%s", message);
	else if (!job->first_refusal)
		job->first_refusal = message;
	hf_explain(job, "refusal", "-", message, job->line);
}

static void require(hf_job *job, const arch_line *line)
{
	hf_value value;
	const char *usual = line->items->text;
	if (!hf_look_up(job, line->name, &value))
		return;
	const char *shown = hf_show(job, value), *quote = value.kind == HF_TEXT ? "'" : "";
	for (const arch_node *accepted = line->items; accepted; accepted = accepted->next)
		if (strcmp(accepted->text, shown) == 0)
			return;
	refuse(job,
	       hf_print(job, "%s is %s%.80s%s, but llama.cpp runs %s only with %s",
	                value.setting ? value.setting : line->name, quote, shown, quote, job->architecture, usual));
}

static void run_for(hf_job *job, const arch_line *line)
{
	hf_value list = hf_as_list(job, hf_evaluate(job, line->value));
	for (uint32_t i = 0; i < list.count && !job->failed; i++) {
		size_t local = hf_bind_local(job, line->name, list.items[i]);
		run_lines(job, line->body);
		hf_unbind(job, local);
	}
}

/* A lone dot adds nothing, and a lone slash goes back to no prefix. */
static const char *extend(hf_job *job, const char *prefix, const arch_node *word)
{
	const char *more = hf_evaluate_text(job, word);
	if (strcmp(more, ".") == 0 || strcmp(more, "/") == 0)
		return *more == '.' ? prefix : "";
	return hf_print(job, "%s.", hf_prefixed(job, prefix, more));
}

static void run_within(hf_job *job, const arch_line *line)
{
	hf_scope *scope = job->scope;
	const char *source = scope->source_prefix, *target = scope->target_prefix;
	const char *inner_source = extend(job, source, line->items);
	scope->target_prefix = extend(job, target, line->items->next);
	scope->source_prefix = inner_source;
	run_lines(job, line->body);
	scope->source_prefix = source;
	scope->target_prefix = target;
}

static void set_aside(hf_job *job, const arch_line *line)
{
	const char *what = line->value ? hf_evaluate_text(job, line->value) : NULL;
	for (const arch_node *glob = line->items; glob; glob = glob->next)
		hf_set_aside(job, hf_prefixed(job, job->scope->source_prefix, hf_evaluate_text(job, glob)), what);
}

static void change_settings(hf_job *job, hf_value object)
{
	if (object.kind != HF_OBJECT && object.kind != HF_NULL)
		hf_reject(job, object, "an object");
	hf_use_settings(job, object.kind == HF_OBJECT ? object.json : NULL);
}

static void change_architecture(hf_job *job, const char *name)
{
	job->architecture = name;
	hf_bind(job, "architecture", HF_VARIABLE, hf_string(name));
	hf_put_key(job, "/general.architecture", NULL, hf_string(name));
}

static void speak(hf_job *job, const arch_line *line)
{
	const char *message = hf_evaluate_text(job, line->value);
	if (line->kind == ARCH_REFUSE)
		refuse(job, message);
	else if (job->converts && hf_spend(job, 1000))
		(line->kind == ARCH_WARN ? cli_warn : cli_note)("%s: %s", job->config_path, message);
}

static void run_step(hf_job *job, const char *name)
{
	hf_step *step = hf_find_step(name);
	if (!step)
		hf_fault(job, "there is no such step as %s", name);
	else if (hf_spend(job, 100000))
		step(job);
}

static void run_item(hf_job *job, arch_line_kind kind, const arch_node *item)
{
	if (kind == ARCH_USE)
		use_piece(job, item);
	else if (kind == ARCH_LET)
		hf_bind(job, item->text, HF_VARIABLE, hf_evaluate(job, item->first));
	else if (kind == ARCH_DEFAULT)
		set_default(job, item);
	else
		hf_respell(job, hf_evaluate_text(job, item), NULL);
}

static void run_line(hf_job *job, const arch_line *line)
{
	switch (line->kind) {
	case ARCH_MODEL:
	case ARCH_PROJECTOR:
	case ARCH_WRAPPER:
	case ARCH_PIECE:
		return;
	case ARCH_USE:
	case ARCH_LET:
	case ARCH_DEFAULT:
	case ARCH_STRIP:
		for (const arch_node *item = line->items; item && !job->failed; item = item->next)
			run_item(job, line->kind, item);
		return;
	case ARCH_ALIAS:
		set_alias(job, line);
		return;
	case ARCH_REQUIRE:
		require(job, line);
		return;
	case ARCH_KEY:
		hf_put_key(job, hf_evaluate_text(job, line->items), line->name, hf_evaluate(job, line->value));
		return;
	case ARCH_MAKE:
		hf_run_make(job, line);
		return;
	case ARCH_RULE:
		hf_run_rule(job, line);
		return;
	case ARCH_IF:
		run_lines(job, hf_truth(hf_evaluate(job, line->value)) ? line->body : line->otherwise);
		return;
	case ARCH_FOR:
		run_for(job, line);
		return;
	case ARCH_WITHIN:
		run_within(job, line);
		return;
	case ARCH_RESPELL:
		hf_respell(job, hf_evaluate_text(job, line->items), hf_evaluate_text(job, line->items->next));
		return;
	case ARCH_DROP:
	case ARCH_LEAVE:
		set_aside(job, line);
		return;
	case ARCH_STEP:
		run_step(job, line->name);
		return;
	case ARCH_SETTINGS:
		change_settings(job, hf_evaluate(job, line->value));
		return;
	case ARCH_ARCHITECTURE:
		change_architecture(job, hf_evaluate_text(job, line->value));
		return;
	case ARCH_TOKENIZER:
		hf_write_vocabulary(job, hf_as_whole(job, hf_evaluate(job, line->value)));
		return;
	case ARCH_REFUSE:
	case ARCH_WARN:
	case ARCH_NOTE:
		speak(job, line);
		return;
	}
}

static void run_lines(hf_job *job, const arch_line *line)
{
	const arch_line *caller = job->line;
	if (++job->scope->depth > MAX_DEPTH)
		hf_fault(job, "pieces and blocks nest more than %d deep", MAX_DEPTH);
	for (; line && hf_spend(job, 1); line = line->next) {
		job->line = line;
		if (!line->guard || hf_truth(hf_evaluate(job, line->guard)))
			run_line(job, line);
	}
	job->scope->depth--;
	job->line = caller;
}

void hf_run(hf_job *job)
{
	if (!job->failed)
		hf_open_scope(job);
	hf_open_inputs(job);
	if (job->failed)
		return;
	use_piece(job, &(arch_node){ .text = "checkpoint" });
	run_lines(job, job->family->file->lines);
	if (job->failed && job->first_refusal) /* the likely cause */
		ck_fail(job->err, "%s: %s", job->config_path, job->first_refusal);
	if (job->request.mtp_only && !job->failed && !hf_binding_of(job, "mtp_only", HF_VARIABLE)->read)
		hf_refuse(job, "--mtp: ck-hf knows of no prediction layers in %s", job->family->items->text);
}
