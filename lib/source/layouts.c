#include "source/layouts.h"

#include <string.h>

#include "base/text.h"
#include "format/tensorflow/state.h"
#include "os/path.h"

void ck_layout_notice(ck_layout_signs *signs, const char *name, bool is_folder)
{
	if (is_folder) {
		signs->storages |= strcmp(name, "data") == 0;
		signs->deepspeed_root |= ck_starts_with(name, "global_step");
		return;
	}
	signs->tensorflow_state |= strcmp(name, "checkpoint") == 0;
	signs->tensorflow_index |= ck_ends_with(name, ".index");
	signs->distributed |= ck_ends_with(name, ".distcp");
	signs->pickle |= strcmp(name, "data.pkl") == 0;
	signs->deepspeed_root |= strcmp(name, "zero_to_fp32.py") == 0;
	signs->zero3 |= ck_starts_with(name, "zero_pp_rank_") && ck_ends_with(name, "model_states.pt");
	signs->model_states += ck_ends_with(name, "model_states.pt");
}

static int choose(ck_arena *arena, const char *prefix, const char *name, const char **entry, ck_error *err)
{
	*entry = name ? ck_print(arena, err, "%s%s", prefix, name) : NULL;
	return *entry ? 0 : -1;
}

/* Under ZeRO-1 and 2 a lone model_states file has the whole model. Otherwise each rank has a flattened share. */
static int refuse_deepspeed(const char *prefix, const ck_layout_signs *signs, ck_error *err)
{
	return ck_fail(
		err,
		"%s: is a DeepSpeed checkpoint, whose weights may be spread over its ranks; consolidate it with 'python zero_to_fp32.py . OUT' in %s, and give OUT",
		prefix, signs->model_states ? "the folder above" : "that folder");
}

int ck_layout_entry(ck_arena *arena, const char *prefix, const ck_layout_signs *signs, bool has_checkpoint,
                    const char **entry, ck_error *err)
{
	if (choose(arena, prefix, "variables/variables.index", entry, err) < 0 || ck_path_exists(*entry))
		return *entry ? 0 : -1;
	if (signs->tensorflow_state && signs->tensorflow_index)
		return choose(arena, prefix, "checkpoint", entry, err) < 0
		               ? -1
		               : choose(arena, prefix, ck_bundle_latest_index(arena, *entry, err), entry, err);
	if (signs->distributed) {
		if (choose(arena, prefix, ".metadata", entry, err) < 0 || ck_path_exists(*entry))
			return *entry ? 0 : -1;
		return ck_fail(
			err,
			"%s: is a distributed checkpoint, but its hidden file .metadata is missing (an unfinished save, or a copy of *?)",
			prefix);
	}
	if (signs->pickle && signs->storages && !has_checkpoint)
		return choose(arena, prefix, "data.pkl", entry, err);
	if (signs->zero3 || signs->model_states > 1 || (signs->deepspeed_root && !has_checkpoint))
		return refuse_deepspeed(prefix, signs, err);
	*entry = NULL;
	return 0;
}
