"""What the peer checks and the benchmarks share: running ck, and reaching ggml, llama.cpp and public models."""

import ctypes
import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CK_BUILD", ROOT / "build"))
PEERS = Path(os.environ.get("CK_PEERS", Path.home() / ".cache/ck/peers"))
os.environ["PATH"] = os.pathsep.join([str(BUILD / "bin"), str(PEERS / "build/bin"), os.environ["PATH"]])
os.environ.pop("MAKEFLAGS", None)


def run(line, **options):
    """Runs a shell line, with ck and llama.cpp on PATH. Returns the CompletedProcess, whatever its status."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, check=False, **options)


def sh(line, **options):
    """The standard output of a shell line that must succeed."""
    done = run(line, **options)
    assert done.returncode == 0, f"{line}: exit {done.returncode}: {done.stderr.decode(errors='replace')[-2000:]}"
    return done.stdout


def ck_read(args):
    """{name: (dtype, shape, bytes)}, as ck reads `args`."""
    data, start, tensors = memoryview(sh(f"ck-dump --raw {args}")), 0, {}
    for tensor in json.loads(sh(f"ck-list --json {args}"))["tensors"]:
        tensors[tensor["name"]] = (tensor["dtype"], tensor["shape"], bytes(data[start : start + tensor["bytes"]]))
        start += tensor["bytes"]
    assert start == len(data)
    return tensors


def model_folder(name, patterns=("*.json", "model.safetensors", "*.txt", "*.model", "*.jinja", "README.md")):
    """Downloads a public model once."""
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=list(patterns)))


@functools.cache
def ggml():
    library = ctypes.CDLL(str(PEERS / "build/bin/libggml-base.so"))
    library.ggml_type_name.restype = ctypes.c_char_p
    return library


def ggml_type(name):
    return next(n for n in range(44) if ggml().ggml_type_name(n).decode().lower() == name)


def ggml_quantize(name, rows, importance=None):
    """The bytes that ggml_quantize_chunk makes of an array whose last axis is the row."""
    rows, kind = np.ascontiguousarray(rows, "f4"), ggml_type(name)
    out = np.zeros(rows.size // ggml().ggml_blck_size(kind) * ggml().ggml_type_size(kind), "u1")
    weights = None if importance is None else np.ascontiguousarray(importance, "f4")
    counts = map(ctypes.c_int64, (0, rows.size // rows.shape[-1], rows.shape[-1]))
    ggml().ggml_quantize_chunk(kind, rows.ctypes, out.ctypes, *counts, None if weights is None else weights.ctypes)
    return out.tobytes()


def ggml_dequantize(name, data):
    """The flat f32 array that ggml makes of block bytes."""
    kind, blocks = ggml_type(name), np.frombuffer(data, "u1")
    out = np.zeros(blocks.size // ggml().ggml_type_size(kind) * ggml().ggml_blck_size(kind), "f4")
    getattr(ggml(), "dequantize_row_" + name.replace("_k", "_K"))(blocks.ctypes, out.ctypes, ctypes.c_int64(out.size))
    return out


@functools.cache
def ck_internals():
    """ck's kernels, for ctypes."""
    return ctypes.CDLL(str(BUILD / "tests/libckinternal.so"))
