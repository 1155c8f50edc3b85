"""safetensors and its shards, against the library."""

import json
import os
import random
import struct

import pytest
import safetensors.torch
import torch

from format_files import (
    F32,
    entry,
    refusal,
    write_safetensors,
)
from peers import ck_read, run, sh
from torch_files import DTYPES, flatten, random_tensors

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize("seed", range(15))
def test_safetensors_round_trip_is_equal_and_aligned(seed):
    tensors = random_tensors(seed, list(DTYPES.values()))
    safetensors.torch.save_file(tensors, "sorted")
    assert ck_read("sorted") == flatten(tensors)
    for i, (name, tensor) in enumerate(tensors.items()):  # a file each, to keep the widths out of order
        safetensors.torch.save_file({name: tensor}, f"in{i:02}")
    sh("ck-extract in* | ck-pack-safetensors -o one && ck-pack-safetensors --split 300 in* -o shards")
    for paths in ["one"], [f"shards/{name}" for name in os.listdir("shards") if not name.endswith(".json")]:
        loaded = {}
        for path in paths:
            loaded |= safetensors.torch.load_file(path)
            with open(path, "rb") as file:
                (size,) = struct.unpack("<Q", file.read(8))
                header = json.loads(file.read(size))
            assert header.pop("__metadata__") == {"format": "pt"}
            assert all((size + e["data_offsets"][0]) % tensors[n].itemsize == 0 for n, e in header.items())
        assert flatten(loaded) == flatten(tensors)
    assert ck_read("shards") == flatten(tensors)


def test_ck_and_safetensors_agree_on_edited_headers():
    header = json.dumps({"__metadata__": {"k": "v"}, "a": entry([2, 1], 0, 8), "b": entry([], 8, 12)})
    choose, verdicts = random.Random(0), set()
    for _ in range(200):
        at = choose.randrange(len(header))
        edited = header[:at] + choose.choice(["", *' \n,:"{}[]-.019e\\']) + header[at + choose.randrange(2) :]
        write_safetensors("x", edited, bytes(12))
        try:
            safetensors.safe_open("x", "np")
            valid = True
        except safetensors.SafetensorError:
            valid = False
        assert run("ck-extract x").returncode == (0 if valid else 1), edited
        verdicts.add(valid)
    assert verdicts == {True, False}


def test_data_that_is_not_aligned():
    # https://github.com/ggml-org/llama.cpp/pull/18291 and https://github.com/safetensors/safetensors/issues/231
    for spaces in range(8):
        write_safetensors("x", json.dumps({"w": entry([4], 0, 16)}) + " " * spaces, F32.tobytes())
        assert ck_read("x") == flatten(safetensors.torch.load_file("x")) == {"w": ("f32", [4], F32.tobytes())}


def test_empty_and_numeric_metadata():
    # https://github.com/foundation-model-stack/fastsafetensors/pull/89
    write_safetensors("x", {"__metadata__": {}, "w": entry([4], 0, 16)}, F32.tobytes())
    assert list(ck_read("x")) == ["w"]
    # https://github.com/safetensors/safetensors/issues/278: the library's message did not say what was wrong
    write_safetensors("x", {"__metadata__": {"unquoted_int": 0}, "w": entry([4], 0, 16)}, F32.tobytes())
    assert "'unquoted_int': safetensors allows only strings" in refusal("x")


def test_a_shape_larger_than_its_offsets():
    # https://github.com/ml-explore/mlx/issues/3363
    write_safetensors("x", {"t": entry([1000, 1000], 0, 4)}, bytes(4))
    assert "needs 4000000 bytes, but its offsets span 4" in refusal("x")


def test_mistrals_two_copies_in_one_folder():
    # https://github.com/ggml-org/llama.cpp/pull/7687 and https://github.com/ggml-org/llama.cpp/issues/8807
    safetensors.torch.save_file({"theirs": torch.ones(1)}, "consolidated-00001-of-00001.safetensors")
    safetensors.torch.save_file({"hf": torch.ones(1)}, "model-00001-of-00001.safetensors")
    assert list(ck_read(".")) == ["hf"]
    os.remove("model-00001-of-00001.safetensors")
    with open("model.safetensors.index.json", "w") as index:
        json.dump({"weight_map": {"hf": "model-00001-of-00001.safetensors"}}, index)
    assert list(ck_read(".")) == ["theirs"]


def test_a_shard_with_an_unusual_name():
    # https://github.com/ggml-org/llama.cpp/issues/16361
    files = {"w": "model-00001-of-00001.safetensors", "extra": "mtp.safetensors"}
    for name, file in files.items():
        safetensors.torch.save_file({name: torch.ones(1)}, file)
    with open("model.safetensors.index.json", "w") as index:
        json.dump({"weight_map": files}, index)
    assert list(ck_read(".")) == ["w", "extra"]
    assert run("ck-list .").stderr == b""
