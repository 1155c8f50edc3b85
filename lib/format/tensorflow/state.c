/* The file named `checkpoint`, in protobuf's text form, which tells the latest of the checkpoints beside it. */
#include "format/tensorflow/state.h"

#include <string.h>

#include "format/reader.h"
#include "os/io.h"

enum { MAX_STATE_BYTES = 1 << 24 };

/* The path may be another machine's, a Windows one too. */
static const char *last_component(const char *path)
{
	for (const char *separator; (separator = strpbrk(path, "/\\"));)
		path = separator + 1;
	return path;
}

const char *ck_bundle_latest_index(ck_arena *arena, const char *state_path, ck_error *err)
{
	ck_buffer state = { 0 }, prefix = { 0 };
	const char *name = NULL;
	if (ck_read_text_file(state_path, MAX_STATE_BYTES, &state, err) == 0) {
		const char *field = strstr(ck_buffer_text(&state), "model_checkpoint_path:");
		const char *quote = field ? strchr(field, '"') : NULL;
		ck_put_unquoted(&prefix, quote ? quote + 1 : "");
		if (!quote)
			ck_fail(err, "%s: has no model_checkpoint_path", state_path);
		else if (ck_buffer_check(&prefix, err) == 0)
			name = ck_print(arena, err, "%s.index", last_component(ck_buffer_text(&prefix)));
	}
	ck_buffer_free(&state);
	ck_buffer_free(&prefix);
	return name;
}
