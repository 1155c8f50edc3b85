#include "blob/scanner.h"

#include "base/bytes.h"

/* Small at first, as most headers are; larger while reading goes straight on. */
enum { FIRST_WINDOW = 4 << 10, LARGEST_WINDOW = 128 << 10 };

static int refill(ck_scanner *scanner, uint64_t size, ck_error *err)
{
	ck_buffer *window = &scanner->window;
	uint64_t end = scanner->window_offset + window->size;
	bool continues = window->data && scanner->offset >= scanner->window_offset && scanner->offset <= end;
	uint64_t ahead = continues ? ck_min(ck_max(2 * window->size, FIRST_WINDOW), LARGEST_WINDOW) : FIRST_WINDOW;
	size_t kept = continues ? end - scanner->offset : 0;
	if (kept)
		memmove(window->data, window->data + window->size - kept, kept);
	window->size = kept;
	scanner->window_offset = scanner->offset;
	size_t fresh = ck_min(ck_max(size, ahead), ck_scan_left(scanner)) - kept;
	void *at = ck_put_zeros(window, fresh);
	if (at && ck_blob_read(scanner->blob, scanner->offset + kept, fresh, at, NULL, err) == 0)
		return 0;
	window->size = 0;
	return at ? -1 : ck_fail_memory(err);
}

const uint8_t *ck_scan(ck_scanner *scanner, uint64_t size, ck_error *err)
{
	bool held = scanner->window.data && scanner->offset >= scanner->window_offset &&
	            ck_fits(scanner->offset - scanner->window_offset, size, scanner->window.size);
	if (!held &&
	    (ck_blob_check_range(scanner->blob, scanner->offset, size, err) < 0 || refill(scanner, size, err) < 0))
		return NULL;
	scanner->offset += size;
	return (const uint8_t *)scanner->window.data + (scanner->offset - size - scanner->window_offset);
}

int ck_scan_uint(ck_scanner *scanner, size_t size, uint64_t *value, ck_error *err)
{
	const uint8_t *at = ck_scan(scanner, size, err);
	*value = at ? ck_load(at, size) : 0;
	return at ? 0 : -1;
}

int ck_scan_skip(ck_scanner *scanner, uint64_t size, ck_error *err)
{
	if (ck_blob_check_range(scanner->blob, scanner->offset, size, err) < 0)
		return -1;
	scanner->offset += size;
	return 0;
}

void ck_scanner_free(ck_scanner *scanner)
{
	ck_buffer_free(&scanner->window);
}
