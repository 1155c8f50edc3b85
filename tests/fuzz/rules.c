/* ck-cast's rule files and ck-quantize's pattern files. The index of names must find what trying each name does. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"
#include "cli/cli.h"
#include "llama/cast/name_index.h"
#include "os/io.h"
#include "quantize/quantize.h"

static void check_index(const rule_list *list, ck_arena *arena)
{
	static const char *const names[] = { "a", "ab", "a.b", "b.a", "[a]", "a*", "a\\b", "blk.0.w", "blk.10.w" };
	ck_error err;
	ck_model *model = ck_model_new(&err);
	for (size_t i = 0; i < CK_COUNT(names); i++)
		if (ck_model_add(model, names[i], ck_op_borrow(model, CK_F32, 0, NULL, NULL, &err), &err) < 0)
			abort();
	name_index index;
	if (name_index_build(&index, model, arena, &err) < 0)
		abort();
	for (size_t at = 0; at < rules_count(list); at++) {
		size_t matches = 0;
		for (size_t i = 0; i < CK_COUNT(names); i++)
			matches += cli_matches(rules_at(list, at)->glob, names[i]);
		if (name_index_search(&index, rules_at(list, at)->glob) != matches)
			abort();
	}
	ck_model_close(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_error err;
	char path[32];
	int fd = memfd_create("rules", 0);
	if (fd < 0 || ck_write_all(fd, 0, data, size, &err) < 0)
		abort();
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	rule_list list = { 0 };
	if (rules_read(&list, path, &err) == 0)
		check_index(&list, &list.arena);
	rules_free(&list);
	type_flags flags = { 0 };
	if (add_pattern_file(&flags, path, &err) < 0 && !*err.message)
		abort();
	type_flags_free(&flags);
	close(fd);
	return 0;
}
