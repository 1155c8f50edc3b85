/* The *facts* that llama-quantize's recipes ask about a weight: its role, its layer's position, and the kind of model
 * that it is in. */
#ifndef CK_CAST_FACTS_H
#define CK_CAST_FACTS_H

#include "ck/ck.h"

enum fact {
	HEAD = 1 << 0, /* output.weight, or the embedding that serves as it */
	EMBEDDING = 1 << 1,
	VALUE = 1 << 2, /* attn_v, or a fused projection that includes it */
	KEY = 1 << 3,
	QUERY = 1 << 4,
	ATTENTION_OUTPUT = 1 << 5,
	UP = 1 << 6,
	GATE = 1 << 7,
	DOWN = 1 << 8,
	EXPERTS = 1 << 9,
	EIGHT_BITS = 1 << 10, /* its architecture requires at least q8_0 */
	RAGGED = 1 << 11,     /* its rows are not whole blocks of the base type */

	FIRST_TWO = 1 << 12,
	FIRST_FOUR = 1 << 13,
	FIRST_SIXTEENTH = 1 << 14,
	FIRST_EIGHTH = 1 << 15,
	MIDDLE = 1 << 16,    /* in neither the first nor the last eighth */
	FAVOURED = 1 << 17,  /* use_more_bits: the first and last eighths, and every third layer between */
	MET_EARLY = 1 << 18, /* FIRST_EIGHTH, but by counting tensors, though a layer of experts may have several */

	FALCON = 1 << 19,
	GROUPED = 1 << 20,      /* four or more query heads to a key head */
	MANY_EXPERTS = 1 << 21, /* four or more */
	EIGHT_EXPERTS = 1 << 22,
	SEVENTY_B = 1 << 23,
	IMATRIX = 1 << 24,
	NO_IMATRIX = 1 << 25,
};

/* A walk through a model's weights. */
typedef struct survey {
	const char *architecture;
	uint32_t facts; /* those of the whole model */
	uint64_t layers, experts, values;
	bool tied;
	uint64_t values_met, ups_met, gates_met, downs_met;
} survey;

/* `architecture` must outlive the walk. */
int survey_begin(survey *walk, ck_model *model, const char *architecture, bool has_imatrix, ck_error *err) CK_MUST_USE;
/* The facts of the next weight. Places are counted, so pass weights in the order of sort_as_llama. */
uint32_t survey_next(survey *walk, const ck_tensor *tensor, ck_dtype base);

/* Fills `order` with the model's indexes as llama-quantize visits and writes them: by layer, then by name. */
int sort_as_llama(const ck_model *model, size_t *order, ck_error *err) CK_MUST_USE;
/* One of the facts from HEAD to DOWN, or 0. `tied` says that the model has no output.weight. */
uint32_t role_of(const char *name, bool tied);
/* -1 for a tensor outside the layers, as all of a projector's are. */
long layer_of(const char *name);
bool is_embedding_name(const char *name);
bool is_output_name(const char *name);

#endif
