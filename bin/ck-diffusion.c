#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "llama/cast/casting.h"
#include "llama/cast/name_parts.h"
#include "llama/diffusion/models.h"
#include "llama/diffusion/shapes.h"

/* What a whole checkpoint puts before the denoiser's names. The empty one must be last. */
static const char *const prefixes[] = { "model.diffusion_model.", "diffusion_model.", "model.", "net.", "" };

/* Tensor names that show diffusers' layout of FLUX, SD3, AuraFlow and Wan. */
static const char *const diffusers_marks[] = {
	"transformer_blocks.0.attn.norm_added_k.weight",
	"transformer_blocks.0.attn.add_q_proj.weight",
	"joint_transformer_blocks.3.ff_context.out_projection.weight",
	"blocks.0.attn1.to_q.weight",
};

static const diffusion_model *named;
static bool keep_shapes;
static casting job;

static const char *architecture_choice(size_t index)
{
	return diffusion_model_at(index) ? diffusion_model_at(index)->architecture : NULL;
}

static int take_architecture(const char *name, ck_error *err)
{
	named = diffusion_model_find(name);
	return named ? 0 : ck_fail(err, "'%s' is no architecture that ck-diffusion --help lists", name);
}

static const char *input_name(const ck_model *model)
{
	return ck_model_file(model, 0) ? ck_model_file(model, 0) : "standard input";
}

static bool has_all(ck_model *model, const char *prefix, const char *names)
{
	char name[256];
	for (size_t size; *names++; names += size) {
		size = strcspn(names, " ");
		(void)snprintf(name, sizeof name, "%s%.*s", prefix, (int)size, names);
		if (!ck_model_find(model, name))
			return false;
	}
	return true;
}

static const diffusion_model *recognise(ck_model *model, const char *prefix)
{
	const diffusion_model *kind;
	for (size_t i = 0; (kind = diffusion_model_at(i)); i++)
		for (const char *const *marks = kind->marks; *marks; marks++)
			if (has_all(model, prefix, *marks))
				return kind;
	return NULL;
}

static bool uses_prefix(const ck_model *model, const char *prefix)
{
	for (size_t i = 0; i < ck_model_count(model); i++)
		if (ck_starts_with(ck_tensor_name(ck_model_tensor(model, i)), prefix))
			return true;
	return false;
}

static const diffusion_model *identify(ck_model *model, const char **prefix, ck_error *err)
{
	for (size_t i = 0; i < CK_COUNT(prefixes); i++) {
		*prefix = prefixes[i];
		const diffusion_model *kind = named ? named : recognise(model, *prefix);
		if (kind && uses_prefix(model, *prefix))
			return kind;
	}
	bool is_diffusers = false;
	for (size_t i = 0; i < CK_COUNT(diffusers_marks); i++)
		is_diffusers |= ck_model_find(model, diffusers_marks[i]) != NULL;
	if (is_diffusers)
		ck_fail(err, "%s: has diffusers' names, which ComfyUI-GGUF does not load; use the model's single file",
		        input_name(model));
	else
		ck_fail(err, "%s: its tensors are not those of a diffusion model that ck knows; --arch can name one",
		        input_name(model));
	return NULL;
}

/* Drops the rest of a whole checkpoint, and the prefix. */
static int keep_denoiser(ck_model *model, const diffusion_model *kind, const char *prefix, tally *others, ck_error *err)
{
	bool *keep = ck_alloc(&job.arena, ck_model_count(model), sizeof *keep, err);
	for (size_t i = 0; keep && i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		const char *name = ck_tensor_name(tensor);
		if (!ck_starts_with(name, prefix)) {
			tally_add(others, tensor);
			continue;
		}
		name += strlen(prefix);
		/* ComfyUI takes scaled_fp8 as a sign that the weights have scales, which they no longer do. */
		keep[i] = !name_has_part(name, kind->needless) && strcmp(name, "scaled_fp8") != 0;
		if (keep[i] && strlen(name) > DIFFUSION_MAX_NAME_BYTES)
			return ck_fail(err, "%s: tensor '%s' has a name of over %d bytes", input_name(model), name,
			               DIFFUSION_MAX_NAME_BYTES);
		if (keep[i] && job.packed.is_kept[i])
			return ck_fail(err, "%s: tensor '%s' is part of a packed weight that ck cannot unpack",
			               input_name(model), name);
		if (*prefix && ck_model_rename(model, i, name, err) < 0)
			return -1;
	}
	if (keep)
		ck_model_keep(model, keep);
	return keep ? 0 : -1;
}

