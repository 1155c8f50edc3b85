"""What the kernels' peer checks, fixtures and benchmarks share."""

import ctypes
import functools

import numpy as np

from peers import ck_internals, ggml, ggml_dequantize, ggml_type, model_folder

ENCODERS = ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "mxfp4", "tq1_0", "tq2_0", "q1_0", "q2_0", "nvfp4"]
DECODERS = [
    *["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "mxfp4"],
    *["q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "q8_k", "iq4_nl", "iq4_xs", "tq1_0", "tq2_0", "nvfp4", "q1_0"],
    *["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "q2_0"],
]
CONVERTED, NOT_FINITE, OVERFLOW = range(3)


def ck_type(name):
    number = ck_internals().ck_dtype_parse(name.encode())
    assert number >= 0, name
    return number


@functools.cache
def tables():
    """{name: kernel table} for each instruction set that this CPU has."""
    ck, found = ck_internals(), {}
    ck.ck_isa_available.restype = ctypes.c_bool
    for number, name in enumerate(["scalar", "avx2", "avx512", "neon"]):
        if ck.ck_isa_available(number):
            found[name] = ctypes.create_string_buffer(1 << 16)
            ck.ck_kernels_build(found[name], number)
    return found


def convert(table, to, source, data):
    """(status, bytes), as ck converts an array that holds values of the type `source`."""
    ck, data = ck_internals(), np.ascontiguousarray(data)
    to, source = ck_type(to), ck_type(source)
    count = data.nbytes // ck.ck_dtype_block_bytes(source) * ck.ck_dtype_block_elements(source)
    out = np.zeros(count // ck.ck_dtype_block_elements(to) * ck.ck_dtype_block_bytes(to), "u1")
    return ck.ck_convert_on(table, to, out.ctypes, source, data.ctypes, ctypes.c_size_t(count)), out


def quantizer(table, name, rows, importance, best=False):
    """A function that returns the bytes which ck makes of f32 rows."""
    ck, kind = ck_internals(), ck_type(name)
    out = np.full(rows.size // ck.ck_dtype_block_elements(kind) * ck.ck_dtype_block_bytes(kind), 0xA5, "u1")
    shape, weights = map(ctypes.c_size_t, rows.shape), None if importance is None else importance.ctypes
    args = table, kind, out.ctypes, rows.ctypes, *shape, weights

    def call():
        assert (ck.ck_quantize_rows_best if best else ck.ck_quantize_rows)(*args) == CONVERTED
        return out

    return call


def vector_isas():
    """What the benchmarks time: the portable code only where there is nothing else."""
    return [isa for isa in tables() if isa != "scalar"] or ["scalar"]


def gpt2_matrices():
    from safetensors import safe_open

    with safe_open(model_folder("openai-community/gpt2") / "model.safetensors", "np") as file:
        yield file.get_slice("wte.weight")[:1024]
        yield file.get_tensor("wpe.weight")
        for name in ("0.attn.c_attn", "2.mlp.c_proj", "11.attn.c_proj"):
            yield file.get_tensor(f"h.{name}.weight")


def awkward_blocks(rng, each):
    """Blocks of 32, `each` of every kind in a row, all small enough for an f16 scale."""
    shape = (each, 32)

    def normal():
        return rng.standard_normal(shape)

    def signs():
        return rng.choice([-1.0, 1.0], shape)

    def powers(low, high):
        return 2.0 ** rng.integers(low, high, (each, 1))

    def ties(low, high):
        """Halves of a step, in a block whose step is a power of two."""
        values = rng.integers(2 * low, 2 * high + 1, shape) / 2
        values[:, :2] = low, high
        return rng.permuted(values, axis=1) * powers(-12, 3) * signs()[:, :1]

    first = np.arange(32) == 0
    below_power = (np.float32(1).view("i4") - rng.integers(0, 60, (each, 1), "i4")).view("f4")
    kinds = [
        np.zeros(shape),
        signs() * 0,
        np.ones(shape) * normal()[:, :1],
        signs() * normal()[:, :1],
        np.where(rng.random(shape) < 0.5, signs() * 0, np.abs(normal())),
        np.where(rng.random(shape) < 0.5, signs() * 0, -np.abs(normal())),
        np.abs(normal()) + 1,
        -np.abs(normal()) - 1,
        rng.permuted(normal() * np.where(first, 1e4, 1e-3), axis=1),
        normal() * powers(-149, -118),
        normal() * powers(-118, -90),
        normal() * powers(-30, -8),
        normal() * 2.0**13,
        np.where(first, below_power, rng.uniform(-0.9, 0.9, shape)) * powers(-70, 15),
        *(ties(*ends) for ends in [(-127, 127), (-8, 8), (-16, 16), (0, 15), (-7, 24), (-12, 12)]),
    ]
    return np.concatenate(kinds).astype("f4")


def random_blocks(rng, name, elements, finite=True):
    """Random bytes, one block to a row."""
    kind = ggml_type(name)
    count, size = elements // ggml().ggml_blck_size(kind), ggml().ggml_type_size(kind)
    blocks = rng.integers(0, 256, (2 * count + 8, size), "u1")
    if finite:
        blocks = blocks[np.isfinite(ggml_dequantize(name, blocks.tobytes())).reshape(len(blocks), -1).all(axis=1)]
    assert len(blocks) >= count
    return blocks[:count]
