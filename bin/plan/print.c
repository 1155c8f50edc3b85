/* The plan, as a rule file for ck-cast. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "plan.h"

enum { COMMENT_COLUMN = 40 };

static bool is_printable(const char *name)
{
	ck_buffer shown = { 0 };
	ck_put_printable(&shown, name, strlen(name));
	bool same = shown.size == strlen(name);
	ck_buffer_free(&shown);
	return same;
}

/* A rule that matches this tensor alone, and the start of its comment. */
static int put_rule(const plan *work, ck_buffer *out, const ck_tensor *tensor, ck_dtype dtype, ck_error *err)
{
	const char *name = ck_tensor_name(tensor);
	if (!is_printable(name))
		return ck_fail(err, "tensor '%s' has a name that a rule file cannot hold: change it with ck-rename",
		               name);
	size_t start = out->size;
	for (; *name; name++)
		ck_put_format(out, *name == '\\' ? "\\%c" : strchr("*?[# ", *name) ? "[%c]" : "%c", *name);
	ck_put_format(out, "=%s", is_target(dtype) ? ck_dtype_name(dtype) : "keep");
	int width = out->size - start < COMMENT_COLUMN ? COMMENT_COLUMN - (int)(out->size - start) : 0;
	ck_put_format(out, "%*s # %11" PRIu64 " bytes", width, "", size_as(work, tensor, dtype));
	return 0;
}

/* The recipe to name the file after: of those that need no importances, the nearest in size. */
static const char *nearest_recipe(plan *work, uint64_t size, ck_error *err)
{
	const char *nearest = NULL;
	uint64_t least = UINT64_MAX;
	for (size_t i = 0; stock_recipe_at(work, i); i++) {
		const recipe *stock = stock_recipe_at(work, i);
		if (stock->name[0] != 'q')
			continue;
		if (follow_recipe(work, stock, err) < 0)
			return NULL;
		uint64_t theirs = recipe_size(work), distance = theirs > size ? theirs - size : size - theirs;
		if (distance < least) {
			least = distance;
			nearest = stock->name;
		}
	}
	return nearest;
}

static void put_head_importance(const plan *work, ck_buffer *out)
{
	enum { PER_LINE = 64 };
	for (uint64_t i = 0; i < work->head_columns; i++)
		ck_put_format(out, "%s %.3g%s", i % PER_LINE ? "" : HEAD_IMPORTANCE, (double)work->head_importance[i],
		              (i + 1) % PER_LINE && i + 1 < work->head_columns ? "" : "\n");
}

int put_plan(plan *work, ck_buffer *out, ck_error *err)
{
	uint64_t size = chosen_size(work);
	const char *label = nearest_recipe(work, size, err);
	if (!label)
		return -1;
	ck_put_format(out, "# A plan for ck-cast --best --rule-file, %s.\n# nearest recipe: %s\n",
	              imatrix_count(&work->importance) ? "with the same --imatrix" : "made without importances", label);
	for (const weight *item = work->weights; item < work->weights + work->count; item++) {
		const trial *chosen = &item->trials[item->chosen];
		if (put_rule(work, out, item->tensor, chosen->dtype, err) < 0)
			return -1;
		ck_put_format(out, ", error %5.2f%%, damage %.2e%s\n",
		              item->signal > 0 ? 100 * sqrt(chosen->error / item->signal) : 0, chosen->damage,
		              item->is_ruled ? ", by --rule" : "");
	}
	for (size_t at = 0; at < work->job.count; at++) {
		size_t i = work->job.order[at];
		if (work->ruled[i] == CK_OPAQUE)
			continue;
		if (put_rule(work, out, ck_model_tensor(work->job.model, i), work->ruled[i], err) < 0)
			return -1;
		ck_put_text(out, ", by --rule\n");
	}
	put_head_importance(work, out);
	ck_put_format(out, "# total: %" PRIu64 " bytes (%s), %.3f bits per weight, damage %.3g\n", size,
	              cli_size_text(size).text, bits_per_weight(work, size), chosen_damage(work));
	return 0;
}
