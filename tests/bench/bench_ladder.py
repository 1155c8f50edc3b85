"""The twelve sizes of a release from a Hugging Face folder, against llama.cpp's converter and quantizer.

llama-quantize would take a quarter of an hour or more, so it is timed on the first rows of every tensor, which keeps
each recipe's mixture. That is on one thread, with its tables already built, and is then taken to scale perfectly."""

import time

import gguf
import numpy as np

import hf_inputs
from harness import DATA, OUT, Row, Timing, time_once
from llama_jobs import CPUS, converted
from llama_quantizer import llama_quantize
from peers import sh
from quantize_inputs import write_gguf, write_imatrix_gguf

LADDER = "q8_0 q6_k q5_k_m q4_k_m q4_0 iq4_xs q3_k_m iq3_m iq3_xxs q2_k iq2_m iq2_xs".split()
SHARE = 64


def write_sample(model, path):
    reader, writer = gguf.GGUFReader(model), gguf.GGUFWriter(path, "llama")
    for key, field in reader.fields.items():
        if key.startswith("llama."):
            writer.add_key_value(key, field.contents(), field.types[0])
    for tensor in reader.tensors:
        rows = tensor.data if tensor.data.ndim == 1 else tensor.data[: len(tensor.data) // SHARE]
        writer.add_tensor(tensor.name, rows, raw_dtype=tensor.tensor_type)
    write_gguf(writer, {})


def write_importances(sample, path):
    random = np.random.default_rng(0)
    matrices = (t for t in gguf.GGUFReader(sample).tensors if t.name.startswith("blk.") and len(t.shape) == 2)
    columns = {tensor.name: int(tensor.shape[0]) for tensor in matrices}
    counts = np.ones((1, 1), "f4")
    write_imatrix_gguf(
        path, {name: (random.lognormal(0, 1, (1, n)).astype("f4"), counts) for name, n in columns.items()}
    )


def time_sample(sample, imatrix, recipe):
    start = time.perf_counter()
    llama_quantize(f"--imatrix {imatrix} {sample} theirs.gguf {recipe} 1", OUT)
    seconds = time.perf_counter() - start
    sh(f"ck-cast --imatrix {imatrix} {recipe} {sample} | ck-pack-gguf | cmp - {OUT}/theirs.gguf")
    return seconds


def rows():
    model, converting = converted()
    sample, imatrix = DATA / "ladder-sample.gguf", DATA / "ladder-imatrix.gguf"
    write_sample(model, sample)
    write_importances(sample, imatrix)
    llama_quantize(f"--dry-run {sample} iq2_xs", OUT)  # builds the tables
    quantizing = sum(time_sample(sample, imatrix, recipe) for recipe in LADDER) * SHARE / len(CPUS)

    step = f"ck-hf {hf_inputs.llama()} | ck-cast --imatrix {imatrix} $type | ck-pack-gguf -o {OUT}/$type.gguf"
    # With no folder for temporary files, a stage that made one would fail.
    ours = time_once(f"export TMPDIR={OUT}/absent; for type in {' '.join(LADDER)}; do {step} || exit; done")
    yield Row(
        "A ladder of twelve types from a 1.1 B folder, q8_0 to iq2_xs",
        ours,
        "convert_hf_to_gguf.py, llama-quantize",
        Timing(converting.seconds + quantizing),
        at_least=10,
        max_megabytes=64 + round(imatrix.stat().st_size / 1e6),
        remark=f"llama-quantize timed on 1/{SHARE} of each tensor's rows, on one thread with its tables built, "
        f"and scaled to the whole on {len(CPUS)} cores; the same bytes there",
    )
