"""A Hugging Face folder to q4_k_m, against llama.cpp's converter and quantizer."""

import hf_inputs
from harness import OUT, Row, Timing, time_lines, time_once
from llama_jobs import CPUS, convert_line, converted, quantized, tensors


def time_peer(folder):
    """The time of the two programs, and the tensors that they make."""
    out, wide = OUT / "out.gguf", OUT / "wide.gguf"
    timing = time_once(f"{convert_line(folder, wide)} && llama-quantize {wide} {out} q4_k_m {len(CPUS)}")
    return timing, tensors(out)


def shared_peer(_folder):
    (_, first), (second, _, made) = converted(), quantized()
    return Timing(first.seconds + second.seconds, max(first.megabytes, second.megabytes)), made


def compare(job, folder, peer=time_peer, **targets):
    theirs, want = peer(folder)
    (ours,) = time_lines(f"ck-hf {folder} | ck-cast q4_k_m | ck-pack-gguf -o {OUT}/out.gguf", runs=3, warm=False)
    assert tensors(OUT / "out.gguf") == want, "the tensors differ from llama.cpp's"
    return Row(job, ours, "convert_hf_to_gguf.py, llama-quantize", theirs, remark="same tensor bytes", **targets)


def rows():
    yield compare(
        "Hugging Face folder, 1.1 B, to q4_k_m", hf_inputs.llama(), shared_peer, at_least=12, max_megabytes=64
    )
    yield compare("The same, 0.25 B with 128 experts", hf_inputs.experts(), max_megabytes=64)
    yield compare("The same, 0.08 B with 262,144 tokens", hf_inputs.large_vocabulary(), max_megabytes=128)
