/* What a name means: a variable, or else a setting of config.json, its other spelling, or its default. */
#include "engine.h"

static hf_binding *bindings(const hf_job *job)
{
	return (void *)job->scope->bindings.data;
}

static size_t binding_count(const hf_job *job)
{
	return job->scope->bindings.size / sizeof(hf_binding);
}

hf_binding *hf_binding_of(hf_job *job, const char *name, hf_origin origin)
{
	hf_spend(job, binding_count(job) / 256);
	for (size_t i = binding_count(job); i--;) {
		hf_binding *binding = &bindings(job)[i];
		if (binding->origin == origin && strcmp(binding->name, name) == 0)
			return binding;
	}
	return NULL;
}

bool hf_look_up(hf_job *job, const char *name, hf_value *value)
{
	hf_binding *binding = hf_binding_of(job, name, HF_VARIABLE);
	*value = binding ? binding->value : hf_member_of(job, job->scope->settings, name);
	if (!binding && !value->json && !(binding = hf_binding_of(job, name, HF_ALIAS)))
		binding = hf_binding_of(job, name, HF_DEFAULT);
	if (binding) {
		binding->read = true;
		*value = binding->value;
	}
	hf_explain_use(job, value->json);
	return binding || value->json;
}

static size_t append(hf_job *job, const char *name, hf_origin origin, hf_value value)
{
	size_t place = binding_count(job);
	ck_put(&job->scope->bindings, &(hf_binding){ name, origin, value, false }, sizeof(hf_binding));
	if (!job->failed)
		hf_check(job, ck_buffer_check(&job->scope->bindings, job->err));
	return place;
}

void hf_bind(hf_job *job, const char *name, hf_origin origin, hf_value value)
{
	hf_binding *binding = hf_binding_of(job, name, origin);
	if (binding)
		binding->value = value;
	else
		append(job, name, origin, value);
}

size_t hf_bind_local(hf_job *job, const char *name, hf_value value)
{
	return append(job, name, HF_VARIABLE, value);
}

/* Variables that were made after the local one outlive it, so it may leave a gap. */
void hf_unbind(hf_job *job, size_t local)
{
	if (local < binding_count(job))
		bindings(job)[local].origin = HF_UNBOUND;
	while (binding_count(job) && bindings(job)[binding_count(job) - 1].origin == HF_UNBOUND)
		job->scope->bindings.size -= sizeof(hf_binding);
}

void hf_use_settings(hf_job *job, const ck_json *object)
{
	job->scope->settings = object;
	for (size_t i = 0; i < binding_count(job); i++)
		if (bindings(job)[i].origin != HF_VARIABLE)
			bindings(job)[i].origin = HF_UNBOUND;
}

static void free_scope(void *context)
{
	hf_scope *scope = context;
	ck_buffer_free(&scope->bindings);
	ck_map_free(&scope->pieces);
	ck_map_free(&scope->files);
	ck_map_free(&scope->lists);
}

void hf_open_scope(hf_job *job)
{
	if (!(job->scope = hf_alloc(job, 1, sizeof *job->scope)))
		return;
	*job->scope = (hf_scope){ .settings = job->config, .source_prefix = "", .target_prefix = "" };
	hf_check(job, ck_arena_defer(&job->arena, free_scope, job->scope, job->err));
	const struct {
		const char *name;
		hf_value value;
	} given[] = {
		{ "config", hf_from_json(job, job->wrapper ? job->wrapper : job->config, "config.json") },
		{ "wrapper", hf_from_json(job, job->wrapper, "config.json") },
		{ "model_type", hf_string(job->family->items->text) },
		{ "class", hf_string(hf_class_name(job) ? hf_class_name(job) : "") },
		{ "architecture", hf_string(job->architecture) },
		{ "has_projector", hf_bool(hf_has_projector(job)) },
		{ "head_was_untied", hf_bool(job->untied) },
		{ "no_mtp", hf_bool(job->request.no_mtp) },
		{ "mtp_only", hf_bool(job->request.mtp_only) },
	};
	for (size_t i = 0; i < CK_COUNT(given) && !job->failed; i++)
		hf_bind(job, given[i].name, HF_VARIABLE, given[i].value);
}
