"""The encoders of iq1, iq2 and iq3 write ggml's bytes, on every instruction set that this CPU has."""

import gguf
import numpy as np
import pytest

from codebook_cases import ENCODERS, TYPES, hard_rows
from kernel_cases import quantizer, tables
from peers import ck_read, ggml_dequantize, ggml_quantize, sh
from quantize_inputs import write_gguf, write_imatrix_gguf
from search_cases import gpt2_rows, importance_with_zeros, usual_importance


def check(name, rows, importance):
    """Returns the bytes, once every instruction set has agreed with ggml on them."""
    rows = np.ascontiguousarray(rows, "f4")
    expected = np.frombuffer(ggml_quantize(name, rows, importance), "u1").reshape(rows.size // 256, -1)
    for isa, table in tables().items():
        wrong = np.argwhere(quantizer(table, name, rows, importance)().reshape(expected.shape) != expected)
        assert not len(wrong), f"{isa}: {len(set(wrong[:, 0]))} blocks differ, first at block and byte {wrong[0]}"
    return expected.tobytes()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(("name", "weighted"), ENCODERS)
def test_real_weights(name, weighted, rng):
    rows, importance = gpt2_rows(100), usual_importance(rng, 768) if weighted else None
    check(name, rows[::5], importance)
    check(name, (rows[1::10].view("u4") & 0xFFFF0000).view("f4"), importance)  # bf16 has many more ties


@pytest.mark.parametrize(("name", "weighted"), ENCODERS)
def test_awkward_blocks(name, weighted, rng):
    check(name, hard_rows(rng, 15, 256), usual_importance(rng, 256) if weighted else None)


@pytest.mark.parametrize("name", TYPES)
def test_awkward_importance(name, rng):
    rows, usual = hard_rows(rng, 4, 768), usual_importance(rng, 768)
    for importance in importance_with_zeros(rng, 768), usual * 0, usual**0, usual**4, usual * 1e-30, usual * 1e6:
        assert np.isfinite(ggml_dequantize(name, check(name, rows, importance))).all()


@pytest.mark.parametrize("name", TYPES)
def test_sums_underflow(name, rng):
    """Every size of importance, down to subnormal, with every size of value."""
    rows = rng.standard_normal((24, 7680)) * np.logspace(-13, -1, 24)[:, None]
    check(name, rows, usual_importance(rng, 7680) * np.logspace(-44, -8, 30).repeat(256).astype("f4"))


@pytest.mark.parametrize("name", TYPES)
def test_any_threads(name, rng, tmp_path):
    """The threads of one process all ask for the neighbour tables at once."""
    rows, importance = gpt2_rows(100)[:400], usual_importance(rng, 768)
    tensor, model, imatrix = "blk.0.ffn_up.weight", tmp_path / "model.gguf", tmp_path / "imatrix.gguf"
    write_gguf(gguf.GGUFWriter(model, "llama"), {tensor: rows})
    write_imatrix_gguf(imatrix, {tensor: (importance[None], np.ones((1, 1), "f4"))})
    expected = ggml_quantize(name, rows, importance)
    for isa, threads in zip([*tables(), list(tables())[-1]], [7, 2, 3, 1], strict=False):
        sh(f"CK_ISA={isa} ck-cast -j{threads} --imatrix {imatrix} --rule '*={name}' keep {model} -o {tmp_path}/out.cks")
        assert ck_read(tmp_path / "out.cks")[tensor] == (name, [400, 768], expected), (isa, threads)
