#include "blob/scratch.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/bytes.h"

struct level {
	void *data;
	size_t capacity;
};

void *ck_scratch_take(ck_scratch *scratch, size_t size, ck_error *err)
{
	if (scratch->depth == scratch->levels.size / sizeof(struct level) &&
	    !ck_put_zeros(&scratch->levels, sizeof(struct level))) {
		ck_fail_memory(err);
		return NULL;
	}
	struct level *level = (struct level *)scratch->levels.data + scratch->depth;
	if (!level->data || size > level->capacity) {
		free(level->data);
		level->capacity = size;
		if (posix_memalign(&level->data, 64, ck_max(size, 1)) != 0) {
			level->data = NULL;
			ck_fail_memory(err);
			return NULL;
		}
	}
	scratch->depth++;
	return level->data;
}

void ck_scratch_free(ck_scratch *scratch)
{
	for (size_t i = 0; i < scratch->levels.size / sizeof(struct level); i++)
		free(((struct level *)scratch->levels.data)[i].data);
	ck_buffer_free(&scratch->levels);
	scratch->depth = 0;
}
