#include "inputs.h"

#include "base/text.h"
#include "cli/cli.h"
#include "llama/engine/engine.h"

enum { MAX_SPELLINGS = 128, MAX_ASIDE = 1024, MAX_GROWTH = 4096 };

typedef struct spelling {
	const char *old, *now;
	bool used; /* by the checkpoint */
} spelling;

typedef struct aside {
	const char *glob, *what;
	const arch_line *line;
	size_t count;
} aside;

typedef struct hf_inputs {
	hf_input *list;
	size_t count;
	ck_map places;
	bool indexed;
	spelling spellings[MAX_SPELLINGS];
	aside asides[MAX_ASIDE];
	size_t spelling_count, aside_count;
	ck_buffer scratch[2];
} hf_inputs;

const char *hf_origin_of(const hf_job *job, const ck_tensor *tensor)
{
	return ck_tensor_origin(tensor) ? ck_tensor_origin(tensor) : job->folder;
}

/* Replaces every `old`, into whichever scratch buffer does not hold `name`. */
static const char *replace(hf_inputs *inputs, const char *name, const char *old, const char *now)
{
	const char *at = strstr(name, old);
	if (!at)
		return name;
	ck_buffer *out = &inputs->scratch[name == inputs->scratch[0].data];
	for (out->size = 0; at && out->size < MAX_GROWTH; name = at + strlen(old), at = strstr(name, old)) {
		ck_put(out, name, (size_t)(at - name));
		ck_put_text(out, now);
	}
	ck_put_text(out, name);
	return ck_buffer_text(out);
}

/* Valid until the next call, unless `*changed` is false: then it is the end of `name`. */
static const char *plain_name(hf_inputs *inputs, const char *name, bool of_checkpoint, bool *changed)
{
	spelling *const end = inputs->spellings + inputs->spelling_count;
	*changed = false;
	for (spelling *rule = inputs->spellings; rule < end; rule++) {
		const char *respelled = rule->now ? replace(inputs, name, rule->old, rule->now) : name;
		rule->used |= of_checkpoint && respelled != name;
		*changed |= respelled != name;
		name = respelled;
	}
	for (const spelling *rule = inputs->spellings; rule < end;) {
		bool found = !rule->now && *name == *rule->old && ck_starts_with(name, rule->old);
		name += found ? strlen(rule->old) : 0;
		rule = found ? inputs->spellings : rule + 1;
	}
	return name;
}

static const char *kept_plain_name(hf_job *job, const char *name, bool of_checkpoint)
{
	bool changed;
	name = plain_name(job->inputs, name, of_checkpoint, &changed);
	return changed ? hf_print(job, "%s", name) : name;
}

const char *hf_plain_name(hf_job *job, const char *name)
{
	return kept_plain_name(job, name, false);
}

static hf_input *find_plain(const hf_inputs *inputs, const char *name)
{
	size_t place;
	return ck_map_get(&inputs->places, name, strlen(name), &place) ? &inputs->list[place] : NULL;
}

static void index_inputs(hf_job *job)
{
	hf_inputs *inputs = job->inputs;
	inputs->indexed = true;
	ck_map_free(&inputs->places);
	if (hf_spend(job, inputs->count / 8))
		hf_check(job, ck_map_reserve(&inputs->places, inputs->count, job->err));
	for (size_t place = 0; place < inputs->count && !job->failed; place++) {
		hf_input *input = &inputs->list[place];
		const char *stored = ck_tensor_name(input->tensor), *origin = hf_origin_of(job, input->tensor);
		input->name = kept_plain_name(job, stored, true);
		if (strstr(stored, ".lora_A."))
			hf_fail(job, origin, "tensor '%s' is of a LoRA adapter, which ck-lora must merge first",
			        stored);
		int added = job->failed
		                    ? -1
		                    : ck_map_add(&inputs->places, input->name, strlen(input->name), place, job->err);
		hf_check(job, added);
		if (!added)
			hf_fail(job, origin, "'%s' and '%s' name the same weight",
			        ck_tensor_name(find_plain(inputs, input->name)->tensor), stored);
	}
}

static void free_inputs(void *context)
{
	hf_inputs *inputs = context;
	ck_map_free(&inputs->places);
	ck_buffer_free(&inputs->scratch[0]);
	ck_buffer_free(&inputs->scratch[1]);
}

void hf_open_inputs(hf_job *job)
{
	hf_inputs *inputs = job->inputs = hf_alloc(job, 1, sizeof *inputs);
	if (!inputs)
		return;
	hf_check(job, ck_arena_defer(&job->arena, free_inputs, inputs, job->err));
	inputs->count = job->weightless ? 0 : ck_model_count(job->checkpoint);
	inputs->list = hf_alloc(job, inputs->count, sizeof *inputs->list);
	for (size_t i = 0; i < inputs->count && !job->failed; i++)
		inputs->list[i].tensor = ck_model_tensor(job->checkpoint, i);
}

