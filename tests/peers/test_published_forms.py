"""Published checkpoints whose dtypes or values a record of tests/fixtures/families cannot hold."""

import shutil

import gguf
import pytest
import torch
from safetensors.torch import load_file, save_file

from families.qwen3_5 import NGRAMS, QWEN4
from family_cases import BYTE_LEVEL, causal
from family_judges import LIMIT, differences, distance, logits, run_converter, run_llama
from peers import ROOT, run, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def write(folder, save):
    torch.manual_seed(0)
    save(folder)
    for name, path in BYTE_LEVEL.items():
        shutil.copy(ROOT / "tests/fixtures/families" / path, folder / name)
    return folder


def convert(folder):
    stream, packed = folder.with_suffix(".cks"), folder.with_suffix(".gguf")
    sh(f"ck-hf {folder} -o {stream} && ck-pack-gguf {stream} -o {packed}")
    return packed


def pack_experts(settings, tensors):
    settings["quantization_config"] = {"quant_method": "mxfp4"}
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, columns, rows = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, rows, columns // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(118, 124, (experts, rows, columns // 32), dtype=torch.uint8)


def test_gpt_oss_keeps_its_mxfp4(tmp_path):
    folder = write(tmp_path / "model", causal("gpt_oss", pack_experts, max_position_embeddings=131072))
    ours, theirs = convert(folder), tmp_path / "theirs.gguf"
    run_converter(folder, theirs, False, {})
    assert list(differences(ours, theirs, keys_too=False)) == []
    types = [tensor.tensor_type.name for tensor in gguf.GGUFReader(ours).tensors if "_exps.weight" in tensor.name]
    assert types == ["MXFP4"] * 6
    assert b"truncate: false" in run(f"ck-hf {folder} -o again.cks").stderr
    run_llama(ours)


def test_ngram_hashes_beyond_a_double(tmp_path):
    folder = write(tmp_path / "model", causal("qwen4_exp_text", **QWEN4, **NGRAMS, initializer_range=0.15))
    tensors = load_file(folder / "model.safetensors")
    want = tensors["model.layers.0.ple.ple_embedding.layer_multipliers"].tolist()
    assert any(int(float(number)) != number for number in want)
    packed = convert(folder)
    assert gguf.GGUFReader(packed).get_field("qwen4exp.ple.layer_multipliers").contents() == want
    logits(folder, packed)


@pytest.mark.parametrize("model_type", ["llama4_text", "gemma4_text"])
def test_experts_apart(model_type, tmp_path):
    """As quantizers save what transformers fuses."""
    gemma = {"enable_moe_block": True, "top_k_experts": 2, "hidden_size_per_layer_input": 0, "global_head_dim": 32}
    settings = {"num_hidden_layers": 4, "initializer_range": 0.1} | (
        gemma if "gemma" in model_type else {"intermediate_size_mlp": 32}
    )
    fused, apart = (write(tmp_path / name, causal(model_type, **settings)) for name in ("fused", "apart"))
    tensors = load_file(fused / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj")]:
        stem, kind = name.rsplit(".", 1)
        for number, matrix in enumerate(tensors.pop(name)):
            matrix = matrix.T if "llama" in model_type else matrix
            parts = zip(["gate", "up"], matrix.chunk(2), strict=True) if "gate" in kind else [("down", matrix)]
            tensors |= {f"{stem}.{number}.{part}_proj.weight": value.contiguous().clone() for part, value in parts}
    save_file(tensors, apart / "model.safetensors")
    assert distance(run_llama(convert(apart))[1], run_llama(convert(fused))[1]) < LIMIT
