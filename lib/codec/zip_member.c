/* The contents of a zip archive's members. */
#include <inttypes.h>

#include "base/bytes.h"
#include "codec/inflate.h"
#include "codec/zip.h"
#include "codec/zip_layout.h"

enum { COMPARED_NAME_BYTES = 226 };

static int check_readable(const ck_zip_member *member, ck_error *err)
{
	static const char methods[][10] = { [9] = "deflate64", [12] = "bzip2", [14] = "LZMA" };
	if (member->repeated)
		return ck_fail(err, "the archive has more than one member of this name");
	if (member->flags & ZIP_FLAG_ENCRYPTED)
		return ck_fail(err, "it is encrypted");
	if (member->method != ZIP_STORED && member->method != ZIP_DEFLATED)
		return ck_fail(err, "it is compressed with %s (method %d), and ck reads only deflate: zip it again",
		               member->method < CK_COUNT(methods) && *methods[member->method] ? methods[member->method]
		                                                                              : "another method",
		               member->method);
	if (member->method == ZIP_STORED && member->size != member->packed_size)
		return ck_fail(err, "damaged: it is stored, but has two sizes, %" PRIu64 " and %" PRIu64, member->size,
		               member->packed_size);
	return 0;
}

/* Only the local header tells where the data starts, as its extra field need not be the directory's. */
static int find_data(const ck_zip *zip, const ck_zip_member *member, uint64_t *offset, ck_error *err)
{
	uint8_t header[ZIP_LOCAL_BYTES + COMPARED_NAME_BYTES];
	size_t compared = ck_min(member->name_size, COMPARED_NAME_BYTES);
	if (check_readable(member, err) < 0 ||
	    ck_blob_read(zip->file, member->header_offset, ZIP_LOCAL_BYTES + compared, header, NULL, err) < 0)
		return -1;
	if (ck_load32(header) != ZIP_LOCAL_MAGIC || ck_load16(header + 26) != member->name_size ||
	    memcmp(header + ZIP_LOCAL_BYTES, member->name, compared) != 0)
		return ck_fail(err, "damaged: its header is not at offset %" PRIu64 ", where the directory puts it",
		               member->header_offset);
	*offset = member->header_offset + ZIP_LOCAL_BYTES + member->name_size + ck_load16(header + 28);
	return 0;
}

void ck_zip_prefetch_headers(const ck_zip *zip, size_t extra)
{
	for (size_t i = 0; i < zip->count; i++)
		ck_blob_prefetch(zip->file, zip->members[i].header_offset,
		                 ZIP_LOCAL_BYTES + zip->members[i].name_size + extra);
}

static ck_blob *unchecked_contents(const ck_zip *zip, const ck_zip_member *member, ck_scope *scope, ck_error *err)
{
	uint64_t offset = 0;
	if (find_data(zip, member, &offset, err) < 0)
		return NULL;
	ck_blob *packed = ck_blob_slice(scope, zip->file, offset, member->packed_size, err);
	return member->method == ZIP_STORED ? packed : ck_blob_inflated(scope, packed, member->size, err);
}

static bool has_crc(const ck_zip *zip, const ck_zip_member *member)
{
	return member->crc || !zip->crc_optional;
}

ck_blob *ck_zip_blob_after(const ck_zip *zip, const ck_zip_member *member, const void *start, size_t start_size,
                           bool verify, ck_scope *scope, const char *file_name, ck_error *err)
{
	bool deflated = member->method == ZIP_DEFLATED;
	ck_blob *blob = unchecked_contents(zip, member, scope, err);
	if (deflated)
		blob = ck_blob_forward(scope, blob, err);
	if (start_size)
		blob = ck_blob_slice(scope, blob, start_size, member->size - start_size, err);
	if (blob && (verify || deflated) && has_crc(zip, member)) {
		/* A CRC is linear, so the contribution of the bytes already read can be removed from it. */
		uint32_t share =
			start_size ? ck_crc_join(CK_CRC32, ck_crc(CK_CRC32, 0, start, start_size), 0, blob->size) : 0;
		ck_error label;
		ck_error_set(&label, CK_ERROR_FAILED, "%s: member '%s'", file_name ? file_name : "", member->name);
		blob = ck_blob_checked(scope, blob, CK_CRC32, member->crc ^ share, file_name ? label.message : NULL,
		                       err);
	}
	if (!blob)
		ck_context(err, "member '%s'", member->name);
	return blob;
}

ck_blob *ck_zip_blob(const ck_zip *zip, const ck_zip_member *member, bool verify, ck_scope *scope,
                     const char *file_name, ck_error *err)
{
	return ck_zip_blob_after(zip, member, NULL, 0, verify, scope, file_name, err);
}

/* A stored member needs no blob, which matters when there are very many. */
static int read_start(const ck_zip *zip, const ck_zip_member *member, size_t size, ck_scope *scope, ck_buffer *out,
                      ck_error *err)
{
	uint64_t offset = 0;
	ck_blob *blob = member->method == ZIP_STORED ? zip->file : unchecked_contents(zip, member, scope, err);
	if (!blob || (member->method == ZIP_STORED && find_data(zip, member, &offset, err) < 0) ||
	    ck_blob_check_range(blob, offset, size, err) < 0)
		return -1;
	void *data = ck_put_zeros(out, size);
	if (!data)
		return ck_fail_memory(err);
	if (ck_blob_read(blob, offset, size, data, NULL, err) < 0)
		return -1;
	if (size == member->size && has_crc(zip, member) && ck_crc(CK_CRC32, 0, data, size) != member->crc)
		return ck_fail(err, "bad CRC: the data is corrupt");
	return 0;
}

int ck_zip_read(const ck_zip *zip, const ck_zip_member *member, size_t size, ck_buffer *out, ck_error *err)
{
	ck_scope scope = { 0 };
	int status = read_start(zip, member, ck_min(size, member->size), &scope, out, err);
	ck_scope_free(&scope);
	return status < 0 ? ck_context(err, "member '%s'", member->name) : 0;
}
