/* Packed weights in a model's list. */
#include "base/bytes.h"
#include "base/text.h"
#include "op/packed.h"
#include "tensor/namings.h"

const char *ck_tensor_scheme(const ck_tensor *tensor)
{
	return tensor->group ? ck_scheme_traits_of(tensor->group->scheme)->name : NULL;
}

const ck_tensor *ck_tensor_codes(const ck_tensor *tensor)
{
	return tensor->codes;
}

const char *ck_tensor_plain_name(ck_model *model, const ck_tensor *tensor, ck_error *err)
{
	const ck_naming *naming = tensor->group ? ck_naming_that_renames(tensor) : NULL;
	if (!naming)
		return tensor->name;
	const int stem = (int)(strlen(tensor->name) - strlen(naming->codes));
	return ck_print(&model->scope->arena, err, "%.*s%s", stem, tensor->name, naming->plain);
}

const ck_tensor *ck_op_unpack(ck_model *model, const ck_tensor *codes, ck_error *err)
{
	if (codes && !codes->group)
		return ck_op_refuse(codes, err, "is not a packed weight");
	ck_tensor *plain = codes ? (ck_tensor *)ck_unpack_within(model->scope, codes, false, err) : NULL;
	return plain && (plain->name = ck_tensor_plain_name(model, codes, err)) ? plain : NULL;
}

/* Flags for a tensor, its *ties*: it belongs to a packed weight that is to be unpacked, or to one that is not, or it
 * scales activations. Tied weights share members, so both of the first two may be set. */
enum { OF_CHOSEN = 1, OF_OTHERS = 2, ACTIVATION = 4 };

typedef struct census {
	ck_manifest *manifest;
	const bool *chosen;
	uint8_t *ties;
	ck_map places;
	ck_buffer name;
	ck_arena temporary;
} census;

/* An integer "weight" with nothing beside it is only suspected of being packed. */
static bool is_chosen(const census *all, size_t place)
{
	const ck_tensor *tensor = all->manifest->tensors[place];
	const ck_group *group = tensor->group;
	if (!group || all->chosen)
		return group && all->chosen[place];
	return group->scheme != CK_SCHEME_UNSTATED || group->member_count || ck_naming_that_renames(tensor);
}

/* The codes whose plain name is `name` with `to` in place of `from`. */
static size_t find_codes(census *all, const char *name, const char *from, const char *to)
{
	const ck_naming *naming = NULL;
	for (size_t i = 0, place; i == 0 || (naming = ck_naming_at(i - 1)); i++) {
		if (naming && (!naming->plain || strcmp(naming->plain, to) != 0))
			continue;
		const char *wanted = ck_swap_ending(&all->name, name, from, naming ? naming->codes : to);
		if (ck_map_get(&all->manifest->names, wanted, strlen(wanted), &place) &&
		    all->manifest->tensors[place]->group)
			return place;
	}
	return CK_NO_PLACE;
}

/* The ties of a tensor that scales activations, or 0. `weights` are those of all packed weights together. */
static uint8_t activation_ties(census *all, const ck_tensor *tensor, uint8_t weights)
{
	const ck_activation_scale *kind;
	for (size_t i = 0; (kind = ck_activation_scale_at(i)); i++) {
		size_t owner = ck_ends_with(tensor->name, kind->own)
		                       ? find_codes(all, tensor->name, kind->own, kind->weight)
		                       : CK_NO_PLACE;
		if (owner != CK_NO_PLACE)
			return ACTIVATION | (is_chosen(all, owner) ? OF_CHOSEN : OF_OTHERS);
	}
	return weights && ck_serves_whole_model(tensor) ? ACTIVATION | weights : 0;
}

