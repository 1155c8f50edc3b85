/* Reads an architecture file backward: from llama.cpp's tensors to transformers'. The folder's own weights, if it has
 * them, say which of a family's layouts and spellings to give. */
#include "base/text.h"
#include "cli/cli.h"
#include "inputs.h"
#include "llama/engine/rule.h"

typedef struct backward {
	ck_map places; /* of the GGUF's tensors */
	ck_buffer postponed;
	bool postponing;
	size_t lacking, stray;
	const char *first_lacking, *first_stray;
} backward;

static const ck_tensor *find_target(hf_job *job, const char *name, size_t *arrival)
{
	const backward *state = job->context;
	size_t place;
	if (!ck_map_get(&state->places, name, strlen(name), &place))
		return NULL;
	*arrival = ck_max(*arrival, place);
	return ck_model_tensor(job->model, place);
}

static bool widens(const hf_rule *rule)
{
	for (size_t i = 0; i < rule->transform_count; i++)
		if (rule->transforms[i].transform->forward && !rule->transforms[i].transform->sets_dtype)
			return true;
	return rule->targets->name && hf_must_be_f32(rule->targets);
}

/* Adds an output. What ck-hf widened to f32 is cast back to the folder's dtype, which also rounds away the error of
 * undoing an added constant. */
static void emit(hf_job *job, const hf_rule *rule, const hf_side *side, const char *name, const ck_tensor *tensor,
                 size_t arrival)
{
	const hf_input *own = hf_find_source(job, name, side->quoted);
	ck_dtype dtype = own ? ck_tensor_dtype(own->tensor) : CK_F32;
	if (tensor && ck_tensor_dtype(tensor) == CK_F32 && widens(rule) && (dtype == CK_BF16 || dtype == CK_F16))
		tensor = hf_checked(job, ck_op_cast(job->model, tensor, dtype, job->err));
	hf_add_output(job, own ? ck_tensor_name(own->tensor) : hf_print(job, "%s", name), tensor, arrival);
}

static void emit_source(hf_job *job, const hf_rule *rule, const hf_side *side, const ck_tensor *tensor, size_t arrival)
{
	if (!side->name_end) {
		emit(job, rule, side, side->name, tensor, arrival);
		return;
	}
	ck_buffer name = { 0 };
	for (uint64_t i = 0; i < side->shape[0] && hf_spend(job, 1); i++) {
		const ck_tensor *one = ck_op_slice(job->model, tensor, 0, i, 1, job->err);
		one = hf_checked(job, ck_op_reshape(job->model, one, side->rank - 1, side->shape + 1, job->err));
		emit(job, rule, side, hf_side_name(side, i, &name), one, arrival);
	}
	ck_buffer_free(&name);
}

/* A tensor that is only renamed may have any shape, for ck-diff to report. */
static const ck_tensor *undo_transforms(hf_job *job, const hf_rule *rule, const hf_side *target,
                                        const ck_tensor *tensor)
{
	const char *origin = hf_origin_of(job, tensor);
	for (size_t i = rule->transform_count; i-- && !job->failed;)
		if (rule->transforms[i].transform->backward)
			tensor = rule->transforms[i].transform->backward(job, tensor, &rule->transforms[i].argument);
	if (!job->failed && !hf_only_renames(rule) &&
	    (ck_tensor_rank(tensor) != target->rank ||
	     memcmp(ck_tensor_shape(tensor), target->shape, target->rank * sizeof(uint64_t)) != 0))
		hf_fail(job, origin, "tensor '%s' does not have the shape that %s implies", target->name,
		        job->config_path);
	return tensor;
}

/* A part that the rule discards is not in the GGUF, so it is taken from the folder's own tensors. False if the folder
 * has none. */
static bool recover_discarded(hf_job *job, const hf_rule *rule, const ck_tensor **parts)
{
	const ck_tensor *own[HF_MAX_SIDES];
	bool discards = false;
	for (size_t i = 0; i < rule->target_count; i++)
		discards |= !rule->targets[i].name;
	if (!discards || job->weightless)
		return !discards;
	for (size_t i = 0; i < rule->source_count; i++)
		own[i] = hf_take_source(job, rule, &rule->sources[i], &(size_t){ 0 });
	hf_rearrange(job, rule->sources, rule->source_count, own, rule->targets, rule->target_count, parts);
	return true;
}

static bool has_targets(hf_job *job, const hf_rule *rule)
{
	backward *state = job->context;
	for (const hf_side *target = rule->targets; target < rule->targets + rule->target_count; target++) {
		if (!target->name || find_target(job, target->name, &(size_t){ 0 }))
			continue;
		if ((!rule->optional || !job->weightless) && !state->lacking++)
			state->first_lacking = target->name;
		return false;
	}
	return true;
}

