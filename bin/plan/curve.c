/* Estimated damage against size: plans at many sizes, and the stock recipes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "cli/report.h"
#include "plan.h"

enum { WIDTH = 64, HEIGHT = 18, MOST_RECIPES = 26, AXIS_LABEL = 9 };

typedef struct point {
	const char *recipe; /* NULL for a plan */
	uint64_t size;
	double damage;
	double planned; /* for a recipe: the damage of a plan of its size, or NAN if none is that small */
} point;

typedef struct curve {
	point points[MOST_RECIPES + WIDTH];
	size_t count;
} curve;

static double recipe_damage(const plan *work)
{
	double sum = 0;
	for (const weight *item = work->weights; item < work->weights + work->count; item++)
		for (size_t i = item->candidates; i < item->trial_count; i++)
			if (item->trials[i].dtype == recipe_result(work, item->index))
				sum += item->trials[i].damage;
	return sum;
}

static int compare_points(const void *left, const void *right)
{
	const point *a = left, *b = right;
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return strcmp(a->recipe ? a->recipe : "", b->recipe ? b->recipe : "");
}

static int trace(plan *work, curve *line, ck_error *err)
{
	uint64_t least = least_size(work), most = least;
	double last = INFINITY;
	for (size_t i = 0; i < MOST_RECIPES && stock_recipe_at(work, i); i++) {
		if (follow_recipe(work, stock_recipe_at(work, i), err) < 0)
			return -1;
		uint64_t size = recipe_size(work);
		if (size >= least && spend(work, size, err) < 0)
			return -1;
		line->points[line->count++] = (point){ stock_recipe_at(work, i)->name, size, recipe_damage(work),
			                               size >= least ? chosen_damage(work) : NAN };
		most = ck_max(most, size);
	}
	for (uint64_t step = 0; step < WIDTH; step++) {
		if (spend(work, least + (most - least) * step / (WIDTH - 1), err) < 0)
			return -1;
		if (chosen_damage(work) < last) {
			last = chosen_damage(work);
			line->points[line->count++] = (point){ NULL, chosen_size(work), last, last };
		}
	}
	qsort(line->points, line->count, sizeof *line->points, compare_points);
	return 0;
}

static void put_damages(ck_buffer *out, const point *at)
{
	ck_put_format(out, "\t%.3g", at->damage);
	if (isnan(at->planned))
		ck_put_text(out, "\t-\n");
	else
		ck_put_format(out, "\t%.3g\n", at->planned);
}

static void put_table(const plan *work, const curve *line, ck_buffer *out)
{
	for (const point *at = line->points; at < line->points + line->count; at++) {
		ck_put_format(out, "%s\t%" PRIu64 "\t%.3f", at->recipe ? at->recipe : "plan", at->size,
		              bits_per_weight(work, at->size));
		put_damages(out, at);
	}
}

/* Damage runs up a logarithmic axis. A plan is a dot, and a recipe a letter. */
static void put_plot(const curve *line, ck_buffer *out)
{
	const point *first = line->points, *end = first + line->count;
	double top = 1e-9, bottom = INFINITY;
	for (const point *at = first; at < end; at++) {
		top = fmax(top, at->damage);
		bottom = at->damage > 0 ? fmin(bottom, at->damage) : bottom;
	}
	bottom = fmin(bottom, top / 10);
	char grid[HEIGHT][WIDTH], letter = 'a';
	memset(grid, ' ', sizeof grid);
	for (const point *at = first; at < end; at++) {
		long row = lround(log(top / fmax(at->damage, bottom)) / log(top / bottom) * (HEIGHT - 1));
		double across = (double)(at->size - first->size) / (double)ck_max(end[-1].size - first->size, 1);
		char *cell = &grid[row][lround(across * (WIDTH - 1))];
		if (at->recipe)
			*cell = letter++;
		else if (*cell == ' ')
			*cell = '.';
	}
	ck_put_text(out, "estimated damage: dots are plans, and letters are recipes\n");
	for (int row = 0; row < HEIGHT; row++)
		ck_put_format(out, "%*.2g |%.*s\n", AXIS_LABEL - 1, top * pow(bottom / top, row / (HEIGHT - 1.0)),
		              WIDTH, grid[row]);
	memset(grid[0], '-', WIDTH);
	ck_put_format(out, "%*s+%.*s\n%*s%-*s%*s\n\n", AXIS_LABEL, "", WIDTH, grid[0], AXIS_LABEL + 1, "", WIDTH / 2,
	              cli_size_text(first->size).text, WIDTH / 2, cli_size_text(end[-1].size).text);
}

static void put_legend(const plan *work, const curve *line, ck_buffer *out)
{
	ck_buffer table = { 0 };
	char letter = 'a';
	ck_put_text(&table, " \trecipe\tsize\tbits\tdamage\tif planned\n");
	for (const point *at = line->points; at < line->points + line->count; at++) {
		if (!at->recipe)
			continue;
		ck_put_format(&table, "%c\t%s\t%s\t%.2f", letter++, at->recipe, cli_size_text(at->size).text,
		              bits_per_weight(work, at->size));
		put_damages(&table, at);
	}
	cli_put_aligned(out, &table, "llrrrr");
}

int put_curve(plan *work, bool as_plot, ck_buffer *out, ck_error *err)
{
	curve line = { 0 };
	if (trace(work, &line, err) < 0)
		return -1;
	if (as_plot) {
		put_plot(&line, out);
		put_legend(work, &line, out);
	} else {
		put_table(work, &line, out);
	}
	return 0;
}