void hf_add_input(hf_job *job, const ck_tensor *tensor)
{
	hf_inputs *inputs = job->inputs;
	hf_input *list = hf_spend(job, inputs->count) ? hf_alloc(job, inputs->count + 1, sizeof *list) : NULL;
	if (!list)
		return;
	memcpy(list, inputs->list, inputs->count * sizeof *list);
	list[inputs->count++].tensor = tensor;
	inputs->list = list;
	inputs->indexed = false;
}

void hf_respell(hf_job *job, const char *old, const char *now)
{
	hf_inputs *inputs = job->inputs;
	for (size_t i = 0; i < inputs->spelling_count; i++) {
		spelling *known = &inputs->spellings[i];
		if (strcmp(known->old, old) != 0 || !known->now != !now)
			continue;
		inputs->indexed &= !now || strcmp(known->now, now) == 0;
		known->now = now;
		return;
	}
	if (!*old || inputs->spelling_count == MAX_SPELLINGS)
		hf_fault(job, "respell and strip take at most %d texts, none of them empty", MAX_SPELLINGS);
	if (job->failed)
		return;
	inputs->spellings[inputs->spelling_count++] = (spelling){ old, now, false };
	inputs->indexed = false;
}

void hf_set_aside(hf_job *job, const char *glob, const char *what)
{
	hf_inputs *inputs = job->inputs;
	if (inputs->aside_count == MAX_ASIDE)
		hf_fault(job, "drop and leave take at most %d names in all", MAX_ASIDE);
	if (!job->failed)
		inputs->asides[inputs->aside_count++] = (aside){ glob, what, job->line, 0 };
}

hf_input *hf_find_input(hf_job *job, const char *name)
{
	bool changed;
	if (!job->failed && !job->inputs->indexed)
		index_inputs(job);
	return job->failed ? NULL : find_plain(job->inputs, plain_name(job->inputs, name, false, &changed));
}

hf_input *hf_find_source(hf_job *job, const char *name, bool quoted)
{
	hf_input *input = hf_find_input(job, name);
	return input || !quoted ? input : hf_find_input(job, hf_print(job, "%s.weight", name));
}

size_t hf_input_place(const hf_job *job, const hf_input *input)
{
	return (size_t)(input - job->inputs->list);
}

void hf_use_input(hf_job *job, hf_input *input, const char *result)
{
	input->used = true;
	hf_explain(job, "tensor", ck_tensor_name(input->tensor), result, job->line);
}

/* The name is given as the checkpoint spells its neighbours. */
void hf_fail_missing(hf_job *job, const char *name)
{
	hf_inputs *inputs = job->inputs;
	name = kept_plain_name(job, name, false);
	for (const spelling *rule = inputs->spellings + inputs->spelling_count; rule-- > inputs->spellings;)
		if (rule->used && *rule->now)
			name = replace(inputs, name, rule->now, rule->old);
	hf_fail(job, job->folder, "tensor '%s' is missing, and config.json calls for it", name);
}

static bool covers(const char *glob, const char *name)
{
	size_t size = strlen(glob);
	return strpbrk(glob, "*?[") ? cli_matches(glob, name)
	                            : strncmp(glob, name, size) == 0 && (!name[size] || name[size] == '.');
}

/* The latest line counts, so that a family can overrule the common piece. */
static aside *aside_for(hf_inputs *inputs, const char *name)
{
	for (size_t i = inputs->aside_count; i--;)
		if (covers(inputs->asides[i].glob, name))
			return &inputs->asides[i];
	return NULL;
}

void hf_account_for_inputs(hf_job *job)
{
	if (job->failed)
		return;
	hf_inputs *inputs = job->inputs;
	hf_find_input(job, "");
	for (size_t i = 0; i < inputs->aside_count; i++)
		inputs->asides[i].glob = kept_plain_name(job, inputs->asides[i].glob, false);
	for (const hf_input *input = inputs->list; input < inputs->list + inputs->count && !job->failed; input++) {
		if (input->used)
			continue;
		aside *found = aside_for(inputs, input->name);
		const char *stored = ck_tensor_name(input->tensor);
		hf_explain(job, "tensor", stored,
		           !found        ? "NO PLACE"
		           : found->what ? "left out"
		                         : "dropped",
		           found ? found->line : NULL);
		if (found)
			found->count++;
		else if (job->converts)
			hf_fail(job, hf_origin_of(job, input->tensor),
			        "tensor '%s' has no place in the %s that config.json describes", stored,
			        job->architecture);
	}
	for (const aside *part = inputs->asides; part < inputs->asides + inputs->aside_count; part++)
		if (part->count && part->what && job->converts && !job->failed)
			cli_note("left out %s (%s): %zu tensor%s", part->glob, part->what, part->count,
			         ck_plural(part->count));
}
