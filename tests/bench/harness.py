"""Timing for the benchmarks. A bench_NAME.py has rows(), which yields a Row for each comparison."""

import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from peers import PEERS, sh

DATA = Path(os.environ.get("CK_BENCH_DATA", PEERS.parent / "bench"))  # inputs, kept between runs
OUT = DATA / f"out-{os.getpid()}"  # emptied before each timed command
PYTHON = sys.executable


@dataclass
class Timing:
    seconds: float
    megabytes: float | None = None  # the peak resident size of the largest process


@dataclass
class Row:
    job: str
    ours: Timing
    peer: str
    theirs: Timing
    at_least: float | None = None  # target: this many times as fast as the peer
    at_most: float | None = None  # target: this many times the peer's time
    max_megabytes: float | None = None
    remark: str = ""


def time_once(line):
    for old in OUT.iterdir():
        sh(f"rm -rf '{old}'")
    os.sync()
    with tempfile.NamedTemporaryFile("r") as usage, tempfile.NamedTemporaryFile("r") as clock:
        # The shell reads the clock, to leave out its own start. GNU time reads the memory, because a child of this
        # process would begin with its resident size.
        timed = f'start=$EPOCHREALTIME; eval "$LINE" && echo "$start $EPOCHREALTIME" >{clock.name}'
        sh(f"/usr/bin/time -f %M -o {usage.name} bash -o pipefail -c '{timed}'", env=os.environ | {"LINE": line})
        start, end = map(float, clock.read().replace(",", ".").split())
        return Timing(end - start, int(usage.read()) * 1024 / 1e6)


def time_lines(*lines, runs=5, warm=True, pick=statistics.median):
    """The time of each shell line, picked from its runs. They take turns, so that drift hits all alike."""
    if warm:
        time_once(lines[0])
    rounds = [[time_once(line) for line in lines] for _ in range(runs)]
    return [
        Timing(pick(t.seconds for t in timings), max(t.megabytes for t in timings))
        for timings in zip(*rounds, strict=True)
    ]


def time_calls(*calls, runs=7):
    """The best time of each function, called in turn in this process."""

    def once(call):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    rounds = [[once(call) for call in calls] for _ in range(runs)]
    return [Timing(min(times)) for times in zip(*rounds, strict=True)]


def cached(name, make):
    """DATA/name, which make(path) writes on first use."""
    path = DATA / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            make(Path(folder, name))
            for made in Path(folder).iterdir():
                made.rename(DATA / made.name)
    return path
