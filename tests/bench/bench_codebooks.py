"""The encoders of iq1, iq2 and iq3 on one core, on GPT-2's weights, against ggml_quantize_chunk."""

from functools import partial

import numpy as np

from codebook_cases import ENCODERS
from harness import Row, Timing, time_calls
from kernel_cases import quantizer, tables, vector_isas
from peers import ggml_quantize
from search_cases import gpt2_rows, usual_importance

ROWS = 160  # about what ck-cast gives a kernel at a time
REPEATS = 10  # so that ck's turn lasts about as long as ggml's, and a busy machine disturbs both alike


def repeat(call):
    for _ in range(REPEATS):
        call()


def rows():
    weights = gpt2_rows(100)[::10][:ROWS].copy()
    for name, weighted in ENCODERS:
        importance = usual_importance(np.random.default_rng(0), weights.shape[1]) if weighted else None
        calls = [quantizer(tables()[isa], name, weights, importance) for isa in vector_isas()]
        expected = ggml_quantize(name, weights, importance)  # both sides build their tables here, untimed
        assert all(call().tobytes() == expected for call in calls)
        repeats = [partial(repeat, call) for call in calls]
        theirs, *ours = time_calls(partial(ggml_quantize, name, weights, importance), *repeats, runs=12)
        for isa, total in zip(vector_isas(), ours, strict=True):
            timing = Timing(total.seconds / REPEATS)
            yield Row(
                f"Encode {name}{' with importance' * weighted}, {isa}",
                timing,
                "ggml_quantize_chunk",
                theirs,
                at_least=8,
                remark=f"{weights.size / timing.seconds / 1e6:.0f} M weights/s",
            )
