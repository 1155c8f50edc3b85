"""Prints one Markdown table: each of ck's figures beside its peer's. An argument picks benchmarks by name."""

import importlib
import os
import re
import shutil
import sys
from pathlib import Path

import harness


def seconds(timing):
    return f"{timing.seconds:.3g} s" if timing.seconds >= 0.1 else f"{timing.seconds * 1000:.3g} ms"


def figure(timing):
    return seconds(timing) + (f", {timing.megabytes:.0f} MB" if timing.megabytes else "")


def cells(row):
    speed = row.theirs.seconds / row.ours.seconds
    targets = []
    if row.at_least:
        targets.append((f"≥ {row.at_least:g}×", speed >= row.at_least))
    if row.at_most:
        targets.append((f"≤ {row.at_most:g}", 1 / speed <= row.at_most))
    if row.max_megabytes:
        targets.append((f"≤ {row.max_megabytes:g} MB", row.ours.megabytes <= row.max_megabytes))
    ratio = f"{1 / speed:.2f} of its time" if row.at_most else f"{speed:.1f}× as fast"
    verdict = ", ".join(text if met else f"**missed** {text}" for text, met in targets)
    job = f"{row.job} ({row.remark})" if row.remark else row.job
    return [job, figure(row.ours), row.peer, figure(row.theirs), ratio, verdict]


def print_row(texts):
    print("| " + " | ".join(text.replace("|", "\\|") for text in texts) + " |", flush=True)


def main():
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    extensions = [flag for flag in ("avx2", "avx512f", "asimd") if re.search(rf"\b{flag}\b", cpu)]
    print(f"{name[1] if name else 'Unknown CPU'}, {len(os.sched_getaffinity(0))} cores, {' '.join(extensions)}\n")
    print_row(["Job", "ck", "Peer", "Peer's figure", "Ratio", "Target"])
    print_row(["---"] * 6)
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    harness.OUT.mkdir(parents=True)
    try:
        for path in sorted(Path(__file__).parent.glob("bench_*.py")):
            if not all(word in path.stem for word in sys.argv[1:]):
                continue
            for row in importlib.import_module(path.stem).rows():
                print_row(cells(row))
    finally:
        shutil.rmtree(harness.OUT)


if __name__ == "__main__":
    main()
