/* The options that programs share. */
#include <string.h>

#include "base/bytes.h"
#include "cli/internal.h"

cli_common cli_given = { .untyped = CK_NO_DTYPE };

static int take_threads(const char *arg, ck_error *err)
{
	if (cli_parse_uint(arg, &cli_given.threads, err) < 0)
		return -1;
	return cli_given.threads && cli_given.threads <= INT32_MAX ? 0
	                                                           : ck_fail(err, "%s is not a number of threads", arg);
}

static int take_split(const char *arg, ck_error *err)
{
	if (cli_parse_size(arg, &cli_given.split_bytes, err) < 0)
		return -1;
	return cli_given.split_bytes ? 0 : ck_fail(err, "the size cannot be 0");
}

static int take_part(const char *arg, ck_error *err)
{
	char first[24];
	uint64_t part, parts;
	size_t length = strcspn(arg, "/");
	snprintf(first, sizeof first, "%.*s", (int)length, arg);
	if (!arg[length] || cli_parse_uint(first, &part, err) < 0 ||
	    cli_parse_uint(arg + length + 1, &parts, err) < 0 || part < 1 || part > parts || parts > UINT32_MAX)
		return ck_fail(err, "'%s' is not K/N with K from 1 to N", arg);
	cli_given.part = (uint32_t)part;
	cli_given.parts = (uint32_t)parts;
	return 0;
}

static int take_untyped(const char *arg, ck_error *err)
{
	cli_given.untyped = ck_dtype_parse(arg);
	return cli_given.untyped == CK_NO_DTYPE ? ck_fail(err, "unknown type '%s'", arg) : 0;
}

enum { ALL = 0, WRITES_STREAM = 1 << 16, OPENS_MODELS = 1 << 17 };

static const struct {
	unsigned needs;
	cli_option option;
} shared[] = {
	{ CLI_PARTS,
	  { "part", 0, "K/N", "list every tensor, but carry only the bytes of part K of N", .take = take_part } },
	{ CLI_PARTS, { "dry-run", 0, NULL, "list every tensor, and carry no bytes", .flag = &cli_given.dry_run } },
	{ CLI_SPLITS,
	  { "split", 0, "SIZE", "write files of at most SIZE each, such as 5G; needs -o", .take = take_split } },
	{ CLI_COMPUTES,
	  { "threads", 'j', "N", "use N threads (default: the CPUs allowed, shared with make's other jobs)",
	    .take = take_threads } },
	{ ALL,
	  { "output", 'o', "FILE", "write FILE, whole or not at all", .text = &cli_given.output, .words = CLI_FILES } },
	{ WRITES_STREAM,
	  { "checksum", 0, NULL, "add checksums to the stream; later stages check and renew them",
	    .flag = &cli_given.checksum } },
	{ ALL,
	  { "key", 0, "PATH", "read only this part of a PyTorch file, such as ema.model", .text = &cli_given.key } },
	{ ALL,
	  { "verify", 0, NULL, "also check the CRCs of a PyTorch file's stored members", .flag = &cli_given.verify } },
	{ ALL,
	  { "untyped", 0, "TYPE", "the type of NumPy arrays saved without one, such as bf16", .take = take_untyped,
	    .words = CLI_DTYPES } },
	{ ALL,
	  { "onnx-constants", 0, NULL, "also read the tensors in ONNX Constant nodes and subgraphs",
	    .flag = &cli_given.onnx_constants } },
	{ OPENS_MODELS,
	  { "deps", 0, "FILE", "write a make rule naming the files read, as cc -MD does", .text = &cli_given.deps,
	    .words = CLI_FILES } },
	{ OPENS_MODELS,
	  { "deps-target", 0, "NAME", "that rule's target (default: FILE without .d)", .text = &cli_given.deps_target,
	    .words = CLI_FILES } },
	{ ALL, { "quiet", 'q', NULL, "print no notes and no progress", .flag = &cli_given.quiet } },
	{ ALL, { "help", 'h', NULL, "print this help", .flag = &cli_given.help } },
	{ ALL, { "version", 0, NULL, "print the version", .flag = &cli_given.version } },
};

bool cli_writes_stream(const cli_program *program)
{
	return program->format && strcmp(program->format, "stream") == 0;
}

size_t cli_own_option_count(const cli_program *program)
{
	size_t count = 0;
	while (program->options && program->options[count].name)
		count++;
	return count;
}

const cli_option *cli_option_at(const cli_program *program, size_t index)
{
	for (const cli_option *own = program->options; own && own->name; own++)
		if (index-- == 0)
			return own;
	unsigned traits = program->traits | (cli_writes_stream(program) ? WRITES_STREAM : 0) |
	                  (program->traits & CLI_DRIVES ? 0 : OPENS_MODELS);
	for (size_t i = 0; i < CK_COUNT(shared); i++)
		if ((traits & shared[i].needs) == shared[i].needs && index-- == 0)
			return &shared[i].option;
	return NULL;
}
