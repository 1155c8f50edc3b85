/* An adapter's settings and its tensors' names and shapes, matched to a base. The first line is adapter_config.json, or
 * else an image model's metadata. Each other line is a tensor: b for the base's or a for the adapter's, three digits
 * for its shape, in which 0 is no dimension, and its name. */
#include <string.h>

#include "lora/merge.h"

static int add_tensor(ck_model *model, const char *line, ck_error *err)
{
	static const float zeros[9 * 9 * 9];
	uint64_t shape[3];
	size_t rank = 0;
	for (size_t i = 1; i < 4; i++)
		if (line[i] > '0' && line[i] <= '9')
			shape[rank++] = (uint64_t)(line[i] - '0');
	return ck_model_add(model, line + 4, ck_op_borrow(model, CK_F32, rank, shape, zeros, err), err);
}

static int read_settings(lora_adapter *lora, ck_model *file, char *line, ck_error *err)
{
	if ((lora->is_for_images = !strstr(line, "\"peft_type\"")))
		return ck_meta_set_string(ck_model_meta(file), "lora_adapter_metadata", line, strlen(line), err) < 0
		               ? -1
		               : lora_read_component_configs(lora, file, err);
	const ck_json *root = ck_json_parse(&lora->arena, line, strlen(line), CK_JSON_PYTHON, err);
	return root ? lora_config_read(&lora->config, &lora->arena, root, "", err) : -1;
}

static int merge(lora_adapter *lora, ck_model *base, char *text, ck_error *err)
{
	ck_model *file = ck_model_new_child(base, err);
	if (!file || read_settings(lora, file, strsep(&text, "\n"), err) < 0)
		return -1;
	for (const char *line; (line = strsep(&text, "\n"));)
		if (strlen(line) > 4 && add_tensor(*line == 'b' ? base : file, line, err) < 0)
			return -1;
	return lora_read_changes(lora, file, err) < 0 ? -1 : merge_adapter(lora, base, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_error err;
	lora_adapter lora = { .strength = 1, .path = "adapter" };
	ck_model *base = ck_model_new(&err);
	char *text = ck_copy(&lora.arena, data, size, &err);
	if (base && text)
		merge(&lora, base, text, &err);
	ck_model_close(base);
	lora_free(&lora);
	return 0;
}
