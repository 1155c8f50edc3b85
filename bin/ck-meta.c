#include <string.h>

#include "cli/cli.h"
#include "meta/value.h"
#include "os/io.h"

enum { MAX_FILE_BYTES = 256 << 20 };

typedef struct edit {
	int (*apply)(ck_model *model, const assignment *what, ck_error *err);
	assignment what; /* --delete and --from have only its text */
} edit;

static ck_arena arena;
static ck_buffer edits;

static int set_value(ck_model *model, const assignment *what, ck_error *err)
{
	return assignment_apply(*what, ck_model_meta(model), what->text, strlen(what->text), err);
}

/* Line ends become \n, as they do when Python reads a template. */
static void unify_line_ends(ck_buffer *text)
{
	size_t kept = 0;
	for (size_t i = 0; i < text->size; i++) {
		bool carriage = text->data[i] == '\r';
		text->data[kept++] = (char)(carriage ? '\n' : text->data[i]);
		i += carriage && i + 1 < text->size && text->data[i + 1] == '\n';
	}
	text->size = kept;
}

static int set_from_file(ck_model *model, const assignment *what, ck_error *err)
{
	ck_buffer file = { 0 };
	int status = ck_read_text_file(what->text, MAX_FILE_BYTES, &file, err);
	if (status == 0 && !file.size) /* as a failed download leaves it */
		status = ck_fail(err, "%s: is empty; --set KEY= sets an empty string", what->text);
	if (status == 0) {
		cli_depends_on(what->text);
		unify_line_ends(&file);
		const char *text = ck_buffer_text(&file);
		if (ck_buffer_check(&file, err) < 0 ||
		    assignment_apply(*what, ck_model_meta(model), text, file.size, err) < 0)
			status = ck_context(err, "%s", what->text);
	}
	ck_buffer_free(&file);
	return status;
}

static int delete_keys(ck_model *model, const assignment *what, ck_error *err)
{
	ck_meta *meta = ck_model_meta(model);
	size_t before = ck_meta_count(meta);
	for (size_t i = 0; i < ck_meta_count(meta);)
		if (!cli_matches(what->text, ck_meta_key(meta, i)) || !ck_meta_remove(meta, ck_meta_key(meta, i)))
			i++;
	return ck_meta_count(meta) < before ? 0 : ck_fail(err, "no metadata key matches '%s'", what->text);
}

static int copy_keys(ck_model *model, const assignment *what, ck_error *err)
{
	ck_model *other = cli_open_beside(model, what->text, err);
	if (!other)
		return -1;
	const ck_meta *from = ck_model_meta(other);
	for (size_t i = 0; i < ck_meta_count(from); i++) {
		const char *key = ck_meta_key(from, i);
		bool about_its_tensors = strcmp(key, "general.file_type") == 0 || strcmp(key, "general.alignment") == 0;
		if (!about_its_tensors && ck_meta_set(ck_model_meta(model), key, ck_meta_value(from, i), err) < 0)
			return -1;
	}
	return ck_meta_count(from) ? 0 : ck_fail(err, "%s: has no metadata", what->text);
}

static int add_edit(edit step, ck_error *err)
{
	ck_put(&edits, &step, sizeof step);
	return ck_buffer_check(&edits, err);
}

static int take_set(const char *arg, ck_error *err)
{
	edit step = { .apply = set_value };
	return assignment_parse(&step.what, &arena, arg, err) < 0 ? -1 : add_edit(step, err);
}

static int take_set_file(const char *arg, ck_error *err)
{
	edit step = { .apply = set_from_file };
	return assignment_parse(&step.what, &arena, arg, err) < 0 ? -1 : add_edit(step, err);
}

static int take_delete(const char *arg, ck_error *err)
{
	return add_edit((edit){ delete_keys, { .text = arg } }, err);
}

static int take_from(const char *arg, ck_error *err)
{
	return strcmp(arg, "-") ? add_edit((edit){ copy_keys, { .text = arg } }, err)
	                        : ck_fail(err, "needs a file, not standard input");
}

static int need_an_edit(char **operands, int count, ck_error *err)
{
	(void)operands, (void)count;
	return edits.size ? 0
	                  : ck_fail(err, "give --set, --set-file, --delete or --from; ck-list --meta shows metadata");
}

static int apply_edits(ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < edits.size / sizeof(edit); i++) {
		const edit *step = (const edit *)edits.data + i;
		if (step->apply(model, &step->what, err) < 0)
			return -1;
	}
	return 0;
}

static const cli_option options[] = {
	{ "set", 0, "KEY[:TYPE]=VALUE", "add or change a key", .take = take_set },
	{ "set-file", 0, "KEY[:TYPE]=FILE", "the same, with the value in a text file", .take = take_set_file,
	  .words = CLI_FILES },
	{ "delete", 0, "GLOB", "remove the keys that match", .take = take_delete },
	{ "from", 0, "FILE", "copy the keys of another checkpoint", .take = take_from, .words = CLI_FILES },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-meta",
	.summary = "edit metadata",
	.description =
		"Edits apply in the order given, and each may be repeated. Tensors pass untouched.\n\n"
		"TYPE is string, bool, f32, f64, or one of u8 to u64 and i8 to i64; or one of those and [] for an "
		"array, whose VALUE is JSON. Without a TYPE, an existing key keeps its own, and a new key is a "
		"string. A value that its type cannot hold is an error.",
	.example =
		"ck-meta --set-file tokenizer.chat_template=chat.jinja model.gguf | ck-pack-gguf -o model.gguf\n"
		"ck-meta --set llama.context_length=8192 --set 'general.tags:string[]=[\"chat\"]' model.gguf | ck-list --meta",
	.options = options,
	.take_operands = need_an_edit,
	.edit = apply_edits,
	.format = "stream",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
