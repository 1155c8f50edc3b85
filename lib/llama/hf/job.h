/* One conversion, and its stages. The first failure is kept, and what follows it does nothing, so that a run of
 * look-ups and keys is checked once. */
#ifndef CK_HF_JOB_H
#define CK_HF_JOB_H

#include "architecture.h"
#include "base/bytes.h"
#include "values.h"

struct hf_job {
	ck_model *model;
	ck_error *err;
	bool failed;
	ck_arena arena;
	const char *folder, *config_path;
	const ck_json *config;  /* of the language model */
	const ck_json *wrapper; /* the whole config.json, if `config` is only its text_config */
	const ck_json *defaults;
	const hf_architecture *architecture;
	uint64_t size[HF_SIZE_COUNT];
	uint64_t period; /* of the layers that take turns */
	bool pools;      /* it makes embeddings, so needs no head */
	bool untied;     /* ck-lora has given the head values of its own */
	struct hf_inputs *inputs;
	ck_buffer outputs;
};

/* job.c */

/* Records a failed call, whose error is already set. */
void hf_check(hf_job *job, int status);
/* Fails, naming `file`; hf_refuse names config.json. */
void hf_fail(hf_job *job, const char *file, const char *format, ...) CK_PRINTF(3, 4);
#define hf_refuse(job, ...) hf_fail(job, (job)->config_path, __VA_ARGS__)
/* The path of a file in the folder, now listed as an input; NULL if there is no such file. */
const char *hf_find_file(hf_job *job, const char *name);
/* NULL if `path` is, or on failure. */
const ck_json *hf_load_json(hf_job *job, const char *path);

/* Each sets llama.cpp's key ARCHITECTURE.`key`. */
void hf_put_uint(hf_job *job, const char *key, uint64_t value);
void hf_put_float(hf_job *job, const char *key, double value);
void hf_put_bool(hf_job *job, const char *key, bool value);
void hf_put_text(hf_job *job, const char *key, const char *text);
void hf_put_ints(hf_job *job, const char *key, const int32_t *values, size_t count);

/* identify.c */

/* Loads config.json and picks the architecture. Refuses quantized checkpoints, and other values of fixed settings. */
void hf_open_config(hf_job *job);
/* The first of `architectures`; NULL if there is none. */
const char *hf_class_name(const hf_job *job);

/* quantized.c: refusing every scheme but FP8 */

void hf_check_quantization(hf_job *job, const ck_json *config);
void hf_check_unquantized(hf_job *job, const char *file, const ck_tensor *tensor);

/* checkpoint.c */

/* Without paths, those in the folder. */
void hf_load_weights(hf_job *job, const char *const *paths, size_t count);

/* config.c */

/* The config's value, or else the class's default. NULL if neither has one, or it is null. */
const ck_json *hf_setting(const hf_job *job, const char *key);
/* The same, but NULL too if the class has no such setting, since transformers then ignores it. */
const ck_json *hf_class_setting(const hf_job *job, const char *key);
/* The positive number in `value`, which messages call `key`. Without one, `otherwise`; if that is 0, a failure.
 * A failure gives 1. */
uint64_t hf_as_count(hf_job *job, const ck_json *value, const char *key, uint64_t otherwise);
double hf_as_number(hf_job *job, const ck_json *value, const char *key, double otherwise);
/* The same, of a setting. */
uint64_t hf_count(hf_job *job, const char *key, uint64_t otherwise);
double hf_number(hf_job *job, const char *key, double otherwise);

/* settings.c: the step that all architectures take, then those that they pick from */
hf_step hf_carry_sizes;
hf_step hf_carry_rms_norm, hf_carry_layer_norm, hf_carry_experts, hf_carry_linear_attention, hf_carry_encoder;
hf_step hf_carry_gemma2, hf_carry_gemma3, hf_carry_phi3, hf_limit_to_window, hf_require_plain_heads;

/* rope.c */
hf_step hf_carry_rope, hf_carry_local_rope, hf_carry_rope_sections;

/* card.c */
hf_step hf_describe, hf_describe_tensors;

/* sampling.c */
hf_step hf_carry_sampling;

/* pooling.c */
hf_step hf_carry_pooling;

/* transforms.c */
hf_transform hf_to_f32, hf_pair_rotary_rows, hf_transpose, hf_squeeze, hf_add_one;
hf_transform hf_regroup_rows, hf_regroup_columns, hf_regroup_qkv, hf_regroup_kernel, hf_regroup_decay;

/* These make the outputs from the loaded tensors, each of which is used or knowingly dropped. In this order: */
hf_step hf_index_inputs;  /* inputs.c */
hf_step hf_map_embedding; /* embedding.c; sets HF_VOCAB */
hf_step hf_map_weights;   /* weights.c */

/* outputs.c */

/* `layer` is -1 outside the layers. `arrival` is the place among the inputs of the last one that it needs. */
void hf_add_output(hf_job *job, int layer, const char *name, const ck_tensor *tensor, size_t arrival);
/* Puts the outputs in place of the model's tensors: in llama-quantize's order, or as their inputs arrive. */
void hf_install_outputs(hf_job *job, bool by_arrival);

#endif
