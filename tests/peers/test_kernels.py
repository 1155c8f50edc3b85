"""The kernels give the bytes of ggml, torch and numpy, on every instruction set that this CPU has."""

import ctypes
import itertools
import sys

import ml_dtypes
import numpy as np
import pytest
import torch

from kernel_cases import (
    CONVERTED,
    DECODERS,
    ENCODERS,
    NOT_FINITE,
    OVERFLOW,
    awkward_blocks,
    convert,
    gpt2_matrices,
    quantizer,
    random_blocks,
    tables,
)
from peers import ROOT, ggml, ggml_dequantize, ggml_quantize, sh

FLOATS = {
    "f64": (np.float64, torch.float64),
    "f32": (np.float32, torch.float32),
    "f16": (np.float16, torch.float16),
    "bf16": (ml_dtypes.bfloat16, torch.bfloat16),
    "f8_e4m3": (ml_dtypes.float8_e4m3fn, torch.float8_e4m3fn),
    "f8_e5m2": (ml_dtypes.float8_e5m2, torch.float8_e5m2),
}
NARROW = ["f16", "bf16", "f8_e4m3", "f8_e5m2"]
INTEGERS = {f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)}
pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def gpt2():
    return np.concatenate([matrix.ravel() for matrix in gpt2_matrices()])


def check_bytes(to, source, data, expected):
    for isa, table in tables().items():
        status, out = convert(table, to, source, data)
        assert status == CONVERTED, isa
        assert not (wrong := np.flatnonzero(out != np.frombuffer(expected, "u1"))).size, f"{isa}: byte {wrong[0]}"


def check_floats(to, source, data, expected):
    """Bit for bit, but any NaN is as good as another."""
    for isa, table in tables().items():
        status, out = convert(table, to, source, data)
        assert status == CONVERTED, isa
        got, bits = out.view(expected.dtype), f"u{expected.itemsize}"
        wrong = np.flatnonzero((got.view(bits) != expected.view(bits)) & ~(np.isnan(got) & np.isnan(expected)))
        assert not wrong.size, f"{isa}: element {wrong[0]} is {got[wrong[0]]}, not {expected[wrong[0]]}"


