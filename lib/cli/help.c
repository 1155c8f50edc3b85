#include <string.h>

#include "cli/internal.h"
#include "os/system.h"

enum { WIDTH = 80, OPTION_WIDTH = 26 };

static const char *operands_of(const cli_program *program)
{
	return program->operands ? program->operands : "[FILE...]";
}

/* Prints one line of text, which starts at column `indent`, over as many as it needs. */
static void print_wrapped(const char *text, size_t size, int indent)
{
	const size_t room = (size_t)(WIDTH - indent);
	while (size > room && text[0] != ' ') {
		const char *space = ck_find_last(text, ' ', room + 1);
		if (!space)
			break;
		printf("%.*s\n%*s", (int)(space - text), text, indent, "");
		size -= (size_t)(space + 1 - text);
		text = space + 1;
	}
	printf("%.*s\n", (int)size, text);
}

static void print_lines(const char *text, const char *prefix, bool wrap)
{
	for (size_t size; text && *text; text += size + (text[size] != '\0')) {
		size = strcspn(text, "\n");
		if (wrap)
			print_wrapped(text, size, 0);
		else
			printf("%s%.*s\n", prefix, (int)size, text);
	}
}

static void print_option(const cli_option *option)
{
	int used = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
	used += printf("--%s%s%s", option->name, option->arg ? " " : "", option->arg ? option->arg : "");
	if (used + 2 > OPTION_WIDTH)
		used = printf("\n") - 1;
	printf("%*s", OPTION_WIDTH - used, "");
	print_wrapped(option->help, strlen(option->help), OPTION_WIDTH);
}

/* Those that follow -o in the table are seldom needed, and are only named. */
static void print_shared_options(const cli_program *program)
{
	const cli_option *option;
	ck_buffer named = { 0 };
	bool past_output = false;
	for (size_t i = cli_own_option_count(program); (option = cli_option_at(program, i)); i++) {
		if (past_output && option->letter)
			ck_put_format(&named, "%s--%s (-%c)", named.size ? ", " : "", option->name, option->letter);
		else if (past_output)
			ck_put_format(&named, "%s--%s", named.size ? ", " : "", option->name);
		else
			print_option(option);
		past_output = past_output || option->text == &cli_given.output;
	}
	printf("Also, as man %s explains:\n  ", program->name);
	print_wrapped(ck_buffer_text(&named), strlen(ck_buffer_text(&named)), 2);
	ck_buffer_free(&named);
}

void cli_print_help(const cli_program *program)
{
	const cli_option *option;
	printf("%s: %s\n\nUsage: %s ", program->name, program->summary, program->name);
	for (size_t i = 0; (option = cli_option_at(program, i)); i++)
		if (option->required)
			printf("--%s %s ", option->name, option->arg);
	printf("[OPTION...] %s\n\n", operands_of(program));
	print_lines(program->description, "", true);
	printf("%s", program->description ? "\n" : "");
	const size_t own = cli_own_option_count(program);
	printf("%s", own ? "Options:\n" : "");
	for (size_t i = 0; i < own; i++)
		print_option(cli_option_at(program, i));
	printf("%sShared options:\n", own ? "\n" : "");
	print_shared_options(program);
	printf("\nExample:\n");
	print_lines(program->example, "  ", false);
}

void cli_describe(const cli_program *program)
{
	static const char *const words[] = { "nothing", "files", "tensors", "dtypes", "choices" };
	printf("name\t%s\nversion\t%s\nsummary\t%s\n", program->name, ck_version(), program->summary);
	printf("operands\t%s\n", operands_of(program));
	printf("first\t%s\n",
	       words[program->choice && program->take_operands && !(program->traits & CLI_OWN_INPUTS) ? CLI_CHOICES
	                                                                                              : CLI_FILES]);
	printf("later\t%s\n", words[program->choice && program->traits & CLI_DRIVES ? CLI_CHOICES : CLI_FILES]);
	printf("failure\t%d\n", program->traits & CLI_LIKE_DIFF ? 2 : 1);
	print_lines(program->description, "description\t", false);
	print_lines(program->example, "example\t", false);
	const cli_option *option;
	for (size_t i = 0; (option = cli_option_at(program, i)); i++)
		printf("option\t%s\t%.1s\t%s\t%s\t%s\t%s\n", option->name, &option->letter,
		       option->arg ? option->arg : "", words[option->words], option->required ? "required" : "",
		       option->help);
	for (size_t i = 0; program->choice && program->choice(i); i++)
		printf("choices\t%s\n", program->choice(i));
	for (size_t i = 0; ck_dtype_at(i) != CK_NO_DTYPE; i++)
		printf("dtypes\t%s\n", ck_dtype_name(ck_dtype_at(i)));
}
