"""ck-quantize takes llama-quantize's command lines, and writes the same files under the same names."""

import re
import shutil

import pytest

from llama_quantizer import llama_quantize, try_llama_quantize
from peers import run, sh
from quantize_inputs import RECIPES, importance, write_imatrix_dat, write_imatrix_gguf, write_model

TABLES = {"per_layer_token_embd.weight": (2, 256), "blk.0.ssm_x.weight": (1, 256)}
MODELS = {
    "dense": {"layers": 9, "extra": {"per_layer_token_embd.weight": (2, 256)}},
    "tied": {"layers": 8, "tied": True, "key_heads": 8, "extra": TABLES},
    "experts": {"layers": 8, "experts": 12},
    "ragged": {"layers": 8, "width": 288, "experts": 8},
}
LINES = [
    "IN q4_k_m",
    "IN 15 2",
    "IN 0",
    "IN Copy",
    "IN out IQ4_xs -1",
    "--imatrix imatrix IN out.gguf copy 0",
    "--pure IN out.gguf Q4_K_M",
    "--pure IN out.gguf F16",
    "--pure --output-tensor-type q8_0 --tensor-type ffn_down=q5_k IN out.gguf Q3_K",
    "--pure --imatrix imatrix --token-embedding-type q8_0 --output-tensor-type q8_0 IN out.gguf IQ2_S",
    "--leave-output-tensor IN out.gguf Q4_K_M",
    "--output-tensor-type Q5_0 IN out.gguf Q4_K_M",
    "--output-tensor-type bf16 IN out.gguf F32",
    "--token-embedding-type f32 IN out.gguf Q2_K",
    "--token-embedding-type q4_1 --output-tensor-type f16 --tensor-type token_embd=q5_1 IN out.gguf Q4_K_S",
    "--tensor-type attn_v=q8_0 --tensor-type ATTN=Q2_K --tensor-type norm=q8_0 --tensor-type no=f16 IN out.gguf Q5_K_M",
    r"--tensor-type 'blk\.[0-2]\.(attn_v|ffn_down)=q3_k' IN out.gguf Q4_K_M",
    r"--tensor-type '\.(\d*[13579])\.attn_(?:k|q)\b=q5_k' --tensor-type '^output\.\w+?$=bf16' IN out.gguf Q4_0",
    "--tensor-type attn_q=q8_0 IN out.gguf BF16",
    "--tensor-type attn_q=f8_e4m3 IN out.gguf Q4_0",
    "--tensor-type attn_q=tq1_0 --tensor-type attn_k=q2_0 --tensor-type ffn_down=mxfp4 IN out.gguf Q4_0",
    "--tensor-type attn_k=q6_k --tensor-type-file types.txt IN out.gguf Q3_K_M",
    "--imatrix imatrix.dat --imatrix imatrix IN out.gguf IQ3_XS",
    "--imatrix imatrix.dat IN out.gguf IQ2_M",
    "--imatrix imatrix --include-weights attn_v --include-weights blk.1. IN out.gguf Q4_0",
    "--imatrix imatrix --include-weights nothing IN out.gguf Q4_0",
    "--imatrix imatrix --exclude-weights ffn --exclude-weights blk.2 IN out.gguf Q4_K_M",
    "--prune-layers 0 IN out.gguf Q4_K_M",
    "--prune-layers 7,2,2 --prune-layers 3,40 --imatrix imatrix IN out.gguf Q4_K_M",
    "--prune-layers 1 --override-kv a=int:1 IN out.gguf COPY",
    "--override-kv a=int:-5 --override-kv b=float:0.1 --override-kv c=bool:true --override-kv d=str:x=y:z "
    "--override-kv llama.context_length=int:99 --override-kv general.file_type=int:3 --imatrix imatrix IN Q8_0",
    "--override-kv llama.attention.head_count_kv=int:4 IN out.gguf Q2_K",
    "--max-buffer-size 1 --imatrix imatrix IN out.gguf Q5_0",
    "--allow-requantize q8.gguf out.gguf Q4_K_M",
    "--allow-requantize q8.gguf out.gguf F16",
    "q8.gguf out.gguf Q8_0",
    "unlabelled.gguf out.gguf COPY",
    "--keep-split IN out.gguf Q4_0",
    "--keep-split split-00001-of-00003.gguf out.gguf Q4_K_M",
    "--keep-split --prune-layers 1 split-00001-of-00003.gguf Q4_K_M",
    "--keep-split bare-00001-of-00004.gguf out Q4_K_M",
    "split-00001-of-00003.gguf out.gguf Q4_K_M",
]


