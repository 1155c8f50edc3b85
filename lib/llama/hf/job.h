/* One run of an architecture file over a model's folder. The first failure is kept, and what follows it does nothing,
 * so that a run of look-ups and operations is checked once. */
#ifndef CK_HF_JOB_H
#define CK_HF_JOB_H

#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/map.h"
#include "ck/ck.h"
#include "llama/language/library.h"
#include "values.h"

typedef struct hf_job hf_job;
typedef struct hf_rule hf_rule;

/* What the command line asks for. */
typedef struct hf_request {
	const char *folder;
	const char *const *weights; /* if none, those in the folder */
	size_t weight_count;
	ck_buffer arch_files; /* of paths */
	const char *pre;      /* the user's name for the pre-tokenizer */
	const char *target;   /* the folder of the model that this one drafts for */
	bool projector, no_mtp, mtp_only, explain;
} hf_request;

struct hf_job {
	hf_request request;
	ck_model *model;       /* receives the outputs */
	ck_model *checkpoint;  /* has transformers' tensors: `model` itself, or a child */
	const ck_json *target; /* the config.json of request.target, once a file has called for it */
	bool weightless;       /* the folder has settings alone */
	/* What a tensor rule does; false if it does not apply. Only hf_convert's run writes keys or speaks. */
	bool (*apply)(hf_job *job, const hf_rule *rule);
	bool converts;
	void *context; /* for `apply` */

	ck_error *err;
	bool failed;
	ck_arena arena;

	arch_library library;
	const arch_line *family; /* the `model` or `projector` line that config.json picks */
	const arch_line *line;   /* being run */
	const char *architecture;
	const char *folder, *config_path;
	const ck_json *config;  /* of the language model */
	const ck_json *wrapper; /* the whole config.json, if `config` is only a part */
	bool untied;            /* ck-lora has given the head values of its own */

	struct hf_scope *scope;
	struct hf_inputs *inputs;
	ck_map made; /* llama.cpp's names of the tensors that some line has dealt with */
	ck_buffer outputs;
	ck_buffer explanation;     /* --explain's rows */
	const char *first_refusal; /* that --explain went past */
	ck_buffer uses;            /* --explain's list of the settings read */
};

/* job.c */

int hf_add_arch_file(hf_request *request, const char *path, ck_error *err) CK_MUST_USE;
void hf_open_library(hf_job *job);
/* Checks the folder, and opens the library. */
void hf_start(hf_job *job, ck_model *model, ck_error *err);
/* The model borrows from the job, so it must be closed first. */
void hf_job_free(hf_job *job);
/* Records a failed call, whose error is already set. */
void hf_check(hf_job *job, int status);
/* The same for an operation, whose result it returns. */
const ck_tensor *hf_checked(hf_job *job, const ck_tensor *result);
/* Fails, naming `file`; hf_refuse names config.json. */
void hf_fail(hf_job *job, const char *file, const char *format, ...) CK_PRINTF(3, 4);
#define hf_refuse(job, ...) hf_fail(job, (job)->config_path, __VA_ARGS__)
/* hf_refuse, for what may be the architecture file's mistake: always names the line being run. */
void hf_fault(hf_job *job, const char *format, ...) CK_PRINTF(2, 3);
/* NULL once the job has failed. */
void *hf_alloc(hf_job *job, size_t count, size_t size);
/* "" once the job has failed. */
const char *hf_print(hf_job *job, const char *format, ...) CK_PRINTF(2, 3);
/* The path of a file in the folder, now listed as an input; NULL if there is no such file. */
const char *hf_find_file(hf_job *job, const char *name);
/* NULL if `path` is, or on failure. */
const ck_json *hf_load_json(hf_job *job, const char *path);

/* identify.c */

/* Loads config.json, and picks the family. */
void hf_identify(hf_job *job);
/* The first of `architectures`; NULL if there is none. */
const char *hf_class_name(const hf_job *job);
bool hf_has_projector(hf_job *job);
/* --list. It also checks every file, as nothing else reads them all. */
void hf_print_families(hf_job *job, FILE *out);

/* quantized.c */

/* Replaces the checkpoint's packed weights by plain ones. Refuses a scheme that ck does not know. */
void hf_unpack(hf_job *job);

/* checkpoint.c */

/* Loads into job->checkpoint. Without paths, those in the folder. */
void hf_load_weights(hf_job *job, const char *const *paths, size_t count);
/* For a job whose `model` is something else: identifies the folder, and lists its weights unless it is weightless. */
void hf_open_beside(hf_job *job);
bool hf_folder_has_weights(const char *folder);
/* What a checkpoint's files say of themselves, such as "format", is not true of the result. */
void hf_clear_metadata(ck_meta *meta);

/* vocabulary.c: the tokenizer.* keys, for an embedding of so many rows */

void hf_write_vocabulary(hf_job *job, uint64_t rows);

/* card.c, sampling.c: the general.* keys */

void hf_describe(hf_job *job);
void hf_describe_tensors(hf_job *job);
void hf_carry_sampling(hf_job *job);

/* outputs.c */

/* `arrival` is the place, among the tensors read, of the last one that it needs. */
void hf_add_output(hf_job *job, const char *name, const ck_tensor *tensor, size_t arrival);
/* Puts the outputs in place of the model's tensors: in llama-quantize's order, or as their inputs arrive. */
void hf_install_outputs(hf_job *job, bool by_arrival);

/* explain.c */

/* Each does nothing without --explain. */
void hf_explain(hf_job *job, const char *kind, const char *name, const char *result, const arch_line *line);
void hf_explain_use(hf_job *job, const ck_json *setting);
/* Prints the rows, after one for each setting. */
void hf_print_explanation(hf_job *job, FILE *out);

/* The jobs, each of a zeroed hf_job with its request filled in. */

/* forward.c: fills `model` with llama.cpp's tensors and keys. */
int hf_convert(hf_job *job, ck_model *model, ck_error *err) CK_MUST_USE;
/* backward.c: gives the tensors of `model`, a GGUF's, the names and layout of the folder's. */
int hf_convert_back(hf_job *job, ck_model *model, ck_error *err) CK_MUST_USE;

#endif
