"""Inputs that broke other readers, rebuilt from the public reports."""

import collections
import functools
import io
import os
import random
import struct
import zipfile
from pathlib import Path

import gguf
import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from onnx import helper, numpy_helper
from torch import nn

from arrays import described, sample
from format_files import (
    F32,
    model_of,
    notes,
    read_gguf,
    refusal,
    typed,
    write_gguf,
    write_safetensors,
)
from peers import ck_read, sh
from torch_files import describe, flatten

pytestmark = [pytest.mark.usefixtures("in_scratch_folder"), pytest.mark.filterwarnings("ignore")]


def reads_as_torch(value, **options):
    torch.save(value, "x", **options)
    assert ck_read("x") == flatten(torch.load("x", weights_only=False)) != {}


def patch(path, at, layout, *values):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(struct.pack(layout, *values))


def gguf_field(name, part):
    """Where a part of a key's or a tensor's record is in the file x."""
    reader = gguf.GGUFReader("x")
    field = reader.fields.get(name) or next(tensor.field for tensor in reader.tensors if tensor.name == name)
    return field.offset + sum(before.nbytes for before in field.parts[:part])


def test_view_that_starts_inside_its_storage():
    # https://github.com/huggingface/candle/pull/1546
    reads_as_torch(dict(zip("qkv", torch.randn(6, 4).chunk(3), strict=True)))


def test_long_and_bool_storages():
    # https://github.com/huggingface/candle/issues/1151 and https://github.com/tracel-ai/burn/issues/1179
    reads_as_torch({"position_ids": torch.arange(512).expand(1, -1), "mask": torch.tensor([True, False, True])})


def test_parameters_among_buffers():
    # https://github.com/huggingface/candle/issues/1676: only 40 of 122 tensors were found.
    reads_as_torch(nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2)).state_dict(keep_vars=True))


def test_column_major_weights():
    # https://github.com/huggingface/candle/pull/1672
    reads_as_torch({"w": torch.randn(4, 3, 2).permute(2, 1, 0)})


@pytest.mark.parametrize("zipped", [True, False])
def test_channels_last(zipped):
    # https://github.com/tracel-ai/burn/issues/5383: the weights loaded scrambled.
    weight = torch.randn(4, 3, 3, 3).contiguous(memory_format=torch.channels_last)
    reads_as_torch({"w": weight}, _use_new_zipfile_serialization=zipped)


def test_tensors_inside_lists():
    # https://github.com/tracel-ai/burn/pull/5664: they were dropped.
    reads_as_torch({"weights": [torch.randn(2), "text", {"w": torch.randn(1)}], "bias": (torch.randn(3),)})


def test_frames_of_protocol_4():
    # https://github.com/tracel-ai/burn/pull/5593
    reads_as_torch({f"{i:0200}": torch.randn(1) for i in range(700)}, pickle_protocol=4)


def test_huge_view_of_one_element():
    # https://github.com/tracel-ai/burn/pull/5593: such a view was built in memory.
    torch.save({"w": torch.full((1,), 3.0).expand(1 << 14, 1 << 14)}, "x")
    assert sh("ck-dump --raw x | head -c 4000; true") == np.full(1000, 3, "f4").tobytes()
    torch.save({"w": torch.full((1,), 3.0).expand(1 << 20, 1 << 20)}, "x")
    assert "limit" in refusal("x")


@pytest.mark.parametrize("count", [1, 1000, 1001, 2002])
def test_dict_written_in_batches(count):
    # https://github.com/KerfuffleV2/repugnant-pickle/pull/4 and https://github.com/pytorch/pytorch/issues/67902
    reads_as_torch(collections.OrderedDict((f"t{i}", torch.tensor([i])) for i in range(count)))


def test_module_with_an_empty_set():
    # https://github.com/trailofbits/fickling/pull/6
    reads_as_torch(nn.Linear(2, 1), pickle_protocol=4)


def test_module_that_keeps_a_hook_handle():
    # https://github.com/lutzroeder/netron/issues/261
    layer = nn.Linear(2, 2)
    layer.handle = layer.register_forward_hook(functools.partial(print, layer))
    reads_as_torch(layer)


def test_unknown_objects_beside_tensors():
    # https://github.com/lutzroeder/netron/issues/1302
    reads_as_torch((torch.arange(100), 10, np.arange(3), random.Random(0), Path("runs"), range(3), torch.Size([2])))


def test_traced_module_without_weights():
    # https://github.com/lutzroeder/netron/issues/546
    torch.jit.trace(nn.ReLU(), torch.randn(1, 1)).save("x")
    assert "found no tensors" in refusal("x")


def test_package():
    # https://github.com/lutzroeder/netron/issues/928
    with torch.package.PackageExporter("x") as exporter:
        exporter.extern("**")
        exporter.save_pickle("model", "model.pkl", nn.Linear(2, 2))
    assert "torch.package" in refusal("x")


@pytest.mark.parametrize("second", [3, 7])
def test_two_saves_to_one_file(second):
    # https://github.com/pytorch/pytorch/issues/45136 and https://github.com/pytorch/pytorch/issues/169763
    with open("x", "wb") as file:
        torch.save(torch.ones(3), file)
        torch.save(torch.zeros(second), file)
    assert "several saves in one file" in refusal("x")


