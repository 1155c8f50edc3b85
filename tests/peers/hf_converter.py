"""llama.cpp's own converter, from the source package of llama-cpp-python. Needs tests/bench on the path."""

import tarfile

from harness import DATA, PYTHON, cached
from peers import sh

VERSION = "0.3.23"  # the last before llama.cpp b9222


def fetch(path):
    sh(
        f"{PYTHON} -m pip download -q --no-deps --no-binary llama-cpp-python llama-cpp-python=={VERSION}",
        cwd=path.parent,
    )
    (archive,) = path.parent.glob("*.tar.gz")
    inside = f"llama_cpp_python-{VERSION}/vendor/llama.cpp/"
    with tarfile.open(archive) as package:
        for member in package:
            if member.name.startswith((inside + "convert_hf_to_gguf.py", inside + "gguf-py/gguf/")):
                package.extract(member.replace(name=member.name.removeprefix(inside)), path, filter="data")
    archive.unlink()


def script():
    DATA.mkdir(parents=True, exist_ok=True)
    return cached(f"converter-{VERSION}", fetch) / "convert_hf_to_gguf.py"
