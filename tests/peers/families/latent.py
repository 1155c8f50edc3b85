"""DeepSeek, and the families that took its latent attention or its routing: GLM, Kimi and others."""

from functools import partial

import torch
import transformers

from family_cases import Family, by_hand, causal, saved, small
from family_judges import logits

# transformers fixes the epsilon of the latents' norms at 1e-6, so rms_norm_eps has to stay near that.
LATENT = {"num_key_value_heads": 4, "q_lora_rank": 96, "kv_lora_rank": 64, "qk_nope_head_dim": 32, "v_head_dim": 24}
LATENT |= {"qk_rope_head_dim": 16, "head_dim": 16, "rms_norm_eps": 8e-6}
ROUTED = {"first_k_dense_replace": 1, "routed_scaling_factor": 1.7, "n_group": 1, "topk_group": 1}
GROUPS = ROUTED | {"n_routed_experts": 6, "n_group": 3, "topk_group": 2, "num_experts_per_tok": 3}
INDEXER = {"index_n_heads": 16, "index_head_dim": 64, "index_topk": 24}
YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 128, "rope_theta": 500.0}
DEEPSEEK_YARN = YARN | {"mscale": 0.707, "mscale_all_dim": 0.707}
ODD_YARN = YARN | {"mscale": 1.3, "mscale_all_dim": 0.6}
MTP_ONLY = {"flags": "--mtp", "judge": None, "converter_options": {"attributes": {"mtp_only": True}}}
NO_MTP = {"converter_options": {"attributes": {"no_mtp": True}}}
# With one group there is no choice, and ck-hf says nothing of groups.
GROUP_KEYS = ("*.expert_group_count", "*.expert_group_used_count")
image_text = partial(logits, kind=transformers.AutoModelForImageTextToText)


def add_prediction_layer(settings, tensors):
    """A copy of the last layer, with what DeepSeek V3 and GLM add to it."""
    settings = settings.get("text_config", settings)
    count, width = settings["num_hidden_layers"], settings["hidden_size"]
    settings["num_nextn_predict_layers"] = 1
    settings.pop("num_mtp_layers", None)
    for name in [name for name in tensors if f".layers.{count - 1}." in name and ".hc_" not in name]:
        tensors[name.replace(f".layers.{count - 1}.", f".layers.{count}.")] = tensors[name]
        start = f"{name.partition('.layers.')[0]}.layers.{count}"
    shapes = {"eh_proj": (width, 2 * width), "enorm": (width,), "hnorm": (width,), "shared_head.norm": (width,)}
    shapes |= dict.fromkeys(["embed_tokens", "shared_head.head"], (settings["vocab_size"], width))
    tensors |= {f"{start}.{name}.weight": torch.zeros(shape) for name, shape in shapes.items()}


def publish(settings, tensors):
    """As DeepSeek writes a config.json, in the dialect of transformers 4 and with the settings of its own code."""
    add_prediction_layer(settings, tensors)
    rope = settings.pop("rope_parameters")
    settings["rope_theta"] = rope.pop("rope_theta")
    kind = rope.pop("rope_type")
    settings["rope_scaling"] = rope | {"type": kind} if kind != "default" else None
    settings |= {"scoring_func": "sigmoid", "topk_method": "noaux_tc", "moe_layer_freq": 1}
    settings["auto_map"] = {"AutoModelForCausalLM": f"modeling_deepseek.{settings['architectures'][0]}"}
    for name in ("head_dim", "qk_head_dim", "rope_interleave", "mlp_layer_types", "layer_types"):
        settings.pop(name, None)


def share_indexers_by_frequency(settings, tensors):
    publish(settings, tensors)
    del settings["indexer_types"]
    settings |= {"index_topk_freq": 2, "index_skip_topk_offset": 1}


def wrapped(model_type, text, vision, edit=None, **settings):
    def config():
        return transformers.AutoConfig.for_model(model_type, text_config=text(), vision_config=vision, **settings)

    return saved(config, transformers.AutoModelForImageTextToText, edit)


def rename_to_kimi_k2(settings, tensors):
    settings["text_config"] |= {"model_type": "kimi_k2", "architectures": ["DeepseekV3ForCausalLM"]}
    settings["architectures"] = ["KimiK25ForConditionalGeneration"]