@pytest.mark.parametrize("source", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("name", ENCODERS)
def test_encoders(name, source, gpt2, rng):
    awkward = awkward_blocks(rng, 400)
    values = np.concatenate([gpt2, awkward.ravel(), rng.permutation(awkward).ravel()]).astype(FLOATS[source][0])
    check_bytes(name, source, values, ggml_quantize(name, values.astype("f4").reshape(-1, 256)))


def test_mxfp4_around_every_power_of_two(rng):
    peaks = ((np.arange(1, 256)[:, None] << 23) + np.arange(-160, 4)).astype("u4").view("f4").ravel()
    peaks = np.concatenate([peaks[np.isfinite(peaks)], np.arange(1, 1 << 23, 997, "u4").view("f4")])
    blocks = (peaks[:, None] * rng.uniform(-1, 1, (len(peaks), 32))).astype("f4")
    blocks[:, 5] = peaks
    check_bytes("mxfp4", "f32", blocks, ggml_quantize("mxfp4", blocks))


def test_nvfp4_at_every_scale_and_tie(rng):
    """Peaks on and beside each rounding boundary of the scale, up to those that it clips; values on the midpoints."""
    scales = ((np.arange(114 * 16, 152 * 16)[:, None] << 19) + np.arange(-2, 3)).astype("u4").view("f4").reshape(-1, 1)
    groups = (scales * rng.integers(-24, 25, (len(scales), 16)) / 4).astype("f4")
    groups[:, 5:6] = 6 * scales
    rows = np.concatenate([groups, np.nextafter(groups, np.float32(0))]).reshape(-1, 64)
    check_bytes("nvfp4", "f32", rows, ggml_quantize("nvfp4", rows))


@pytest.mark.parametrize("name", ["q8_0", "mxfp4", "tq1_0", "tq2_0", "q1_0", "q2_0", "nvfp4"])
def test_importance_is_ignored_as_in_ggml(name, gpt2, rng):
    rows, importance = gpt2[: 768 * 40].reshape(-1, 768), rng.lognormal(0, 2, 768).astype("f4")
    for table in tables().values():
        assert quantizer(table, name, rows, importance)().tobytes() == ggml_quantize(name, rows, importance)


def test_f8_e4m3_against_ggml():
    """ggml clips what ck refuses: the values past 464, which round beyond the greatest."""
    values, codes = every_value("f32"), np.arange(256, dtype="u1")
    values = values[np.abs(values) <= 464]
    encoded, decoded = np.zeros(values.size, "u1"), np.zeros(256, "f4")
    ggml().quantize_row_f8_e4m3_ref(values.ctypes, encoded.ctypes, ctypes.c_int64(values.size))
    ggml().dequantize_row_f8_e4m3(codes.ctypes, decoded.ctypes, ctypes.c_int64(256))
    check_bytes("f8_e4m3", "f32", values, encoded.tobytes())
    check_floats("f32", "f8_e4m3", codes, decoded)


@pytest.mark.parametrize("name", DECODERS)
def test_decoders_on_random_bytes(name, rng):
    blocks = random_blocks(rng, name, 1 << 20, finite=False)
    check_floats("f32", name, blocks, ggml_dequantize(name, blocks.tobytes()))


@pytest.mark.parametrize("name", [name for name in DECODERS if name != "q8_k"])
def test_decoders_on_real_weights(name, gpt2):
    rows = gpt2[: 768 * 16].reshape(16, 768)
    blocks = ggml_quantize(name, rows, np.ones(768))
    check_bytes("f32", name, np.frombuffer(blocks, "u1"), ggml_dequantize(name, blocks).tobytes())


def test_codebooks_are_what_the_generator_prints():
    printed = sh(f"'{sys.executable}' '{ROOT}/tests/fixtures/kernels/codebooks.py'")
    assert printed == (ROOT / "lib/kernel/codebook_points.h").read_bytes()


@pytest.mark.parametrize("name", [*ENCODERS, "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"])
def test_overflow_is_reported_where_ggml_writes_an_infinite_scale(name, rng):
    seen = set()
    for size in 2.0 ** np.arange(13, 29, 0.125):
        row = (rng.uniform(-1, 1, (1, 256)) * size).astype("f4")
        fits = np.isfinite(ggml_dequantize(name, ggml_quantize(name, row))).all()
        seen.add(fits)
        for table in tables().values():
            assert convert(table, name, "f32", row)[0] == (CONVERTED if fits else OVERFLOW), size
    assert seen == ({True} if name in ("mxfp4", "nvfp4") else {True, False})


@pytest.mark.parametrize("name", [*ENCODERS, "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"])
def test_zeros_in_weights_or_importance_never_yield_nan(name, gpt2):
    rows, importance = gpt2[: 768 * 8].reshape(8, 768).copy(), np.ones(768, "f4")
    rows[0], rows[1, 40:600], importance[:300], importance[512:544] = 0, 0, 0, 0
    for table in tables().values():
        assert np.isfinite(ggml_dequantize(name, quantizer(table, name, rows, importance)().tobytes())).all()


def every_value(name):
    """All of a narrow type's. For f32, each pattern of the top 20 bits with the endings that decide a rounding."""
    if name == "f32":
        return ((np.arange(1 << 20, dtype="u4") << 12)[:, None] | np.array([0, 1, 0xFFF], "u4")).ravel().view("f4")
    size = np.dtype(FLOATS[name][0]).itemsize
    return np.arange(1 << 8 * size, dtype=f"u{size}").view(FLOATS[name][0])


def torch_cast(values, source, to):
    tensor = torch.from_numpy(values.view("u1")).view(FLOATS[source][1])
    return tensor.to(FLOATS[to][1]).view(torch.uint8).numpy().view(FLOATS[to][0])


@pytest.mark.parametrize(
    ("source", "to"), [pair for pair in itertools.product(["f32", *NARROW], FLOATS) if pair[0] != pair[1]]
)
def test_floats(source, to):
    values = every_value(source)
    expected = values.astype("f4").astype(FLOATS[to][0])
    lost = np.isfinite(values) & ~np.isfinite(expected)
    refused = np.isinf(values) & np.isnan(expected)
    kept = ~lost & ~refused
    check_floats(to, source, values[kept], expected[kept])
    check_floats(to, source, values[kept], torch_cast(values[kept], source, to))
    for mask, status in (lost, OVERFLOW), (refused, NOT_FINITE):
        for value, table in itertools.product([*values[mask][:2], *values[mask][-2:]], tables().values()):
            assert convert(table, to, source, np.full(64, value))[0] == status


@pytest.mark.parametrize(("name", "in_ggml"), [("f16", "fp16"), ("bf16", "bf16")])
def test_halves_against_ggml(name, in_ggml):
    values = every_value("f32")
    expected = np.zeros(values.size, FLOATS[name][0])
    getattr(ggml(), f"ggml_fp32_to_{in_ggml}_row")(values.ctypes, expected.ctypes, ctypes.c_int64(values.size))
    kept = np.isfinite(expected) | ~np.isfinite(values)
    check_floats(name, "f32", values[kept], expected[kept])


@pytest.mark.parametrize("to", ["f32", "f16"])
def test_f64_rounds_once_as_numpy_does(to):
    near = every_value("f32")[::3]
    near = near[np.abs(near) < 65504].astype("f8")
    values = np.concatenate([near * (1 + step) for step in (0, 2.0**-50, -(2.0**-50), 2.0**-24, 2.0**-30)])
    check_floats(to, "f64", values, values.astype(FLOATS[to][0]))


@pytest.mark.parametrize("source", INTEGERS)
def test_integers(source, rng):
    kind = INTEGERS[source]
    limits = np.iinfo(kind)
    values = rng.integers(limits.min, limits.max, 20001, kind, endpoint=True)
    values >>= rng.integers(0, limits.bits, values.size, kind)
    values[:2] = limits.min, limits.max
    for to, wide in INTEGERS.items():
        if np.can_cast(kind, wide):
            check_bytes(to, source, values, values.astype(wide).tobytes())
    for to in "f64", "f32", "f16":
        kept = values[np.isfinite(values.astype(FLOATS[to][0]))]
        check_floats(to, source, kept, kept.astype(FLOATS[to][0]))
