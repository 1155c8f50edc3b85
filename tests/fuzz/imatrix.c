/* The older importance matrix format. Whatever it accepts must be fit for a quantizer. */
#include "llama/cast/imatrix.h"

#include <math.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	imatrix matrix = { 0 };
	ck_error err;
	/* An input of even size is two files, to merge. */
	size_t split = size % 2 ? size : size / 2;
	if (imatrix_parse_dat(&matrix, data, split, &err) == 0 &&
	    (split == size || imatrix_parse_dat(&matrix, data + split, size - split, &err) == 0)) {
		imatrix_average(&matrix);
		const imatrix_entry *entries = imatrix_entries(&matrix);
		for (size_t i = 0; i < matrix.names.count; i++)
			for (uint64_t j = 0; j < entries[i].count; j++)
				if (!isfinite(entries[i].values[j]) || entries[i].values[j] < 0)
					abort();
	}
	imatrix_free(&matrix);
	return 0;
}
