#include "packed.h"

#include "base/text.h"
#include "cli/cli.h"
#include "name_index.h"

typedef struct choice {
	ck_model *model;
	const ck_packed_role *roles;
	const rule **rules; /* for each tensor, the first that matches it; or NULL */
} choice;

/* Lists each packed weight and each stray member under its stored name and its plain one, and notes their places. */
static int list_names(const choice *all, ck_model *names, size_t *places, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(all->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(all->model, i);
		if (all->roles[i] == CK_PACKED_NOT || all->roles[i] == CK_PACKED_MEMBER)
			continue;
		const char *both[] = { ck_tensor_name(tensor), ck_tensor_plain_name(all->model, tensor, err) };
		for (size_t which = 0; which < (both[0] == both[1] ? 1U : 2U); which++) {
			places[ck_model_count(names)] = i;
			if (!both[which] || ck_model_add(names, both[which], tensor, err) < 0)
				return -1;
		}
	}
	return 0;
}

static int match_rules(choice *all, const rule_list *rules, bool *used, ck_arena *arena, ck_error *err)
{
	ck_model *names = ck_model_new_child(all->model, err);
	size_t *places = ck_alloc(arena, 2 * ck_model_count(all->model), sizeof *places, err);
	name_index index;
	if (!names || !places || list_names(all, names, places, err) < 0 ||
	    name_index_build(&index, names, arena, err) < 0)
		return -1;
	for (size_t i = 0; i < rules_count(rules); i++) {
		for (size_t at = name_index_search(&index, rules_at(rules, i)->glob); at--;) {
			const size_t place = places[index.found[at]];
			if (all->rules[place])
				continue;
			all->rules[place] = rules_at(rules, i);
			used[i] |= all->roles[place] == CK_PACKED_CODES;
		}
	}
	return 0;
}

/* FP8 that is asked for as it is stays as it is. */
static bool is_to_unpack(const choice *all, size_t index, ck_dtype dtype)
{
	const ck_tensor *tensor = ck_model_tensor(all->model, index);
	const ck_dtype wanted = all->rules[index] ? all->rules[index]->dtype : dtype;
	return all->roles[index] == CK_PACKED_CODES && wanted != KEEP &&
	       !(ck_tensor_needs_scale(tensor) && wanted == ck_tensor_dtype(tensor));
}

/* Whether a tensor stays untouched. A stray member, such as a scale whose codes are in another shard, is rounded only
 * if a rule asks for that. A rule also applies to integers of no known scheme, which may be plain integers. */
static bool is_kept(const choice *all, size_t index, ck_dtype dtype)
{
	const ck_dtype_kind kind = ck_dtype_kind_of(ck_tensor_dtype(ck_model_tensor(all->model, index)));
	if (all->roles[index] == CK_PACKED_STRAY)
		return !all->rules[index] && dtype != CK_F32 && dtype != CK_F64;
	if (all->roles[index] == CK_PACKED_OPAQUE && kind != CK_KIND_FLOAT)
		return !all->rules[index];
	return all->roles[index] != CK_PACKED_NOT;
}

static int unpack_once(choice *all, packed_weights *packed, ck_dtype dtype, const rule_list *rules, ck_arena *arena,
                       ck_error *err)
{
	const size_t count = ck_model_count(all->model);
	bool *chosen = ck_alloc(arena, count, sizeof *chosen, err), any = false;
	all->roles = ck_model_packed_roles(all->model, err);
	all->rules = (const rule **)ck_alloc(arena, count, sizeof *all->rules, err);
	packed->is_kept = ck_alloc(arena, count, sizeof *packed->is_kept, err);
	if (!chosen || !all->roles || !all->rules || !packed->is_kept ||
	    (rules_count(rules) && match_rules(all, rules, packed->rule_used, arena, err) < 0))
		return -1;
	packed->opaque = 0;
	for (size_t i = 0; i < count; i++) {
		const ck_tensor *tensor = ck_model_tensor(all->model, i);
		chosen[i] = is_to_unpack(all, i, dtype);
		if (chosen[i] && !any)
			packed->scheme = ck_tensor_scheme(tensor);
		any |= chosen[i];
		if (all->roles[i] == CK_PACKED_OPAQUE && dtype != KEEP && !packed->opaque++)
			packed->first_opaque = ck_tensor_name(tensor);
		packed->is_kept[i] = is_kept(all, i, dtype);
	}
	return !any ? 0 : ck_model_unpack(all->model, chosen, &packed->unpacked, err) < 0 ? -1 : 1;
}

int unpack_weights(packed_weights *packed, ck_model *model, ck_dtype dtype, const rule_list *rules, ck_arena *arena,
                   ck_error *err)
{
	choice all = { .model = model };
	packed->rule_used = ck_alloc(arena, rules_count(rules), sizeof *packed->rule_used, err);
	int changed = packed->rule_used ? unpack_once(&all, packed, dtype, rules, arena, err) : -1;
	/* A second run unpacks nothing, but sets `is_kept` for the edited list. */
	return changed > 0 ? unpack_once(&all, packed, dtype, rules, arena, err) : changed;
}

void report_packed(const packed_weights *packed)
{
	const ck_unpacked *done = &packed->unpacked;
	if (done->weights)
		cli_note("unpacked %zu weight%s and dropped the scales, such as '%s' (%s)", done->weights,
		         ck_plural(done->weights), done->first_weight, packed->scheme);
	if (done->activation_scales)
		cli_note("dropped %zu tensor%s of activation scales, such as '%s'", done->activation_scales,
		         ck_plural(done->activation_scales), done->first_activation_scale);
	if (packed->opaque)
		cli_warn("left %zu weight%s (GPTQ, AWQ or the like) quantized, with any scales untouched, as no "
		         "config.json says how to unpack them, such as '%s'",
		         packed->opaque, ck_plural(packed->opaque), packed->first_opaque);
}
