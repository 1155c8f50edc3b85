"""Pixtral's tower, in the models that have it and in Mistral's own format."""

import json
import re

import torch
from safetensors.torch import load_file, save_file
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from family_cases import Family
from image_judge import embeddings, image_text, pooled
from tower_cases import TOWER, multimodal, processor, projector, rename

PIXTRAL = {
    "vision": {"model_type": "pixtral", "num_hidden_layers": 3},
    "image": processor("Pixtral", patch_size=4, size={"longest_edge": 32}),
}
WHOLE = {"vision_feature_layer": -1, "vision_feature_select_strategy": "full"}
# The converter loses the row of [IMG_BREAK], unless the embedding has a name that no checkpoint gives it.
BREAK = {"unlike": ("v.token_embd.img_break",), "lost": ("*.embed_tokens.weight",)}


def published_lighton(settings, _):
    settings |= {"model_type": "mistral3", "architectures": ["LightOnOCRForConditionalGeneration"]}


def with_image_break(save):
    def save_with_token(folder):
        save(folder)
        tokens = [{"id": 12, "content": "[IMG_BREAK]"}, {"id": 13, "content": "[IMG_END]"}]
        (folder / "tokenizer.json").write_text(json.dumps({"added_tokens": tokens}))
        (folder / "tokenizer_config.json").write_text("{}")

    return save_with_token


MISTRAL_NAMES = {"vision_tower": "vision_encoder", "language_model.model.embed_tokens": "tok_embeddings"}
MISTRAL_NAMES |= {r"\.(\w)_proj": r".w\1", "gate_proj": "w1", "down_proj": "w2", "up_proj": "w3"}
MISTRAL_NAMES |= {"multi_modal_projector.": "", "^norm": "pre_mm_projector_norm"}
MISTRAL_NAMES |= {"linear_1": "vision_language_adapter.w_in", "linear_2": "vision_language_adapter.w_out"}


def mistral_twin(folder):
    """Saves the model that mistral_format describes, and returns its tensors and their names in that format."""
    folder.mkdir()
    image = PIXTRAL["image"] | {"image_mean": OPENAI_CLIP_MEAN, "image_std": OPENAI_CLIP_STD}
    with_image_break(multimodal("mistral3", vision=PIXTRAL["vision"] | {"hidden_act": "silu"}, image=image))(folder)
    tensors = load_file(folder / "model.safetensors")
    names = {name: name for name in tensors if "language_model" not in name or "embed_tokens" in name}
    rename(names, MISTRAL_NAMES)
    return tensors, names


def mistral_format(folder):
    twin = folder.with_name("twin")
    tensors, names = mistral_twin(twin)
    tower = json.loads((twin / "config.json").read_text())["vision_config"]
    tower = {key: value for key, value in tower.items() if key in TOWER} | {"rope_theta": 1e4, "adapter_bias": False}
    tower |= {"mm_projector_id": "patch_merge", "spatial_merge_size": 2, "add_pre_mm_projector_layer_norm": True}
    tower |= {"image_break_token_id": 12}
    (folder / "params.json").write_text(json.dumps({"dim": 64, "vocab_size": 320, "vision_encoder": tower}))
    save_file({own: tensors[name] for own, name in names.items()}, folder / "consolidated.safetensors")


def same_as_twin(folder, path):
    twin = path.with_name("judge")
    tensors, names = mistral_twin(twin)
    for own, tensor in load_file(folder / "consolidated.safetensors").items():
        paired = re.search(r"\.w[qk]\.", own)
        tensors[names[own]] = tensor.view(3, 16, 2, 96).transpose(1, 2).reshape(96, 96) if paired else tensor
    save_file(tensors, twin / "model.safetensors", {"format": "pt"})
    return embeddings(32, 24, with_breaks(4))(twin, path)


def with_breaks(per_row):
    def gather(model, output):
        rows = pooled(model, output).split(per_row)
        return torch.cat([part for row in rows for part in (row, model.get_input_embeddings().weight[12:13])][:-1])

    return gather


FAMILIES = [
    projector(
        "mistral3", with_image_break(multimodal("mistral3", **PIXTRAL)), embeddings(32, 24, with_breaks(4)), **BREAK
    ),
    projector(
        "llava", with_image_break(multimodal("llava", **PIXTRAL, **WHOLE)), embeddings(32, 24, with_breaks(8)), **BREAK
    ),
    projector("mistral-params", mistral_format, same_as_twin, lost=("tok_embeddings.weight",)),
    projector("lighton_ocr", multimodal("lighton_ocr", **PIXTRAL), embeddings(32, 24)),
    projector("lighton_ocr-published", multimodal("lighton_ocr", edit=published_lighton, **PIXTRAL)),
    Family("lighton_ocr", multimodal("lighton_ocr", **PIXTRAL), image_text),
]
