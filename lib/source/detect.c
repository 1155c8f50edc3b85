/* Content decides the format, never the name. */
#include "source/detect.h"

#include <inttypes.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "format/formats.h"

/* Formats with the most distinctive signatures come first. A safetensors file starts with a length, which can look like
 * a pickle or a protobuf. */
static const ck_format *const formats[] = {
	&ck_format_stream,         &ck_format_gguf,   &ck_format_fdl,  &ck_format_npy,           &ck_format_keras,
	&ck_format_pytorch_zip,    &ck_format_npz,    &ck_format_hdf5, &ck_format_tensor_bundle, &ck_format_safetensors,
	&ck_format_pytorch_legacy, &ck_format_pickle, &ck_format_onnx,
};

const ck_format *ck_format_at(size_t index)
{
	return index < CK_COUNT(formats) ? formats[index] : NULL;
}

#define MAGIC(text) text, sizeof(text) - 1
#define OLD_GGML(name) "is in the old " name " format, which GGUF replaced; convert the original model again"
#define NOT_READ(what) "is " what ", a format that ck does not read"

static const struct lookalike {
	size_t offset;
	const char *magic;
	size_t size;
	const char *message;
} lookalikes[] = {
	{ 0, MAGIC(CK_LFS_POINTER_START), CK_LFS_POINTER_MESSAGE },
	{ 0, MAGIC("\x1f\x8b\x08"), "is compressed with gzip; unpack it, or pipe it through 'gzip -dc'" },
	{ 0, MAGIC("\3757zXZ\0"), "is compressed with xz; unpack it, or pipe it through 'xz -dc'" },
	{ 0, MAGIC("\x28\xb5\x2f\xfd"), "is compressed with zstd; unpack it, or pipe it through 'zstd -dc'" },
	{ 4, MAGIC("1AY&SY"), "is compressed with bzip2; unpack it, or pipe it through 'bzip2 -dc'" },
	{ 257, MAGIC("ustar"), "is a tar archive; unpack it first" },
	{ 0, MAGIC("7z\xbc\xaf\x27\x1c"), "is a 7-Zip archive; unpack it first" },
	{ 0, MAGIC("Rar!\x1a\x07"), "is a RAR archive; unpack it first" },
	{ 0, MAGIC("PK\3\4"), "is a zip archive, but not a checkpoint; unpack it first" },
	{ 0, MAGIC("lmgg"), OLD_GGML("GGML") },
	{ 0, MAGIC("fmgg"), OLD_GGML("GGMF") },
	{ 0, MAGIC("tjgg"), OLD_GGML("GGJT") },
	{ 0, MAGIC("algg"), OLD_GGML("GGLA") },
	{ 4, MAGIC("TFL3"), NOT_READ("a TensorFlow Lite model") },
	{ 4, MAGIC("ORTM"), NOT_READ("an ONNX Runtime .ort model") },
	{ 4, MAGIC("ET12"), NOT_READ("an ExecuTorch program") },
};

static bool all_zeros(const ck_probe *probe)
{
	return probe->head[0] == 0 && memcmp(probe->head, probe->head + 1, probe->size - 1) == 0;
}

static bool is_text(const ck_probe *probe)
{
	const char *text = (const char *)probe->head;
	for (size_t at = 0, length; at < probe->size; at += length) {
		uint32_t code;
		length = ck_utf8_decode(text + at, probe->size - at, &code);
		if (!length)
			return at + 4 > CK_PROBE_BYTES; /* the probe may end within a character */
		if (code < ' ' && (code < '\t' || code > '\r'))
			return false;
	}
	return true;
}

/* A text file in place of a checkpoint is usually a server's error page, so the message quotes its first words. */
static int explain_text(const ck_probe *probe, ck_error *err)
{
	enum { SHOWN = 80 };
	char copy[CK_PROBE_BYTES + 1] = { 0 };
	memcpy(copy, probe->head, ck_min(probe->size, CK_PROBE_BYTES));
	const char *text = copy + (ck_starts_with(copy, "\xef\xbb\xbf") ? 3 : 0);
	text += strspn(text, " \t\r\n");
	if (*text == '<' &&
	    (strcasestr(text, "<html") || strcasestr(text, "<!doctype html") || strcasestr(text, "<body")))
		return ck_fail(err,
		               "is an HTML page, not a checkpoint (a failed download, or a link to the file's page?)");
	if (ck_starts_with(text, "<?xml"))
		return ck_fail(err, "is XML, not a checkpoint (a server's error in place of the download?)");
	int shown = (int)ck_min(strcspn(text, "\r\n"), SHOWN);
	return ck_fail(err, "is %s, not a checkpoint in any known format; it starts '%.*s'",
	               *text == '{' ? "JSON" : "plain text", shown, text);
}

static int explain(const ck_probe *probe, ck_error *err)
{
	if (!probe->size)
		return ck_fail(err, "is empty");
	for (const struct lookalike *other = lookalikes; other < lookalikes + CK_COUNT(lookalikes); other++) {
		if (ck_fits(other->offset, other->size, probe->size) &&
		    memcmp(probe->head + other->offset, other->magic, other->size) == 0)
			return ck_fail(err, "%s", other->message);
	}
	const char *name = probe->path ? probe->path : "", *shard = strstr(name, ".data-0");
	if (shard && !strchr(shard, '/'))
		return ck_fail(err, "holds only the bytes of a TensorFlow checkpoint; give %.*s.index",
		               (int)(shard - name), name);
	if (ck_ends_with(name, ".onnx_data") || ck_ends_with(name, ".onnx.data"))
		return ck_fail(err, "holds only the bytes of an ONNX model; give %.*s",
		               (int)(strlen(name) - strlen("_data")), name);
	if (probe->size > 8 && all_zeros(probe))
		return ck_fail(err, "starts with %zu zero bytes, like an unfinished download or copy", probe->size);
	if (is_text(probe))
		return explain_text(probe, err);
	if (probe->size <= 8)
		return ck_fail(err, "has only %zu byte%s, too short for any format (truncated?)", probe->size,
		               ck_plural(probe->size));
	return ck_fail(err, "unrecognised format; it starts with the bytes %016" PRIx64,
	               (uint64_t)__builtin_bswap64(ck_load64(probe->head)));
}

const ck_format *ck_detect(const ck_probe *probe, ck_error *err)
{
	const bool is_safetensors = probe->size > 10 && memcmp(probe->head + 8, "{\"", 2) == 0 &&
	                            ck_load64(probe->head) < probe->file->size &&
	                            ck_format_safetensors.recognises(probe);
	const ck_format *format;
	for (size_t i = 0; probe->size && (format = ck_format_at(i)); i++) {
		/* These two look all over the file, which for a remote shard would take some twenty requests. */
		if (is_safetensors && (format == &ck_format_hdf5 || format == &ck_format_tensor_bundle))
			continue;
		if (format->recognises(probe))
			return format;
	}
	explain(probe, err);
	return NULL;
}

const ck_format *ck_detect_file(const char *path, ck_error *err)
{
	ck_scope scope = { 0 };
	uint8_t head[CK_PROBE_BYTES];
	const ck_format *format = NULL;
	ck_probe probe = { .head = head, .file = ck_blob_open(&scope, path, err) };
	if (probe.file) {
		probe.size = ck_min(probe.file->size, sizeof head);
		if (ck_blob_read(probe.file, 0, probe.size, head, NULL, err) == 0)
			format = ck_detect(&probe, err);
		if (!format)
			ck_error_prefix(err, "%s", path);
	}
	ck_scope_free(&scope);
	return format;
}
