/* Runs the architecture file to collect its rules, and finds the one for each of the adapter's changes. */
#include "convert.h"

#include <math.h>

#include "base/text.h"
#include "cli/cli.h"
#include "llama/hf/inputs.h"

#define HEAD "output.weight"

/* A "maybe" line never counts as applied, so that every spelling of a weight is offered: the adapter's need not be the
 * checkpoint's. */
static bool collect_rule(hf_job *job, const hf_rule *rule)
{
	conversion *state = job->context;
	if (!rule->is_copy)
		ck_put(&state->rules, (const void *)&rule, sizeof(const hf_rule *));
	return !rule->optional;
}

void refuse_change(conversion *state, const lora_change *update, const char *why)
{
	hf_fail(state->job, state->lora->path, "'%s' %s; ck-lora can merge the adapter instead", update->name, why);
}

static const lora_change *change_named(conversion *state, const char *name)
{
	size_t index;
	name = hf_plain_name(state->job, name);
	return ck_map_get(&state->changes, name, strlen(name), &index) ? &state->lora->changes[index] : NULL;
}

const lora_change *change_to(conversion *state, const hf_side *source, uint64_t number)
{
	ck_buffer text = { 0 };
	const char *name = hf_side_name(source, number, &text);
	const lora_change *found = change_named(state, name);
	if (!found && source->quoted)
		found = change_named(state, hf_print(state->job, "%s.weight", name));
	ck_buffer_free(&text);
	return found;
}

/* PEFT saves an embedding or a head beside its factors, untrained, in case tokens were added. If any were, the factors
 * do not fit. */
static const char *unheld_part(const lora_change *update)
{
	if (update->magnitude)
		return "has DoRA's magnitudes";
	if (update->rows)
		return "has retrained rows (trainable_token_indices)";
	if (update->bias)
		return "has a trained bias (lora_bias)";
	return update->a ? NULL : "is saved whole (modules_to_save, bias, or added tokens)";
}

static void index_changes(conversion *state)
{
	hf_job *job = state->job;
	state->used = hf_alloc(job, state->lora->count, sizeof *state->used);
	for (size_t i = 0; i < state->lora->count && !job->failed; i++) {
		const lora_change *update = &state->lora->changes[i];
		const char *part = unheld_part(update), *name = hf_plain_name(job, update->name);
		if (part)
			refuse_change(state, update, hf_print(job, "%s, which an adapter GGUF cannot hold", part));
		int added = job->failed ? -1 : ck_map_add(&state->changes, name, strlen(name), i, job->err);
		hf_check(job, added);
		if (!added)
			hf_fail(job, state->lora->path, "changes '%s' under two names", update->name);
	}
}

/* NULL if the adapter changes none of the rule's sources. */
static const lora_change *first_change(conversion *state, const hf_rule *rule)
{
	for (const hf_side *source = rule->sources; source < rule->sources + rule->source_count; source++)
		for (uint64_t i = 0; i < (source->name_end ? source->shape[0] : 1) && !state->job->failed; i++) {
			const lora_change *found = change_to(state, source, i);
			if (found)
				return found;
		}
	return NULL;
}

static void orient_stacks(conversion *state, const hf_rule *const *rules, size_t count)
{
	const lora_change *square = NULL;
	for (size_t i = 0; i < count; i++) {
		const hf_side *source = rules[i]->sources;
		const lora_change *stack = source->rank == 3 && !source->name_end ? change_to(state, source, 0) : NULL;
		if (!stack || !stack->experts)
			continue;
		if (lora_orient_stacks(state->lora, stack, source->shape[1], source->shape[2]))
			return;
		square = stack;
	}
	if (square)
		hf_fail(state->job, state->lora->path, "'%s': " LORA_ONLY_SQUARE_STACKS, square->name);
}

static bool lacks_head(hf_job *job)
{
	const hf_binding *tied = hf_binding_of(job, "tied", HF_VARIABLE);
	return tied && hf_truth(tied->value) && !hf_is_made(job, HEAD);
}

