"""The searching encoders write ggml's bytes, on every instruction set that this CPU has."""

import ctypes
import functools

import numpy as np
import pytest

from peers import ck_internals, ggml_dequantize, ggml_quantize, ggml_type
from search_cases import ENCODERS, awkward_rows, gpt2_rows, importance_with_zeros, usual_importance

DTYPE_LIMIT, ISA_COUNT = 136, 3
POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t


class Kernels(ctypes.Structure):
    _fields_ = (
        ("encode", ctypes.CFUNCTYPE(None, POINTER, POINTER, SIZE) * DTYPE_LIMIT),
        ("encode_weighted", ctypes.CFUNCTYPE(None, POINTER, POINTER, SIZE, SIZE, POINTER) * DTYPE_LIMIT),
        ("others", POINTER * 4 * DTYPE_LIMIT),
    )


@functools.cache
def tables():
    library, found = ck_internals(), {}
    library.ck_isa_available.restype, library.ck_isa_name.restype = ctypes.c_bool, ctypes.c_char_p
    for isa in filter(library.ck_isa_available, range(ISA_COUNT)):
        table = found[library.ck_isa_name(isa).decode()] = Kernels()
        library.ck_kernels_build(ctypes.byref(table), isa)
    return found


def check(name, rows, importance):
    """Returns the bytes, once every instruction set has agreed with ggml on them."""
    rows = np.ascontiguousarray(rows, "f4")
    expected = np.frombuffer(ggml_quantize(name, rows, importance), "u1").reshape(len(rows), -1)
    for isa, table in tables().items():
        out, kind = np.full_like(expected, 0xA5), ggml_type(name)
        if importance is None:
            table.encode[kind](out.ctypes.data, rows.ctypes.data, rows.size)
        else:
            table.encode_weighted[kind](out.ctypes.data, rows.ctypes.data, *rows.shape, importance.ctypes.data)
        wrong = np.argwhere(out != expected)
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