@pytest.fixture(scope="module", params=MODELS)
def inputs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    shapes = write_model(folder / "model.gguf", **MODELS[request.param])
    write_imatrix_gguf(folder / "imatrix", importance(shapes))
    write_imatrix_dat(folder / "imatrix.dat", importance(shapes, seed=2))
    (folder / "types.txt").write_text("attn_k=q8_0 attn_q=q4_1\n\nblk.3.ffn=iq4_xs\n")
    llama_quantize("model.gguf q8.gguf q8_0", folder)
    split = f"llama-gguf-split --split-max-tensors {len(shapes) // 3 + 1}"
    sh(f"{split} model.gguf split && {split} --no-tensor-first-split model.gguf bare", cwd=folder)
    sh("ck-meta --delete general.file_type q8.gguf | ck-pack-gguf -o unlabelled.gguf", cwd=folder)
    return folder


def take_outputs(folder, before):
    outputs = {path.name: path.read_bytes() for path in set(folder.iterdir()) - before}
    for name in outputs:
        (folder / name).unlink()
    return outputs


def same_files(folder, line):
    line, before = line.replace("IN ", "model.gguf "), set(folder.iterdir())
    llama_quantize(line, folder)
    want = take_outputs(folder, before)
    assert want
    sh(f"ck-quantize {line}", cwd=folder)
    return take_outputs(folder, before) == want


def test_every_flag(inputs):
    assert [line for line in LINES if not same_files(inputs, line)] == []


def test_every_recipe(inputs):
    recipes = [recipe for recipe in RECIPES if recipe != "q1_0" or "ragged" not in inputs.name]
    assert [recipe for recipe in recipes if not same_files(inputs, f"--imatrix imatrix IN {recipe}")] == []


def test_no_recipe_or_flag_is_missing():
    usage = run("llama-quantize --help").stdout.decode()
    assert {name.lower() for name in re.findall(r"\d+  or  (\w+)", usage)} == set(RECIPES)
    assert set(re.findall(r"--\w[\w-]+", usage)) <= set(re.findall(r"--\w[\w-]+", sh("ck-quantize --help").decode()))


def test_a_dry_run_gives_the_same_sizes(tmp_path):
    write_model(tmp_path / "model.gguf", layers=8, rows=64)
    for recipe in "Q4_K_M", "IQ2_XS", "IQ3_XXS":
        logs = (
            llama_quantize(f"--dry-run model.gguf {recipe}", tmp_path),
            sh(f"ck-quantize --dry-run model.gguf {recipe}", cwd=tmp_path).decode(),
        )
        want, got = (re.findall(r"(?:model|quant) size .*", log) for log in logs)
        assert got == want
        assert len(got) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["model.gguf"]


@pytest.mark.parametrize("inputs", ["dense"], indirect=True)
def test_both_refuse(inputs, tmp_path):
    folder = shutil.copytree(inputs, tmp_path / "copy")
    for line in (
        "q8.gguf out.gguf Q4_0",
        "model.gguf out.gguf IQ2_XS",
        "--imatrix imatrix --exclude-weights blk.5.ffn_down model.gguf out.gguf IQ1_M",
        "--include-weights a --exclude-weights b model.gguf out.gguf Q4_0",
        "model.gguf ./model.gguf Q4_0",
        "model.gguf out.gguf Q9",
    ):
        assert run(f"ck-quantize {line}", cwd=folder).returncode in (1, 2), line
        assert try_llama_quantize(line, folder)[0] != 0, line
