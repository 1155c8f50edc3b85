"""The commonest models that see images: their projectors, and the language models that are theirs alone."""

from functools import partial

import torch

from family_cases import Family
from image_judge import embeddings, image_text, pooled
from tower_cases import multimodal, processor, projector, rename


def published_siglip(_, tensors):
    rename(tensors, {r"vision_tower\.": "vision_tower.vision_model."})


def flatten(settings, _):
    """As Qwen2-VL and Qwen2.5-VL are published."""
    text = settings.pop("text_config")
    rope = text.pop("rope_parameters")
    text |= {
        "rope_theta": rope["rope_theta"],
        "rope_scaling": {"type": "mrope", "mrope_section": rope["mrope_section"]},
    }
    settings |= text | {"model_type": settings["model_type"]}


def published_experts(_, tensors):
    for name in [name for name in tensors if ".experts." in name]:
        tensors[name] = tensors[name].transpose(1, 2).contiguous()


def published_exaone(settings, _):
    settings["text_config"]["model_type"] = "exaone4_5_text"


def published_internvl(settings, tensors):
    """OpenGVLab's own layout, which transformers cannot load."""
    vision, text = settings["vision_config"], settings["text_config"]
    vision |= {"qkv_bias": vision.pop("attention_bias"), "qk_normalization": vision.pop("use_qk_norm")}
    vision |= {"image_size": 32, "patch_size": 4, "model_type": "intern_vit_6b", "architectures": ["InternVisionModel"]}
    settings.clear()
    settings |= {"model_type": "internvl_chat", "architectures": ["InternVLChatModel"], "vision_config": vision}
    settings |= {"llm_config": text | {"architectures": ["Qwen2ForCausalLM"]}, "downsample_ratio": 0.5}
    settings |= {"ps_version": "v2", "select_layer": -1, "min_dynamic_patch": 2, "max_dynamic_patch": 5}
    for name in [name for name in tensors if ".attention.q_proj." in name]:
        parts = [tensors.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        tensors[name.replace("attention.q_proj", "attn.qkv")] = torch.cat(parts)
    names = {"vision_tower": "vision_model", r"\.layer\.": ".layers.", "attention.projection_layer": "attn.proj"}
    names |= {
        "cls_token": "class_embedding",
        "embeddings.projection": "embedding",
        "position_embeddings": "position_embedding",
    }
    names |= {"layernorm_before": "norm1", "layernorm_after": "norm2", "lambda_": "ls", "multi_modal_projector": "mlp1"}
    rename(tensors, names | {"layer_norm": "0", "linear_1": "1", "linear_2": "3"})


def with_deepstack(model, output):
    extra = [part if torch.is_tensor(part) else torch.cat(list(part)) for part in output.deepstack_features]
    return torch.cat([pooled(model, output), *extra], 1)


def by_columns(model, output):
    """llama.cpp leaves out the last transposition of Llama 4's pixel shuffle."""
    return model.multi_modal_projector(output.last_hidden_state).reshape(4, 4, -1).transpose(0, 1).flatten(0, 1)


def before_norm(model, output):
    """llama.cpp leaves the last norm to the language model."""
    return model.model.vision_projection(model.model.vision_adapter(output.last_hidden_state))


def rope(*sections, theta=2e5, **settings):
    return {
        "rope_parameters": {"rope_type": "default", "rope_theta": theta, "mrope_section": list(sections)} | settings
    }


SQUARE = {"size": {"height": 32, "width": 32}}
AREAS = {"patch_size": 4, "size": {"shortest_edge": 256, "longest_edge": 40000}}
QWEN = processor("Qwen2VL", **AREAS)
HEADLESS = {"vision_use_head": False}
GEMMA3 = {"vision": HEADLESS, "mm_tokens_per_image": 16, "image": processor("Gemma3", image_seq_length=16, **SQUARE)}
QWEN2_TEXT = rope(2, 3, 3) | {"rms_norm_eps": 1e-6}
QWEN2 = {"text": QWEN2_TEXT, "vision": {"depth": 3, "embed_dim": 96, "hidden_size": 64, "mlp_ratio": 2}, "image": QWEN}
QWEN2_5 = {"text": QWEN2_TEXT, "vision": {"depth": 3, "fullatt_block_indexes": [1]}, "image": QWEN}
QWEN3 = {"vision": {"num_position_embeddings": 25}, "image": QWEN}
QWEN3_VL = QWEN3 | {
    "text": rope(6, 5, 5) | {"num_hidden_layers": 2},
    "vision": QWEN3["vision"] | {"deepstack_visual_indexes": [1]},
}
QWEN3_5 = QWEN3 | {"text": {"layer_types": ["full_attention"]}}
QWEN4_TEXT = {"layer_types": ["linear_attention"], "linear_key_head_dim": 8, "linear_value_head_dim": 8}
EXAONE = {
    "text": {"sliding_window": None, "layer_types": ["full_attention"], "head_dim": 16},
    "vision": {"depth": 3, "fullatt_block_indexes": [1], "num_key_value_heads": 1},
    "image": QWEN | {"min_pixels": 256, "max_pixels": 40000},
}
GLM = {"text": rope(2, 1, 1, partial_rotary_factor=0.5), "image": processor("Glm4v", **AREAS)}
GLM_OCR = GLM | {"text": rope(4, 6, 6, partial_rotary_factor=1.0) | {"head_dim": 32}}
GLM5 = {
    "text": {
        "num_key_value_heads": 4,
        "layer_types": ["linear_attention"],
        "linear_num_heads": 2,
        "linear_head_dim": 8,
    },
    "vision": {"projection_intermediate_size": 128, "swiglu_limit": 0.7},
    "image": processor("Glm5Next", patch_size=4, min_image_tokens=4, max_image_tokens=900),
}
INTERNVL = {
    "text": {"tie_word_embeddings": False},
    "vision": {"num_hidden_layers": 4, "attention_bias": True, "layer_norm_eps": 2e-3},
    "image": processor("GotOcr2", **SQUARE),
    "tie_word_embeddings": False,
}
IDEFICS = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
LFM2 = {
    "text": {"layer_types": ["full_attention"], "block_auto_adjust_ff_dim": False},
    "vision": HEADLESS | {"num_hidden_layers": 3, "num_patches": 25, "patch_size": 16},
    "image": processor("Lfm2Vl", resample=3, max_tiles=6),
    "projector_hidden_size": 128,
}
LLAMA4 = {
    "text": {"intermediate_size_mlp": 96},
    "vision": {"intermediate_size": 384, "num_hidden_layers": 3}
    | dict.fromkeys(["projector_input_dim", "projector_output_dim", "vision_output_dim"], 128),
    "image": processor("Llama4", **SQUARE),
}
MUSE = {
    "vision": {"pos_emb_height": 8, "pos_emb_width": 8},
    "image": processor("MuseGlimmer", patch_size=4),
    "out_hidden_size": 384,
    "projector_hidden_size": 128,
}
GEMMA4_PIXELS = {"patch_size": 4, "pooling_kernel_size": 2, "max_soft_tokens": 70}
GEMMA4_PIXELS |= {"do_normalize": False, "image_mean": [0.0] * 3, "image_std": [1.0] * 3}
GEMMA4_TOWER = {"model_type": "gemma4_vision", "head_dim": 32, "position_embedding_size": 24, "pooling_kernel_size": 2}
GEMMA4 = {
    "text": {"layer_types": ["full_attention"], "hidden_size_per_layer_input": 0, "global_head_dim": 32},
    "vision": GEMMA4_TOWER | {"num_key_value_heads": 1, "standardize": True},
    "image": processor("Gemma4", **GEMMA4_PIXELS),
    "nested": True,
}
CONFORMER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "output_proj_dims": 96}
GEMMA4_CLIPPED = GEMMA4 | {
    "vision": GEMMA4_TOWER | {"num_key_value_heads": 3, "num_hidden_layers": 1, "use_clipped_linears": True},
    "audio_config": CONFORMER | {"subsampling_conv_channels": [128, 4]},
}
UNIFIED_TOWER = {
    "model_type": "gemma4_unified_vision",
    "mm_embed_dim": 96,
    "output_proj_dims": 96,
    "mm_posemb_size": 24,
}
UNIFIED = {
    "text": {"layer_types": ["full_attention"], "global_head_dim": 32},
    "vision": UNIFIED_TOWER | {"pooling_kernel_size": 2},
    "image": processor("Gemma4Unified", **GEMMA4_PIXELS),
    "nested": True,
    "audio_config": {},
}

