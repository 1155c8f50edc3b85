"""The main pipeline on real weights, and the stream against its specification."""

import random

import gguf
import pytest
import safetensors.torch
import torch

import cks
from peers import ck_read, ggml, ggml_quantize, model_folder, sh


def reference(weight):
    """The type and bytes that `ck-cast q8_0` should give."""
    if not weight.is_floating_point():
        return "I64", weight.numpy().tobytes()
    if weight.ndim < 2 or weight.shape[-1] % 32:
        return "F32", weight.numpy().tobytes()
    return "Q8_0", ggml_quantize("q8_0", weight.numpy())


@pytest.mark.parametrize("name", ["openai-community/gpt2", "timm/resnet18.a1_in1k"])
def test_real_checkpoint_to_q8_0(name, tmp_path):
    weights = safetensors.torch.load_file(model_folder(name) / "model.safetensors")
    torch.save({f"model.{key}": weight for key, weight in weights.items()}, tmp_path / "model.pt")
    sh("ck-extract model.pt | ck-rename --strip model. | ck-cast q8_0 | ck-pack-gguf > out.gguf", cwd=tmp_path)
    tensors = gguf.GGUFReader(tmp_path / "out.gguf").tensors
    assert [tensor.name for tensor in tensors] == list(weights)
    for tensor in tensors:
        weight = weights[tensor.name]
        assert (list(tensor.shape[::-1]) or [1]) == (list(weight.shape) or [1]), tensor.name
        same = (tensor.tensor_type.name, tensor.data.tobytes()) == reference(weight)
        assert same, tensor.name
    assert any(tensor.tensor_type.name == "Q8_0" for tensor in tensors)


def test_the_specifications_dtypes_are_ggmls():
    lib = ggml()
    blocks = {
        lib.ggml_type_name(n).decode().lower(): (n, lib.ggml_blck_size(n), lib.ggml_type_size(n)) for n in range(43)
    }
    in_use = {name: row for name, row in blocks.items() if row[1]}
    assert {name: row for name, row in cks.DTYPES.items() if row[0] < 128} == in_use


@pytest.mark.parametrize("checksums", [False, True])
def test_a_second_implementation_writes_the_same_bytes(checksums, tmp_path):
    chance, tensors = random.Random(0), {}
    for dtype, (_, elements, _) in cks.DTYPES.items():
        shape = [chance.choice([0, 1, 3, 5000]), elements * chance.randrange(1, 9)]
        tensors[dtype] = (dtype, shape, chance.randbytes(cks.size_of(dtype, shape)))
    tensors["whole frames"] = ("u8", [2 * cks.FRAME], chance.randbytes(2 * cks.FRAME))
    keys = {f"key{kind}": (kind, 1) for kind in cks.NUMBERS} | {"words": (cks.ARRAY, (cks.TEXT, ["", "é"]))}
    stream = cks.encode(tensors, keys, checksums=checksums)
    (tmp_path / "in.cks").write_bytes(stream)
    outcomes = ck_read(tmp_path / "in.cks") == tensors, sh("ck-extract", input=stream) == stream
    assert outcomes == (True, True)
