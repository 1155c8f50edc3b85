"""Decoders without experts, other than the first few."""

from family_cases import Family, causal

EPS = {"layer_norm_epsilon": 3e-3}
PLAIN = {"head_dim": 16}  # llama.cpp needs these families' heads to add up to their width
BASE = {"rope_theta": 500.0}
PARTIAL = {"rope_parameters": BASE | {"rope_type": "default", "partial_rotary_factor": 0.75}}
YARN = BASE | {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ALPHA = BASE | {"rope_type": "dynamic", "factor": 1.0, "alpha": 50.0}
WINDOW = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
OLMO3_ROPES = {"full_attention": YARN, "sliding_attention": BASE | {"rope_type": "default"}}
FALCON_40B = {"new_decoder_architecture": True, "num_kv_heads": 2}
GPT = EPS | {"n_embd": 64, "n_layer": 2, "n_head": 4}


def published_neox(settings, tensors):
    del settings["rope_parameters"]
    settings.update(rotary_pct=0.5, rotary_emb_base=300)


FAMILIES = [
    Family("apertus", causal("apertus", rope_parameters=LLAMA3)),
    Family("arcee", causal("arcee", rope_parameters=YARN)),
    Family("bloom", causal("bloom", **EPS, hidden_size=96, n_layer=2, n_head=6)),
    Family("cohere", causal("cohere", **PLAIN, logit_scale=0.3)),
    Family("cohere2", causal("cohere2", **PLAIN, **WINDOW, logit_scale=0.3)),
    Family("ernie4_5", causal("ernie4_5")),
    Family("exaone", causal("exaone", rope_parameters=LLAMA3)),
    Family("exaone4", causal("exaone4", sliding_window=None, layer_types=["full_attention"] * 2)),
    Family("falcon", causal("falcon", **EPS, ffn_hidden_size=96)),
    Family("falcon-40b", causal("falcon", **EPS, **FALCON_40B)),
    Family("gemma", causal("gemma")),
    Family("glm", causal("glm", **PLAIN)),
    Family("glm4", causal("glm4")),
    Family("gpt_bigcode", causal("gpt_bigcode", **GPT, n_positions=512, n_inner=96)),
    Family("gpt_neox", causal("gpt_neox", **PARTIAL, use_parallel_residual=False)),
    Family("gpt_neox-published", causal("gpt_neox", published_neox)),
    Family("hunyuan_v1_dense", causal("hunyuan_v1_dense", rope_parameters=ALPHA)),
    Family("internlm3", causal("internlm3")),
    Family("iquestcoder", causal("iquestcoder")),
    Family("jais2", causal("jais2")),
    Family("nemotron", causal("nemotron", **PARTIAL, norm_eps=3e-3, mlp_bias=True, attention_bias=True)),
    Family("olmo", causal("olmo", clip_qkv=1.5)),
    Family("olmo2", causal("olmo2")),
    Family("olmo3", causal("olmo3", **WINDOW, rope_parameters=OLMO3_ROPES)),
    Family("phi", causal("phi", **PARTIAL)),
    Family("seed_oss", causal("seed_oss")),
    Family("smollm3", causal("smollm3", num_hidden_layers=4)),
    Family("stablelm", causal("stablelm", use_qkv_bias=True)),
    Family("stablelm-12b", causal("stablelm", qk_layernorm=True, use_parallel_residual=True)),
    Family("starcoder2", causal("starcoder2", norm_epsilon=3e-3)),
]
