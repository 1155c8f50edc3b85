"""Qwen3.5."""

from family_cases import Family, causal

LINEAR = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "layer_types": ["linear_attention", "full_attention"],
}
IRREGULAR = LINEAR | {"num_hidden_layers": 3, "layer_types": ["full_attention", "linear_attention", "linear_attention"]}
# The converter fuses these, which b9222 cannot load.
FUSED = ("*.attn_gate.*", "*.attn_qkv*", "*.ssm_alpha.*", "*.ssm_beta*")
WITHOUT_MTP = {"attributes": {"no_mtp": True}}

FAMILIES = [
    Family("qwen3_5", causal("qwen3_5_text", **LINEAR, head_dim=256), unlike=FUSED, converter_options=WITHOUT_MTP),
    Family(
        "qwen3_5_moe",
        causal("qwen3_5_moe_text", **IRREGULAR, head_dim=256, shared_expert_intermediate_size=32),
        unlike=("*_inp_shexp.weight",),  # [D] and [1, D] are one shape to ggml
        converter_options=WITHOUT_MTP,
    ),
]
