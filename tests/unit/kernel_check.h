/* What the kernels' tests share. */
#ifndef CK_TESTS_KERNEL_CHECK_H
#define CK_TESTS_KERNEL_CHECK_H

#include "check.h"
#include "kernel/kernels.h"

/* The next instruction set that this CPU has, or CK_ISA_COUNT. */
static inline ck_isa next_isa(ck_isa isa)
{
	do
		isa++;
	while (isa < CK_ISA_COUNT && !ck_isa_available(isa));
	return isa;
}

static inline const ck_kernels *kernels_for(ck_isa isa)
{
	static ck_kernels tables[CK_ISA_COUNT];
	if (!tables[isa].peak)
		ck_kernels_build(&tables[isa], isa);
	return &tables[isa];
}

static inline void read_fixture(void *out, size_t size, const char *folder, const char *stem, const char *suffix)
{
	char path[100];
	snprintf(path, sizeof path, "tests/fixtures/%s/%s.%s", folder, stem, suffix);
	FILE *file = fopen(path, "rb");
	EXPECT_THAT(file && fread(out, 1, size, file) == size && fgetc(file) == EOF, "%s: not %zu bytes", path, size);
	if (file)
		fclose(file);
}

/* A copy that starts `skew` bytes off alignment, and ends where the sanitizers are watching. */
static inline uint8_t *skewed_copy(const void *data, size_t size, size_t skew)
{
	uint8_t *room = malloc(skew + size);
	if (!room)
		abort();
	memcpy(room + skew, data, size);
	return room;
}

#endif
