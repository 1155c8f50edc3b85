"""What packed weights cost in memory. The files are sparse, and all zeros."""

import json
import math
import shutil
import struct
from pathlib import Path

import pytest

from peers import ROOT, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

WIDTHS = {"F8_E4M3": 1, "F16": 2, "F32": 4, "I32": 4}


def write_zeros(path, tensors):
    header, end = {}, 0
    for name, (dtype, shape) in tensors.items():
        start, end = end, end + math.prod(shape) * WIDTHS[dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)


def peak_megabytes(line):
    sh(f"/usr/bin/time -f %M -o peak {line} >/dev/null")
    return int(Path("peak").read_text()) * 1024 / 1e6


def test_a_transposed_weight_is_not_held_whole():
    outputs, inputs = 24576, 8192  # 100 MB of codes
    members = {"scales": ("F16", [inputs // 128, outputs]), "qzeros": ("I32", [inputs // 128, outputs // 8])}
    for method, shape in ("gptq", [inputs // 8, outputs]), ("awq", [inputs, outputs // 8]):
        write_zeros("model.safetensors", {"qweight": ("I32", shape)} | members)
        settings = {"quant_method": method, "bits": 4, "group_size": 128}
        Path("config.json").write_text(json.dumps({"quantization_config": settings}))
        assert peak_megabytes("ck-cast -j2 bf16 model.safetensors") < 32


def test_an_fp8_model_of_140000_tensors():
    layers, experts, fixture = 61, 384, ROOT / "tests/fixtures/hf/moe"
    shutil.copytree(fixture, "model", ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((fixture / "config.json").read_text()) | {"quantization_config": {"quant_method": "fp8"}}
    Path("model/config.json").write_text(
        json.dumps(config | {"num_hidden_layers": layers, "num_local_experts": experts})
    )
    listed = json.loads(sh(f"ck-list --json {fixture}"))["tensors"]
    shapes = {t["name"]: t["shape"] for t in listed} | {"model.layers.0.mlp.gate.weight": [experts, 32]}
    layer = {name: ("F32", shape) for name, shape in shapes.items() if ".0." in name and "experts" not in name}
    for name in (
        f"model.layers.0.mlp.experts.{e}.{p}_proj.weight" for e in range(experts) for p in ("gate", "up", "down")
    ):
        layer |= {name: ("F8_E4M3", [32, 32]), f"{name}_scale_inv": ("F32", [1, 1])}
    for i in range(layers):
        tensors = {name.replace(".0.", f".{i}.", 1): stored for name, stored in layer.items()}
        others = {name: ("F32", shape) for name, shape in shapes.items() if ".0." not in name and "experts" not in name}
        write_zeros(f"model/model-{i + 1:05}-of-{layers:05}.safetensors", tensors if i else tensors | others)
    peak = peak_megabytes("ck-hf --dry-run model")
    print(f"{peak:.0f} MB")
    assert peak < 100
