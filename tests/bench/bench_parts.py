"""What parts and make cost, and the rates behind an estimate for a very large model."""

import tempfile
from pathlib import Path

import hf_inputs
from harness import DATA, OUT, Row, time_lines
from peers import sh

CK_MK = Path(__file__).parents[2] / "ck.mk"
PARTS = 4


def cut(folder, into):
    """The parts, one after another."""
    return " && ".join(
        f"ck-hf --part {k}/{PARTS} {folder} | ck-cast -q --checksum q4_k_m -o {into}/part{k}.cks"
        for k in range(1, PARTS + 1)
    )


def size_of(files):
    return sum(file.stat().st_size for file in files)


def rows():
    folder = hf_inputs.llama()
    size = size_of(folder.glob("*.safetensors"))
    whole = f"ck-hf {folder} | ck-cast -q q4_k_m | ck-pack-gguf -o {OUT}/out.gguf"

    one_core = "taskset -c $(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status) bash -o pipefail -c"
    parts, unsplit = time_lines(f"{one_core} '{cut(folder, OUT)}'", f"{one_core} '{whole}'", runs=3)
    rate = f"{size / parts.seconds / 1e6:.0f} MB/s of bf16"
    yield Row(
        f"Hugging Face folder, 1.1 B, to q4_k_m in {PARTS} parts, on one core",
        parts,
        "ck, unsplit",
        unsplit,
        at_most=1.2,
        remark=rate,
    )

    with tempfile.TemporaryDirectory(dir=DATA) as kept:
        sh(cut(folder, kept))
        stored = size_of(Path(kept).iterdir())
        join, copy = time_lines(f"ck-pack-gguf {kept}/part*.cks -o {OUT}/out.gguf", f"cat {kept}/part*.cks >{OUT}/out")
    rate = f"{stored / join.seconds / 1e6:.0f} MB/s, with checksums"
    yield Row("Joining those parts", join, "cat", copy, at_most=2, remark=rate)

    make = f"make -s -C {OUT} -f {CK_MK} VPATH={folder.parent} CK_CAST_FLAGS=-q {folder.name}.q4_k_m.gguf"
    limited, unlimited, shell = time_lines(f"{make} -j$(nproc)", f"{make} -j", whole, runs=3)
    yield Row("The same model by `make -jN`", limited, "ck, from a shell", shell, at_most=1.2)
    yield Row("The same model by `make -j`", unlimited, "ck, from a shell", shell, at_most=1.2)