static void check_target(conversion *state, const lora_change *update, const char *target)
{
	hf_job *job = state->job;
	bool is_embedding = strcmp(target, EMBEDDING) == 0;
	/* llama.cpp finds factors by their weight's name, so it would give the embedding's to the head too. */
	if ((is_embedding || strcmp(target, HEAD) == 0) && lacks_head(job))
		refuse_change(state, update, "is both the embedding and the head, which llama.cpp cannot adapt apart");
	if (is_embedding != update->is_embedding || is_ignored(job->architecture, target))
		refuse_change(state, update,
		              hf_print(job, "becomes %s, whose factors llama.cpp ignores in a %s", target,
		                       job->architecture));
	int added = job->failed ? -1 : ck_map_add(&state->made, target, strlen(target), 0, job->err);
	hf_check(job, added);
	if (!added)
		hf_fail(job, state->lora->path, "'%s' is a second change to %s", update->name, target);
}

/* A head that is a second copy of the embedding does not get the embedding's factors, as it does not in PEFT. An
 * earlier line for the same change and weight stands, as in ck-hf. */
static bool passes_over(const conversion *state, const hf_rule *rule, const lora_change *update)
{
	const char *target = rule->targets->name ? rule->targets->name : "";
	return (update->is_embedding && strcmp(target, HEAD) == 0) ||
	       (state->used[update - state->lora->changes] && ck_map_get(&state->made, target, strlen(target), NULL));
}

static void apply_rules(conversion *state)
{
	hf_job *job = state->job;
	const hf_rule *const *rules = (const void *)state->rules.data;
	const size_t count = state->rules.size / sizeof(const hf_rule *);
	orient_stacks(state, rules, count);
	for (size_t i = 0; i < count && !job->failed; i++) {
		const lora_change *first = first_change(state, rules[i]);
		if (!first || passes_over(state, rules[i], first))
			continue;
		job->line = rules[i]->line;
		for (size_t j = 0; j < rules[i]->target_count; j++)
			if (rules[i]->targets[j].name)
				check_target(state, first, rules[i]->targets[j].name);
		if (!job->failed)
			convert_factors(state, rules[i], first);
	}
	for (size_t i = 0; i < state->lora->count && !job->failed; i++)
		if (!state->used[i])
			hf_fail(job, state->lora->path,
			        "'%s' has no place in the %s that %s describes (is the adapter for another model, or for a "
			        "part that the GGUF lacks?)",
			        state->lora->changes[i].name, job->architecture, job->config_path);
}

static void write_keys(const conversion *state)
{
	hf_job *job = state->job;
	ck_meta *meta = ck_model_meta(job->model);
	const char *const keys[][2] = { { "general.architecture", job->architecture },
		                        { "general.type", "adapter" },
		                        { "adapter.type", "lora" } };
	for (size_t i = 0; i < CK_COUNT(keys) && !job->failed; i++)
		hf_check(job, ck_meta_set_string(meta, keys[i][0], keys[i][1], strlen(keys[i][1]), job->err));
	if (!job->failed)
		hf_check(job, ck_meta_set_float(meta, "adapter.lora.alpha", CK_VALUE_F32, state->alpha, job->err));
}

/* The alpha under which the usual module's factors stay as they are. llama.cpp takes 0 to mean that there is none. */
static double usual_alpha(const lora_config *config)
{
	float alpha = (float)(config->alpha.usual * (config->rank_stabilized ? sqrt(config->rank.usual) : 1));
	return isnormal(alpha) ? alpha : 1;
}

int convert_adapter(hf_job *job, lora_adapter *lora, ck_model *model, ck_error *err)
{
	if (lora->is_for_images)
		return ck_fail(err, "%s: is an image model's adapter, or lacks its adapter_config.json", lora->path);
	conversion state = { .job = job, .lora = lora, .alpha = usual_alpha(&lora->config) };
	job->apply = collect_rule;
	job->context = &state;
	hf_start(job, model, err);
	hf_open_beside(job);
	hf_run(job);
	if (!job->failed)
		hf_check(job, ck_buffer_check(&state.rules, err));
	index_changes(&state);
	if (!job->failed)
		apply_rules(&state);
	if (!job->failed)
		hf_install_outputs(job, false);
	write_keys(&state);
	for (size_t i = 0; i < lora->count && !job->failed; i++)
		if (lora->changes[i].saved)
			cli_note("left out the adapter's copy of '%s', which is taken to be the base's",
			         lora->changes[i].name);
	ck_buffer_free(&state.rules);
	ck_map_free(&state.changes);
	ck_map_free(&state.made);
	job->context = NULL;
	return job->failed ? -1 : 0;
}
