"""Published models, read as their own libraries read them."""

import os

import onnx
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from arrays import assert_same, described
from format_files import (
    read_onnx,
)
from peers import ck_read, model_folder, sh
from torch_files import flatten

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(
    ("repository", "name"),
    [
        ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    ],
)
def test_onnx(repository, name):
    path = hf_hub_download(repository, name)
    want = read_onnx(path)
    assert_same(ck_read(path), want)
    constants = [node for node in onnx.load(path).graph.node if node.op_type == "Constant"]
    want |= described((node.output[0], numpy_helper.to_array(node.attribute[0].t)) for node in constants)
    assert_same(ck_read(f"--onnx-constants {path}"), want)


def test_whisper_as_safetensors_and_as_torch_saves_it():
    path = hf_hub_download("openai/whisper-tiny", "model.safetensors")
    tensors = safetensors.torch.load_file(path)
    want = flatten(tensors)
    assert_same(ck_read(path), want)
    torch.save(tensors, "whisper.pt")
    assert_same(ck_read("whisper.pt"), want)
    os.remove("whisper.pt")


def test_transformers_loads_a_resharded_gpt2():
    from transformers import AutoModelForCausalLM

    original = model_folder("openai-community/gpt2")
    sh(f"ck-extract {original} | ck-pack-safetensors --split 200M -o m && cp {original}/config.json m")
    sizes = [os.path.getsize(f"m/{name}") for name in os.listdir("m") if name.endswith(".safetensors")]
    assert len(sizes) > 2 and max(sizes) < 200.1e6
    want, got = (AutoModelForCausalLM.from_pretrained(path).state_dict() for path in (original, "m"))
    assert want.keys() == got.keys() and all(torch.equal(want[name], got[name]) for name in want)
    sh("rm -r m")