IN_BF16 = 1e-2  # as Llama 4's processor scales the pixels
two_tiles = embeddings(64, 32)
wide = partial(embeddings, 160, 32)  # more than a window of Qwen2.5-VL
# The converter takes the language model's epsilon, where transformers has 1e-6.
EPSILON = ("clip.vision.attention.layer_norm_epsilon",)

FAMILIES = [
    projector("gemma3", multimodal("gemma3", edit=published_siglip, **GEMMA3), embeddings()),
    projector("gemma3-saved", multimodal("gemma3", nested=True, **GEMMA3), embeddings()),
    projector("gemma4", multimodal("gemma4", **GEMMA4), embeddings(80, 56)),
    projector("gemma4-audio", multimodal("gemma4", **GEMMA4_CLIPPED), lost=("*.per_dim_scale",)),
    projector("gemma4_unified", multimodal("gemma4_unified", **UNIFIED), embeddings(80, 56)),
    projector("qwen2_vl", multimodal("qwen2_vl", edit=flatten, **QWEN2), wide()),
    projector("qwen2_5_vl", multimodal("qwen2_5_vl", **QWEN2_5), wide()),
    projector("qwen3_vl", multimodal("qwen3_vl", **QWEN3_VL), wide(with_deepstack), unlike=EPSILON),
    projector("qwen3_vl_moe", multimodal("qwen3_vl_moe", **QWEN3_VL), unlike=EPSILON),
    projector("qwen3_5", multimodal("qwen3_5", nested=True, **QWEN3_5), wide(), unlike=EPSILON),
    projector("qwen3_5_moe", multimodal("qwen3_5_moe", **QWEN3_5), unlike=EPSILON),
    projector("qwen4_exp", multimodal("qwen4_exp", **QWEN3, text=QWEN4_TEXT), unlike=EPSILON),
    projector("exaone4_5", multimodal("exaone4_5", **EXAONE), wide()),
    projector("glm4v", multimodal("glm4v", **GLM), wide()),
    projector("glm4v_moe", multimodal("glm4v_moe", **GLM)),
    projector("glm_ocr", multimodal("glm_ocr", **GLM_OCR), wide()),
    projector("glm5_next", multimodal("glm5_next", **GLM5), wide()),
    projector("idefics3", multimodal("idefics3", image=processor("Idefics3", **IDEFICS), scale_factor=4), two_tiles),
    # The converter ignores rescale_factor.
    projector(
        "smolvlm",
        multimodal("smolvlm", image=processor("SmolVLM", rescale_factor=0.007, **IDEFICS)),
        two_tiles,
        unlike=("*.image_mean", "*.image_std"),
    ),
    projector("internvl", multimodal("internvl", **INTERNVL), embeddings()),
    projector("internvl_chat", multimodal("internvl", edit=published_internvl, **INTERNVL)),
    projector("lfm2_vl", multimodal("lfm2_vl", edit=published_siglip, **LFM2), embeddings(320, 224)),
    # The converter puts the norm before the MLP where llama.cpp applies it to the attention's output.
    projector(
        "llama4",
        multimodal("llama4", **LLAMA4),
        embeddings(gather=by_columns, limit=IN_BF16),
        unlike=("*.ln2.*", "*.attn_post_norm.*"),
    ),
    projector(
        "muse_glimmer",
        multimodal("muse_glimmer", **MUSE),
        embeddings(gather=before_norm),
        lost=("*.patch_embedding.weight",),
    ),
    Family("qwen2_vl", multimodal("qwen2_vl", **QWEN2), image_text),
    Family("qwen2_vl-published", multimodal("qwen2_vl", edit=flatten, **QWEN2), image_text),
    Family("qwen2_5_vl", multimodal("qwen2_5_vl", **QWEN2_5), image_text),
    Family("qwen2_5_vl-published", multimodal("qwen2_5_vl", edit=flatten, **QWEN2_5), image_text),
    Family("qwen3_vl", multimodal("qwen3_vl", **QWEN3_VL), image_text),
    # The converter transposes the experts even where transformers has already.
    Family("qwen3_vl_moe", multimodal("qwen3_vl_moe", **QWEN3_VL), image_text, unlike=("*_exps.weight",)),
    Family("qwen3_vl_moe-published", multimodal("qwen3_vl_moe", edit=published_experts, **QWEN3_VL), image_text),
    Family("glm4v", multimodal("glm4v", **GLM), image_text),
    Family("glm_ocr", multimodal("glm_ocr", **GLM_OCR), image_text),
    Family("exaone4_5", multimodal("exaone4_5", edit=published_exaone, **EXAONE), image_text),
    Family("internvl_chat", multimodal("internvl", edit=published_internvl, **INTERNVL), None),
]
