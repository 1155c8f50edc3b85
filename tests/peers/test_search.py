"""The searching encoders write ggml's bytes, and the longer search betters them, on every instruction set."""

import numpy as np
import pytest

from kernel_cases import quantizer, tables
from peers import ggml_dequantize, ggml_quantize
from search_cases import ENCODERS, awkward_rows, block_errors, gpt2_rows, importance_with_zeros, usual_importance


def check(name, rows, importance):
    """Returns the bytes, once every instruction set has agreed with ggml on them."""
    rows = np.ascontiguousarray(rows, "f4")
    expected = np.frombuffer(ggml_quantize(name, rows, importance), "u1").reshape(len(rows), -1)
    for isa, table in tables().items():
        wrong = np.argwhere(quantizer(table, name, rows, importance)().reshape(expected.shape) != expected)
        assert not len(wrong), f"{isa}: {len(set(wrong[:, 0]))} rows differ, first at row and byte {wrong[0]}"
    return expected.tobytes()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(("name", "weighted"), ENCODERS)
def test_real_weights(name, weighted, rng):
    rows, importance = gpt2_rows(100), usual_importance(rng, 768) if weighted else None
    check(name, rows, importance)
    check(name, (rows[::3].view("u4") & 0xFFFF0000).view("f4"), importance)  # bf16 has many more ties


@pytest.mark.parametrize(("name", "weighted"), ENCODERS)
def test_awkward_blocks(name, weighted, rng):
    check(name, awkward_rows(rng, 60, 256), usual_importance(rng, 256) if weighted else None)


@pytest.mark.parametrize("name", [name for name, weighted in ENCODERS if weighted])
def test_awkward_importance(name, rng):
    rows, usual = awkward_rows(rng, 12, 768), usual_importance(rng, 768)
    for importance in importance_with_zeros(rng, 768), usual * 0, usual**0, usual**4, usual * 1e-30, usual * 1e9:
        assert not np.isnan(ggml_dequantize(name, check(name, rows, importance))).any()


def check_best(name, rows, importance):
    """Returns the error over ggml's, once every instruction set has agreed and no block has got worse."""
    first, *others = (quantizer(table, name, rows, importance, best=True)().tobytes() for table in tables().values())
    assert all(other == first for other in others)
    ours, theirs = (
        block_errors(name, data, rows, importance) for data in (first, ggml_quantize(name, rows, importance))
    )
    assert (ours <= theirs * (1 + 1e-12)).all()  # the sums are in another order than ck's
    return ours.sum() / theirs.sum() if theirs.any() else 1


@pytest.mark.parametrize("name", [name for name, weighted in ENCODERS if weighted])
def test_best(name, rng):
    real, awkward, usual = gpt2_rows(100)[::10].copy(), awkward_rows(rng, 12, 768), usual_importance(rng, 768)
    for importance in None, usual:
        assert check_best(name, real, importance) <= (0.97 if name == "q3_k" else 0.95)
    for importance in None, importance_with_zeros(rng, 768), usual * 0, usual**4, usual * 1e-30, usual * 1e9:
        check_best(name, awkward, importance)