static int take_census(census *all, uint8_t weights, ck_error *err)
{
	ck_manifest *manifest = all->manifest;
	all->ties = ck_alloc(&all->temporary, manifest->count, sizeof *all->ties, err);
	if (!all->ties || ck_manifest_index(manifest, err) < 0 || ck_manifest_places(manifest, &all->places, err) < 0)
		return -1;
	for (size_t i = 0; i < manifest->count; i++) {
		const ck_group *group = manifest->tensors[i]->group;
		const uint8_t tie = is_chosen(all, i) ? OF_CHOSEN : OF_OTHERS;
		for (size_t member = 0; group && member < group->member_count; member++) {
			const size_t place = ck_place_of(&all->places, group->members[member].tensor);
			weights |= tie;
			if (place != CK_NO_PLACE)
				all->ties[place] |= tie;
		}
	}
	ck_map_free(&all->places);
	for (size_t i = 0; weights && i < manifest->count; i++)
		if (!all->ties[i] && !manifest->tensors[i]->group)
			all->ties[i] = activation_ties(all, manifest->tensors[i], weights);
	return ck_buffer_check(&all->name, err);
}

static void free_census(census *all)
{
	ck_map_free(&all->places);
	ck_buffer_free(&all->name);
	ck_arena_free(&all->temporary);
}

const ck_packed_role *ck_model_packed_roles(ck_model *model, ck_error *err)
{
	census all = { .manifest = model->manifest };
	ck_packed_role *roles = ck_alloc(&model->scope->arena, all.manifest->count, sizeof *roles, err);
	if (roles && take_census(&all, 0, err) < 0)
		roles = NULL;
	for (size_t i = 0; roles && i < all.manifest->count; i++) {
		const ck_tensor *tensor = all.manifest->tensors[i];
		if (tensor->group)
			roles[i] = tensor->group->scheme == CK_SCHEME_UNSTATED ? CK_PACKED_OPAQUE : CK_PACKED_CODES;
		else if (all.ties[i] || ck_is_named_as_member(tensor->name))
			roles[i] = all.ties[i] ? CK_PACKED_MEMBER : CK_PACKED_STRAY;
	}
	free_census(&all);
	return roles;
}

/* The list changes only once every weight has been found sound. */
static int unpack_chosen(ck_model *model, census *all, ck_unpacked *done, ck_error *err)
{
	ck_manifest *manifest = all->manifest;
	const ck_tensor **list = (const ck_tensor **)ck_alloc(&all->temporary, manifest->count, sizeof *list, err);
	size_t count = 0;
	if (!list)
		return -1;
	for (size_t i = 0; i < manifest->count; i++) {
		const ck_tensor *tensor = manifest->tensors[i];
		if (is_chosen(all, i)) {
			if (!(tensor = ck_op_unpack(model, tensor, err)))
				return -1;
			if (tensor->name != tensor->codes->name && ck_manifest_find(manifest, tensor->name)) {
				ck_op_refuse(tensor->codes, err, "unpacks to '%s', which is in the input too",
				             tensor->name);
				return -1;
			}
			if (!done->weights++)
				done->first_weight = tensor->name;
		}
		if ((all->ties[i] & (OF_CHOSEN | OF_OTHERS)) != OF_CHOSEN)
			list[count++] = tensor;
		else if (all->ties[i] & ACTIVATION && !done->activation_scales++)
			done->first_activation_scale = tensor->name;
	}
	if (count < manifest->count || done->weights) {
		memcpy((void *)manifest->tensors, (const void *)list, count * sizeof *list);
		manifest->count = count;
		manifest->indexed = false;
		ck_map_free(&manifest->names);
	}
	return 0;
}

int ck_model_unpack(ck_model *model, const bool *chosen, ck_unpacked *done, ck_error *err)
{
	census all = { .manifest = model->manifest, .chosen = chosen };
	ck_unpacked counted = { 0 };
	int status =
		take_census(&all, chosen ? 0 : OF_CHOSEN, err) < 0 ? -1 : unpack_chosen(model, &all, &counted, err);
	free_census(&all);
	if (done)
		*done = counted;
	return status;
}
