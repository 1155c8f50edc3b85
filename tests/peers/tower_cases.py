"""What a module in families/ uses to describe a tiny multimodal model, whose projector ck-hf --mmproj converts."""

import json
import re

import torch
import transformers

from family_cases import Family, saved, small

# Unlike the language model's sizes in family_cases.py. A class gets those it has.
TOWER = {
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "depth": 2,
    "num_attention_heads": 3,
    "num_heads": 3,
    "patch_size": 4,
    "image_size": 32,
    "out_hidden_size": 64,
}
PIXELS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}


def multimodal(model_type, text=None, vision=None, image=None, nested=False, edit=None, **settings):
    """A `save`. `image` is the image processor's settings, which are `nested` as transformers 5 saves them."""

    def config():
        usual = transformers.AutoConfig.for_model(model_type)
        inner = {"model_type": usual.text_config.model_type, "num_hidden_layers": 1} | (text or {})
        tower = {"model_type": usual.vision_config.model_type} if usual.vision_config else {}
        tower |= vision or {}
        known = transformers.AutoConfig.for_model(tower["model_type"]).to_dict()
        tower = {key: value for key, value in TOWER.items() if key in known} | tower
        language = small(inner["model_type"]) | inner
        return transformers.AutoConfig.for_model(model_type, text_config=language, vision_config=tower, **settings)

    def save(folder):
        with torch.device("meta"):  # a size left at its default can fill the memory
            assert transformers.AutoModelForImageTextToText.from_config(config()).num_parameters() < 2e7
        saved(config, transformers.AutoModelForImageTextToText, edit)(folder)
        processor = PIXELS | (image or {})
        name, content = ("processor", {"image_processor": processor}) if nested else ("preprocessor", processor)
        (folder / f"{name}_config.json").write_text(json.dumps(content))

    return save


def projector(name, save, judge=None, **options):
    return Family(f"{name}_mmproj", save, judge, flags="--mmproj", **{"links": {}} | options)


def processor(kind, **settings):
    return {"image_processor_type": f"{kind}ImageProcessor"} | settings


def rename(tensors, pairs):
    for name in list(tensors):
        new = name
        for old, now in pairs.items():
            new = re.sub(old, now, new)
        tensors[new] = tensors.pop(name)
