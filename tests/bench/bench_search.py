"""The searching encoders on one core, on GPT-2's weights, against ggml_quantize_chunk."""

from functools import partial

import numpy as np

from harness import Row, Timing, time_calls
from kernel_cases import quantizer, tables, vector_isas
from peers import ggml_quantize
from search_cases import ALWAYS_SEARCH, ENCODERS, SEARCH_WITH_IMPORTANCE, block_errors, gpt2_rows, usual_importance

ROWS = 160  # about what ck-cast gives a kernel at a time
REPEATS = 10  # so that ck's turn lasts about as long as ggml's, and a busy machine disturbs both alike


def repeat(call):
    for _ in range(REPEATS):
        call()


def default_rows(weights):
    for name, weighted in ENCODERS:
        importance = usual_importance(np.random.default_rng(0), weights.shape[1]) if weighted else None
        calls = [quantizer(tables()[isa], name, weights, importance) for isa in vector_isas()]
        expected = ggml_quantize(name, weights, importance)
        assert all(call().tobytes() == expected for call in calls)
        repeats = [partial(repeat, call) for call in calls]
        theirs, *ours = time_calls(partial(ggml_quantize, name, weights, importance), *repeats, runs=20)
        for isa, total in zip(vector_isas(), ours, strict=True):
            timing = Timing(total.seconds / REPEATS)
            yield Row(
                f"Encode {name}{' with importance' * weighted}, {isa}",
                timing,
                "ggml_quantize_chunk",
                theirs,
                at_least=10 if name in ALWAYS_SEARCH else 3,
                remark=f"{weights.size / timing.seconds / 1e6:.0f} M weights/s",
            )


def best_error_ratio(table, name, weights, importance):
    usual, best = (quantizer(table, name, weights, importance, best=best)() for best in (False, True))
    return block_errors(name, best, weights, importance).sum() / block_errors(name, usual, weights, importance).sum()


def best_rows(weights):
    """The longer search, on AVX2 where there is one. The importance is synthetic."""
    isa = vector_isas()[0]
    for name in ALWAYS_SEARCH + SEARCH_WITH_IMPORTANCE:
        importance = usual_importance(np.random.default_rng(0), weights.shape[1])
        usual, best = (quantizer(tables()[isa], name, weights, importance, best=best) for best in (False, True))
        ours, default = time_calls(best, usual)
        speed = weights.size / ours.seconds / 1e6
        ratios = [best_error_ratio(tables()[isa], name, weights, each) for each in (importance, None)]
        goal = 0.97 if name == "q3_k" else 0.95
        verdict = "met" if speed >= 20 and max(ratios) <= goal else "**missed**"
        yield Row(
            f"Encode {name} with importance, --best, {isa}",
            ours,
            "ck's default",
            default,
            remark=f"{speed:.0f} M weights/s; error {ratios[0]:.3f} of the default's,"
            f" {ratios[1]:.3f} without importance; ≥ 20 M/s and ≤ {goal}: {verdict}",
        )


def rows():
    weights = gpt2_rows(100)[::10][:ROWS].copy()
    yield from default_rows(weights)
    yield from best_rows(weights)
