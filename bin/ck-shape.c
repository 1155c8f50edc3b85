#include "cli/cli.h"
#include "shape/rule.h"

static ck_arena arena;
static ck_buffer rules;

static int add_rule(rule_kind kind, const char *arg, ck_error *err)
{
	rule *added = ck_put_zeros(&rules, sizeof *added);
	return added ? rule_parse(added, &arena, kind, arg, err) : ck_fail_memory(err);
}

static int take_transpose(const char *arg, ck_error *err)
{
	return add_rule(TRANSPOSE, arg, err);
}

static int take_from_keras(const char *arg, ck_error *err)
{
	return add_rule(FROM_KERAS, arg, err);
}

static int take_permute(const char *arg, ck_error *err)
{
	return add_rule(PERMUTE, arg, err);
}

static int take_reshape(const char *arg, ck_error *err)
{
	return add_rule(RESHAPE, arg, err);
}

static int take_split(const char *arg, ck_error *err)
{
	return add_rule(SPLIT, arg, err);
}

static int take_unstack(const char *arg, ck_error *err)
{
	return add_rule(UNSTACK, arg, err);
}

static int take_concat(const char *arg, ck_error *err)
{
	return add_rule(CONCAT, arg, err);
}

static int take_stack(const char *arg, ck_error *err)
{
	return add_rule(STACK, arg, err);
}

static int need_a_rule(char **operands, int count, ck_error *err)
{
	(void)operands, (void)count;
	return rules.size ? 0 : ck_fail(err, "give a rule, such as --transpose or --split");
}

static int apply_rules(ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < rules.size / sizeof(rule); i++)
		if (rule_apply((const rule *)rules.data + i, model, err) < 0)
			return -1;
	return 0;
}

static const cli_option options[] = {
	{ "transpose", 0, "GLOB", "swap the last two axes", .take = take_transpose, .words = CLI_TENSORS },
	{ "from-keras", 0, "GLOB", "turn a kernel [..., in, out] into PyTorch's [out, in, ...]",
	  .take = take_from_keras, .words = CLI_TENSORS },
	{ "permute", 0, "GLOB=AXES", "reorder the axes, as in 2,0,1", .take = take_permute, .words = CLI_TENSORS },
	{ "reshape", 0, "GLOB=SIZES", "change the shape; -1 is the rest, and @N the size of axis N",
	  .take = take_reshape, .words = CLI_TENSORS },
	{ "split", 0, "GLOB=PARTS", "cut along an axis", .take = take_split, .words = CLI_TENSORS },
	{ "concat", 0, "PARTS=NAME", "join along an axis", .take = take_concat, .words = CLI_TENSORS },
	{ "stack", 0, "PARTS=NAME", "join along a new axis", .take = take_stack, .words = CLI_TENSORS },
	{ "unstack", 0, "GLOB=PARTS", "make a tensor of each entry of an axis", .take = take_unstack,
	  .words = CLI_TENSORS },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-shape",
	.summary = "transpose, reshape, split and join tensors",
	.description =
		"Rules apply in the order given, and each may be repeated. A rule that matches nothing is an error. "
		"Values and dtypes never change.\n\n"
		"Each * on the right of the = stands for what the same * matched on the left. PARTS has either a "
		"{list} of names, or a # for a number, which counts from 0 without gaps. The axis is 0, unless the "
		"rule ends in @AXIS; a negative one counts from the end. The parts of a split are equal, unless they "
		"have sizes, as in {q:4096,k:1024,v:1024}, or shares, as in {q:4x,k:1x,v:1x}.",
	.example = "ck-shape --transpose '*.{c_attn,c_proj,c_fc}.weight' gpt2/ | ck-list\n"
		   "ck-shape --split '*.qkv_proj.*=*.{q:4x,k,v}_proj.*' model.pt | ck-list\n"
		   "ck-shape --stack '*.experts.#.*=*.experts.*' moe/ | ck-pack-safetensors -o stacked.safetensors",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.take_operands = need_a_rule,
	.edit = apply_rules,
	.format = "stream",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
