"""A Hugging Face folder to q4_k_m, against llama.cpp's converter and quantizer."""

import json
import os

import hf_converter
import hf_inputs
from harness import OUT, PYTHON, Row, time_lines, time_once
from peers import sh


def tensors(path):
    """Each tensor's name, dtype and shape, and a digest of them all."""
    return json.loads(sh(f"ck-list --json {path}"))["tensors"], sh(f"ck-dump --raw {path} | sha256sum")


def compare(job, folder, **targets):
    out, wide = OUT / "out.gguf", OUT / "wide.gguf"
    (ours,) = time_lines(f"ck-hf {folder} | ck-cast q4_k_m | ck-pack-gguf -o {out}", runs=3)
    want = tensors(out)
    convert = f"{PYTHON} {hf_converter.script()} {folder} --outtype bf16 --outfile {wide}"
    theirs = time_once(f"{convert} && llama-quantize {wide} {out} q4_k_m {len(os.sched_getaffinity(0))}")
    assert tensors(out) == want, "the tensors differ from llama.cpp's"
    peer = "convert_hf_to_gguf.py, llama-quantize"
    return Row(job, ours, peer, theirs, remark="same tensor bytes", **targets)


def rows():
    yield compare("Hugging Face folder, 1.1 B, to q4_k_m", hf_inputs.llama(), at_least=12, max_megabytes=64)
    yield compare("The same, 0.25 B with 128 experts", hf_inputs.experts(), max_megabytes=64)
    yield compare("The same, 0.08 B with 262,144 tokens", hf_inputs.large_vocabulary(), max_megabytes=128)
