/* Setting a key as llama-quantize does: it goes last, even if it was there. */
#ifndef CK_CAST_KEYS_H
#define CK_CAST_KEYS_H

#include "ck/ck.h"

CK_MUST_USE static inline int append_u32(ck_meta *meta, const char *key, uint64_t number, ck_error *err)
{
	ck_meta_remove(meta, key);
	return ck_meta_set_uint(meta, key, CK_VALUE_U32, number, err);
}

#endif
