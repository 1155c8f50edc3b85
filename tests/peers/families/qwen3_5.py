"""Qwen3-Next, Qwen3.5 and Qwen4-Exp."""

import re
from functools import partial

import torch
import transformers

from family_cases import Family, causal, saved, small
from family_judges import distance, logits, run_llama
from peers import PEERS

LINEAR = {
    "rms_norm_eps": 1e-6,  # llama.cpp also gives it to the norms of queries and keys, where transformers has just this
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "layer_types": ["linear_attention", "full_attention"],
}
IRREGULAR = LINEAR | {"num_hidden_layers": 3, "layer_types": ["full_attention", "linear_attention", "linear_attention"]}
SPARSE = {"head_dim": 256, "shared_expert_intermediate_size": 32}
QWEN4 = LINEAR | {
    "shared_expert_intermediate_size": 32,
    "output_gate_type": "sigmoid",
    "hc_count": 3,
    "hc_lowrank": 24,
    "indexer_n_heads": 5,
    "indexer_kv_heads": 1,
    "indexer_head_dim": 64,
    "indexer_budget": 40,
    "indexer_compress_ratio": 4,
    "rope_parameters": {"rope_theta": 500.0, "partial_rotary_factor": 0.5, "mrope_section": [3, 3, 2]},
}
NGRAMS = {
    "ple_layer_ids": [1],
    "heads_per_ngram": 2,
    "ple_conv_kernel_size": 3,
    "ngram_vocab_size_base": 50,
    "split_ngram_parts": 3,
}
# The converter fuses these, which b9222 cannot load.
FUSED = ("*.attn_gate.*", "*.attn_qkv*", "*.ssm_alpha.*", "*.ssm_beta*", "*.hc_*_down*", "*_inject.*")
GATE = ("*_inp_shexp.weight",)  # [D] and [1, D] are one shape to ggml
WITHOUT_MTP = {"attributes": {"no_mtp": True}}
MTP_ONLY = {"flags": "--mtp", "judge": None, "converter_options": {"attributes": {"mtp_only": True}}}
# The converter lists the layers' kinds, and ck-hf gives their interval, which b9222 knows too.
KEYS = ("*.attention.recurrent_layers", "*.full_attention_interval")
# It overlooks the layers that transformers 5 calls indexed_attention.
RATIOS = ("*.compress_ratios",)


def add_prediction_layer(settings, tensors):
    """A copy of the last layer, with what joins a token's embedding to the model's state."""
    text = settings.get("text_config", settings)
    text["mtp_num_hidden_layers"] = 1
    width = text["hidden_size"]
    for name in [name for name in tensors if re.match(r"model\.(language_model\.)?layers\.1\.", name)]:
        tensors["mtp.layers.0." + name.split("layers.1.")[1]] = tensors[name]
    added = {"pre_fc_norm_embedding": [width], "pre_fc_norm_hidden": [width * text.get("hc_count", 1)]}
    if "hc_count" in text:
        added |= {"fc_embedding": [width, width], "fc_hidden": [width, width]}
        for name in [name for name in tensors if ".hyper_connection_mixer." in name]:
            tensors["mtp." + name[name.index("hyper_") :]] = tensors[name]
        text["layer_types"] = LINEAR["layer_types"]
    else:
        added |= {"fc": [width, 2 * width], "norm": [width]}
    tensors |= {f"mtp.{name}.weight": torch.zeros(shape) for name, shape in added.items()}


def also_in_b9222(folder, path):
    """The first release left the prediction layer out, and its commands must still suit that build."""
    verdict, (_, want) = logits(folder, path), run_llama(path)
    assert distance(run_llama(path, program=PEERS / "released/bin/llama-debug")[1], want) < 1e-3
    return f"{verdict}, also b9222"


def qwen4_wrapped():
    vision = {
        "depth": 1,
        "hidden_size": 32,
        "intermediate_size": 32,
        "out_hidden_size": 64,
        "num_position_embeddings": 4,
        "num_heads": 2,
    }
    text = small("qwen4_exp_text", **QWEN4, **NGRAMS)
    return transformers.AutoConfig.for_model("qwen4_exp", text_config=text, vision_config=vision)


FAMILIES = [
    Family("qwen3_5", causal("qwen3_5_text", **LINEAR, head_dim=256), unlike=FUSED, converter_options=WITHOUT_MTP),
    Family(
        "qwen3_5_moe", causal("qwen3_5_moe_text", **IRREGULAR, **SPARSE), unlike=GATE, converter_options=WITHOUT_MTP
    ),
    Family(
        "qwen3_5-predicting",
        causal("qwen3_5_text", add_prediction_layer, **LINEAR, head_dim=256),
        also_in_b9222,
        unlike=FUSED,
    ),
    Family(
        "qwen3_5_moe-predicting",
        causal("qwen3_5_moe_text", add_prediction_layer, **LINEAR, **SPARSE),
        also_in_b9222,
        unlike=GATE,
    ),
    Family(
        "qwen3_5-no-mtp",
        causal("qwen3_5_text", add_prediction_layer, **LINEAR, head_dim=256),
        flags="--no-mtp",
        unlike=FUSED,
        converter_options=WITHOUT_MTP,
    ),
    Family(
        "qwen3_5-mtp", causal("qwen3_5_text", add_prediction_layer, **LINEAR, head_dim=256), **MTP_ONLY, unlike=KEYS
    ),
    Family("qwen3_next", causal("qwen3_next", add_prediction_layer, **LINEAR, **SPARSE), unlike=GATE),
    Family(
        "qwen4_exp",
        saved(qwen4_wrapped, transformers.AutoModelForImageTextToText, add_prediction_layer),
        partial(logits, kind=transformers.AutoModelForImageTextToText),
        unlike=FUSED + GATE,
    ),
    Family(
        "qwen4_exp-mtp",
        causal("qwen4_exp_text", add_prediction_layer, **QWEN4),
        **MTP_ONLY,
        unlike=FUSED + GATE + KEYS + RATIOS,
    ),
]
