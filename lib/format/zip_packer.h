/* What the writers of .pt and .npz share: each tensor goes in a zip member, and there is no place for metadata. */
#ifndef CK_FORMAT_ZIP_PACKER_H
#define CK_FORMAT_ZIP_PACKER_H

#include "codec/zip_writer.h"
#include "format/packer.h"

typedef struct ck_zip_packer {
	ck_zip_writer zip;
	ck_buffer text; /* for the writer's own use */
	uint32_t header_crc;
} ck_zip_packer;

/* Refuses names that Python cannot decode, and notes the metadata that is lost. */
int ck_zip_packer_arrange(ck_packer *packer, ck_error *err) CK_MUST_USE;
/* Sets `state` to a ck_zip_packer. */
int ck_zip_packer_begin(ck_packer *packer, ck_error *err) CK_MUST_USE;
/* Starts the tensor's member with `header`, which may be empty. */
int ck_zip_packer_begin_tensor(ck_packer *packer, size_t index, const char *name, const void *header,
                               size_t header_size, ck_error *err) CK_MUST_USE;
int ck_zip_packer_end_tensor(ck_packer *packer, size_t index, ck_error *err) CK_MUST_USE;
int ck_zip_packer_end(ck_packer *packer, ck_error *err) CK_MUST_USE;

#endif
