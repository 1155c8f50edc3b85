"""DeepSeek's and Kimi's models are published in FP8 and MXFP4, which the records of test_families.py cannot hold."""

import json
from fnmatch import fnmatch

import pytest
import torch
from safetensors.torch import load_file, save_file

from families.latent import FAMILIES
from family_judges import differences, run_converter
from peers import ROOT, sh

FP8 = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
FOUR_BITS = {"num_bits": 4, "type": "float", "strategy": "group", "group_size": 32, "symmetric": True}
MXFP4 = {"quant_method": "compressed-tensors", "format": "mxfp4-pack-quantized"}
MXFP4 |= {"config_groups": {"group_0": {"targets": ["Linear"], "weights": FOUR_BITS}}}


def tiles(weight):
    return [-(-size // 128) for size in weight.shape]


def exponents(*shape):
    return torch.randint(118, 130, shape, dtype=torch.uint8)


def nibbles(weight):
    rows, columns = weight.shape
    return torch.randint(256, (rows, columns // 2), dtype=torch.uint8), exponents(rows, columns // 32)


def pack_v3(stem, weight):
    if stem.endswith(("_proj", "_mqa")) and not stem.endswith("eh_proj"):
        return {"weight": weight.to(torch.float8_e4m3fn), "weight_scale_inv": torch.rand(tiles(weight)) + 0.5}
    return None


def pack_v4(stem, weight):
    if ".experts." in stem:
        codes, scales = nibbles(weight)
        return {"weight": codes.view(torch.int8), "scale": scales.view(torch.float8_e8m0fnu)}
    if any(fnmatch(stem, glob) for glob in ("*.wq_?", "*.wo_?", "*.attn.wkv", "*.w[123]", "*.[eh]_proj")):
        return {"weight": weight.to(torch.float8_e4m3fn), "scale": exponents(*tiles(weight)).view(torch.float8_e8m0fnu)}
    return None


def pack_k3(stem, weight):
    return dict(zip(("weight_packed", "weight_scale"), nibbles(weight), strict=True)) if ".experts." in stem else None


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize(
    ("name", "pack", "scheme", "flags", "unlike"),
    [
        ("deepseek_v3-published", pack_v3, FP8, "", ["*.expert_group*", "*.yarn_attn_factor"]),
        ("deepseek_v4-published", pack_v4, FP8, "", ["*.compress_ratios"]),  # the converter lists one too many
        ("deepseek_v4-published", pack_v4, FP8, "--mtp", []),
        ("kimi_k3", pack_k3, MXFP4, "", []),
    ],
    ids=["deepseek_v3", "deepseek_v4", "deepseek_v4-mtp", "kimi_k3"],
)
def test_as_the_converter(name, pack, scheme, flags, unlike, tmp_path):
    family, folder = next(family for family in FAMILIES if family.name == name), tmp_path / "model"
    folder.mkdir()
    family.save(folder)
    for link, path in family.links.items():
        (folder / link).symlink_to(ROOT / "tests/fixtures/families" / path)
    torch.manual_seed(0)
    tensors = {}
    for key, tensor in load_file(folder / "model.safetensors").items():
        values = torch.randn(tensor.shape) if tensor.is_floating_point() else torch.randint(3, tensor.shape)
        stem = key.removesuffix(".weight")
        parts = pack(stem, values)
        tensors |= {f"{stem}.{ending}": part for ending, part in parts.items()} if parts else {key: values}
    save_file(tensors, folder / "model.safetensors")
    settings = json.loads((folder / "config.json").read_text())
    settings.get("text_config", settings)["quantization_config"] = scheme
    (folder / "config.json").write_text(json.dumps(settings))

    sh(f"ck-hf {flags} {folder} | ck-pack-gguf -o ours.gguf")
    # Left to itself, the converter requantizes DeepSeek V4's FP8 to q8_0.
    attributes = {"mtp_only": bool(flags), "tensor_force_quant": lambda *_: False}
    run_converter(folder, tmp_path / "theirs.gguf", False, {"attributes": attributes})
    found = differences(tmp_path / "ours.gguf", tmp_path / "theirs.gguf", keys_too=True)
    assert [item for item in found if not any(fnmatch(item, glob) for glob in unlike)] == []
    assert (b"\tmxfp4\t" in sh("ck-list ours.gguf")) == (pack is not pack_v3)
