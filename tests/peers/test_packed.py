"""Packed weights against their writers and in llama.cpp; scaled FP8 against torch and transformers."""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, load_file, save_file

from hf_folders import TOLERANCE, edit_config, error, make, refusal, reload, save
from peers import PEERS, ROOT, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SCHEMES = [line.split("\t")[0] for line in (ROOT / "tests/fixtures/packed/expected.tsv").read_text().splitlines()]
MAIN_SCHEMES = ["gptq-4", "awq", "ct-4-zeros", "bnb-nested", "bnb-int8", "mlx-4", "ct-mxfp4", "modelopt-nvfp4"]
NVFP4_MODELS = ["llama", "qwen2", "qwen3", "qwen3_moe"]
WHOLE = [f"llama:{scheme}" for scheme in MAIN_SCHEMES] + [f"{model}:ct-nvfp4" for model in NVFP4_MODELS]


def tiny(model_type):
    """With rows that are whole blocks of any scheme."""
    return make(model_type, intermediate_size=128, **({"moe_intermediate_size": 64} if "moe" in model_type else {}))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    with contextlib.chdir(folder):
        for model_type in NVFP4_MODELS:
            save(tiny(model_type))
            os.rename("model", model_type)
        environment = os.environ | {"PYTHONPATH": str(PEERS / "quantizers"), "OMP_NUM_THREADS": "1"}
        sh(f"{sys.executable} {ROOT}/tests/peers/packed_writers.py large {' '.join(WHOLE)}", env=environment)
    return folder


@pytest.mark.parametrize("scheme", SCHEMES)
def test_equals_the_writers_dequantizer(written, scheme):
    want = load_file(written / scheme / "expected.safetensors")
    for line in ("ck-cast -j3 f32 {}", "ck-extract {} | CK_ISA=scalar ck-cast -j2 f32"):
        got = load(sh(line.format(written / scheme / "model") + " | ck-pack-safetensors"))
        torch.testing.assert_close(got, want, rtol=0, atol=0)


@pytest.mark.parametrize("job", WHOLE)
def test_logits_are_those_of_the_dequantized_model(written, job):
    model_type, scheme = job.split(":")
    shutil.copytree(written / model_type, "model")
    shutil.copy(written / f"{job}.safetensors", "model/model.safetensors")
    model, line = reload(tiny(model_type)), f"ck-hf {written / job}"
    assert error(model, f"{line} | ck-cast -q f32") < TOLERANCE
    if scheme.endswith("fp4"):
        listed = json.loads(sh(f"{line} | ck-list --json"))["tensors"]
        linear = [t for t in listed if t["name"].endswith(".weight") and "blk" in t["name"] and len(t["shape"]) > 1]
        assert {t["dtype"] for t in linear if "gate_inp" not in t["name"]} == {scheme.split("-")[1]}
        assert error(model, line) < 0.1  # llama.cpp rounds activations to 8 bits for a block type


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"quant_method": "hqq"}, "hqq"),
        ({"quant_method": "compressed-tensors", "transform_config": {"config_groups": {}}}, "transform_config"),
    ],
)
def test_settings_that_ck_cannot_honour_are_refused_though_the_tensors_look_plain(settings, named):
    save(make("llama"))
    edit_config(quantization_config=settings)
    assert named in refusal()


def test_packed_weights_are_named_though_the_config_is_silent(written):
    # https://github.com/ggml-org/llama.cpp/issues/7505
    shutil.copytree(written / "llama:awq", "model")
    edit_config(drop=["quantization_config"])
    assert "GPTQ or AWQ" in refusal()


@pytest.mark.parametrize("shape", [(700, 300), (3, 130, 257)])
@pytest.mark.parametrize(("kind", "tile"), [("tensor", (999, 999)), ("row", (1, 999)), ("tile", (128, 128))])
def test_scaled_fp8_is_torchs(kind, tile, shape):
    torch.manual_seed(0)
    weight = (torch.randn(shape) * torch.rand(shape[-2], 1)).bfloat16()
    weight[..., :128, :] *= kind == "tensor"  # a scale of 0 would be no use to a run-time
    save_file({"experts.weight": weight}, "in.safetensors")
    got = load(sh(f"ck-extract in.safetensors | ck-cast -j4 --scales {kind} f8_e4m3 | ck-pack-safetensors"))
    peaks = torch.nn.functional.max_pool2d(weight.float().abs().reshape(-1, *shape[-2:]), tile, ceil_mode=True)
    scales = torch.where(peaks > 0, peaks / 448, 1)
    spread = scales.repeat_interleave(tile[0], 1).repeat_interleave(tile[1], 2)[:, : shape[-2], : shape[-1]]
    want = (weight.float() / spread.reshape(shape)).to(torch.float8_e4m3fn)
    assert torch.equal(got.pop("experts.weight").view(torch.uint8), want.view(torch.uint8))
    assert torch.equal(got.popitem()[1].flatten(), scales.flatten())


def test_transformers_loads_scaled_fp8():
    model = save(make("llama", hidden_size=256, intermediate_size=384, head_dim=128))
    sh("ck-cast --scales tile f8_e4m3 model | ck-pack-safetensors -o fp8.safetensors")
    Path("fp8.safetensors").replace("model/model.safetensors")
    edit_config(quantization_config={"quant_method": "fp8", "weight_block_size": [128, 128], "dequantize": True})
    want, got = load(sh("ck-cast f32 model | ck-pack-safetensors")), reload(model).state_dict()
    assert sum(t.dtype == torch.float8_e4m3fn for t in load_file("model/model.safetensors").values()) >= 7
    for name, weight in want.items():
        torch.testing.assert_close(got[name].float(), weight, rtol=2**-8, atol=0)
        assert (weight - model.state_dict()[name]).norm() < 0.04 * weight.norm()
