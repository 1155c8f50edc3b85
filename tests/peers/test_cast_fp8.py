"""FP8 weights times their scales, against torch and transformers."""

import json

import pytest
import torch
from safetensors.torch import save_file

from peers import ck_read, ggml_quantize, run, sh


def fp8(shape, dtype=torch.float8_e4m3fn):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 50).to(dtype)


def scales(shape, dtype=torch.float32):
    return (torch.rand(shape, generator=torch.Generator().manual_seed(1)) / 100 + 1e-4).to(dtype)


def tiled(weight, scale, tile):
    spread = scale.float().repeat_interleave(tile[0], -2).repeat_interleave(tile[1], -1)
    return weight.float() * spread[..., : weight.shape[-2], : weight.shape[-1]]


def cast(folder, line):
    sh(f"{line} > out.cks", cwd=folder)
    return ck_read(folder / "out.cks")


def write_config(folder, tile):
    config = {"quantization_config": {"quant_method": "fp8", "weight_block_size": tile}}
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
@pytest.mark.parametrize(
    ("name", "shape", "scale_shape", "spread"),
    [
        ("w.scale_weight", (70, 96), (), (1, 1)),
        ("w.weight_scale", (70, 96), (1,), (1, 1)),
        ("w.weight_scale", (1500, 96), (1500, 1), (1500, 1)),
        ("w.weight_scale", (96, 96), (96,), (96, 1)),
        ("w.weight_scale", (5, 70, 96), (5,), (5, 1, 1)),
        ("w.weight_scale", (5, 70, 96), (5, 70, 1), (5, 70, 1)),
        ("w.weight_scale", (5, 7, 2100), (5, 1, 2100), (5, 1, 2100)),
        ("w.weight_scale", (6, 4, 3, 3), (6, 1, 1, 1), (6, 1, 1, 1)),
    ],
)
def test_whole_axes(tmp_path, dtype, name, shape, scale_shape, spread):
    weight, scale = fp8(shape, dtype), scales(scale_shape, torch.bfloat16)
    save_file({"w.weight": weight, name: scale}, tmp_path / "model.safetensors")
    want = (weight.float() * scale.float().reshape(spread)).numpy().tobytes()
    assert cast(tmp_path, "ck-cast f32 model.safetensors") == {"w.weight": ("f32", list(shape), want)}


@pytest.mark.parametrize(
    ("shape", "tile", "stated"),
    [
        ((576, 1000), (128, 128), False),
        ((3, 300, 200), (128, 128), False),
        ((64, 4096), (1, 32), False),
        ((192, 200), (96, 100), True),
        ((256, 250), (64, 32), True),
    ],
)
@pytest.mark.parametrize("scale_first", [False, True])
def test_tiles(tmp_path, shape, tile, stated, scale_first):
    weight = fp8(shape)
    scale = scales((*shape[:-2], -(-shape[-2] // tile[0]), -(-shape[-1] // tile[1])))
    tensors = [("w.weight", weight), ("w.weight_scale_inv", scale)]
    torch.save(dict(tensors[::-1] if scale_first else tensors), tmp_path / "model.pt")
    if stated:
        write_config(tmp_path, tile)
    want = {
        "v.weight": ("bf16", list(shape), tiled(weight, scale, tile).bfloat16().view(torch.int16).numpy().tobytes())
    }
    for threads in (1, 3):
        line = f"ck-extract model.pt | ck-rename --sub '^w=v' | ck-cast -j{threads} bf16"
        assert cast(tmp_path, line) == want


def test_quantizing_applies_the_scale(tmp_path):
    weight, scale = fp8((300, 768)), scales((3, 6))
    save_file({"w.weight": weight, "w.weight_scale_inv": scale}, tmp_path / "model.safetensors")
    want = ggml_quantize("q4_k", tiled(weight, scale, (128, 128)).numpy())
    assert cast(tmp_path, "ck-cast q4_k model.safetensors")["w.weight"][2] == want


def test_an_ambiguous_tile_is_refused(tmp_path):
    save_file({"w.weight": fp8((256, 256)), "w.weight_scale_inv": scales((4, 4))}, tmp_path / "model.safetensors")
    done = run("ck-cast f32 model.safetensors", cwd=tmp_path)
    assert done.returncode == 1
    assert b"weight_block_size" in done.stderr


def test_equals_what_transformers_dequantizes(tmp_path):
    from transformers import FineGrainedFP8Config, LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 128, "intermediate_size": 192, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=32, **sizes))
    tensors = dict(model.state_dict())
    for name, weight in model.state_dict().items():
        if name.endswith("_proj.weight"):
            tensors[name] = fp8(weight.shape)
            tensors[name + "_scale_inv"] = scales((weight.shape[0] // 64, weight.shape[1] // 32))
    model.config.quantization_config = FineGrainedFP8Config(weight_block_size=(64, 32), dequantize=True)
    model.config.save_pretrained(tmp_path)
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    loaded = LlamaForCausalLM.from_pretrained(tmp_path, dtype=torch.float32).state_dict()
    want = {name: ("f32", list(value.shape), value.float().numpy().tobytes()) for name, value in loaded.items()}
    assert cast(tmp_path, "ck-cast f32 .") == want
