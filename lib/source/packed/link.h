/* Finding the packed weights of a model: by the names of their tensors, and the settings in the files beside them. */
#ifndef CK_SOURCE_PACKED_LINK_H
#define CK_SOURCE_PACKED_LINK_H

#include "codec/json.h"
#include "source/source.h"
#include "tensor/namings.h"

/* Links the packed weights of the merged, indexed manifest, where no stream or reader has done so. What is wrong with
 * one is recorded in its group, and is an error only once it is decoded. */
int ck_source_link_packed(ck_source *source, ck_manifest *merged, ck_error *err) CK_MUST_USE;

/* What the files beside a checkpoint file say about it. */
typedef struct ck_settings_beside {
	const char *folder;      /* with its slash; NULL until one has been looked at */
	const ck_json *settings; /* quantization_config, or what stands for it; NULL if there is none */
	const char *method;      /* "" if there are no settings */
	ck_map keys;             /* of `settings`, to their nodes: MLX has one for each layer that differs */
	bool scaled;             /* FP8 weights come with scales here */
	bool unreadable;
	uint64_t tile[2]; /* of FP8 scales; 0 if not stated */
} ck_settings_beside;

typedef struct ck_linker {
	ck_scope *scope;
	ck_manifest *merged;
	const ck_loaded *file; /* that the codes came from */
	ck_settings_beside beside;
	bool scaled;   /* some name shows that FP8 weights come with scales here */
	bool *claimed; /* for each tensor: it is a member of some group */
	ck_arena temporary;
	ck_buffer name;
} ck_linker;

/* One weight, while it is being linked. */
typedef struct ck_candidate {
	ck_tensor *codes;
	const ck_naming *naming;
	const ck_tensor *found[CK_ROLES]; /* by name; NULL where there is none */
	ck_group *group;
	unsigned promised; /* a bit for each role that is optional, but that the settings call for */
} ck_candidate;

/* link.c: the tensor whose name has `to` in place of the ending `from`, if it can be a member. */
const ck_tensor *ck_find_relative(ck_linker *link, const ck_tensor *codes, const char *from, const char *to);
int ck_claim(ck_linker *link, ck_group *group, ck_role role, const ck_tensor *member, ck_error *err) CK_MUST_USE;
/* Records why the weight cannot be decoded. Both return 0, unless memory runs out. */
int ck_note_problem(ck_linker *link, ck_group *group, ck_error *err, const char *format, ...) CK_PRINTF(4, 5);
int ck_note_unknown(ck_linker *link, ck_group *group, const char *method, const char *variant, ck_error *err);

/* settings.c: fills `beside` for `file`. */
int ck_look_beside(ck_linker *link, ck_error *err) CK_MUST_USE;
bool ck_method_is(const ck_linker *link, const char *method);
/* A setting as text or as a number, or `otherwise`. */
const char *ck_setting_text(const ck_json *settings, const char *key, const char *otherwise);
uint64_t ck_setting_number(const ck_json *settings, const char *key, uint64_t otherwise);
bool ck_setting_is_set(const ck_json *settings, const char *key, bool otherwise);
/* Whether `word` is one of `words`, which are separated by spaces. Case is ignored. */
bool ck_word_is_among(const char *word, const char *words);
/* The name of something stated that changes what the weight means and that ck does not apply, or NULL. */
const char *ck_foreign_variant(ck_linker *link, const ck_tensor *codes);

/* fp8.c */
int ck_link_fp8(ck_linker *link, ck_tensor *weight, ck_error *err) CK_MUST_USE;
/* Sets the tile from the shapes of the group and of `scale`, if it can be told. `stated` is 0, 0 if none is. */
void ck_infer_tile(ck_group *group, const ck_tensor *scale, const uint64_t stated[2], bool may_guess);

/* schemes.c: fills in the group: the scheme and the plain shape, or else a problem. */
int ck_describe_scheme(ck_linker *link, ck_candidate *weight, ck_error *err) CK_MUST_USE;
/* The same for one quantizer's checkpoints each, in qweight.c, compressed_tensors.c and bitsandbytes.c. */
int ck_describe_qweight(ck_linker *link, ck_candidate *weight, ck_error *err);
int ck_describe_compressed_tensors(ck_linker *link, ck_candidate *weight, ck_error *err);
int ck_describe_bnb_4bit(ck_linker *link, ck_candidate *weight, ck_error *err);
int ck_describe_bnb_int8(ck_linker *link, ck_candidate *weight, ck_error *err);

/* Helpers of those functions. The first two record a problem. */
int ck_unknown_variant(ck_linker *link, const ck_candidate *weight, const char *variant, ck_error *err);
int ck_misshapen(ck_linker *link, const ck_candidate *weight, ck_role role, ck_error *err);
int ck_set_plain_shape(ck_linker *link, ck_group *group, size_t rank, const uint64_t *shape, ck_error *err);
/* For codes of `bits` along each row, with no padding, and a scale for each `run` of them. */
int ck_describe_rows(ck_linker *link, ck_candidate *weight, ck_scheme scheme, uint64_t bits, uint64_t run,
                     ck_error *err);
/* Reads a small member, such as a shape, whole. A failed read counts as a wrong shape; ck-check reports the damage. */
bool ck_read_header(const ck_tensor *header, void *out, size_t room);

/* Whether a scale, which may be NULL, is of e8m0 bytes under either label. */
static inline bool ck_is_exponent(const ck_tensor *scale)
{
	return scale && (scale->dtype == CK_U8 || scale->dtype == CK_E8M0);
}

#endif
