#include "base/text.h"
#include "list.h"

typedef struct total {
	uint64_t tensors, parameters, bytes;
} total;

/* CK_NO_DTYPE takes all. */
static total total_of(const ck_model *model, ck_dtype dtype)
{
	total sum = { 0 };
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		if (dtype != CK_NO_DTYPE && dtype != ck_tensor_dtype(tensor))
			continue;
		sum.tensors++;
		sum.parameters += ck_tensor_elements(tensor);
		sum.bytes += ck_tensor_bytes(tensor);
	}
	return sum;
}

static void put_grouped(ck_buffer *out, uint64_t number)
{
	if (number >= 1000)
		put_grouped(out, number / 1000);
	ck_put_format(out, number >= 1000 ? ",%03d" : "\t%d", (int)(number % 1000));
}

static void put_total(ck_buffer *out, const char *label, total sum)
{
	ck_put_text(out, label);
	put_grouped(out, sum.tensors);
	put_grouped(out, sum.parameters);
	ck_put_format(out, "\t%s\t", cli_size_text(sum.bytes).text);
	if (sum.parameters)
		ck_put_format(out, "%.2f\n", 8 * (double)sum.bytes / (double)sum.parameters);
	else
		ck_put_text(out, "-\n");
}

void list_totals(ck_buffer *out, const ck_model *model)
{
	ck_buffer table = { 0 };
	ck_put_text(&table, "\nDTYPE\tTENSORS\tPARAMETERS\tSIZE\tBITS/WEIGHT\n");
	for (size_t i = 0; ck_dtype_at(i) != CK_NO_DTYPE; i++) {
		total sum = total_of(model, ck_dtype_at(i));
		if (sum.tensors)
			put_total(&table, ck_dtype_name(ck_dtype_at(i)), sum);
	}
	put_total(&table, "total", total_of(model, CK_NO_DTYPE));
	cli_put_aligned(out, &table, "lrrrr");
	size_t absent = cli_count_absent(model);
	if (absent)
		ck_put_format(out, "\n%zu tensor%s listed without data\n", absent, ck_plural(absent));
}
