"""State-space models and their hybrids, Granite, and a few plain mixtures of experts."""

import torch

from family_cases import Family, causal

MAMBA = {"intermediate_size": 128, "state_size": 16, "layer_norm_epsilon": 3e-3}
MAMBA2 = {"mamba_n_heads": 8, "mamba_d_head": 16, "mamba_d_state": 16, "mamba_n_groups": 2}
GRANITE = {"embedding_multiplier": 3.0, "logits_scaling": 2.0, "residual_multiplier": 0.6, "attention_multiplier": 0.2}
SHARED = GRANITE | {"shared_intermediate_size": 32}
SLIDING = {"sliding_window": 24, "layer_types": ["full_attention", "sliding_attention"]}
H1 = {"mamba_d_ssm": 96, "mamba_n_heads": 6, "mamba_d_head": 16, "mamba_d_state": 16, "mamba_n_groups": 2}
H1 |= {"mamba_rms_norm": True, "mamba_norm_before_gate": False, "lm_head_multiplier": 0.3, "embedding_multiplier": 3.0}
H1 |= {"key_multiplier": 0.7, "attention_in_multiplier": 1.2, "attention_out_multiplier": 0.8, "ssm_in_multiplier": 0.9}
H1 |= {"ssm_out_multiplier": 1.3, "mlp_multipliers": [0.6, 1.4], "ssm_multipliers": [0.5, 1.1, 1.5, 0.75, 1.25]}
NEMOTRON = {"mamba_num_heads": 6, "mamba_head_dim": 16, "ssm_state_size": 16, "n_groups": 2, "layer_norm_epsilon": 3e-3}
NEMOTRON_EXPERTS = NEMOTRON | {"moe_shared_expert_intermediate_size": 32, "routed_scaling_factor": 2.5}
NEMOTRON_EXPERTS |= {"layers_block_type": ["mamba", "moe", "attention"], "moe_latent_size": 32}
# The converter does not know "full_attention", as transformers 5 saves it, and so does not reorder these.
UNPAIRED = ("*.attn_[qk].weight",)
LFM2 = {"layer_types": ["conv", "full_attention"], "norm_eps": 3e-3}


def published_pattern(settings, tensors):
    del settings["layers_block_type"]
    settings.update(hybrid_override_pattern="M-*", num_hidden_layers=3)


def add_prediction_layer(settings, tensors):
    settings["num_nextn_predict_layers"] = 1
    for name, tensor in list(tensors.items()):
        for old, new in (("backbone.layers.2.", "mtp.layers.0."), ("backbone.layers.1.", "mtp.layers.1.")):
            if name.startswith(old):
                tensors[name.replace(old, new)] = tensor
    for name in ("0.enorm", "0.hnorm", "1.final_layernorm"):
        tensors[f"mtp.layers.{name}.weight"] = torch.zeros(64)
    tensors["mtp.layers.0.eh_proj.weight"] = torch.zeros(64, 128)


def published_rotary_dim(settings, tensors):
    del settings["rope_parameters"]
    settings.update(rotary_dim=16, rope_theta=500, scoring_func="sigmoid")


FAMILIES = [
    Family("mamba", causal("mamba", **MAMBA)),
    Family("falcon_mamba", causal("falcon_mamba", intermediate_size=128, state_size=16)),
    Family("mamba2", causal("mamba2", **MAMBA, num_heads=4, n_groups=2)),
    Family("jamba", causal("jamba", attn_layer_period=2, attn_layer_offset=1, use_mamba_kernels=False)),
    # The converter reorders the whole of each head, though only half of it is rotated.
    Family("bamba", causal("bamba", **MAMBA2, attn_layer_indices=[1]), unlike=("*.attn_[qk].weight",)),
    Family("falcon_h1", causal("falcon_h1", **H1)),
    Family("granite", causal("granite", **GRANITE, attention_bias=True, mlp_bias=True)),
    Family("granitemoe", causal("granitemoe", **GRANITE)),
    Family("granitemoeshared", causal("granitemoeshared", **SHARED)),
    Family("granite_swa", causal("granite_swa", **GRANITE, **SLIDING, layer_rope_theta=[0.0, 500.0])),
    # The converter keeps the experts fused.
    Family("granitemoe_swa", causal("granitemoe_swa", **SHARED, **SLIDING), unlike=("*_exps.weight",)),
    Family(
        "granitemoehybrid",
        causal("granitemoehybrid", **SHARED, **MAMBA2, layer_types=["mamba", "attention"]),
        unlike=UNPAIRED,
    ),
    Family(
        "granitemoehybrid-dense",
        causal(
            "granitemoehybrid",
            **SHARED | MAMBA2 | {"num_local_experts": 0, "position_embedding_type": "rope"},
            layer_types=["attention"] * 2,
        ),
        unlike=UNPAIRED,
    ),
    Family(
        "nemotron_h",
        causal("nemotron_h", published_pattern, **NEMOTRON, layers_block_type=["mamba", "mlp", "attention"]),
    ),
    Family("nemotron_h-experts", causal("nemotron_h", add_prediction_layer, **NEMOTRON_EXPERTS)),
    Family("lfm2", causal("lfm2", **LFM2, block_multiple_of=32, block_ffn_dim_multiplier=1.25)),
    Family("lfm2_moe", causal("lfm2_moe", **LFM2, num_dense_layers=1)),
    Family("minimax_m2", causal("minimax_m2", published_rotary_dim)),
    Family("olmoe", causal("olmoe", num_key_value_heads=4)),
    Family("qwen2_moe", causal("qwen2_moe", shared_expert_intermediate_size=32), unlike=("*_inp_shexp.weight",)),
]