static bool reverse_rule(hf_job *job, const hf_rule *rule)
{
	backward *state = job->context;
	const ck_tensor *in[HF_MAX_SIDES], *out[HF_MAX_SIDES];
	size_t arrival = 0;
	if (rule->optional && state->postponing && !rule->is_copy)
		ck_put(&state->postponed, (const void *)&rule, sizeof(const hf_rule *));
	if (rule->optional && (job->weightless ? state->postponing : !hf_has_source(job, rule)))
		return false;
	if (!has_targets(job, rule))
		return false;
	for (size_t i = 0; i < rule->transform_count; i++)
		if (rule->transforms[i].transform->one_way)
			return true;
	if (!recover_discarded(job, rule, in))
		return false;
	for (size_t i = 0; i < rule->target_count; i++)
		if (rule->targets[i].name)
			in[i] = undo_transforms(job, rule, &rule->targets[i],
			                        find_target(job, rule->targets[i].name, &arrival));
	hf_rearrange(job, rule->targets, rule->target_count, in, rule->sources, rule->source_count, out);
	for (size_t i = 0; i < rule->source_count; i++)
		emit_source(job, rule, &rule->sources[i], out[i], arrival);
	return true;
}

/* Without weights to go by, a "maybe" line gets only what the other lines leave. */
static void run(hf_job *job, backward *state)
{
	state->postponing = job->weightless;
	hf_run(job);
	state->postponing = false;
	for (size_t i = 0; i < state->postponed.size / sizeof(const hf_rule *) && !job->failed; i++)
		hf_offer_rule(job, ((const hf_rule **)(void *)state->postponed.data)[i]);
	if (!job->failed)
		hf_check(job, ck_buffer_check(&state->postponed, job->err));
}

static void check_architecture(hf_job *job, const char *file)
{
	const char *name;
	size_t size;
	if (job->failed)
		return;
	if (!ck_value_string(ck_meta_get(ck_model_meta(job->model), "general.architecture"), &name, &size))
		hf_fail(job, file, "has no general.architecture, so it is not a model for llama.cpp");
	else if (size != strlen(job->architecture) || memcmp(name, job->architecture, size) != 0)
		hf_fail(job, file, "its architecture is '%.*s', but %s describes a %s", (int)ck_min(size, 80), name,
		        job->config_path, job->architecture);
}

static void pass_strays(hf_job *job, backward *state)
{
	for (size_t i = 0; i < ck_model_count(job->model) && !job->failed; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		if (hf_is_made(job, ck_tensor_name(tensor)))
			continue;
		if (ck_ends_with(ck_tensor_name(tensor), ".scale"))
			hf_fail(job, hf_origin_of(job, tensor),
			        "tensor '%s' scales a weight, which ck-to-hf cannot undo", ck_tensor_name(tensor));
		hf_add_output(job, ck_tensor_name(tensor), tensor, i);
		if (!state->stray++)
			state->first_stray = ck_tensor_name(tensor);
	}
}

int hf_convert_back(hf_job *job, ck_model *model, ck_error *err)
{
	backward state = { 0 };
	const char *file = ck_model_file(model, 0) ? ck_model_file(model, 0) : "standard input", *name;
	size_t size;
	job->apply = reverse_rule;
	job->context = &state;
	job->request.projector =
		ck_value_string(ck_meta_get(ck_model_meta(model), "general.architecture"), &name, &size) &&
		size == strlen("clip") && memcmp(name, "clip", size) == 0;
	hf_start(job, model, err);
	hf_open_beside(job);
	for (size_t i = 0; i < ck_model_count(model) && !job->failed; i++) {
		name = ck_tensor_name(ck_model_tensor(model, i));
		hf_check(job, ck_map_add(&state.places, name, strlen(name), i, err));
	}
	run(job, &state);
	check_architecture(job, file);
	pass_strays(job, &state);
	hf_install_outputs(job, true);
	hf_clear_metadata(ck_model_meta(model));
	if (state.lacking && !job->failed)
		cli_warn("%s: lacks %zu tensor%s that %s calls for, such as '%s'", file, state.lacking,
		         ck_plural(state.lacking), job->config_path, state.first_lacking);
	if (state.stray && !job->failed)
		cli_warn("%s: kept llama.cpp's name for %zu tensor%s that no line takes back, such as '%s'", file,
		         state.stray, ck_plural(state.stray), state.first_stray);
	ck_map_free(&state.places);
	ck_buffer_free(&state.postponed);
	job->context = NULL;
	return job->failed ? -1 : 0;
}
