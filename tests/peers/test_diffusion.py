"""Quantized diffusion models, read by the gguf package as ComfyUI-GGUF reads them."""

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from peers import sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

# Each tensor's shape, and its type under q4_k_m.
MODELS = {
    "flux": {
        "double_blocks.0.img_attn.proj.weight": ((8, 256), "Q4_K"),
        "double_blocks.0.img_attn.qkv.weight": ((24, 256), "Q5_K"),
        "double_blocks.0.img_attn.norm.key_norm.scale": ((128,), "F32"),
        "time_in.in_layer.weight": ((8, 256), "BF16"),
    },
    "sdxl": {
        "label_emb.0.0.weight": ((8, 320), "BF16"),
        "input_blocks.0.0.weight": ((64, 4, 3, 3), "BF16"),
        "middle_block.0.in_layers.2.weight": ((32, 16, 3, 3), "Q4_K"),
        "middle_block.1.transformer_blocks.0.attn1.to_v.weight": ((64, 64), "Q6_K"),
    },
    "wan": {
        "blocks.0.self_attn.norm_q.weight": ((256,), "F32"),
        "blocks.0.modulation": ((1, 6, 256), "F32"),
        "head.modulation": ((1, 2, 256), "F32"),
        "patch_embedding.weight": ((32, 16, 1, 2, 2), "F32"),
        "text_embedding.2.weight": ((8, 256), "BF16"),
    },
    "qwen_image": {
        "transformer_blocks.0.img_mod.1.weight": ((8, 256), "Q4_K"),
        "transformer_blocks.0.attn.add_q_proj.weight": ((8, 256), "Q4_K"),
        "proj_out.weight": ((8, 256), "BF16"),
    },
}


def load(path):
    reader = gguf.GGUFReader(path)
    tensors = {}
    for tensor in reader.tensors:
        field = reader.get_field(f"comfy.gguf.orig_shape.{tensor.name}")
        assert field is None or field.types == [gguf.GGUFValueType.ARRAY, gguf.GGUFValueType.INT32]
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        tensors[tensor.name] = (
            values.reshape(field.contents() if field else tensor.shape[::-1]),
            tensor.tensor_type.name,
        )
    return reader.get_field("general.architecture").contents(), tensors


@pytest.mark.parametrize("architecture", MODELS)
def test_shapes_types_and_values(architecture):
    torch.manual_seed(0)
    weights = {name: torch.randn(shape).bfloat16() for name, (shape, _) in MODELS[architecture].items()}
    save_file(weights, "model.safetensors")
    sh("ck-diffusion model.safetensors | ck-cast q4_k_m | ck-pack-gguf -o model.gguf")
    named, tensors = load("model.gguf")
    assert named == architecture
    assert {name: (values.shape, kind) for name, (values, kind) in tensors.items()} == MODELS[architecture]
    for name, (values, kind) in tensors.items():
        np.testing.assert_allclose(values, weights[name].float(), rtol=0, atol=0.3 if kind.startswith("Q") else 0)


def test_scaled_fp8():
    name = "double_blocks.0.img_attn.proj"
    codes, empty = torch.randn(8, 256).to(torch.float8_e4m3fn), torch.zeros(2, dtype=torch.float8_e4m3fn)
    scales = {f"{name}.scale_weight": torch.tensor(0.25), f"{name}.scale_input": torch.tensor(3.0)}
    save_file({f"{name}.weight": codes, "scaled_fp8": empty} | scales, "model.safetensors")
    sh("ck-diffusion model.safetensors | ck-pack-gguf -o model.gguf")
    tensors = load("model.gguf")[1]
    assert list(tensors) == [f"{name}.weight"]
    np.testing.assert_array_equal(tensors[f"{name}.weight"][0], codes.float() * 0.25)
