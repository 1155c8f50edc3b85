"""A whole model to q4_k_m, against llama-quantize and ck's first release; and how far that can scale."""

import sys

from harness import OUT, Row, cached, time_lines
from kernel_cases import vector_isas
from llama_jobs import CPUS, converted, quantized
from peers import ROOT, run, sh

RELEASE = "e95b2fa"
JOB = "ck-cast q4_k_m | ck-pack-gguf, 1.1 B"


def build_release(folder):
    folder.mkdir()
    sh(
        f"git -C '{ROOT}' archive {RELEASE} | tar -x && make -s -j{len(CPUS)} build/bin/ck-{{cast,pack-gguf}}",
        cwd=folder,
    )


def release_programs():
    """The folder of the release's programs, or None if its row cannot be timed here."""
    if "avx512" not in vector_isas():
        reason = "this CPU has no AVX-512"
    elif run(f"git -C '{ROOT}' cat-file -e {RELEASE}").returncode:
        reason = "this checkout lacks that commit of the git history"
    else:
        return cached(f"release-{RELEASE}", build_release) / "build/bin"
    print(f"skipped q4_k_m against release {RELEASE}: {reason}", file=sys.stderr)
    return None


def pipeline(threads, isa="", programs=""):
    """Both programs are confined to as many cores as there are threads, so neither gets a spare one."""
    pin = "taskset -c " + ",".join(map(str, CPUS[:threads]))
    cast = f"CK_ISA={isa} {pin} {programs}ck-cast -j{threads} q4_k_m {converted()[0]}"
    return f"{cast} | {pin} {programs}ck-pack-gguf -o {OUT}/out.gguf"


def rows():
    (model, _), (theirs, digest, _) = converted(), quantized()
    *older, best = vector_isas()
    lines = {threads: pipeline(threads) for threads in sorted({1, min(2, len(CPUS)), len(CPUS)})}
    lines |= {isa: pipeline(len(CPUS), isa) for isa in older}
    if release := release_programs():
        lines[RELEASE] = pipeline(len(CPUS), programs=f"{release}/")
    ours = dict(zip(lines, time_lines(*lines.values(), runs=3, warm=False), strict=True))
    ours[best] = ours[len(CPUS)]
    assert sh(f"ck-cast q4_k_m {model} | tee {OUT}/q4_k_m.cks | ck-pack-gguf | sha256sum") == digest

    for isa in vector_isas():
        remark, target = f"{isa}; {len(CPUS)} threads each; the same file", 15 if isa.startswith("avx") else 10
        yield Row(JOB, ours[isa], "llama-quantize", theirs, at_least=target, max_megabytes=32, remark=remark)
    if release:
        yield Row(JOB, ours[best], f"release {RELEASE}", ours[RELEASE], at_least=1.2, remark=best)
    if 2 in ours:
        yield Row(f"{JOB}, on two cores", ours[2], "the same on one", ours[1], at_least=1.8, remark="pinned")

    stream = (OUT / "q4_k_m.cks").rename(OUT.with_suffix(".cks"))
    try:
        # dd copies each byte into the pipe, as ck-cast does; so this is all that is left when quantizing takes no time.
        writer, reader = time_lines(
            f"dd if={stream} bs=256K status=none | ck-pack-gguf -o {OUT}/out.gguf",
            f"taskset -c {CPUS[0]} dd if={model} of=/dev/null bs=256K status=none",
            runs=3,
        )
    finally:
        stream.unlink()
    whole = "the whole job on one core"
    yield Row("q4_k_m: the pipe and the writer", writer, whole, ours[1], at_most=1 / 16, remark="serial")
    yield Row("q4_k_m: reading the input", reader, whole, ours[1], at_most=1 / 16, remark="shared among the threads")
