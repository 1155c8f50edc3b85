"""The families of release e95b2fa still convert to files that the llama.cpp of that day, b9222, runs rightly."""

import os

import pytest

from hf_folders import TOLERANCE, TYPES, error, llama_cpp, make, save
from peers import PEERS, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize("model_type", TYPES)
def test_b9222_runs_it(model_type, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(PEERS / "released/bin"), os.environ["PATH"]]))
    assert sh("command -v llama-debug").startswith(bytes(PEERS / "released"))
    model = save(make(model_type))
    if model_type == "bert":
        assert llama_cpp("ck-hf model", "--embedding --pooling mean", suffix="-embeddings")[1].size == 64
    else:
        assert error(model) < TOLERANCE
        assert error(model, "ck-hf model | ck-cast q8_0") < 0.3
