"""With each recipe, ck-cast writes the very file that llama-quantize does."""

import itertools

import gguf
import numpy as np
import pytest

from kernel_cases import tables
from llama_quantizer import llama_quantize, try_llama_quantize
from peers import ROOT, ck_read, ggml_dequantize, sh
from quantize_inputs import NEED_IMATRIX, RECIPES, importance, write_imatrix_dat, write_imatrix_gguf, write_model

MODELS = {
    "dense": {},
    "tied": {"layers": 11, "tied": True, "key_heads": 8},
    "eight_experts": {"layers": 9, "experts": 8},
    "twelve_experts": {"layers": 8, "experts": 12, "key_heads": 4},
    "ragged": {"layers": 8, "width": 288},
    "ragged_experts": {"layers": 3, "width": 320, "experts": 4, "tied": True, "key_heads": 8},
    "unblocked": {"layers": 2, "width": 40},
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
    llama_quantize(f"{options if theirs is None else theirs} {model} theirs.gguf {recipe} 1", folder)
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
        if recipe == "q1_0" and "width" in MODELS[model]:
            continue  # llama-quantize gives up: see below
        if weighted or recipe not in NEED_IMATRIX:
            assert_same_file(folder, f"{model}.gguf", recipe, f"--imatrix {model}.imatrix" if weighted else "")


@pytest.mark.parametrize("model", ["dense", "tied", "ragged"])
def test_publishers_variants(folder, model):
    ends = "--output-tensor-type q8_0 --token-embedding-type q8_0"
    stock = {"q2_k_l": "q2_k", "q3_k_xl": "q3_k_l", "q4_k_l": "q4_k_m", "q5_k_l": "q5_k_m", "q6_k_l": "q6_k"}
    for variant, recipe in stock.items():
        llama_quantize(f"{ends} {model}.gguf theirs.gguf {recipe} 1", folder)
        sh(f"ck-cast {variant} {model}.gguf | ck-pack-gguf | cmp - theirs.gguf", cwd=folder)


INKLING = {
    "attention.qk_clip": 1.0,
    "attention.relative_length": 4,
    "attention.relative_extent": 4,
    "attention.relative_clip": 1.0,
    "attention.log_scale_floor": 4,
    "attention.log_scale_alpha": 0.1,
    "attention.sliding_window": 4,
    "attention.sliding_window_pattern": [False] * 8,
    "attn_res.block_size": 2,
    "shortconv.l_cache": 4,
    "vocab_size": 2,
    "vocab_size_unpadded": 2,
    "expert_feed_forward_length": 256,
    "activation.situ_beta": 1.0,
    "activation.situ_linear_beta": 1.0,
}
LOOP = {"loop.start": 2, "loop.end": 6, "loop.count": 3, "loop.gate_rank": 1}
ADAPTERS = {"count": 1, "lora_rank": 1, "token_ids_activate": [0], "token_ids_substitute": [1]}
# Models whose depth, or whose being a 70B, is not plain from their block_count.
DEPTHS = {
    "qwen2": {"layers": 80},
    "deci": {"layers": 80},
    "olmo": {"layers": 80},
    "jais2": {"layers": 68},
    "llama-embed": {"layers": 80},
    "llama": {"layers": 80, "key_heads": 8},
    "nanbeige": {"layers": 8, "settings": {"num_loops": 2}},
    "graniteswitch": {
        "layers": 7,
        "settings": {"logit_scale": 1.0} | {f"adapters.{k}": v for k, v in ADAPTERS.items()},
    },
    "inkling2_loop": {"layers": 8, "experts": 4, "settings": INKLING | LOOP},
}


@pytest.mark.parametrize("architecture", DEPTHS)
def test_depths(tmp_path, architecture):
    write_model(tmp_path / "model.gguf", architecture=architecture, **DEPTHS[architecture])
    assert_same_file(tmp_path, "model.gguf", "q4_k_m")


@pytest.mark.parametrize("recipe", ["f16", "q8_0", "q4_0", "q4_k_m", "q5_k_s", "q6_k", "mxfp4_moe"])
def test_projector(tmp_path, recipe):
    tower = {f"v.blk.{i}.{name}.weight": (2, 256) for i in range(12) for name in ("attn_v", "attn_out", "ffn_down")}
    tower |= {"v.patch_embd.weight": (2, 3, 4, 32), "v.position_embd.weight": (4, 256), "v.class_embd": (2, 256)}
    tower |= {"mm.0.weight": (2, 1152), "mm.2.weight": (2, 4304), "mm.model.mb.weight": (1, 1, 2, 256)}
    tower |= {"a.conv1d.1.weight": (2, 2, 32), "v.post_ln.weight": (1, 256)}
    write_model(tmp_path / "model.gguf", layers=0, architecture="clip", extra=tower)
    assert_same_file(tmp_path, "model.gguf", recipe)


@pytest.mark.parametrize("files", ["a.gguf c.gguf", "a.gguf b.dat c.gguf", "b.dat a.gguf", "b.dat b.dat"])
def test_merging_as_llama_imatrix_does(tmp_path, files):
    shapes = write_model(tmp_path / "model.gguf", layers=2, experts=3)
    write_imatrix_gguf(tmp_path / "a.gguf", importance(shapes))
    write_imatrix_dat(tmp_path / "b.dat", importance(shapes, seed=2))
    write_imatrix_gguf(tmp_path / "c.gguf", dict(list(importance(shapes, seed=3).items())[:5]))
    sh(f"llama-imatrix -m model.gguf --in-file {files.replace(' ', ',')} -o theirs.imatrix.gguf", cwd=tmp_path)
    sh(f"ck-imatrix {files} -o ours.imatrix.gguf", cwd=tmp_path)
    got, want = (gguf.GGUFReader(tmp_path / f"{who}.imatrix.gguf") for who in ("ours", "theirs"))
    assert [(t.name, t.shape.tolist(), t.data.tobytes()) for t in got.tensors] == [
        (t.name, t.shape.tolist(), t.data.tobytes()) for t in want.tensors if not t.name.endswith(".stats")
    ]
    for key in "general.type", "imatrix.datasets", "imatrix.chunk_count", "imatrix.chunk_size":
        assert got.fields[key].contents() == want.fields[key].contents(), key
    llama_quantize("--imatrix ours.imatrix.gguf model.gguf theirs.gguf q4_k_m 1", tmp_path)
    options = " ".join(f"--imatrix {file}" for file in files.split())
    sh(f"ck-cast {options} q4_k_m model.gguf -o ours.cks", cwd=tmp_path)
    assert ck_read(tmp_path / "ours.cks") == ck_read(tmp_path / "theirs.gguf")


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


@pytest.mark.parametrize("recipe", ["f16", "bf16", "q4_0", "q4_k_m", "iq4_xs"])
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


def test_q1_0_has_a_stand_in_where_llama_quantize_gives_up(folder):
    assert try_llama_quantize("ragged.gguf theirs.gguf q1_0 1", folder)[0] != 0
    sh("ck-cast q1_0 ragged.gguf -o ours.cks", cwd=folder)
    tensors = ck_read(folder / "ours.cks")
    assert (tensors["blk.0.attn_q.weight"][0], tensors["blk.0.ffn_down.weight"][0]) == ("q4_0", "q1_0")


@pytest.mark.parametrize("recipe", "q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs".split())
def test_zero_importance_never_yields_nan(tmp_path, recipe):
    entries = importance(write_model(tmp_path / "model.gguf", layers=1))
    write_imatrix_gguf(tmp_path / "zeros", {name: (sums * 0, counts) for name, (sums, counts) in entries.items()})
    sh(f"ck-cast --pure --imatrix zeros {recipe} model.gguf -o out.cks", cwd=tmp_path)
    dtype, _, data = ck_read(tmp_path / "out.cks")["blk.0.attn_q.weight"]
    assert dtype == recipe
    assert np.isfinite(ggml_dequantize(dtype, data)).all()
