/* Links each packed weight's codes to its members (tensor/group.h), in three rounds. First the weights whose names
 * follow a known naming (tensor/namings.h). Then FP8 weights, which must come second since NVFP4's scales are FP8 too.
 * Last, integers that no naming explains: they take the other tensors of their layer as members, so that none of those
 * is cast. */
#include "source/packed/link.h"

#include "base/bytes.h"
#include "base/text.h"
#include "ck/experimental/packed.h"
#include "os/system.h"

static size_t place_of(const ck_linker *link, const ck_tensor *tensor)
{
	size_t place = 0;
	ck_map_get(&link->merged->names, tensor->name, strlen(tensor->name), &place);
	return place;
}

const ck_tensor *ck_find_relative(ck_linker *link, const ck_tensor *codes, const char *from, const char *to)
{
	const ck_tensor *found = ck_manifest_find(link->merged, ck_swap_ending(&link->name, codes->name, from, to));
	return found && !found->group && found != codes ? found : NULL;
}

int ck_claim(ck_linker *link, ck_group *group, ck_role role, const ck_tensor *member, ck_error *err)
{
	if (member)
		link->claimed[place_of(link, member)] = true;
	return ck_group_add(&link->scope->arena, group, role, member, err);
}

int ck_note_problem(ck_linker *link, ck_group *group, ck_error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	group->problem = ck_vprint(&link->scope->arena, err, format, args);
	va_end(args);
	return group->problem ? 0 : -1;
}

int ck_note_unknown(ck_linker *link, ck_group *group, const char *method, const char *variant, ck_error *err)
{
	group->scheme = CK_SCHEME_UNKNOWN;
	return ck_note_problem(link, group, err, "is quantized with %.60s%s%.60s%s, which ck cannot decode", method,
	                       variant ? " (" : "", variant ? variant : "", variant ? ")" : "");
}

/* The naming that finds the most members. With none found, only a name that is proof by itself counts. */
static ck_candidate best_naming(ck_linker *link, ck_tensor *codes)
{
	ck_candidate best = { .codes = codes };
	const ck_naming *naming;
	for (size_t i = 0, most = 0; (naming = ck_naming_at(i)); i++) {
		if (naming->family == CK_FAMILY_FP8 || !ck_naming_fits(naming, codes))
			continue;
		ck_candidate trial = { .codes = codes, .naming = naming };
		size_t count = naming->plain != NULL;
		for (ck_role role = 0; role < CK_ROLES; role++)
			if (naming->members[role])
				count += !!(trial.found[role] = ck_find_relative(link, codes, naming->codes,
				                                                 naming->members[role]));
		if (count > most) {
			most = count;
			best = trial;
		}
	}
	return best;
}

static int link_named(ck_linker *link, ck_tensor *codes, ck_error *err)
{
	if (codes->group || codes->rank < 2)
		return 0;
	ck_candidate weight = best_naming(link, codes);
	if (!weight.naming)
		return 0;
	weight.group = ck_group_new(&link->scope->arena, codes, CK_SCHEME_UNSTATED, err);
	if (!weight.group || ck_look_beside(link, err) < 0)
		return -1;
	/* A stream already carries the link of every weight that ck can decode. An unlinked tensor with such a name has
	 * been edited, or was written by the first release. */
	if (strcmp(link->file->format->name, "stream") != 0 && ck_describe_scheme(link, &weight, err) < 0)
		return -1;
	for (ck_role role = 0; role < CK_ROLES; role++)
		if ((weight.found[role] || weight.promised >> role & 1) &&
		    ck_claim(link, weight.group, role, weight.found[role], err) < 0)
			return -1;
	return 0;
}

static int link_if_fp8(ck_linker *link, ck_tensor *tensor, ck_error *err)
{
	return ck_is_fp8(tensor->dtype) ? ck_link_fp8(link, tensor, err) : 0;
}

/* Positions, masks and the like; and DeepSeek V4's experts for each token, which llama.cpp calls a weight. */
static bool is_named_as_index(const char *name)
{
	static const char endings[][16] = { "ids", "index", "idx", "idxs", "mask", "bias", "tid2eid.weight" };
	for (size_t i = 0; i < CK_COUNT(endings); i++)
		if (ck_ends_with(name, endings[i]))
			return true;
	return false;
}

static bool may_be_codes(const ck_tensor *tensor)
{
	return !tensor->group && ck_is_integer(tensor->dtype) && tensor->dtype != CK_I64 && tensor->rank >= 2 &&
	       !is_named_as_index(tensor->name);
}

/* Integers that are called a weight, or that lie in a checkpoint of an unknown method. */
static int link_unexplained(ck_linker *link, ck_tensor *codes, ck_error *err)
{
	if (!may_be_codes(codes))
		return 0;
	if (ck_look_beside(link, err) < 0)
		return -1;
	const bool known = ck_packed_method_is_known(link->beside.method), stated = link->beside.settings;
	if (!ck_ends_with(codes->name, ".weight") && (known || !stated))
		return 0;
	ck_group *group = ck_group_new(&link->scope->arena, codes, CK_SCHEME_UNSTATED, err);
	if (!group || !stated)
		return group ? 0 : -1;
	if (!known)
		return ck_note_unknown(link, group, link->beside.method, NULL, err);
	group->scheme = CK_SCHEME_UNKNOWN;
	return ck_note_problem(link, group, err,
	                       "this %s weight means nothing without its scale, which is not in the input "
	                       "(is it in another shard, or was it dropped?)",
	                       link->beside.method);
}

typedef int link_fn(ck_linker *link, ck_tensor *tensor, ck_error *err);

