"""ck-cast writes the very file that llama-quantize does."""

import itertools
import json

import gguf
import numpy as np
import pytest

from kernel_cases import tables
from peers import ROOT, ck_read, ggml_dequantize, run, sh
from quantize_inputs import RECIPES, importance, write_imatrix_dat, write_imatrix_gguf, write_model

MODELS = {
    "dense": {},
    "tied": {"layers": 11, "tied": True, "key_heads": 8},
    "eight_experts": {"layers": 9, "experts": 8},
    "twelve_experts": {"layers": 8, "experts": 12, "key_heads": 4},
    "ragged": {"layers": 8, "width": 288},
    "falcon": {"layers": 17, "fused": True, "architecture": "falcon"},
    "seventy_b": {"layers": 80, "key_heads": 1},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("recipes")
    for name, settings in MODELS.items():
        entries = importance(write_model(root / f"{name}.gguf", **settings))
        write_imatrix_gguf(root / f"{name}.imatrix", entries)
        write_imatrix_dat(root / f"{name}.dat", entries)
        write_imatrix_dat(root / f"{name}.old.dat", entries, trailer=False)
    return root


def assert_same_file(folder, model, recipe, options="", theirs=None):
    sh(f"llama-quantize {options if theirs is None else theirs} {model} theirs.gguf {recipe} 1", cwd=folder)
    sh(f"ck-cast {options} {recipe} {model} | ck-pack-gguf -o ours.gguf", cwd=folder)
    if (folder / "ours.gguf").read_bytes() == (folder / "theirs.gguf").read_bytes():
        return
    got, want = (gguf.GGUFReader(folder / name).tensors for name in ("ours.gguf", "theirs.gguf"))
    assert [(t.name, t.tensor_type.name) for t in got] == [(t.name, t.tensor_type.name) for t in want], recipe
    different = [
        (t.name, t.tensor_type.name) for t, u in zip(got, want, strict=True) if t.data.tobytes() != u.data.tobytes()
    ]
    pytest.fail(f"{recipe} {options}: {different[:5] or 'the headers'} differ")


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "imatrix"])
@pytest.mark.parametrize("model", MODELS)
def test_every_recipe(folder, model, weighted):
    for recipe in RECIPES:
        if weighted or recipe != "q2_k_s":
            assert_same_file(folder, f"{model}.gguf", recipe, f"--imatrix {model}.imatrix" if weighted else "")


@pytest.mark.parametrize("imatrix", ["twelve_experts.dat", "twelve_experts.old.dat"])
def test_older_imatrix_format(folder, imatrix):
    assert_same_file(folder, "twelve_experts.gguf", "q4_k_m", f"--imatrix {imatrix}")


@pytest.mark.parametrize("model", ["llama", "moe"])
def test_what_llama_imatrix_writes(tmp_path, model):
    sh(f"ck-hf '{ROOT}/tests/fixtures/hf/{model}' | ck-cast f16 | ck-pack-gguf -o model.gguf", cwd=tmp_path)
    calibrate = f"llama-imatrix -m model.gguf -f '{ROOT}/docs/quantizing.md' -c 64 --chunks 2 -t 1"
    for form in "gguf", "dat":
        sh(f"{calibrate} --output-format {form} -o imatrix.{form}", cwd=tmp_path)
        assert_same_file(tmp_path, "model.gguf", "q4_k_m", f"--imatrix imatrix.{form}")


@pytest.mark.parametrize("recipe", ["q4_0", "q4_k_m", "iq4_xs"])
def test_pure(folder, recipe):
    assert_same_file(folder, "eight_experts.gguf", recipe, "--pure")


def test_rules(folder):
    ours = "--rule 'token_embd.*=q8_0' --rule 'output*=keep' --rule '*.ffn_up.*=q6_k'"
    theirs = "--token-embedding-type q8_0 --leave-output-tensor --tensor-type ffn_up=q6_k"
    assert_same_file(folder, "dense.gguf", "q4_k_m", ours, theirs)


def test_requantizing(folder):
    sh("llama-quantize dense.gguf q8.gguf q8_0 1", cwd=folder)
    assert_same_file(folder, "q8.gguf", "q4_k_m", "", "--allow-requantize")


def test_a_sorted_stream_gives_the_same_file(folder):
    sh("llama-quantize dense.gguf theirs.gguf q5_k_m 1", cwd=folder)
    sh("ck-extract dense.gguf | ck-cast --sort q5_k_m | ck-pack-gguf | cmp - theirs.gguf", cwd=folder)


@pytest.mark.parametrize("options", ["", "--imatrix imatrix"], ids=["plain", "imatrix"])
@pytest.mark.parametrize("width", [768, 800])
def test_every_isa_and_thread_count_gives_the_same_file(tmp_path, width, options):
    """The tensors are several pieces long, and an expert ends in the middle of a piece."""
    shapes = write_model(tmp_path / "model.gguf", layers=1, width=width, rows=203, experts=3)
    write_imatrix_gguf(tmp_path / "imatrix", importance(shapes))
    for recipe in "q3_k_m", "q5_k_m":
        sh(f"llama-quantize {options} model.gguf theirs.gguf {recipe} 1", cwd=tmp_path)
        for isa, threads in itertools.product(tables(), (1, 3)):
            cast = f"CK_ISA={isa} ck-cast -j{threads} {options} {recipe} model.gguf"
            sh(f"{cast} | ck-pack-gguf | cmp - theirs.gguf", cwd=tmp_path)


def test_rows_that_fit_no_block_become_f16_where_llama_quantize_gives_up(tmp_path):
    write_model(tmp_path / "odd.gguf", layers=2, width=40)
    assert run("llama-quantize odd.gguf theirs.gguf q8_0 1", cwd=tmp_path).returncode != 0
    listed = json.loads(sh("ck-cast q8_0 odd.gguf | ck-list --json", cwd=tmp_path))["tensors"]
    types = {tensor["name"]: tensor["dtype"] for tensor in listed}
    assert (types["blk.0.attn_q.weight"], types["blk.0.ffn_down.weight"]) == ("f16", "q8_0")


@pytest.mark.parametrize("recipe", "q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs".split())
def test_zero_importance_never_yields_nan(tmp_path, recipe):
    entries = importance(write_model(tmp_path / "model.gguf", layers=1))
    write_imatrix_gguf(tmp_path / "zeros", {name: (sums * 0, counts) for name, (sums, counts) in entries.items()})
    sh(f"ck-cast --pure --imatrix zeros {recipe} model.gguf -o out.cks", cwd=tmp_path)
    dtype, _, data = ck_read(tmp_path / "out.cks")["blk.0.attn_q.weight"]
    assert dtype == recipe
    assert np.isfinite(ggml_dequantize(dtype, data)).all()
