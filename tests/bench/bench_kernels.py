"""The simple encoders, the float conversions and every decoder on one core, against ggml, on GPT-2's weights."""

import ctypes

import ml_dtypes
import numpy as np

from harness import Row, time_calls
from kernel_cases import DECODERS, ENCODERS, ck_type, gpt2_matrices, random_blocks
from peers import ck_internals, ggml, ggml_quantize, ggml_type

COUNT, ROW = 1 << 21, 1024
FRAME = 1 << 16  # elements in a call that stays in cache, as a frame of the stream does
TARGETS = {name: 3 for name in ENCODERS if name != "mxfp4"} | {"q8_0": 12}


def aligned(data):
    """A copy of an array's bytes that starts on a cache line."""
    room = np.zeros(data.nbytes + 64, "u1")
    copy = room[-room.ctypes.data % 64 :][: data.nbytes]
    copy[:] = data.view("u1").ravel()
    return copy


def repeated(function, *args, times=1):
    def call():
        for _ in range(times):
            function(*args)

    return call


def ck_call(to, out, source, data, count):
    args = ck_type(to), out.ctypes.data_as(ctypes.c_void_p), ck_type(source), data.ctypes.data_as(ctypes.c_void_p)
    assert ck_internals().ck_convert(*args, ctypes.c_size_t(count)) == 0
    return repeated(ck_internals().ck_convert, *args, ctypes.c_size_t(count), times=COUNT // count)


def ggml_row_call(function, data, out):
    args = data.ctypes.data_as(ctypes.c_void_p), out.ctypes.data_as(ctypes.c_void_p), ctypes.c_int64(FRAME)
    return repeated(getattr(ggml(), function), *args, times=COUNT // FRAME)


def encoder_rows(weights, out):
    floats, halves = aligned(weights), aligned(weights.astype(ml_dtypes.bfloat16))
    counts = [ctypes.c_int64(n) for n in (0, COUNT // ROW, ROW)]
    for name in ENCODERS:
        theirs = repeated(ggml().ggml_quantize_chunk, ggml_type(name), floats.ctypes, out.ctypes, *counts, None)
        ours = ck_call(name, out, "f32", floats, COUNT), ck_call(name, out, "bf16", halves, COUNT)
        from_f32, from_bf16, peer = time_calls(*ours, theirs)
        yield Row(f"Encode {name}", from_f32, "ggml_quantize_chunk", peer, at_least=TARGETS.get(name))
        yield Row(f"Encode {name} from bf16", from_bf16, "ggml_quantize_chunk, from f32", peer)


def half_rows(weights, out):
    floats = aligned(weights[:FRAME])
    for name, in_ggml, kind in ("f16", "fp16", np.float16), ("bf16", "bf16", ml_dtypes.bfloat16):
        halves = aligned(weights[:FRAME].astype(kind))
        for job, to, source, data, function in (
            ("Encode", name, "f32", floats, f"ggml_fp32_to_{in_ggml}_row"),
            ("Decode", "f32", name, halves, f"ggml_{in_ggml}_to_fp32_row"),
        ):
            ours, peer = time_calls(ck_call(to, out, source, data, FRAME), ggml_row_call(function, data, out))
            yield Row(f"{job} {name}", ours, function, peer, at_least=1)


def decoder_rows(weights, out):
    rows = weights[:FRAME].reshape(-1, ROW)
    for name in DECODERS:
        if name == "q8_k":  # ggml_quantize_chunk does not make it
            blocks = random_blocks(np.random.default_rng(0), name, FRAME)
            blocks[:, :4] = np.ones(1, "f4").view("u1")
        else:
            blocks = np.frombuffer(ggml_quantize(name, rows, np.ones(ROW)), "u1")
        function = "dequantize_row_" + name.replace("_k", "_K")
        ours, peer = time_calls(ck_call("f32", out, name, blocks, FRAME), ggml_row_call(function, blocks, out))
        yield Row(f"Decode {name}", ours, function, peer, at_least=1)


def rows():
    weights = np.concatenate([matrix.ravel() for matrix in gpt2_matrices()])[:COUNT]
    out = aligned(weights)
    for group in encoder_rows, half_rows, decoder_rows:
        yield from group(weights, out)
