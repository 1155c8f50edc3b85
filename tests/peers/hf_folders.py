"""Saving a tiny model as the folder "model", editing it, and running ck-hf's output in llama.cpp."""

import copy
import functools
import json
import shlex

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from hf_models import TEXT, architectures, build, byte_level_tokenizer, wordpiece_tokenizer
from peers import run, sh

TOLERANCE = 1e-3
PROMPT = TEXT + " Then it rained all day."
TYPES = architectures(hidden=64, head=32)
tokenizer = functools.cache(byte_level_tokenizer)
torch.set_num_threads(1)


def make(model_type, **changes):
    class_name, settings = TYPES[model_type]
    return build(class_name, **copy.deepcopy(settings | changes))


def save(model, **options):
    model.save_pretrained("model", **options)
    (wordpiece_tokenizer() if model.config.model_type == "bert" else tokenizer()).save_pretrained("model")
    return model


def edit_config(drop=(), **changes):
    with open("model/config.json") as file:
        config = {key: value for key, value in json.load(file).items() if key not in drop}
    with open("model/config.json", "w") as file:
        json.dump(config | changes, file)


def edit_weights(change):
    save_file(change(load_file("model/model.safetensors")), "model/model.safetensors", {"format": "pt"})


def reload(model):
    return type(model).from_pretrained("model", attn_implementation="eager", dtype=torch.float32)


def llama_cpp(line, options="", suffix=""):
    sh(f"{line} | ck-pack-gguf -o out.gguf")
    sh(
        f"llama-debug -m out.gguf -p {shlex.quote(PROMPT)} --save-logits --logits-output-dir . -fa off -ctk f32 "
        f"-ctv f32 -t 1 --no-warmup -fit off {options}"
    )
    tokens = torch.tensor(np.fromfile(f"llamacpp-out{suffix}-tokens.bin", "i4")).long()[None]
    assert tokens.shape[1] >= 160
    return tokens, np.fromfile(f"llamacpp-out{suffix}.bin", "f4")


def distance(got, want):
    found = float(np.linalg.norm(got - want.numpy()) / np.linalg.norm(want.numpy()))
    print(f"error {found:.1e}")
    return found


@torch.no_grad()
def error(model, line="ck-hf model", options=""):
    """The relative error of the last token's logits."""
    tokens, logits = llama_cpp(line, options)
    return distance(logits, model(input_ids=tokens).logits[0, -1])


def metadata():
    return json.loads(sh("ck-hf --dry-run model | ck-list --json"))["metadata"]


def refusal():
    done = run("ck-hf model")
    assert done.returncode == 1
    return done.stderr.decode()


def to_fp8(weight, tile):
    """The weight, its scales, and their product."""
    rows, columns = (torch.arange(size) // step for size, step in zip(weight.shape[-2:], tile, strict=True))
    scales = 0.002 + 0.004 * torch.rand(*weight.shape[:-2], rows[-1] + 1, columns[-1] + 1)
    spread = scales[..., rows, :][..., columns]
    stored = (weight / spread).to(torch.float8_e4m3fn)
    return stored, scales, stored.float() * spread


def renamed(old, new):
    return lambda weights: {name.replace(old, new): weight for name, weight in weights.items()}


def with_extra(name, make_value):
    return lambda weights: weights | {name: make_value(weights)}


def remarks():
    done = run("ck-hf --dry-run model")
    assert done.returncode == 0, done.stderr
    return done.stderr.decode()
