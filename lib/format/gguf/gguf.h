/* GGUF, all little-endian:
 *
 *     "GGUF", u32 version, u64 tensors, u64 keys
 *     per key:    string, u32 type, value           (a string is a u64 length and its bytes)
 *     per tensor: string, u32 rank, u64 dimensions (innermost first), u32 dtype, u64 offset
 *     the data, from which offsets count; it and each tensor start at a multiple of the alignment */
#ifndef CK_FORMAT_GGUF_GGUF_H
#define CK_FORMAT_GGUF_GGUF_H

#include "tensor/meta.h"

#define CK_GGUF_MAGIC "GGUF"
#define CK_GGUF_ALIGNMENT "general.alignment"
/* In each file of a split model: its place from 0, the number of files, and the tensors in all of them. */
#define CK_GGUF_SPLIT_NO "split.no"
#define CK_GGUF_SPLIT_COUNT "split.count"
#define CK_GGUF_SPLIT_TENSORS "split.tensors.count"
/* Set by the reader on a model that came with FP8 and does not say so itself. No GGUF is written with it. */
#define CK_GGUF_KEEP_FP8 "ck.gguf.keep_fp8"

enum { CK_GGUF_VERSION = 3, CK_GGUF_DEFAULT_ALIGNMENT = 32, CK_GGUF_MAX_FILES = UINT16_MAX };

/* The alignment that `meta` asks for, or the default. */
int ck_gguf_alignment(const ck_meta *meta, uint64_t *alignment, ck_error *err) CK_MUST_USE;
void ck_gguf_drop_split_keys(ck_meta *meta);
/* Whether f8_e4m3 is written as itself. Only recent builds of ggml load that type, so it is widened unless the
 * metadata shows that the model is meant for them. */
bool ck_gguf_keeps_fp8(const ck_meta *meta);

#endif
