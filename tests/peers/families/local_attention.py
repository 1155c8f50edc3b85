"""gpt-oss, Muse Glimmer, Flint and Llama 4, in each of which most layers see only nearby tokens."""

from functools import partial

import torch
import transformers

from family_cases import Family, causal, saved, small
from family_judges import logits

SLIDING, FULL = "sliding_attention", "full_attention"
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256, "rope_theta": 500.0}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 1.0}
MUSE = {
    "num_hidden_layers": 3,
    "sliding_window": 24,
    "layer_types": [SLIDING, FULL, SLIDING],
    "layer_rope_theta": [500, 0, 500],
    "rope_parameters": {"rope_theta": 500.0},
    "qk_scale_factor": 1.7,
    "output_multiplier": 0.6,
    "final_logit_softcapping": 3.0,
}
FLINT = {
    "num_hidden_layers": 3,
    "sliding_window": 24,
    "layer_types": [FULL, SLIDING, SLIDING],
    "mlp_only_layers": [0],
    "shared_expert_intermediate_size": 32,
}
LLAMA4 = {"num_hidden_layers": 4, "intermediate_size_mlp": 160, "interleave_moe_layer_step": 2}
TOWER = {"hidden_size": 32, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
image_text = partial(logits, kind=transformers.AutoModelForImageTextToText)


def wrapped(model_type, text, vision, **settings):
    def config():
        inner = small(f"{model_type}_text", **text)
        return transformers.AutoConfig.for_model(
            model_type, text_config=inner, vision_config=TOWER | vision, **settings
        )

    return saved(config, transformers.AutoModelForImageTextToText)


def add_unused_bias(settings, tensors):
    """Flint's own code has a bias for the choice of experts, which the published model switches off."""
    settings |= {"router_expert_bias": False, "no_rope_layer_indices": [0]}
    tensors |= {f"model.layers.{layer}.mlp.gate.expert_bias": torch.zeros(3) for layer in (1, 2)}


FAMILIES = [
    Family("gpt_oss", causal("gpt_oss", sliding_window=24, rope_parameters=YARN)),
    Family(
        "muse_glimmer",
        wrapped(
            "muse_glimmer",
            MUSE,
            {"pos_emb_height": 2, "pos_emb_width": 2},
            out_hidden_size=128,
            projector_hidden_size=32,
        ),
        image_text,
    ),
    Family("flint", causal("flint", **FLINT, norm_topk_prob=False, rope_parameters=YARN)),
    Family("flint-published", causal("flint", add_unused_bias, **FLINT)),
    Family("llama4", causal("llama4_text", **LLAMA4, rope_parameters=LLAMA3)),
    Family(
        "llama4-wrapped",
        wrapped(
            "llama4",
            {
                "num_hidden_layers": 4,
                "interleave_moe_layer_step": 4,
                "intermediate_size_mlp": 64,
                "num_local_experts": 128,
                "use_qk_norm": False,
                "intermediate_size": 32,
            },
            {"image_size": 28, "projector_input_dim": 32, "projector_output_dim": 32, "vision_output_dim": 32},
        ),
        image_text,
    ),
]
