"""A rank-16 adapter on every linear layer: merging it, against peft, and converting it, against llama.cpp's script."""

import json

from harness import OUT, PYTHON, Row, cached, time_lines
from models import CONFIG, llama_safetensors
from peers import PEERS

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


def write_dora(path):
    import safetensors.torch
    import torch

    plain = cached("llama-lora", write_folders) / "adapter"
    factors = safetensors.torch.load_file(plain / "adapter_model.safetensors")
    for name in [name for name in factors if ".lora_B." in name]:
        factors[name.replace("lora_B.weight", "lora_magnitude_vector")] = torch.rand(len(factors[name])) + 0.5
    path.mkdir(parents=True)
    safetensors.torch.save_file(factors, path / "adapter_model.safetensors")
    settings = json.loads((plain / "adapter_config.json").read_text())
    (path / "adapter_config.json").write_text(json.dumps(settings | {"use_dora": True}))


def write_settings(path):
    path.mkdir(parents=True)
    stated = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
    (path / "config.json").write_text(json.dumps(CONFIG | stated))


def rows():
    folder = cached("llama-lora", write_folders)
    base, plain = folder / "base", folder / "adapter"
    for adapter, what in ((plain, "rank 16"), (cached("llama-dora", write_dora), "DoRA")):
        [ours] = time_lines(f"ck-lora --adapter {adapter} {base} | ck-pack-safetensors -o {OUT}/out", runs=3)
        [theirs] = time_lines(f"{PYTHON} -c '{PEFT_MERGE}' {base} {adapter} {OUT}/out", runs=1, warm=False)
        yield Row(f"ck-lora | ck-pack-safetensors, 1.1 B, {what}", ours, "peft's merge_and_unload", theirs)
    base = cached("llama-settings", write_settings)
    script = f"{PYTHON} {PEERS}/llama.cpp/convert_lora_to_gguf.py --base {base} --outfile {OUT}/out {plain}"
    [ours] = time_lines(f"ck-adapter {plain} {base} | ck-pack-gguf -o {OUT}/out", runs=3)
    [theirs] = time_lines(script, runs=1, warm=False)
    yield Row("ck-adapter | ck-pack-gguf, 1.1 B, rank 16", ours, "convert_lora_to_gguf.py", theirs)
