/* The older importance matrix format. Whatever it accepts must be fit for a quantizer. */
#include "llama/cast/imatrix.h"

#include <math.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	imatrix matrix = { 0 };
	ck_error err;
	if (imatrix_parse_dat(&matrix, data, size, &err) == 0) {
		const imatrix_entry *entries = (const imatrix_entry *)matrix.entries.data;
		for (size_t i = 0; i < matrix.names.count; i++)
			for (uint64_t j = 0; j < entries[i].count; j++)
				if (!isfinite(entries[i].values[j]) || entries[i].values[j] < 0)
					abort();
	}
	imatrix_free(&matrix);
	return 0;
}
