"""The searching encoders on one core, on GPT-2's weights, against ggml_quantize_chunk."""

import ctypes
from functools import partial

import numpy as np

from harness import Row, time_calls
from peers import ck_internals, ggml_quantize, ggml_type
from search_cases import ALWAYS_SEARCH, ENCODERS, gpt2_rows, usual_importance


def ck_quantize(name, out, weights, importance):
    shape = map(ctypes.c_size_t, weights.shape)
    status = ck_internals().ck_quantize_rows(
        ggml_type(name), out.ctypes, weights.ctypes, *shape, None if importance is None else importance.ctypes
    )
    assert status == 0


def rows():
    weights = gpt2_rows(100)[::2].copy()
    for name, weighted in ENCODERS:
        importance = usual_importance(np.random.default_rng(0), weights.shape[1]) if weighted else None
        expected = ggml_quantize(name, weights, importance)
        out = np.zeros(len(expected), "u1")
        ours, theirs = time_calls(
            partial(ck_quantize, name, out, weights, importance),
            partial(ggml_quantize, name, weights, importance),
            runs=5,
        )
        assert out.tobytes() == expected
        yield Row(
            f"Encode {name}{' with importance' * weighted}",
            ours,
            "ggml_quantize_chunk",
            theirs,
            at_least=10 if name in ALWAYS_SEARCH else 3,
            remark=f"{weights.size / ours.seconds / 1e6:.0f} M weights/s",
        )
