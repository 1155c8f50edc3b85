/* Quantized checkpoints, known by their settings or by their tensors. Only FP8 converts. */
#include <string.h>

#include "base/text.h"
#include "job.h"

static const struct {
	const char *ending, *method;
} marks[] = {
	{ ".qweight", "GPTQ or AWQ" },  { ".absmax", "bitsandbytes" },
	{ ".SCB", "bitsandbytes" },     { ".weight_packed", "compressed-tensors" },
	{ ".weight_scale_2", "NVFP4" }, { "_proj.biases", "MLX" },
};

static const char *method_of(const ck_json *scheme)
{
	const char *method = hf_text(scheme, "quant_method", NULL);
	if (!method && ck_json_get(scheme, "load_in_8bit"))
		return "bitsandbytes";
	if (!method || strcmp(method, "modelopt") == 0)
		return hf_text(scheme, "quant_algo", "an unnamed method");
	return strcmp(method, "gptq") == 0 ? "GPTQ" : strcmp(method, "awq") == 0 ? "AWQ" : method;
}

/* "naive-quantized" may also be of integers, which their dtype then gives away. */
static bool is_fp8(const ck_json *scheme, const char *method)
{
	if (strcmp(method, "compressed-tensors") == 0)
		return hf_is_among(hf_text(scheme, "format", ""), "float-quantized naive-quantized dense") &&
		       !ck_json_count(hf_member(scheme, "transform_config"));
	return hf_is_among(method, "fp8 FP8 fbgemm_fp8");
}

static void refuse(hf_job *job, const char *file, const char *method)
{
	hf_fail(job, file,
	        "the checkpoint is quantized with %s, which is not supported; convert the unquantized or FP8 one",
	        method);
}

void hf_check_quantization(hf_job *job, const ck_json *config)
{
	const ck_json *scheme = hf_member(config, "quantization_config");
	const char *method = method_of(scheme);
	if (ck_json_count(scheme) && !is_fp8(scheme, method))
		refuse(job, job->config_path, method);
}

void hf_check_unquantized(hf_job *job, const char *file, const ck_tensor *tensor)
{
	for (size_t i = 0; i < CK_COUNT(marks); i++)
		if (ck_ends_with(ck_tensor_name(tensor), marks[i].ending))
			refuse(job, file, marks[i].method);
}