def test_two_legacy_saves_to_one_file():
    # https://github.com/pytorch/pytorch/issues/18436
    with open("x", "wb") as file:
        for size in 5, 6:
            torch.save(torch.randn(size, size), file, _use_new_zipfile_serialization=False)
    assert ck_read("x") == {"x": describe(torch.load("x"))}
    assert "left out another checkpoint" in notes("x")


def test_distributed_checkpoint():
    # https://github.com/candle-org/candle/pull/129: it is one archive for each tensor, end to end.
    import torch.distributed.checkpoint as dcp

    state = {"a": torch.ones(4), "b": {"c": torch.randn(3, 2).T, "empty": torch.ones(0, 2)}}
    dcp.save(state, checkpoint_id="folder", no_dist=True)
    assert ck_read("folder") == flatten(state)


def test_download_without_its_directory():
    # https://github.com/gaomingqi/Track-Anything/issues/103
    torch.save({"w": torch.ones(10_000)}, "x")
    os.truncate("x", 10_000)
    assert "truncated" in refusal("x")


def test_safetensors_header_too_large():
    # https://github.com/safetensors/safetensors/issues/668
    Path("x").write_bytes(bytes.fromhex("409ddf0700000000") + b'{"a":')
    os.truncate("x", 140_000_000)
    assert "132095296 bytes exceeds safetensors' limit of 100 MB" in refusal("x")


def test_safetensors_incomplete_buffer():
    # https://github.com/lyogavin/airllm/issues/137
    safetensors.torch.save_file({"w": torch.ones(1000)}, "x")
    os.truncate("x", os.path.getsize("x") - 1234)
    assert "1234 bytes are missing" in refusal("x")


def test_safetensors_with_only_metadata():
    # https://github.com/safetensors/safetensors/issues/466: the library once wrote this header.
    write_safetensors("x", '{},"__metadata__":{"key":"value"}}      ')
    assert "invalid JSON" in refusal("x")
    safetensors.torch.save_file({}, "x", {"key": "value"})
    sh("ck-pack-safetensors x -o y")
    assert safetensors.safe_open("y", "pt").metadata() == {"key": "value", "format": "pt"}


def test_gguf_shape_whose_size_wraps():
    # https://github.com/ggml-org/llama.cpp/pull/18674
    write_gguf("x", {"w": np.ones((1, 1 << 10), "f4")})
    patch("x", gguf_field("w", 3) + 8, "<Q", (1 << 52) + 1)
    assert "tensor 'w'" in refusal("x")


@pytest.mark.parametrize(("offset", "cause"), [(1 << 40, "truncated"), (2**64 - 32, "beyond any file")])
def test_gguf_offset_outside_the_file(offset, cause):
    # https://github.com/ml-explore/mlx/issues/4136 and https://github.com/ml-explore/mlx/pull/4179
    write_gguf("x", {"a": F32, "b": F32})
    patch("x", gguf_field("b", 5), "<Q", offset)
    assert cause in refusal("x")


def test_gguf_alignment_of_zero_and_too_many_dimensions():
    # https://github.com/antirez/gguf-tools/pull/28
    write_gguf("x", {"w": F32}, lambda writer: writer.add_custom_alignment(32))
    rank = gguf_field("w", 2)
    patch("x", gguf_field("general.alignment", 3), "<I", 0)
    assert "general.alignment" in refusal("x")
    patch("x", rank, "<I", 1000)
    assert "1000 dimensions" in refusal("x")


def test_gguf_with_or_without_its_last_padding():
    # https://github.com/ollama/ollama/issues/8456
    write_gguf("padded", {"w": F32})
    sh("head -c -16 padded >bare")
    for path in "padded", "bare":
        assert ck_read(path) == read_gguf("padded") and notes(path) == ""


def test_npz_members_without_the_suffix():
    # https://github.com/jturner314/ndarray-npy/issues/48 and https://github.com/numpy/numpy/pull/29313
    with zipfile.ZipFile("x", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "a", "b.npy", "c.weight":
            with archive.open(name, "w") as member:
                np.save(member, sample("f32", 3))
        archive.writestr("metadata", "words")
    assert ck_read("x") == described(np.load("x").items()) and len(ck_read("x")) == 3
    assert "metadata" in notes("x")


def test_empty_npz():
    # https://github.com/numpy/numpy/pull/11522
    np.savez("x.npz")
    assert ck_read("x.npz") == {}
    assert dict(np.load(io.BytesIO(sh("ck-pack-npz x.npz")))) == {}


def test_onnx_initializer_named_twice():
    # https://github.com/Xilinx/onnx-mlir/pull/750
    onnx.save(model_of([typed("w", F32), typed("w", F32 + 1)]), "x")
    assert "'w' occurs twice" in refusal("x")


def test_onnx_external_data_in_a_subgraph():
    # https://github.com/microsoft/onnxscript/pull/2347
    body = helper.make_graph([], "body", [], [], [numpy_helper.from_array(F32, "w")])
    model = model_of([], [helper.make_node("Loop", [], ["y"], body=body)])
    onnx.save(model, "x", save_as_external_data=True, location="data", size_threshold=0)
    assert os.path.getsize("data") == F32.nbytes
    assert ck_read("--onnx-constants x") == described([("y.body.w", F32)])
