/* The file named `checkpoint`, in protobuf's text form, which tells the latest of the checkpoints beside it. */
#include "format/tensorflow/state.h"

#include <string.h>

#include "os/io.h"

enum { MAX_STATE_BYTES = 1 << 24 };

/* The last component of the quoted path at `text`, which may be another machine's. */
static void put_last_component(ck_buffer *out, const char *text)
{
	while (*text && *text != '"' && *text != '\n') {
		char c = *text++;
		if (c == '\\' && strspn(text, "01234567") >= 3) {
			c = (char)((text[0] & 3) << 6 | (text[1] & 7) << 3 | (text[2] & 7));
			text += 3;
		} else if (c == '\\' && *text) {
			c = *text++;
		}
		ck_put(out, &c, 1);
		if (c == '/' || c == '\\')
			out->size = 0;
	}
}

const char *ck_bundle_latest_index(ck_arena *arena, const char *state_path, ck_error *err)
{
	ck_buffer state = { 0 }, prefix = { 0 };
	const char *name = NULL;
	if (ck_read_text_file(state_path, MAX_STATE_BYTES, &state, err) == 0) {
		const char *field = strstr(ck_buffer_text(&state), "model_checkpoint_path:");
		const char *quote = field ? strchr(field, '"') : NULL;
		put_last_component(&prefix, quote ? quote + 1 : "");
		if (!quote)
			ck_fail(err, "%s: has no model_checkpoint_path", state_path);
		else if (ck_buffer_check(&prefix, err) == 0)
			name = ck_print(arena, err, "%s.index", ck_buffer_text(&prefix));
	}
	ck_buffer_free(&state);
	ck_buffer_free(&prefix);
	return name;
}
