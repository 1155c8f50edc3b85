"""fdl, which has no Python library, against its layout and torch's widening."""

import pytest
import safetensors.torch
import torch

from format_files import (
    read_fdl,
)
from peers import ck_read, sh
from torch_files import flatten, random_tensors

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize("seed", range(10))
def test_round_trip(seed):
    tensors = random_tensors(seed, ["f32", "f16", "bf16", "i16", "u8"])
    safetensors.torch.save_file(tensors, "in")
    sh("ck-extract in | ck-pack-fdl > out")
    loaded = {name: torch.tensor(array) for name, array in read_fdl("out")}
    assert list(loaded) == sorted(tensors)
    assert flatten(loaded) == ck_read("out") == flatten({name: t.float() for name, t in tensors.items()})
