/* --like: the files that make a folder of weights a model that transformers loads. */
#ifndef CK_PACK_SAFETENSORS_LIKE_H
#define CK_PACK_SAFETENSORS_LIKE_H

#include "ck/experimental/packed.h"
#include "ck/experimental/write.h"
#include "json_edit.h"

typedef struct like_job {
	const char *folder;
	ck_model *model;
	const ck_packed_role *roles;
	const char *config_path;
	const ck_json *config;
	const ck_json *text_config; /* the language model's part of it, which may be all */
	ck_buffer edits;            /* to the config, for json_edit */
	bool keeps_quantization;
	const ck_tensor *embedding; /* NULL unless the tokens evidently have this one */
	/* Of the embedding and the head, made as they are written. Both stay 0 unless the tie depends on them. */
	_Atomic uint64_t checksums[2];
	ck_buffer files; /* of ck_side_file */
	ck_arena arena;
} like_job;

/* like.c: reads the folder, and has the model saved with its files. */
int like_prepare(like_job *job, ck_model *model, ck_error *err) CK_MUST_USE;
void like_free(like_job *job);
/* Edits a setting in the text config, and at the top too if it is there. */
void like_set(like_job *job, const char *key, const char *value);

/* vocabulary.c: the size of the vocabulary, and the tie. The second follows the writing. */
int like_settle_vocabulary(like_job *job, ck_error *err) CK_MUST_USE;
void like_settle_tie(like_job *job);
/* quantization.c */
int like_settle_quantization(like_job *job, ck_error *err) CK_MUST_USE;
/* files.c: lists the files to copy, and the earlier ones to remove. */
int like_gather_files(like_job *job, ck_error *err) CK_MUST_USE;

#endif
