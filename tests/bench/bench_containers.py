"""Reading safetensors, GGUF and fdl beside Python, and how listing grows with the number of tensors."""

import shlex

from harness import PYTHON, Row, cached, time_lines
from peers import sh

# Each peer copies every tensor's bytes into memory, one tensor at a time.
READERS = {
    "safetensors": (
        "safetensors (NumPy)",
        "import safetensors; f = safetensors.safe_open(path, 'np')\nfor name in f.keys(): f.get_tensor(name)",
    ),
    "gguf": ("gguf", "import gguf\nfor t in gguf.GGUFReader(path).tensors: t.data.copy()"),
    "fdl": (
        "numpy.fromfile",
        "import numpy as np; f = open(path, 'rb'); ints = lambda n: np.fromfile(f, 'u4', n)\n"
        "for _ in range(ints(3)[2]): f.read(ints(1)[0]); np.fromfile(f, 'f4', ints(ints(1)[0]).prod())",
    ),
}


def weights(kind, count, shape):
    def make_safetensors(path):
        import numpy as np
        import safetensors.numpy

        tensor = np.random.default_rng(0).standard_normal(shape, "f4")
        safetensors.numpy.save_file({f"model.layers.{i}.weight": tensor for i in range(count)}, path)

    source = cached(f"{count}-tensors.safetensors", make_safetensors)
    return cached(f"{count}-tensors.{kind}", lambda path: sh(f"ck-pack-{kind} {source} -o {path}"))


def rows():
    for kind, (peer, script) in READERS.items():
        path = weights(kind, 60, (2048, 2048))
        python = f"{PYTHON} -c " + shlex.quote(f"path = {str(path)!r}\n{script}")
        ours, theirs = time_lines(f"ck-dump --raw {path} | cat >/dev/null", python, runs=3)
        yield Row(f"Read 1 GB of {kind}", ours, peer, theirs, at_least=1, max_megabytes=32)
    for kind in READERS:
        many, few = time_lines(*(f"ck-list {weights(kind, count, 4)} >/dev/null" for count in (200_000, 20_000)))
        yield Row(f"List 200,000 tensors of {kind}", many, "ck-list of 20,000", few, at_most=10)
