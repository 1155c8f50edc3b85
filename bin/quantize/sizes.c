#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "quantize.h"

static double mebibytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

/* In llama-quantize's words, which scripts search for. */
static void print_total(FILE *out, const char *which, uint64_t bytes, uint64_t elements)
{
	fprintf(out, "%s size  = %8.2f MiB (%.2f BPW)\n", which, mebibytes(bytes),
	        elements ? 8 * (double)bytes / (double)elements : 0);
}

void print_sizes(const casting *job, FILE *out)
{
	uint64_t before = 0, after = 0, elements = 0;
	bool needs_imatrix = false;
	ck_buffer name = { 0 };
	for (size_t at = 0; at < job->count; at++) {
		size_t i = job->order[at];
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		ck_dtype from = ck_tensor_dtype(tensor);
		name.size = 0;
		ck_put_printable(&name, ck_tensor_name(tensor), strlen(ck_tensor_name(tensor)));
		fprintf(out, "%-36s %7s %8.2f MiB -> %7s %8.2f MiB\n", ck_buffer_text(&name), ck_dtype_name(from),
		        mebibytes(ck_tensor_bytes(tensor)), ck_dtype_name(job->types[i] == KEEP ? from : job->types[i]),
		        mebibytes(casting_bytes(job, i)));
		before += ck_tensor_bytes(tensor);
		after += casting_bytes(job, i);
		elements += ck_tensor_elements(tensor);
		needs_imatrix |= job->needs_entry[i];
	}
	ck_buffer_free(&name);
	print_total(out, "model", before, elements);
	print_total(out, "quant", after, elements);
	if (needs_imatrix && !imatrix_count(job->importance))
		cli_warn("the real run will need --imatrix");
}
