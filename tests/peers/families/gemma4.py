"""Gemma 3n, Gemma 4 and its drafts."""

import json
from functools import partial

import torch
import transformers
from safetensors.torch import load_file, save_file

from family_cases import Family, causal, saved, small
from family_judges import logits

SLIDING, FULL = "sliding_attention", "full_attention"
ROPES = {
    SLIDING: {"rope_type": "default", "rope_theta": 300.0},
    FULL: {"rope_type": "proportional", "rope_theta": 7000.0, "partial_rotary_factor": 0.375},
}
PLAIN = {"sliding_window": 24, "global_head_dim": 48, "rope_parameters": ROPES, "layer_types": [SLIDING, FULL]}
PER_LAYER = {"hidden_size_per_layer_input": 16, "vocab_size_per_layer_input": 320}
SHARED = PLAIN | PER_LAYER | {"num_hidden_layers": 4, "layer_types": [SLIDING, FULL] * 2, "num_kv_shared_layers": 2}
SPARSE = PLAIN | {"enable_moe_block": True, "top_k_experts": 2, "hidden_size_per_layer_input": 0}
KEYS_AS_VALUES = {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "position_embedding_size": 8}
# The converter trims the embedding to the tokenizer, where ck-hf pads the tokenizer.
TRIMMED = ("token_embd.*",)
image_text = partial(logits, kind=transformers.AutoModelForImageTextToText)


def as_published(settings, tensors):
    """The full layers' sizes have settings of their own, and layers that share keys and values keep their weights."""
    text = settings["text_config"]
    del text["per_layer_config"]
    text["global_head_dim"] = 48
    for name in [name for name in tensors if "language_model.layers.0.self_attn.k_" in name]:
        tensors[name.replace(".0.", ".2.")] = tensors[name]


def wrapped(model_type, text, edit=None, **settings):
    def config():
        return transformers.AutoConfig.for_model(
            model_type, text_config=small(f"{model_type}_text", **text), **settings
        )

    return saved(config, transformers.AutoModelForImageTextToText, edit)


def assistant(model_type, text_type, **settings):
    def config():
        text = small(text_type, **PLAIN, **settings)
        return transformers.AutoConfig.for_model(model_type, text_config=text, backbone_hidden_size=80)

    return saved(config)


def gemma3n(edit=None, **settings):
    sizes = {"hidden_size": 32, "intermediate_size": 8192, "head_dim": 16, "sliding_window": 24}
    return causal("gemma3n_text", edit, **sizes, vocab_size_per_layer_input=320, **settings)


def shorten_table(settings, tensors):
    """The published model has a wrapper, and rows only for the tokens of text."""
    name = "model.embed_tokens_per_layer.weight"
    tensors[name] = torch.zeros(310, tensors[name].shape[1])
    text = settings | {"vocab_size_per_layer_input": 310, "architectures": None}
    settings.clear()
    settings |= {"model_type": "gemma3n", "architectures": ["Gemma3nForConditionalGeneration"], "text_config": text}
    for name in list(tensors):
        tensors[name.replace("model.", "model.language_model.", 1)] = tensors.pop(name)
    tensors["model.embed_vision.embedding.weight"] = torch.zeros(4, 32)


def text_side(folder, path):
    """The towers need timm, so transformers gets the language model alone."""
    alone = path.with_name("alone")
    transformers.AutoConfig.for_model(
        **json.loads((folder / "config.json").read_text())["text_config"]
    ).save_pretrained(alone)
    tensors = load_file(folder / "model.safetensors")
    save_file({name.replace("language_model.", ""): tensors[name] for name in tensors}, alone / "model.safetensors")
    return logits(alone, path)


FAMILIES = [
    Family("gemma4", causal("gemma4_text", **SHARED, use_double_wide_mlp=True), unlike=TRIMMED),
    Family(
        "gemma4-experts", causal("gemma4_text", **SPARSE, **KEYS_AS_VALUES, final_logit_softcapping=3.0), unlike=TRIMMED
    ),
    Family(
        "gemma4-published",
        wrapped("gemma4", SHARED, as_published, vision_config=TOWER),
        image_text,
        unlike=(*TRIMMED, "blk.2.attn_k*"),  # which llama.cpp never uses
    ),
    Family(
        "gemma4_unified",
        wrapped(
            "gemma4_unified",
            PLAIN | KEYS_AS_VALUES,
            vision_config={"mm_posemb_size": 8, "mm_embed_dim": 32, "output_proj_dims": 32, "patch_size": 2},
        ),
        image_text,
        unlike=TRIMMED,
    ),
    Family(
        "gemma4_assistant",
        assistant(
            "gemma4_assistant",
            "gemma4_text",
            **dict.fromkeys(PER_LAYER, 0),
            num_experts=None,
            moe_intermediate_size=None,
        ),
        None,
        unlike=TRIMMED,
    ),
    Family(
        "gemma4_unified_assistant", assistant("gemma4_unified_assistant", "gemma4_unified_text"), None, unlike=TRIMMED
    ),
    # llama.cpp shares keys and values only after 20 layers. The converter leaves out what it loads for the later ones.
    Family(
        "gemma3n",
        gemma3n(rms_norm_eps=0.5, num_hidden_layers=22, layer_types=[SLIDING, FULL] * 11, num_kv_shared_layers=2),
        unlike=("blk.2[01].attn_[kv]*",),
    ),
    Family(
        "gemma3n-short-table",
        gemma3n(
            shorten_table, num_kv_shared_layers=0, layer_types=[SLIDING, FULL], activation_sparsity_pattern=[0.95] * 2
        ),
        text_side,
        unlike=("per_layer_token_embd.*",),  # the converter pads with zeros, where transformers takes the first row
    ),
]
