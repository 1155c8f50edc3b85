/* What ck-hf knows of each of transformers' model types, as tables. */
#ifndef CK_HF_ARCHITECTURE_H
#define CK_HF_ARCHITECTURE_H

#include "ck/ck.h"

typedef struct hf_job hf_job;

/* The sizes that config.json gives or implies. */
typedef enum hf_size {
	HF_NO_SIZE,
	HF_ONE,
	HF_LAYERS,
	HF_CONTEXT,
	HF_VOCAB,
	HF_TOKEN_TYPES,
	HF_HIDDEN,
	HF_INNER,
	HF_INNER_TWICE,
	HF_HEAD,
	HF_Q,
	HF_Q_TWICE,
	HF_KV,
	HF_QKV,
	HF_EXPERTS,
	HF_EXPERT_INNER,
	HF_SHARED_INNER,
	HF_LINEAR_K_HEADS,
	HF_LINEAR_V_HEADS,
	HF_LINEAR_HEAD,
	HF_LINEAR_V,
	HF_LINEAR_QKV,
	HF_LINEAR_KERNEL,
	HF_SIZE_COUNT
} hf_size;

typedef enum hf_rule_flag {
	HF_F32 = 1,           /* llama.cpp needs it as f32, as it does every vector */
	HF_NORM = 2,          /* a norm's gain, which some architectures store less one */
	HF_BARE = 4,          /* both names are whole: no ".weight" follows */
	HF_BIAS = 8,          /* has a bias, which takes the same transform */
	HF_BIAS_IF_ATTN = 16, /* the same, if attention_bias is set */
	HF_BIAS_IF_MLP = 32,  /* the same, if mlp_bias is set */
	HF_EXPERT_GATE = 64,  /* one for each expert, or the first half of a fused gate_up_proj */
	HF_EXPERT_UP = 128,   /* the same, or the second half */
	HF_EXPERT_DOWN = 256, /* the same, or a fused down_proj */
} hf_rule_flag;

/* As the operations of libck: NULL gives NULL. */
typedef const ck_tensor *hf_transform(hf_job *job, const ck_tensor *in);

typedef struct hf_rule {
	const char *from, *to; /* transformers' name and llama.cpp's, within a layer and without ".weight" */
	hf_size shape[3];      /* as stored; of one expert */
	unsigned flags;
	hf_transform *transform;
} hf_rule;

/* A setting that llama.cpp cannot vary, and its accepted values, a space apart. */
typedef struct hf_fixed {
	const char *key, *values;
} hf_fixed;

/* Reads some settings, and carries them into keys or refuses them. */
typedef void hf_step(hf_job *job);

typedef enum hf_rope_kind { HF_ROPE_LINEAR = 1, HF_ROPE_YARN = 2, HF_ROPE_LLAMA3 = 4, HF_ROPE_LONG = 8 } hf_rope_kind;

/* Each list ends with a zeroed entry. */
typedef struct hf_architecture {
	const char *type;   /* config.json's model_type */
	const char *name;   /* llama.cpp's */
	const char *models; /* for --list */
	const char *class;  /* how the names of transformers' classes begin */
	/* The defaults of the config class, in JSON. A setting that only some classes have counts if it is here. */
	const char *defaults;
	const char *aliases[7][2]; /* a usual key, and this class's own for it */
	hf_fixed fixed[7];
	hf_step *steps[7];
	unsigned ropes; /* the scalings that llama.cpp applies */
	bool norms_less_one;
	bool headless, always_tied;
	const char *embedding, *layer_prefix;
	const hf_rule *top;
	const hf_rule *layer[5];
	/* Then layers take turns: each period ends with a `full` one, and the others are `linear`. */
	const hf_rule *full, *linear;
} hf_architecture;

/* Each in turn, then NULL. */
const hf_architecture *hf_architecture_at(size_t index);

#endif
