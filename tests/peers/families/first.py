"""Llama, Mistral, Phi-3, GPT-2, and the older Qwen and Gemma."""

from family_cases import Family, causal

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256, "rope_theta": 500.0}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
GEMMA = {"query_pre_attn_scalar": 32, "sliding_window": 24}
SLIDING, FULL = "sliding_attention", "full_attention"


def fuse_experts(settings, tensors):
    """As transformers holds them in memory, which is how a state_dict has them."""
    for layer in range(settings["num_hidden_layers"]):
        prefix, count = f"model.layers.{layer}.mlp.experts", settings["num_local_experts"]
        gate, _, down = (
            [tensors.pop(f"{prefix}.{e}.{p}_proj.weight") for e in range(count)] for p in ("gate", "up", "down")
        )
        tensors[f"{prefix}.gate_up_proj"] = gate[0].repeat(count, 2, 1)
        tensors[f"{prefix}.down_proj"] = down[0].repeat(count, 1, 1)


FAMILIES = [
    Family("llama", causal("llama", attention_bias=True, mlp_bias=True, rope_parameters=LLAMA3)),
    Family("mistral", causal("mistral", rope_parameters=YARN | {"mscale": 2.0, "mscale_all_dim": 0.5})),
    Family("mixtral", causal("mixtral", num_local_experts=11, num_hidden_layers=1)),
    Family("qwen2", causal("qwen2", rope_parameters=YARN | {"attention_factor": 1.4})),
    Family("qwen3", causal("qwen3", tie_word_embeddings=True)),
    Family("qwen3_moe", causal("qwen3_moe", norm_topk_prob=True)),
    Family("qwen3_moe-fused", causal("qwen3_moe", fuse_experts, norm_topk_prob=True)),
    Family("gemma2", causal("gemma2", **GEMMA, attn_logit_softcapping=4.0, final_logit_softcapping=3.0)),
    # The converter trims the embedding to the tokenizer, where ck-hf pads the tokenizer.
    Family("gemma3", causal("gemma3_text", **GEMMA, layer_types=[SLIDING, FULL]), unlike=("token_embd.*",)),
    Family(
        "gemma3-irregular",
        causal("gemma3_text", **GEMMA, num_hidden_layers=3, layer_types=[FULL, SLIDING, SLIDING]),
        unlike=("token_embd.*",),
    ),
    Family("phi3", causal("phi3", original_max_position_embeddings=1024)),
    Family("gpt2", causal("gpt2", n_embd=64, n_layer=2, n_head=4, n_positions=512, n_inner=96)),
]
