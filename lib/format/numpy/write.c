/* Writes an .npz file of stored members, as np.savez does. */
#include <string.h>

#include "base/text.h"
#include "format/formats.h"
#include "format/numpy/header.h"
#include "format/zip_packer.h"

static const char suffix[] = ".npy";

static int check_name(const ck_manifest *manifest, const char *name, ck_error *err)
{
	size_t size = strlen(name);
	if (size + strlen(suffix) > CK_ZIP_MAX_NAME_BYTES)
		return ck_fail(err, "the name is too long for a zip archive");
	if (ck_starts_with(name, "../") || strstr(name, "/../"))
		return ck_fail(err, "the name would lead outside the folder that the archive is unpacked in");
	/* np.load takes "a.npy" to mean the member of that name, which is the array "a". */
	if (ck_ends_with(name, suffix) && ck_map_get(&manifest->names, name, size - strlen(suffix), NULL))
		return ck_fail(err, "NumPy could not tell it from the tensor of the same name without %s", suffix);
	return 0;
}

static int arrange(ck_packer *packer, ck_error *err)
{
	const ck_manifest *manifest = packer->manifest;
	for (size_t i = 0; i < manifest->count; i++)
		if (check_name(manifest, manifest->tensors[i]->name, err) < 0)
			return ck_context(err, "tensor '%s' needs ck-rename", manifest->tensors[i]->name);
	return ck_zip_packer_arrange(packer, err);
}

static int begin_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	const ck_tensor *tensor = packer->manifest->tensors[index];
	ck_buffer *text = &((ck_zip_packer *)packer->state)->text;
	text->size = 0;
	npy_put_header(text, tensor);
	size_t header_size = text->size;
	ck_put_format(text, "%s%s", tensor->name, suffix);
	if (ck_buffer_check(text, err) < 0)
		return -1;
	return ck_zip_packer_begin_tensor(packer, index, ck_buffer_text(text) + header_size, text->data, header_size,
	                                  err);
}

const ck_writer ck_writer_npz = {
	.name = "npz",
	.title = "npz",
	.holds = npy_holds,
	.arrange = arrange,
	.begin = ck_zip_packer_begin,
	.begin_tensor = begin_tensor,
	.end_tensor = ck_zip_packer_end_tensor,
	.end = ck_zip_packer_end,
};
