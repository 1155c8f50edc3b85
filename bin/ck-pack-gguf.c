#include <string.h>

#include "ck/experimental/write.h"
#include "cli/cli.h"
#include "llama/diffusion/models.h"

enum { GGML_MAX_NAME_BYTES = 63, GGML_MAX_RANK = 4 };

static const char *architecture;
static bool if_needed;
static const cli_option options[] = {
	{ .name = "arch", .arg = "NAME", .help = "set general.architecture, such as llama", .text = &architecture },
	{ .name = "if-needed",
	  .help = "with --split: do not number a model that fits in one file",
	  .flag = &if_needed },
	{ 0 },
};

static bool has_long_name(const ck_tensor *tensor)
{
	return strlen(ck_tensor_name(tensor)) > GGML_MAX_NAME_BYTES;
}

static bool has_high_rank(const ck_tensor *tensor)
{
	return ck_tensor_rank(tensor) > GGML_MAX_RANK;
}

/* ggml divides by every dimension but the last. */
static bool has_outer_zero(const ck_tensor *tensor)
{
	for (size_t axis = 0; axis + 1 < ck_tensor_rank(tensor); axis++) {
		if (ck_tensor_shape(tensor)[axis] == 0)
			return true;
	}
	return false;
}

static void warn_of_tensors(const ck_model *model, bool (*has_fault)(const ck_tensor *), const char *fault)
{
	size_t count = 0;
	const char *first = NULL;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		if (has_fault(tensor) && !count++)
			first = ck_tensor_name(tensor);
	}
	if (count == 1)
		cli_warn("ggml will not load this file: tensor '%s' has %s", first, fault);
	else if (count)
		cli_warn("ggml will not load this file: tensor '%s' and %zu more have %s", first, count - 1, fault);
}

static void warn_of_metadata(const ck_meta *meta)
{
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		if (ck_value_item_type(ck_meta_value(meta, i)) == CK_VALUE_ARRAY)
			cli_warn("ggml will not load this file: key '%s' holds nested arrays", ck_meta_key(meta, i));
	}
	if (ck_meta_get(meta, "").type != CK_VALUE_NONE)
		cli_warn("ggml will not load this file: a metadata key is empty");
	uint64_t alignment;
	if (ck_value_uint(ck_meta_get(meta, "general.alignment"), &alignment) && (alignment & (alignment - 1)))
		cli_warn("ggml will not load this file: general.alignment is not a power of two");
}

/* The programs that run these take longer names. */
static bool is_diffusion_model(const ck_meta *meta)
{
	const char *text;
	size_t size;
	char name[32] = "";
	if (ck_value_string(ck_meta_get(meta, "general.architecture"), &text, &size) && size < sizeof name)
		memcpy(name, text, size);
	return diffusion_model_find(name);
}

static int edit(ck_model *model, ck_error *err)
{
	ck_meta *meta = ck_model_meta(model);
	if (architecture && !*architecture)
		return ck_fail_usage(err, "--arch needs a name, such as llama");
	if (architecture &&
	    ck_meta_set_string(meta, "general.architecture", architecture, strlen(architecture), err) < 0)
		return -1;
	if (if_needed)
		ck_model_split_if_needed(model);
	if (!is_diffusion_model(meta))
		warn_of_tensors(model, has_long_name, "a name over 63 bytes");
	warn_of_tensors(model, has_high_rank, "more than 4 dimensions");
	warn_of_tensors(model, has_outer_zero, "an outer dimension of 0");
	warn_of_metadata(meta);
	return 0;
}

static const cli_program program = {
	.name = "ck-pack-gguf",
	.summary = "write a GGUF file",
	.description =
		"Writes the tensors and the metadata as GGUF version 3, in the order given, aligned as "
		"general.alignment says. A dtype that GGUF lacks is widened where that is exact, with a note, and "
		"is otherwise an error. Names over 63 bytes and tensors of more than 4 dimensions are written "
		"with a warning, as ggml will not load them.\n"
		"\n"
		"With --split, -o NAME.gguf writes NAME-00001-of-00003.gguf and so on, as llama-gguf-split does. "
		"llama.cpp and ck take the first as the whole model. With --if-needed, the result replaces any earlier NAME.gguf and its numbered parts.\n"
		"\n"
		"To run in llama.cpp, a model also needs that program's tensor names, settings and a tokenizer, "
		"which ck-hf supplies.",
	.example = "ck-extract model.pt | ck-cast q8_0 | ck-pack-gguf -o out.gguf\n"
		   "ck-pack-gguf model.gguf --split 2G -o parts.gguf",
	.options = options,
	.traits = CLI_SPLITS,
	.edit = edit,
	.format = "gguf",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
