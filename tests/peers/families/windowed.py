"""Families that mix sliding and full layers in patterns of their own, and HRM."""

import json

import transformers

from family_cases import Family, causal
from family_judges import logits

SLIDING, FULL = "sliding_attention", "full_attention"
MIXED = {"sliding_window": 24, "layer_types": [FULL, SLIDING]}
DENSE_FIRST = {"mlp_layer_types": ["dense", "sparse"]}
PLAIN = {"rope_type": "default", "rope_theta": 300.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256, "rope_theta": 500.0}
COHERE = MIXED | DENSE_FIRST | {"num_shared_experts": 2, "prefix_dense_intermediate_size": 224, "logit_scale": 0.3}
LAGUNA_ROPES = {FULL: YARN | {"partial_rotary_factor": 0.25, "beta_fast": 16.0}, SLIDING: PLAIN}
PARTIAL = PLAIN | {"partial_rotary_factor": 0.5}
MIMO = MIXED | {"v_head_dim": 48, "rope_parameters": {FULL: PARTIAL | {"rope_theta": 900.0}, SLIDING: PARTIAL}}
LFM3_ROPES = {FULL: {"rope_type": "proportional", "rope_theta": 50.0, "partial_rotary_factor": 0.25}, SLIDING: PLAIN}
LFM3 = {"norm_eps": 3e-3, "conv_L_cache": 5, "sliding_window": 24, "rope_parameters": LFM3_ROPES}


def publish_mimo(settings, _tensors):
    for name in ("layer_types", "mlp_layer_types", "rope_parameters", "rms_norm_eps"):
        del settings[name]
    settings.update(
        hybrid_layer_pattern=[0, 1],
        moe_layer_freq=[0, 1],
        rope_theta=900.0,
        swa_rope_theta=300.0,
        partial_rotary_factor=0.5,
        layernorm_epsilon=3e-3,
        swa_num_key_value_heads=4,
        sliding_window=23,
        sliding_window_size=23,
    )


def mimo_logits(folder, path):
    """transformers ignores most published settings, so it is shown its own names for them."""
    published = (folder / "config.json").read_text()
    (folder / "config.json").write_text(json.dumps(json.loads(published) | MIMO | {"rms_norm_eps": 3e-3}))
    try:
        return logits(folder, path, transformers.MiMoV2FlashForCausalLM)
    finally:
        (folder / "config.json").write_text(published)


FAMILIES = [
    Family("cohere2_moe", causal("cohere2_moe", **COHERE, expert_selection_fn="sigmoid", norm_topk_prob=False)),
    Family(
        "cohere2_moe-sum",
        causal("cohere2_moe", **COHERE, shared_expert_combination_strategy="sum"),
    ),
    Family(
        "laguna",
        causal(
            "laguna",
            **MIXED,
            num_attention_heads_per_layer=[4, 6],
            shared_expert_intermediate_size=224,
            moe_routed_scaling_factor=1.7,
            rope_parameters=LAGUNA_ROPES,
        ),
    ),
    Family("laguna-per_element", causal("laguna", gating="per-element", shared_expert_intermediate_size=32)),
    Family("mellum", causal("mellum", **MIXED, norm_topk_prob=False, rope_parameters={FULL: YARN, SLIDING: PLAIN})),
    Family("mimo_v2_flash", causal("mimo_v2_flash", **MIMO, attention_value_scale=0.6)),
    Family("mimo_v2_flash-published", causal("mimo_v2_flash", publish_mimo, **MIMO), judge=mimo_logits),
    Family(
        "beam",
        causal(
            "beam",
            **MIXED | DENSE_FIRST,
            num_experts=6,
            n_group=3,
            topk_group=1,
            final_logit_softcapping=2.0,
            rope_parameters={FULL: None, SLIDING: PLAIN},
        ),
    ),
    Family("kolibri1", causal("kolibri1", **MIXED, shared_expert_intermediate_size=224, rope_parameters=PLAIN)),
    Family("lfm3", causal("lfm3", **LFM3, num_hidden_layers=3, layer_types=["conv", FULL, SLIDING])),
    Family("lfm3-no_window", causal("lfm3", **LFM3, layer_types=["conv", FULL], use_sandwich_norm=False)),
    Family("hrm_text", causal("hrm_text", H_cycles=3, L_cycles=2, embedding_scale=7.0, rope_parameters=PLAIN)),
]
