"""What a module in families/ uses to describe its tiny models. See test_families.py."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import transformers
from safetensors.torch import load_file, save_file

from family_judges import logits

# No two sizes are alike, and none is a default, so that a setting taken for another shows. A class gets those it has.
SMALL = {
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 1024,
    "rms_norm_eps": 3e-3,
    "layer_norm_eps": 3e-3,
    "num_local_experts": 3,
    "num_experts": 3,
    "n_routed_experts": 3,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 160,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
BYTE_LEVEL = {name: f"../hf/llama/{name}" for name in ("tokenizer.json", "tokenizer_config.json")}


@dataclass
class Family:
    name: str
    # Writes a model into the folder given. Its JSON files are kept, and its tensors' names and shapes.
    save: Callable
    # Takes the folder, whose values are now the record's, and ck-hf's f32 GGUF. Asserts that this is right,
    # and returns what the record should say of that. With None, llama.cpp's converter alone judges, keys too.
    judge: Callable | None = logits
    flags: str = ""
    # Globs of the tensors and keys in which ck-hf rightly differs from the converter. Say why in a comment.
    unlike: tuple = ()
    # Globs of the tensors that ck-to-hf cannot give back, other than those that ck-hf drops or leaves out.
    lost: tuple = ()
    # Files to link, by their paths from tests/fixtures/families.
    links: dict = field(default_factory=lambda: BYTE_LEVEL)
    converter_options: dict = field(default_factory=dict)


def small(model_type, **settings):
    """The settings of a tiny model, as a dict that can also be a wrapper's text_config."""
    usual = transformers.AutoConfig.for_model(model_type).to_dict()
    return {key: value for key, value in SMALL.items() if key in usual} | settings


def saved(config, kind=None, edit=None):
    """A `save` in which transformers writes the model of config(). Then edit(settings, tensors) may change both."""

    def save(folder):
        made = config()
        (kind or transformers.AutoModelForCausalLM).from_config(made).save_pretrained(folder)
        (folder / "generation_config.json").unlink(missing_ok=True)
        if edit:
            settings, tensors = (
                json.loads((folder / "config.json").read_text()),
                load_file(folder / "model.safetensors"),
            )
            edit(settings, tensors)
            (folder / "config.json").write_text(json.dumps(settings))
            save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "model.safetensors")

    return save


def causal(model_type, edit=None, **settings):
    return saved(lambda: transformers.AutoConfig.for_model(model_type, **small(model_type, **settings)), edit=edit)


def by_hand(settings, shapes):
    """A `save` for a model that transformers lacks: its config.json, and {tensor: shape}."""

    def save(folder):
        (folder / "config.json").write_text(json.dumps(settings))
        save_file({name: torch.zeros(shape) for name, shape in shapes.items()}, folder / "model.safetensors")

    return save