static int for_each_unclaimed(ck_linker *link, const ck_source *source, link_fn *step, ck_error *err)
{
	size_t place = link->merged->count; /* the files' tensors end the merged list, in order */
	for (size_t i = 0; i < ck_source_count(source); i++)
		place -= ck_source_at(source, i)->manifest->count;
	for (size_t i = 0; i < ck_source_count(source); i++) {
		link->file = ck_source_at(source, i);
		for (size_t end = place + link->file->manifest->count; place < end; place++)
			if (!link->claimed[place] && step(link, link->merged->tensors[place], err) < 0)
				return -1;
	}
	return 0;
}

/* The length of "a.b" in the first `length` bytes of "a.b.c"; 0 if there is no dot. */
static size_t parent_length(const char *name, size_t length)
{
	const char *dot = ck_find_last(name, '.', length);
	return dot ? (size_t)(dot - name) : 0;
}

/* Whether these codes claim the other tensors of their layer: they cannot be decoded, or may turn out to be codes. */
static bool takes_its_layer(const ck_tensor *codes)
{
	const ck_group *group = codes->group;
	if (group)
		return group->scheme != CK_SCHEME_FP8 &&
		       (!ck_group_is_known(group) || ck_group_lacks(group) != CK_ROLES);
	return may_be_codes(codes) ||
	       (ck_is_fp8(codes->dtype) && codes->rank >= 2 && ck_ends_with(codes->name, ".weight"));
}

/* Whether a neighbour with this last part of a name shows that the integers or FP8 beside it are codes. */
static bool shows_packing(const char *leaf)
{
	const ck_activation_scale *kind;
	for (size_t i = 0; (kind = ck_activation_scale_at(i)); i++)
		if (ck_ends_with(leaf, kind->own))
			return false;
	return strstr(leaf, "scale") || strstr(leaf, "codebook") || strstr(leaf, "max");
}

/* Maps the layer of each such weight to its place. */
static int map_layers(ck_linker *link, ck_map *layers, ck_error *err)
{
	for (size_t i = 0; i < link->merged->count; i++) {
		const ck_tensor *codes = link->merged->tensors[i];
		if (link->claimed[i] || !takes_its_layer(codes))
			continue;
		size_t length = parent_length(codes->name, strlen(codes->name));
		if (length && ck_map_add(layers, codes->name, length, i, err) < 0)
			return -1;
	}
	return 0;
}

/* The codes in whose layer the tensor lies: beside them, below them, or in a quantizer's module. */
static ck_tensor *codes_beside(const ck_linker *link, const ck_map *layers, const char *name)
{
	size_t length = strlen(name), place;
	for (int depth = 0; depth < 3 && (length = parent_length(name, length)); depth++) {
		if (!ck_map_get(layers, name, length, &place))
			continue;
		ck_tensor *codes = link->merged->tensors[place];
		const bool within = !depth || ck_starts_with(name, codes->name) || strstr(name + length, "quant");
		return within && !link->claimed[place] ? codes : NULL;
	}
	return NULL;
}

/* In two passes, as what shows that a weight is packed may come after other members. */
static int claim_layers(ck_linker *link, const ck_map *layers, ck_error *err)
{
	for (int pass = 0; layers->count && pass < 2; pass++) {
		for (size_t i = 0; i < link->merged->count; i++) {
			const ck_tensor *tensor = link->merged->tensors[i];
			const char *name = tensor->name, *leaf = name + parent_length(name, strlen(name));
			ck_tensor *codes = link->claimed[i] || tensor->group ? NULL : codes_beside(link, layers, name);
			if (!codes || codes == tensor || ck_ends_with(name, "bias") || strcmp(leaf, ".weight") == 0)
				continue;
			if (!codes->group && shows_packing(leaf) && !ck_serves_whole_model(tensor) &&
			    !ck_group_new(&link->scope->arena, codes, CK_SCHEME_UNSTATED, err))
				return -1;
			if (codes->group && ck_claim(link, codes->group, CK_ROLE_OTHER, tensor, err) < 0)
				return -1;
		}
	}
	return 0;
}

static void claim_linked(ck_linker *link)
{
	for (size_t i = 0; i < link->merged->count; i++) {
		const ck_tensor *tensor = link->merged->tensors[i];
		link->scaled = link->scaled || ck_is_named_as_fp8_scale(tensor->name);
		for (size_t member = 0; tensor->group && member < tensor->group->member_count; member++) {
			const ck_tensor *linked = tensor->group->members[member].tensor;
			if (linked && ck_manifest_find(link->merged, linked->name))
				link->claimed[place_of(link, linked)] = true;
		}
	}
}

int ck_source_link_packed(ck_source *source, ck_manifest *merged, ck_error *err)
{
	ck_linker link = { .scope = source->scope, .merged = merged };
	ck_map layers = { 0 };
	link.claimed = ck_alloc(&link.temporary, merged->count, sizeof *link.claimed, err);
	if (!link.claimed)
		return -1;
	claim_linked(&link);
	bool failed = for_each_unclaimed(&link, source, link_named, err) < 0 ||
	              for_each_unclaimed(&link, source, link_if_fp8, err) < 0 ||
	              for_each_unclaimed(&link, source, link_unexplained, err) < 0 ||
	              map_layers(&link, &layers, err) < 0 || claim_layers(&link, &layers, err) < 0 ||
	              ck_buffer_check(&link.name, err) < 0;
	ck_map_free(&layers);
	ck_map_free(&link.beside.keys);
	ck_arena_free(&link.temporary);
	ck_buffer_free(&link.name);
	return failed ? -1 : 0;
}
