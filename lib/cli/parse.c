/* Options may stand anywhere before "--". They cannot be abbreviated, so that a new one never breaks a script. */
#include <string.h>

#include "cli/internal.h"

typedef struct parser {
	const cli_program *program;
	char **next, **end;
	uint64_t seen; /* a bit for each option */
} parser;

/* By name, or by letter if `name` is NULL. */
static const cli_option *find(parser *parse, const char *name, size_t length, char letter)
{
	const cli_option *option;
	for (size_t i = 0; (option = cli_option_at(parse->program, i)); i++) {
		if (name ? strlen(option->name) == length && memcmp(option->name, name, length) == 0
		         : option->letter == letter) {
			parse->seen |= (uint64_t)1 << i;
			break;
		}
	}
	return option;
}

static int apply(parser *parse, const cli_option *option, const char *arg, ck_error *err)
{
	if (!option->arg && arg)
		return ck_fail(err, "--%s takes no value", option->name);
	if (option->arg && !arg && parse->next == parse->end)
		return ck_fail(err, "--%s needs %s", option->name, option->arg);
	if (option->arg && !arg)
		arg = *parse->next++;
	if (option->text && *option->text)
		return ck_fail(err, "--%s is given twice", option->name);
	if (option->text && !(arg && *arg) && option->words == CLI_FILES)
		return ck_fail(err, "--%s is given an empty name", option->name);
	cli_record_option(parse->program, option, arg);
	if (option->text)
		*option->text = arg;
	if (option->flag)
		*option->flag = true;
	return option->take && option->take(arg, err) < 0 ? ck_context(err, "--%s", option->name) : 0;
}

static int take_long(parser *parse, const char *word, ck_error *err)
{
	size_t length = strcspn(word, "=");
	const cli_option *option = find(parse, word, length, 0);
	if (option)
		return apply(parse, option, word[length] ? word + length + 1 : NULL, err);
	cli_given.describe = strcmp(word, "describe") == 0;
	return cli_given.describe ? 0 : ck_fail(err, "unknown option --%.*s", (int)length, word);
}

static int take_letters(parser *parse, const char *letters, ck_error *err)
{
	for (; *letters; letters++) {
		const cli_option *option = find(parse, NULL, 0, *letters);
		if (!option)
			return ck_fail(err, "unknown option -%c", *letters);
		if (option->arg)
			return apply(parse, option, letters[1] ? letters + 1 : NULL, err);
		if (apply(parse, option, NULL, err) < 0)
			return -1;
	}
	return 0;
}

static const cli_program *parsed;

int cli_imply(const char *name, const char *arg, ck_error *err)
{
	parser parse = { .program = parsed };
	const cli_option *option = find(&parse, name, strlen(name), 0);
	return option ? apply(&parse, option, arg, err) : ck_fail(err, "unknown option --%s", name);
}

int cli_parse(const cli_program *program, char **args, int count, ck_error *err)
{
	parsed = program;
	parser parse = { program, args, args + count, 0 };
	int operands = 0;
	for (bool options = true; parse.next < parse.end;) {
		char *word = *parse.next++;
		if (!options || word[0] != '-' || !word[1])
			args[operands++] = word;
		else if (strcmp(word, "--") == 0)
			options = false;
		else if ((word[1] == '-' ? take_long(&parse, word + 2, err) : take_letters(&parse, word + 1, err)) < 0)
			return -1;
		if (cli_given.help || cli_given.version || cli_given.describe)
			return 0;
	}
	const cli_option *option;
	for (size_t i = 0; (option = cli_option_at(program, i)); i++)
		if (option->required && !(parse.seen >> i & 1))
			return ck_fail(err, "--%s is required", option->name);
	return operands;
}
