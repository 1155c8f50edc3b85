#include "os/pages.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "os/system.h"

enum { HUGE_PAGE = 2 << 20 };

#if CK_LINUX
static bool setting_has(const char *path, const char *wanted)
{
	char text[64] = "";
	FILE *file = fopen(path, "re");
	bool found = file && fgets(text, sizeof text, file) && strstr(text, wanted);
	if (file)
		fclose(file);
	return found;
}

void ck_pages_open(ck_pages *pages, uint64_t in_use)
{
	if (!setting_has("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "2097152") ||
	    setting_has("/sys/kernel/mm/transparent_hugepage/enabled", "[never]"))
		return;
	const uint64_t size = (in_use / HUGE_PAGE + 4) * HUGE_PAGE;
	char *mapping = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mapping == MAP_FAILED)
		return;
	pages->mapping = mapping;
	pages->ring = mapping + ck_padding((uintptr_t)mapping, HUGE_PAGE);
	pages->size = size;
	madvise(pages->ring, size, MADV_HUGEPAGE);
}

/* Linux's MADV_DONTNEED takes the pages away for certain. Should it fail, as for locked memory, the ring stays full. */
void ck_pages_drop(ck_pages *pages, uint64_t end)
{
	while (pages->dropped + HUGE_PAGE <= end &&
	       madvise(pages->ring + pages->dropped % pages->size, HUGE_PAGE, MADV_DONTNEED) == 0)
		pages->dropped += HUGE_PAGE;
}
#else
void ck_pages_open(ck_pages *pages, uint64_t in_use)
{
	(void)pages, (void)in_use;
}

void ck_pages_drop(ck_pages *pages, uint64_t end)
{
	(void)pages, (void)end;
}
#endif

void *ck_pages_take(ck_pages *pages, size_t size, uint64_t *end, void **ahead)
{
	*ahead = NULL;
	if (!pages->size || size > HUGE_PAGE)
		return NULL;
	uint64_t start = pages->taken + ck_padding(pages->taken, 64);
	if (start % pages->size + size > pages->size)
		start += ck_padding(start, pages->size);
	const uint64_t limit = pages->dropped + pages->size, next = start + size + ck_padding(start + size, HUGE_PAGE);
	if (start + size > limit)
		return NULL;
	if (next > pages->taken + ck_padding(pages->taken, HUGE_PAGE) && next < limit)
		*ahead = pages->ring + next % pages->size;
	*end = pages->taken = start + size;
	return pages->ring + start % pages->size;
}

void ck_pages_prepare(void *ahead)
{
#if CK_LINUX && defined MADV_POPULATE_WRITE
	madvise(ahead, HUGE_PAGE, MADV_POPULATE_WRITE);
#else
	(void)ahead;
#endif
}

void ck_pages_close(ck_pages *pages)
{
	if (pages->mapping)
		munmap(pages->mapping, pages->size + HUGE_PAGE);
}