def list_linear_layers(settings, tensors):
    """As Kimi and GLM publish it."""
    text = settings.get("text_config", settings)
    layers = list(enumerate(text["layer_types"], 1))
    text["mla_use_nope"] = True
    text["linear_attn_config"] = {
        "num_heads": text.pop("linear_num_heads"),
        "head_dim": text.pop("linear_head_dim"),
        "short_conv_kernel_size": text.pop("linear_conv_kernel_dim"),
        "kda_layers": [n for n, kind in layers if kind == "linear_attention"],
        "full_attn_layers": [n for n, kind in layers if kind != "linear_attention"],
    }
    text["first_k_dense_replace"] = text.pop("mlp_layer_types").count("dense")
    if text is settings:
        del text["layer_types"]
    else:
        text["linear_attn_config"]["gate_lower_bound"] = text.pop("linear_lower_bound")
        text["mlp_layer_types"] = ["dense"] + ["sparse"] * (len(layers) - 1)
        add_prediction_layer(settings, tensors)


def glm5_next(edit=None):
    text = LATENT | ROUTED | INDEXER | LINEAR | {"qk_rope_head_dim": 0, "index_kpool": 4, "swiglu_limit": 1.5}
    text |= {"num_hidden_layers": 3, "layer_types": ["linear_attention", "indexed_attention", "indexed_attention"]}
    text |= {"mlp_layer_types": ["dense", "sparse", "sparse"], "linear_lower_bound": -3.0, "hc_sinkhorn_iters": 5}
    text |= {"indexer_types": ["full", "full", "full" if edit else "shared"], "rms_norm_eps": 3e-3}
    return wrapped("glm5_next", lambda: small("glm5_next_text", **text), GLM_VISION, edit)


