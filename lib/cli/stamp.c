/* Mixes each stage's options into a part's fingerprint, so that parts that were treated differently do not join. Paths
 * are left out: they differ from machine to machine. */
#include "cli/internal.h"

static ck_buffer told;

void cli_record_option(const cli_program *program, const cli_option *option, const char *arg)
{
	for (const cli_option *own = program->options; own && own->name; own++)
		if (own == option)
			ck_put_format(&told, "--%s=%s\n", option->name, arg && option->words != CLI_FILES ? arg : "");
}

void cli_record_operands(const cli_program *program, char **operands, int count)
{
	for (int i = 0; i < count && !(program->traits & CLI_OWN_INPUTS); i++)
		ck_put_format(&told, "%s\n", operands[i]);
}

int cli_stamp_part(ck_model *model, ck_error *err)
{
	if (cli_given.key)
		ck_put_format(&told, "--key=%s\n", cli_given.key);
	int status = ck_model_stamp_part(model, ck_buffer_text(&told), NULL, err);
	for (const char *path = NULL; status == 0 && (path = cli_next_side_file(path));)
		status = ck_model_stamp_part(model, NULL, path, err);
	return status < 0 ? -1 : ck_buffer_check(&told, err);
}
