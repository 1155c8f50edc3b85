"""Changing a chat template against cp, transposing against torch, and fitting 100,000 misnamed tensors."""

import numpy as np

from harness import OUT, PYTHON, Row, cached, time_lines
from llama_jobs import converted
from models import llama_safetensors

TRANSPOSE = """
import sys, safetensors.torch as st
weights = st.load_file(sys.argv[1])
st.save_file({name: w.T.contiguous() if "_proj" in name else w for name, w in weights.items()}, sys.argv[2])
"""


def names_file(name, prefix):
    def write(path):
        import safetensors.numpy

        kinds = [f"{block}.{part}.weight" for block in ("attn", "mlp") for part in "qkvog"]
        names = [f"{prefix}layers.{layer}.{kind}" for layer in range(10000) for kind in kinds]
        safetensors.numpy.save_file(dict.fromkeys(names, np.zeros(1, "f4")), path)

    return cached(name, write)


def rows():
    model, _ = converted()
    template = cached("chat.jinja", lambda path: path.write_text("{% for m in messages %}{{ m.content }}{% endfor %}"))
    ours, theirs = time_lines(
        f"ck-meta --set-file tokenizer.chat_template={template} {model} | ck-pack-gguf -o {OUT}/out",
        f"cp --reflink=never {model} {OUT}/out",
    )
    yield Row("ck-meta | ck-pack-gguf, a new chat template in 2.2 GB", ours, "cp", theirs, at_most=1.3)

    model = llama_safetensors()
    ours, theirs = time_lines(
        f"ck-shape --transpose '*_proj.weight' {model} | ck-pack-safetensors -o {OUT}/out",
        f"{PYTHON} -c '{TRANSPOSE}' {model} {OUT}/out",
        runs=3,
    )
    yield Row("ck-shape --transpose | ck-pack-safetensors, 2.2 GB of bf16", ours, "torch and safetensors", theirs)

    plain, wrapped = names_file("plain-names.safetensors", ""), names_file("wrapped-names.safetensors", "module.")
    ours, theirs = time_lines(
        f"ck-fit --json --to {plain} {wrapped} >/dev/null; test $? = 1",
        f"ck-fit --json --to {plain} {plain} >/dev/null",
    )
    yield Row("ck-fit --json, 100,000 near misses", ours, "the same with no misses", theirs)
