"""Mixtures of experts that route much as DeepSeek does."""

from family_cases import Family, causal

GROUPED = {"n_group": 2, "topk_group": 1, "routed_scaling_factor": 1.7, "norm_topk_prob": True}
SLIDING = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
AFMOE = {"num_hidden_layers": 4, "num_dense_layers": 3, "sliding_window": 24, "route_scale": 1.7}
DOTS1 = {"num_key_value_heads": 4, "n_routed_experts": 6, "n_shared_experts": 2, "first_k_dense_replace": 1}
ALPHA = {"rope_type": "dynamic", "rope_theta": 500.0, "factor": 1.0, "alpha": 50.0}
SCORE_BIAS = ("*.exp_probs_b*",)  # the converter leaves out the ".bias" that llama.cpp looks for

FAMILIES = [
    # The converter leaves the embedding as it is, though llama.cpp scales it and this model does not.
    Family("afmoe", causal("afmoe", **AFMOE), unlike=("token_embd.weight",)),
    Family("dots1", causal("dots1", **GROUPED, **DOTS1)),
    # [E] and [1, E] are one shape to ggml.
    Family("ernie4_5_moe", causal("ernie4_5_moe", moe_num_experts=3, moe_k=2), unlike=("*.exp_probs_b.bias",)),
    Family("exaone_moe", causal("exaone_moe", **GROUPED, **SLIDING, num_experts=6)),
    Family("hunyuan_v1_moe", causal("hunyuan_v1_moe", moe_topk=2, rope_parameters=ALPHA)),
    Family("hy_v3", causal("hy_v3", num_shared_experts=2)),
    Family("param2moe", causal("param2moe"), unlike=SCORE_BIAS),
    Family("sarvam_moe", causal("sarvam_moe", **GROUPED, n_routed_experts=6), unlike=SCORE_BIAS),
    Family("solar_open", causal("solar_open")),
]
