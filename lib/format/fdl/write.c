#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "format/fdl/fdl.h"
#include "format/formats.h"

static bool holds(ck_dtype dtype)
{
	return dtype == CK_F32;
}

static int check_shape(const ck_tensor *tensor, ck_error *err)
{
	for (size_t axis = 0; axis < tensor->rank; axis++) {
		if (tensor->shape[axis] > UINT32_MAX)
			return ck_fail(err, "tensor '%s': a dimension of %" PRIu64 " exceeds fdl's 32 bits",
			               tensor->name, tensor->shape[axis]);
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(ck_tensor *const *)a)->name, (*(ck_tensor *const *)b)->name);
}

static int arrange(ck_packer *packer, ck_error *err)
{
	ck_manifest *manifest = packer->manifest;
	if (ck_packer_require_utf8(packer, "fdl", err) < 0)
		return -1;
	for (size_t i = 0; i < manifest->count; i++) {
		if (check_shape(manifest->tensors[i], err) < 0)
			return -1;
	}
	if (manifest->count)
		qsort((void *)manifest->tensors, manifest->count, sizeof *manifest->tensors, compare_names);
	manifest->indexed = false;
	ck_packer_note_lost_metadata(packer);
	return 0;
}

static int begin(ck_packer *packer, ck_error *err)
{
	const ck_manifest *manifest = packer->manifest;
	uint32_t header[] = { FDL_MAGIC, FDL_VERSION, (uint32_t)manifest->count };
	uint64_t size = sizeof header;
	for (size_t i = 0; i < manifest->count; i++) {
		const ck_tensor *tensor = manifest->tensors[i];
		size += FDL_FIELD * (2 + tensor->rank) + strlen(tensor->name) + tensor->bytes;
	}
	return ck_sink_reserve(packer->sink, size, err) < 0 ? -1
	                                                    : ck_sink_write(packer->sink, header, sizeof header, err);
}

static int begin_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	const ck_tensor *tensor = packer->manifest->tensors[index];
	uint32_t name_size = (uint32_t)strlen(tensor->name), shape[1 + CK_MAX_RANK] = { (uint32_t)tensor->rank };
	for (size_t axis = 0; axis < tensor->rank; axis++)
		shape[1 + axis] = (uint32_t)tensor->shape[axis];
	if (ck_sink_write(packer->sink, &name_size, FDL_FIELD, err) < 0 ||
	    ck_sink_write(packer->sink, tensor->name, name_size, err) < 0)
		return -1;
	return ck_sink_write(packer->sink, shape, FDL_FIELD * (1 + tensor->rank), err);
}

const ck_writer ck_writer_fdl = {
	.name = "fdl",
	.title = "fdl",
	.holds = holds,
	.arrange = arrange,
	.begin = begin,
	.begin_tensor = begin_tensor,
};
