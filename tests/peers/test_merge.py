"""ck-merge against mergekit."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, load_file, save_file

from hf_models import build
from merge_reference import MERGEKIT, family, mergekit
from peers import ROOT, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32
SHAPES = {"large": (701, 501), "small": (33, 7), "frozen": (600, 500), "one": (1,), "scalar": (), "empty": (0, 4)}
STABLE_MERGEKIT_YAML = """
import functools, torch, mergekit.scripts.run_yaml as program
torch.argsort = functools.partial(torch.argsort, stable=True)
program.main()
"""


def save(models):
    for i, model in enumerate(models):
        save_file(model, f"{i}.safetensors")
    return " ".join(f"{i}.safetensors" for i in range(len(models)))


def merge(arguments):
    return load(sh(f"ck-merge {arguments} | ck-pack-safetensors"))


def assert_close(got, want):
    torch.testing.assert_close(got, want, rtol=2e-6, atol=3e-8)


@pytest.mark.parametrize("dtypes", [(BF16,) * 4, (F32,) * 4, (F16, BF16, F32, F16)], ids=["bf16", "f32", "mixed"])
@pytest.mark.parametrize(
    ("method", "options", "parameters"),
    [
        ("linear", "--weights 1,2,0.5,3", {"weight": [1, 2, 0.5, 3]}),
        ("task-arithmetic", "--weights 1,-0.5,0.2 --lambda 0.7", {"weight": [1, -0.5, 0.2], "lambda": 0.7}),
        ("task-arithmetic", "--normalize", {"weight": 1, "normalize": True}),
        (
            "ties",
            "--weights 0.5,0.3,0.9 --density 0.2,0.5,0.9",
            {"weight": [0.5, 0.3, 0.9], "density": [0.2, 0.5, 0.9]},
        ),
        ("ties", "--weights 1,-0.25,2 --density 0,1,0.0001", {"weight": [1, -0.25, 2], "density": [0, 1, 0.0001]}),
        ("dare-ties", "--weights 0.5,0.3,0.9", {"weight": [0.5, 0.3, 0.9]}),
    ],
)
def test_equals_mergekit(dtypes, method, options, parameters):
    models = family(SHAPES, dtypes)
    inputs = ("" if method == "linear" else "--base ") + save(models)
    assert_close(merge(f"--method {method} --out-dtype f32 {options} {inputs}"), mergekit(method, models, **parameters))


@pytest.mark.parametrize("spread", [0.01, 0.05, 3, 1000])
@pytest.mark.parametrize("t", [0, 0.3, 1.2])
def test_slerp(spread, t):
    a, b = family(SHAPES, (BF16, F16), spread)
    a |= {"zero": torch.zeros(9), "opposite": torch.ones(9)}
    b |= {"zero": torch.ones(9), "opposite": -2 * torch.ones(9)}
    got, want = merge(f"--method slerp --weights 7,{t} {save([a, b])}"), mergekit("slerp", [a, b], t=t)
    for name, weight in want.items():
        assert got[name].dtype == F32
        assert (got[name] - weight).norm() <= 1e-5 * weight.norm(), name


@pytest.mark.parametrize(
    "magnitudes",
    [[1.0], [1.0, 2.0], [1.0001], [1.0, 1.0001, 1.0002], [0.0, 0.0, 0.0, 1.0]],
    ids=["one round", "two round", "one odd", "neighbours", "mostly zero"],
)
def test_ties_keeps_the_same_among_very_many_equal_deltas(magnitudes):
    torch.manual_seed(0)
    size = 1_000_003
    delta = torch.tensor(magnitudes)[torch.randint(len(magnitudes), (size,))] * torch.randn(size).sign()
    models = [{"w": torch.zeros(size)}, {"w": delta}]
    got = merge(f"--method ties --density 0.61 -j3 --base {save(models)}")
    assert torch.equal(got["w"], mergekit("ties", models, weight=1, density=0.61)["w"])


def test_ties_differs_from_unstable_mergekit_only_among_deltas_at_the_threshold():
    base, tuned = models = family({"w": (701, 501)}, (BF16,) * 2)
    got = merge(f"--method ties --density 0.3 --out-dtype f32 --base {save(models)}")["w"]
    want = mergekit("ties", models, stable=False, weight=1, density=0.3)["w"]
    size, kept = (tuned["w"].float() - base["w"]).abs(), want != base["w"]
    assert (got != base["w"]).sum() == kept.sum()
    assert (size[got != want] == size[kept].min()).all()


def test_dare_ties_has_mergekits_statistics():
    torch.manual_seed(0)
    models = family({"v": (1000, 1000), "w": (1000, 1000)}, (F32,) * 3)
    got = merge(f"--method dare-ties --weights 0.6,0.5 --density 0.3,0.7 --seed 5 --base {save(models)}")
    want = mergekit("dare-ties", models, weight=[0.6, 0.5], density=[0.3, 0.7])

    def figures(merged):
        v, w, a, b = (
            x[name] - models[0][name] for x, name in [(merged, "v"), (merged, "w"), *((m, "w") for m in models[1:])]
        )
        zero = w == 0
        pairs = [zero & (v == 0), zero[:, 1:] & zero[:, :-1], zero[1:] & zero[:-1]]
        return torch.stack([x.float().mean() for x in (zero, *pairs, w.abs(), w * w, w * a, w * b)])

    torch.testing.assert_close(figures(got), figures(want), rtol=0.025, atol=0)


def test_dare_restores_the_l1_norm():
    base, tuned = family({"w": (301, 333)}, (F32,) * 2)
    delta = tuned["w"] - base["w"]
    kept = merge(f"--method dare-ties --density 0.25 --base {save([base, tuned])}")["w"] - base["w"]
    want = delta * (kept != 0)
    assert abs((kept != 0).float().mean() - 0.25) < 0.005
    assert_close(kept, want * (delta.abs().sum() / want.abs().sum()))


def test_packed_and_quantized_inputs():
    packed = ROOT / "tests/fixtures/packed/gptq-4"
    a = load(sh(f"ck-cast f32 {packed} | ck-pack-safetensors"))
    torch.save({name: weight.flip(-1).half() for name, weight in a.items()}, "b.pt")
    sh("ck-cast q8_0 b.pt | ck-pack-gguf -o b.gguf")
    b = load(sh("ck-cast f32 b.gguf | ck-pack-safetensors"))
    c = torch.load("b.pt")
    got = merge(f"--method ties --density 0.4 --out-dtype f32 --base {packed} b.gguf b.pt")
    assert_close(got, mergekit("ties", [a, b, c], weight=1, density=0.4))


def test_equals_mergekit_yaml_on_folders():
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = build("LlamaForCausalLM", vocab_size=300, **sizes).to(BF16)
    for name in ("base", "a", "b"):
        model.save_pretrained(name, max_shard_size="100KB")
        for weight in model.parameters():
            weight.data += torch.randn_like(weight) * 0.01
    weights = [[{"filter": "mlp", "value": mlp}, {"value": rest}] for mlp, rest in [(0.25, 1), (2, 0.5)]]
    config = {
        "merge_method": "ties",
        "base_model": "base",
        "models": [
            {"model": m, "parameters": {"weight": w, "density": 0.5}} for m, w in zip("ab", weights, strict=True)
        ],
        "dtype": "float32",
        "out_dtype": "bfloat16",
    }
    Path("merge.yml").write_text(json.dumps(config))
    sh(
        f"{sys.executable} -c '{STABLE_MERGEKIT_YAML}' merge.yml theirs --no-copy-tokenizer --no-write-model-card",
        env=os.environ | {"PYTHONPATH": str(MERGEKIT)},
    )
    got = merge("--method ties --base base --density 0.5 --weights 1,0.5 --weights '*mlp*=0.25,2' a b")
    [theirs] = Path("theirs").glob("*.safetensors")
    torch.testing.assert_close(got, load_file(theirs), rtol=0, atol=0)
