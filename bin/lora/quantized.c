/* A sum does not fit a quantized weight's grid, so the merged model is a plain one. All its weights are decoded, and
 * not only those that change, because no loader takes a model that is half quantized. */
#include <string.h>

#include "base/text.h"
#include "ck/experimental/packed.h"
#include "cli/cli.h"
#include "merge.h"

static bool is_quantized(const ck_tensor *tensor)
{
	ck_dtype dtype = ck_tensor_dtype(tensor);
	return ck_tensor_scheme(tensor) || ck_dtype_kind_of(dtype) == CK_KIND_BLOCK || dtype == CK_F8_E4M3 ||
	       dtype == CK_F8_E5M2;
}

/* The dtype that the model computes in: that of the largest tensor that was left unquantized. */
static ck_dtype usual_dtype(const ck_model *model)
{
	ck_dtype usual = CK_F32;
	uint64_t most = 0;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		ck_dtype dtype = ck_tensor_dtype(tensor);
		if ((dtype == CK_F32 || dtype == CK_F16 || dtype == CK_BF16) && !ck_tensor_codes(tensor) &&
		    ck_tensor_elements(tensor) > most) {
			usual = dtype;
			most = ck_tensor_elements(tensor);
		}
	}
	return usual;
}

static int decode_all(ck_model *model, ck_error *err)
{
	if (ck_model_unpack(model, NULL, NULL, err) < 0)
		return -1;
	const ck_dtype dtype = usual_dtype(model);
	size_t count = 0;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		if (!ck_tensor_codes(tensor) && !is_quantized(tensor))
			continue;
		if (ck_model_replace(model, i, ck_op_cast(model, tensor, dtype, err), err) < 0)
			return -1;
		count++;
	}
	cli_note("decoded %zu quantized weight%s to %s; the merged model's config.json needs no quantization_config",
	         count, ck_plural(count), ck_dtype_name(dtype));
	return 0;
}

/* `names` has each change's target, as it was called before. */
static int find_again(lora_adapter *lora, const ck_model *model, const char *const *names, ck_error *err)
{
	ck_map places = { 0 };
	int status = 0;
	for (size_t i = 0; i < ck_model_count(model) && status >= 0; i++) {
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		status = ck_map_add(&places, name, strlen(name), i, err);
	}
	for (size_t i = 0; i < lora->count; i++)
		if (names[i] && !ck_map_get(&places, names[i], strlen(names[i]), &lora->changes[i].target))
			lora->changes[i].target = LORA_NO_TARGET;
	ck_map_free(&places);
	return status < 0 ? -1 : 0;
}

int decode_base(lora_adapter *lora, ck_model *model, ck_error *err)
{
	const char **names = ck_alloc(&lora->arena, lora->count, sizeof *names, err);
	bool needed = false;
	if (!names)
		return -1;
	for (size_t i = 0; i < lora->count; i++) {
		if (lora->changes[i].target == LORA_NO_TARGET)
			continue;
		const ck_tensor *tensor = ck_model_tensor(model, lora->changes[i].target);
		if (!(names[i] = ck_tensor_plain_name(model, tensor, err)))
			return -1;
		needed |= is_quantized(tensor);
	}
	return !needed ? 0 : decode_all(model, err) < 0 ? -1 : find_again(lora, model, names, err);
}
