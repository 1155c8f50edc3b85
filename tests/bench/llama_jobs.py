"""llama.cpp's converter and quantizer on the 1.1 B model. They are slow, so each is timed once, for all the rows."""

import functools
import json
import os

import hf_converter
import hf_inputs
from harness import DATA, OUT, PYTHON, time_once
from peers import sh

CPUS = sorted(os.sched_getaffinity(0))


def tensors(path):
    """Each tensor's name, dtype and shape, and a digest of them all."""
    return json.loads(sh(f"ck-list --json {path}"))["tensors"], sh(f"ck-dump --raw {path} | sha256sum")


def convert_line(folder, out):
    return f"{PYTHON} {hf_converter.script()} {folder} --outtype bf16 --outfile {out}"


@functools.cache
def converted():
    """The bf16 GGUF file, and the time that the converter took."""
    timing = time_once(convert_line(hf_inputs.llama(), OUT / "wide.gguf"))
    return (OUT / "wide.gguf").rename(DATA / "llama-bf16.gguf"), timing


@functools.cache
def quantized():
    """llama-quantize's time for q4_k_m on every core, the digest of its file, and its tensors."""
    out = OUT / "theirs.gguf"
    timing = time_once(f"llama-quantize {converted()[0]} {out} q4_k_m {len(CPUS)}")
    return timing, sh(f"sha256sum <{out}"), tensors(out)
