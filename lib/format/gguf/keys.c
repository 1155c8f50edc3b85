#include "format/gguf/gguf.h"

int ck_gguf_alignment(const ck_meta *meta, uint64_t *alignment, ck_error *err)
{
	ck_value value = ck_meta_get(meta, CK_GGUF_ALIGNMENT);
	*alignment = CK_GGUF_DEFAULT_ALIGNMENT;
	if (value.type != CK_VALUE_NONE && (!ck_value_uint(value, alignment) || !*alignment || *alignment > UINT32_MAX))
		return ck_fail(err, CK_GGUF_ALIGNMENT " is not a positive 32-bit integer");
	return 0;
}

void ck_gguf_drop_split_keys(ck_meta *meta)
{
	ck_meta_remove(meta, CK_GGUF_SPLIT_NO);
	ck_meta_remove(meta, CK_GGUF_SPLIT_COUNT);
	ck_meta_remove(meta, CK_GGUF_SPLIT_TENSORS);
}

bool ck_gguf_keeps_fp8(const ck_meta *meta)
{
	enum { LLAMA_FTYPE_MOSTLY_F8_E4M3 = 42 };
	uint64_t file_type;
	return ck_meta_get(meta, CK_GGUF_KEEP_FP8).type != CK_VALUE_NONE ||
	       (ck_value_uint(ck_meta_get(meta, "general.file_type"), &file_type) &&
	        file_type == LLAMA_FTYPE_MOSTLY_F8_E4M3);
}
