#include <inttypes.h>
#include <math.h>

#include "base/bytes.h"
#include "list.h"

static const char *const stats[] = { "min",  "max",        "mean",      "std",       "zeros",
	                             "nans", "infinities", "bin_start", "bin_width", "histogram" };
enum { STATS_BEFORE_HISTOGRAM = 7, TERMINAL_DIGITS = 4 };

typedef struct listing {
	ck_buffer *out;
	const ck_model *model;
	list_style style;
	bool with_stats, unicode;
	size_t listed;
	const char **names; /* from list_fold, or NULL */
} listing;

static double count_in(ck_value item)
{
	double count;
	return ck_value_float(item, &count) ? count : 0;
}

/* Only an empty bin is blank, so that a lone outlier shows. */
static void put_sparkline(ck_buffer *out, ck_value histogram, bool unicode)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char marks[] = " .:-=+*#@";
	const size_t levels = CK_COUNT(blocks) - 1;
	double tallest = 1;
	for (ck_value bin = { 0 }; ck_value_next(histogram, &bin);)
		tallest = fmax(tallest, count_in(bin));
	for (ck_value bin = { 0 }; ck_value_next(histogram, &bin);) {
		size_t level = (size_t)ceil(count_in(bin) / tallest * (double)levels);
		if (unicode)
			ck_put_text(out, blocks[level]);
		else
			ck_put(out, &marks[level], 1);
	}
}

static void put_row(const listing *list, const ck_tensor *tensor, const ck_meta *figures)
{
	ck_buffer *out = list->out;
	const bool terminal = list->style == LIST_TERMINAL;
	const char *name = list->names ? list->names[list->listed] : ck_tensor_name(tensor);
	if (!name)
		return;
	cli_put_name(out, name);
	ck_put_format(out, "\t%s\t", ck_dtype_name(ck_tensor_dtype(tensor)));
	cli_put_shape(out, tensor);
	if (terminal)
		ck_put_format(out, "\t%s", cli_size_text(ck_tensor_bytes(tensor)).text);
	else
		ck_put_format(out, "\t%" PRIu64, ck_tensor_bytes(tensor));
	if (list->with_stats)
		cli_put_figures(out, figures, stats, terminal ? STATS_BEFORE_HISTOGRAM : CK_COUNT(stats),
		                terminal ? TERMINAL_DIGITS : 0);
	if (figures && terminal) {
		ck_put_text(out, "\t");
		put_sparkline(out, ck_meta_get(figures, "histogram"), list->unicode);
	}
	ck_put_text(out, "\n");
}

static void put_object(const listing *list, const ck_tensor *tensor, const ck_meta *figures)
{
	ck_buffer *out = list->out;
	ck_put_text(out, list->listed ? ",\n  {\"name\": " : "\n  {\"name\": ");
	cli_put_json_name(out, ck_tensor_name(tensor));
	ck_put_text(out, ", ");
	cli_put_json_layout(out, tensor);
	ck_put_format(out, ", \"bytes\": %" PRIu64, ck_tensor_bytes(tensor));
	if (list->with_stats) {
		ck_put_text(out, ", \"stats\": {");
		cli_put_json_figures(out, figures, stats, CK_COUNT(stats));
		ck_put_text(out, "}");
	}
	ck_put_text(out, "}");
}

static void put_until(listing *list, size_t end, const ck_meta *figures)
{
	for (; list->listed < end; list->listed++)
		(list->style == LIST_JSON ? put_object : put_row)(list, ck_model_tensor(list->model, list->listed),
		                                                  figures);
}

static int take_stats(void *context, size_t index, const ck_meta *figures, ck_error *err)
{
	listing *list = context;
	put_until(list, index, NULL); /* those without their data */
	put_until(list, index + 1, figures);
	return ck_buffer_check(list->out, err);
}

int list_tensors(ck_buffer *out, ck_model *model, list_style style, bool with_stats, bool folded, ck_error *err)
{
	const bool terminal = style == LIST_TERMINAL;
	ck_buffer table = { 0 };
	listing list = { terminal ? &table : out, model, style, with_stats, terminal && cli_shows_unicode(), 0, NULL };
	ck_arena arena = { 0 };
	if (folded && !(list.names = list_fold(&arena, model, err))) {
		ck_arena_free(&arena);
		return -1;
	}
	if (terminal)
		ck_put_format(&table, "NAME\tDTYPE\tSHAPE\tSIZE%s\n",
		              with_stats ? "\tMIN\tMAX\tMEAN\tSTD\tZEROS\tNAN\tINF\tHISTOGRAM" : "");
	int status = with_stats ? ck_model_stats(model, take_stats, &list, err) : 0;
	put_until(&list, ck_model_count(model), NULL);
	if (terminal) {
		cli_put_aligned(out, &table, "lllrrrrrrrrl");
		list_totals(out, model);
	}
	ck_arena_free(&arena);
	return status;
}