def kimi_k3(version="3"):
    """transformers lacks it. The first layer is linear and dense, and the second has latent attention and experts."""
    linear = {"kda_layers": [1], "full_attn_layers": [2], "num_heads": 4, "head_dim": 32, "use_full_rank_gate": True}
    text = LATENT | {
        "model_type": "kimi_linear",
        "architectures": ["KimiLinearForCausalLM"],
        "auto_map": {"AutoModelForCausalLM": "modeling_kimi_linear.KimiLinearForCausalLM"},
        "linear_attn_config": linear | {"short_conv_kernel_size": 3, "gate_lower_bound": -3.0},
        **{"vocab_size": 320, "hidden_size": 64, "intermediate_size": 96, "max_position_embeddings": 1024},
        **{"num_hidden_layers": 2, "num_attention_heads": 4, "mla_use_nope": True, "mla_use_output_gate": True},
        **{"hidden_act": "situ", "activation_situ_beta": 3.0, "activation_situ_linear_beta": 20.0},
        **{"num_experts": 3, "num_experts_per_token": 2, "num_shared_experts": 2, "moe_intermediate_size": 160},
        **{"routed_expert_hidden_size": 32, "latent_moe_use_norm": True, "moe_renormalize": True},
        **{"moe_router_activation_func": "sigmoid", "routed_scaling_factor": 1.7, "first_k_dense_replace": 1},
        "attn_res_block_size": 2,
    }
    del text["head_dim"]

    def within(start, shapes):
        return {f"{start}.{name}": shape for name, shape in shapes.items()}

    def mlp(start, width, wide=64, names=("gate_proj", "up_proj", "down_proj")):
        return within(start, dict(zip(names, [(width, wide), (width, wide), (wide, width)], strict=True)))

    both = {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
    both |= {f"{half}_res_{part}": shape for half in ("self_attention", "mlp") for part, shape in SCORE.items()}
    delta = {f"{part}_proj": (128, 64) for part in "qkvg"} | {f"{part}_conv1d": (128, 1, 3) for part in "qkv"}
    delta |= {"f_a_proj": (32, 64), "f_b_proj": (128, 32), "b_proj": (4, 64), "o_norm": (32,), "o_proj": (64, 128)}
    latent = {"q_a_proj": (96, 64), "q_a_layernorm": (96,), "q_b_proj": (192, 96), "kv_a_proj_with_mqa": (80, 64)}
    latent |= {"kv_a_layernorm": (64,), "kv_b_proj": (224, 64), "g_proj": (96, 64), "o_proj": (64, 96)}
    if version == "31":
        text["dsa_config"] = {"dsa_layers": [2], "index_num_heads": 3, "index_head_dim": 32, "index_topk": 24}
        latent |= within("indexer", {"wq_b": (96, 96), "wk": (32, 64), "k_norm": (32,), "weights_proj": (3, 64)})
    mixture = {"gate": (3, 64), "routed_expert_down_proj": (32, 64), "routed_expert_up_proj": (64, 32)}
    mixture |= {"routed_expert_norm": (32,)} | mlp("shared_experts", 320)
    for expert in range(3):
        mixture |= mlp(f"experts.{expert}", 160, 32, ("w1", "w3", "w2"))
    model = {"embed_tokens": (320, 64), "norm": (64,)} | {f"output_attn_res_{k}": shape for k, shape in SCORE.items()}
    model |= within("layers.0", both | within("self_attn", delta) | mlp("mlp", 96))
    model |= within("layers.1", both | within("self_attn", latent) | within("block_sparse_moe", mixture))
    shapes = {f"{name}.weight": shape for name, shape in (within("model", model) | {"lm_head": (320, 64)}).items()}
    shapes |= within("model.layers.0.self_attn", {"A_log": (32,), "dt_bias": (128,)})
    shapes |= {"model.layers.1.block_sparse_moe.gate.e_score_correction_bias": (3,)}
    shapes |= {"model.layers.1.self_attn.indexer.k_norm.bias": (32,)} if version == "31" else {}
    settings = {"model_type": f"kimi_k{version}", "architectures": [f"KimiK{version}ForConditionalGeneration"]}
    settings["text_config"] = text
    return by_hand(settings, within("language_model", shapes) | {"mm_projector.proj.0.weight": (8, 8)})


def deepseek_v1():
    """transformers lacks it, but it has the tensors of a GLM-4.5 without the bias on the scores."""

    def edit(settings, tensors):
        del settings["rope_parameters"], settings["head_dim"]
        del tensors["model.layers.1.mlp.gate.e_score_correction_bias"]
        settings |= {"model_type": "deepseek", "architectures": ["DeepseekForCausalLM"], "rope_theta": 500.0}

    return causal("glm4_moe", edit, head_dim=16, n_shared_experts=2, norm_topk_prob=False)


def mistral4():
    rope = DEEPSEEK_YARN | {"llama_4_scaling_beta": 0.4, "original_max_position_embeddings": 32, "factor": 32.0}
    return transformers.Mistral4Config(**small("mistral4", **LATENT | GROUPS | {"head_dim": 48}, rope_parameters=rope))


def fill_expert_table(settings, tensors):
    tensors["model.layers.0.ffn.gate.tid2eid"] += settings["n_routed_experts"] - 1


def publish_v4(settings, tensors):
    fill_expert_table(settings, tensors)
    rope = settings.pop("rope_parameters")["compress"]
    settings["rope_scaling"] = {"type": "yarn"} | {k: rope[k] for k in ("factor", "original_max_position_embeddings")}
    settings |= {"compress_ratios": [0, 4, 128, 0], "num_hash_layers": 1}
    for name in ("layer_types", "mlp_layer_types", "compress_rates", "partial_rotary_factor"):
        del settings[name]
    for name in list(tensors):
        plain = name.removeprefix("model.").replace("embed_tokens", "embed").replace("hc_head.hc_", "hc_head_")
        tensors[plain.replace(".attn.norm.", ".attn.kv_norm.")] = tensors.pop(name)
    # The prediction layer has the first layer's attention, the last one's experts, and a head for the streams.
    for name, tensor in list(tensors.items()):
        if name.startswith("layers.2.ffn.") or name.startswith("layers.0.") and ".ffn." not in name:
            tensors[f"mtp.0.{name.split('.', 2)[2]}"] = tensor
        elif name.startswith(("hc_head_", "norm.")):
            tensors[f"mtp.0.{name}"] = tensor
    shapes = {"e_proj": (64, 64), "h_proj": (64, 64), "enorm": (64,), "hnorm": (64,)}
    tensors |= {f"mtp.0.{name}.weight": torch.zeros(shape) for name, shape in shapes.items()}


SCORE = {"norm": (64,), "proj": (1, 64)}
MULTIPLIED = ("*_res_norm.weight", "*_res_proj.weight")  # their product cannot be taken apart again
LINEAR = {"linear_num_heads": 4, "linear_head_dim": 32, "linear_conv_kernel_dim": 3}
GLM_VISION = {"depth": 1, "hidden_size": 16, "num_heads": 2, "intermediate_size": 16, "out_hidden_size": 64}
KIMI_VISION = {"num_hidden_layers": 1, "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}
KIMI_LINEAR = LATENT | LINEAR | {"q_lora_rank": None, "num_experts_per_token": 2, "num_shared_experts": 2}
KIMI_LINEAR |= {"layer_types": ["linear_attention", "full_attention"], "model_max_length": 1024}
GLM_DSA = LATENT | ROUTED | INDEXER | {"num_hidden_layers": 3, "indexer_types": ["full", "shared", "full"]}
GLM4V = ROUTED | {"head_dim": 32, "rope_parameters": {"rope_theta": 500.0, "mrope_section": [2, 3, 3]}}
LONGROPE = {"rope_type": "longrope", "rope_theta": 500.0, "original_max_position_embeddings": 1024}
LONGROPE |= dict.fromkeys(["short_factor", "long_factor"], [1.0 + n / 4 for n in range(8)])
V4 = INDEXER | {
    **{"num_hidden_layers": 3, "num_key_value_heads": 1, "q_lora_rank": 96, "o_groups": 2, "o_lora_rank": 48},
    **{"head_dim": 32, "partial_rotary_factor": 0.5, "sliding_window": 20, "swiglu_limit": 1.5},
    **{"rope_theta": 500.0, "compress_rope_theta": 3000.0, "hc_sinkhorn_iters": 5, "routed_scaling_factor": 1.7},
    "rope_parameters": {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 128},
    "layer_types": ["sliding_attention", "compressed_sparse_attention", "heavily_compressed_attention"],
    "mlp_layer_types": ["hash_moe", "moe", "moe"],
}

FAMILIES = [
    Family("deepseek", deepseek_v1(), judge=None, unlike=(*GROUP_KEYS, "*.rope.scaling.type")),
    Family("deepseek_v2", causal("deepseek_v2", **LATENT | ROUTED | {"q_lora_rank": None}, rope_parameters=ODD_YARN)),
    Family("deepseek_v3", causal("deepseek_v3", **LATENT | GROUPS, rope_parameters=YARN)),
    Family("deepseek_v3-published", causal("deepseek_v3", publish, **LATENT | ROUTED, rope_parameters=DEEPSEEK_YARN)),
    # The converter ignores rope_interleave.
    Family(
        "deepseek_v3-halves",
        causal("deepseek_v3", **LATENT | ROUTED, rope_interleave=False, norm_topk_prob=False),
        unlike=("*.attn_q_b.*", "*.attn_kv_a_mqa.*"),
    ),
    Family("deepseek_v32", causal("deepseek_v32", **LATENT | GROUPS | INDEXER, rope_parameters=ODD_YARN)),
    Family(
        "deepseek_v32-published",
        causal("deepseek_v32", publish, **LATENT | ROUTED | INDEXER, rope_parameters=DEEPSEEK_YARN),
    ),
    Family("deepseek_v4", causal("deepseek_v4", fill_expert_table, **V4)),
    Family("deepseek_v4-half-heads", causal("deepseek_v4", **V4 | {"o_groups": 8}), lost=("*.wo_a.weight",)),
    Family("deepseek_v4-published", causal("deepseek_v4", publish_v4, **V4)),
    Family(
        "kimi_k25",
        wrapped(
            "kimi_k25",
            lambda: small("deepseek_v3", **LATENT | ROUTED),
            KIMI_VISION,
            rename_to_kimi_k2,
            tie_word_embeddings=False,
            projection_hidden_size=16,
        ),
        judge=image_text,
    ),
    Family("kimi_linear", causal("kimi_linear", **KIMI_LINEAR)),
    Family("kimi_linear-published", causal("kimi_linear", list_linear_layers, **KIMI_LINEAR)),
    Family("kimi_k3", kimi_k3(), judge=None, lost=MULTIPLIED),
    Family("kimi_k31", kimi_k3("31"), judge=None, lost=MULTIPLIED),
    Family("glm4_moe", causal("glm4_moe", **GROUPS, use_qk_norm=True, attention_bias=True)),
    Family("glm4_moe-published", causal("glm4_moe", add_prediction_layer, **ROUTED)),
    Family("glm4_moe-no-mtp", causal("glm4_moe", add_prediction_layer, **ROUTED), flags="--no-mtp", **NO_MTP),
    Family("glm4_moe-mtp", causal("glm4_moe", add_prediction_layer, **GROUPS), **MTP_ONLY),
    Family("glm4v_moe", wrapped("glm4v_moe", lambda: small("glm4v_moe_text", **GLM4V), GLM_VISION), judge=image_text),
    Family("glm4_moe_lite", causal("glm4_moe_lite", publish, **LATENT | ROUTED)),
    Family("glm_moe_dsa", causal("glm_moe_dsa", **GLM_DSA)),
    Family("glm_moe_dsa-published", causal("glm_moe_dsa", share_indexers_by_frequency, **GLM_DSA)),
    Family("glm5_next", glm5_next(), judge=image_text),
    Family("glm5_next-published", glm5_next(list_linear_layers), judge=image_text),
    Family("glm5_next-mtp", glm5_next(list_linear_layers), **MTP_ONLY, unlike=GROUP_KEYS),
    Family("hy_v4", causal("hy_v4", **GLM_DSA, hc_mult=3, hc_magnitude=1.5, swiglu_limit=1.5)),
    Family("minicpm3", causal("minicpm3", **LATENT, rope_parameters=LONGROPE)),
    Family("mistral4", saved(mistral4, transformers.AutoModelForImageTextToText), judge=image_text),
    Family("sarvam_mla", causal("sarvam_mla", **LATENT | ROUTED | {"q_lora_rank": None})),
    # transformers clears the padding token's row as it loads this model.
    Family("youtu", causal("youtu", **LATENT, pad_token_id=None)),
]
