"""Merging a rank-16 adapter on every linear layer, against peft."""

import json

from harness import OUT, PYTHON, Row, cached, time_lines
from models import CONFIG, llama_safetensors

PEFT_MERGE = """
import peft, sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.bfloat16)
peft.PeftModel.from_pretrained(model, sys.argv[2]).merge_and_unload().save_pretrained(sys.argv[3])
"""


def write_folders(path):
    import peft
    import safetensors
    import safetensors.torch
    import torch

    (path / "base").mkdir(parents=True)
    (path / "base/config.json").write_text(json.dumps(CONFIG | {"model_type": "llama"}))
    (path / "base/model.safetensors").symlink_to(llama_safetensors())
    factors, rank = {}, 16
    with safetensors.safe_open(llama_safetensors(), "pt") as base:
        modules = [name.removesuffix(".weight") for name in list(base.keys()) if name.endswith("_proj.weight")]
        for module in modules:
            outputs, inputs = base.get_slice(f"{module}.weight").get_shape()
            factors[f"base_model.model.{module}.lora_A.weight"] = torch.randn(rank, inputs) * 0.02
            factors[f"base_model.model.{module}.lora_B.weight"] = torch.randn(outputs, rank) * 0.02
    peft.LoraConfig(r=rank, lora_alpha=32, target_modules=modules).save_pretrained(path / "adapter")
    safetensors.torch.save_file(factors, path / "adapter/adapter_model.safetensors")


def rows():
    folder = cached("llama-lora", write_folders)
    [ours] = time_lines(f"ck-lora --adapter {folder}/adapter {folder}/base | ck-pack-safetensors -o {OUT}/out", runs=3)
    [theirs] = time_lines(f"{PYTHON} -c '{PEFT_MERGE}' {folder}/base {folder}/adapter {OUT}/out", runs=1, warm=False)
    yield Row("ck-lora | ck-pack-safetensors, 1.1 B, rank 16", ours, "peft's merge_and_unload", theirs)
