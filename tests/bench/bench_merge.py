"""Merging bf16 models of 1.1 B parameters, against mergekit."""

import json
import os

from harness import OUT, PYTHON, Row, Timing, cached, time_lines
from models import CONFIG, llama_safetensors
from peers import PEERS

LAYERS = CONFIG["num_hidden_layers"]
TUNED = [{"model": name, "parameters": {"weight": 1, "density": 0.5}} for name in "ab"]
# The method, ck's arguments, mergekit's settings, the layers that mergekit is timed on, and the target.
JOBS = [
    ("linear", "a b", {"models": [{"model": name, "parameters": {"weight": 1}} for name in "ab"]}, LAYERS, 5),
    ("slerp", "a b", {"base_model": "a", "models": [{"model": "b"}], "parameters": {"t": 0.5}}, LAYERS, 5),
    ("ties", "--density 0.5 --base base a b", {"base_model": "base", "models": TUNED}, 1, 10),
]


def write_folders(path):
    """whole/, and part/ with one layer and a vocabulary of 32. In each, a/ and b/ are tuned from base/."""
    import safetensors.torch
    import torch

    torch.manual_seed(1)
    noise = torch.randn(CONFIG["vocab_size"] * CONFIG["hidden_size"] + 2).mul_(0.002).bfloat16()
    for shift, name in enumerate(["base", "a", "b"]):
        whole = safetensors.torch.load_file(llama_safetensors())
        for key, weight in whole.items() if shift else ():
            whole[key] = weight + noise[shift : shift + weight.numel()].view(weight.shape)
        part = {key: weight for key, weight in whole.items() if "layers" not in key or ".layers.0." in key}
        part |= {key: part[key][:32].clone() for key in ("model.embed_tokens.weight", "lm_head.weight")}
        for size, weights, changes in [
            ("whole", whole, {}),
            ("part", part, {"num_hidden_layers": 1, "vocab_size": 32}),
        ]:
            folder = path / size / name
            folder.mkdir(parents=True)
            config = CONFIG | changes | {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
            (folder / "config.json").write_text(json.dumps(config))
            if shift or changes:
                safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
            else:
                os.link(llama_safetensors(), folder / "model.safetensors")


def time_mergekit(folder, settings):
    (folder / "merge.yml").write_text(json.dumps(settings))
    line = f"cd {folder} && PYTHONPATH={PEERS}/mergekit {PYTHON} -m mergekit.scripts.run_yaml merge.yml {OUT}/out"
    [timing] = time_lines(f"{line} --no-copy-tokenizer --no-write-model-card", runs=1, warm=False)
    return timing


def rows():
    folder = cached("llama-merge", write_folders)
    for method, arguments, settings, layers, target in JOBS:
        line = f"cd {folder}/whole && ck-merge --method {method} {arguments} | ck-pack-safetensors -o {OUT}/out"
        [ours], remark = time_lines(line, runs=2, pick=min), ""
        if layers == LAYERS:
            theirs = time_mergekit(folder / "whole", settings | {"merge_method": method})
        else:
            start = time_mergekit(folder / "part", settings | {"merge_method": "task_arithmetic"}).seconds
            one = time_mergekit(folder / "part", settings | {"merge_method": method}).seconds
            theirs = Timing(start + (one - start) * LAYERS)
            remark = f"mergekit's time is estimated: {LAYERS} times what ties adds to task arithmetic on one layer"
        job = f"ck-merge --method {method} | ck-pack-safetensors, 1.1 B, two models"
        yield Row(job, ours, "mergekit-yaml", theirs, at_least=target, max_megabytes=64, remark=remark)