/* ComfyUI-GGUF decodes bf16 as it does a quantized type, so bf16 loads only in the layers that it replaces with its
 * own. */
static ck_dtype loadable_type(const diffusion_model *kind, const ck_tensor *tensor)
{
	enum { SMALL = 1024 };
	ck_dtype dtype = ck_tensor_dtype(tensor);
	const char *name = ck_tensor_name(tensor);
	if (ck_dtype_kind_of(dtype) != CK_KIND_FLOAT)
		return dtype;
	if (ck_tensor_rank(tensor) > 4 || dtype == CK_F64)
		return CK_F32;
	if (dtype != CK_BF16)
		return dtype == CK_F8_E4M3 || dtype == CK_F8_E5M2 ? CK_F16 : dtype;
	bool is_plain_weight = ck_tensor_rank(tensor) > 1 && ck_tensor_elements(tensor) > SMALL &&
	                       ck_ends_with(name, "weight") && !name_has_part(name, kind->exact);
	return is_plain_weight ? dtype : CK_F32;
}

static int widen(ck_model *model, const diffusion_model *kind, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		ck_dtype dtype = loadable_type(kind, tensor);
		if (dtype != ck_tensor_dtype(tensor) &&
		    ck_model_replace(model, i, ck_op_cast(model, tensor, dtype, err), err) < 0)
			return -1;
	}
	return 0;
}

static int label(ck_model *model, const diffusion_model *kind, ck_error *err)
{
	ck_meta *meta = ck_model_meta(model);
	ck_meta_remove(meta, "format");
	ck_meta_remove(meta, "_quantization_metadata");
	return ck_meta_set_string(meta, "general.architecture", kind->architecture, strlen(kind->architecture), err);
}

static int convert(ck_model *model, ck_error *err)
{
	const char *prefix;
	tally others = { 0 };
	if (restore_shapes(model, err) < 0 ||
	    unpack_weights(&job.packed, model, CK_F32, &(rule_list){ 0 }, &job.arena, err) < 0)
		return -1;
	const diffusion_model *kind = identify(model, &prefix, err);
	if (!kind || keep_denoiser(model, kind, prefix, &others, err) < 0 || widen(model, kind, err) < 0 ||
	    (kind->folds_rows && !keep_shapes && fold_rows(model, err) < 0) || fold_to_four_axes(model, err) < 0 ||
	    label(model, kind, err) < 0)
		return -1;
	cli_note("the architecture is %s", kind->architecture);
	report_packed(&job.packed);
	if (others.count)
		cli_note("left out %zu tensor%s outside the denoiser, such as '%s'", others.count,
		         ck_plural(others.count), others.first);
	return 0;
}

static const cli_option options[] = {
	{ "arch", 0, "NAME", "take the model to be of this architecture", .take = take_architecture,
	  .words = CLI_CHOICES },
	{ "keep-shapes", 0, NULL, "do not store sd1 or sdxl in rows of 256, which stable-diffusion.cpp cannot load",
	  .flag = &keep_shapes },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-diffusion",
	.summary = "prepare an image or video model for ComfyUI-GGUF or stable-diffusion.cpp",
	.description =
		"Recognises a diffusion model by its tensors and sets general.architecture, which tells ck-cast what "
		"to leave unquantized. Of a whole checkpoint it keeps the denoiser, without its prefix. It widens what "
		"those programs need in f32, and rounds nothing but f64.\n"
		"\n"
		"The architectures are aura, cosmos, flux, hidream, hyvid, ltxv, lumina2, qwen_image, sd1, sd3, sdxl "
		"and wan; and for stable-diffusion.cpp alone, boogu_image, ernie_image, ideogram4, krea2, lens and "
		"minimax_h3.",
	.example = "ck-diffusion flux1-dev.safetensors | ck-cast q4_k_s | ck-pack-gguf -o flux1-dev-Q4_K_S.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.choice = architecture_choice,
	.edit = convert,
	.format = "stream",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	casting_free(&job);
	return status;
}
