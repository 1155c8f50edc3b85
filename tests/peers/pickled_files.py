"""NumPy arrays in pickles, and PyTorch's quantized tensors, for the fixtures and the peer checks."""

import io
import pickle
import struct

import numpy as np
import torch

from arrays import described, sample


class Python2Pickler(pickle._Pickler):
    """Writes bytes with the opcodes of Python 2's str, which NumPy reads back with encoding="latin1"."""

    dispatch = pickle._Pickler.dispatch.copy()

    def save_bytes(self, data):
        counted = pickle.BINSTRING + struct.pack("<i", len(data)) + data
        self.write(counted if self.bin else pickle.STRING + repr(data)[1:].encode() + b"\n")
        self.memoize(data)

    dispatch[bytes] = save_bytes


def dumps_as_python2(value, protocol):
    file = io.BytesIO()
    Python2Pickler(file, protocol).dump(value)
    return file.getvalue()


def layers(length):
    """Arrays of every order, one of them `length` bytes long, among values that are not weights."""
    return {
        "conv": [sample("f32", 2, 3), sample("f16", 3)],
        "long": sample("u8", length),
        "fortran": np.asfortranarray(sample("i16", 2, 3)),
        "permuted": sample("i8", 2, 3, 4).transpose(1, 2, 0),
        "big_endian": sample("f64", 2).astype(">f8"),
        "bf16": sample("bf16", 3),
        "scalar": sample("f32"),
        "empty": sample("f32", 0, 2),
        "step": np.float32(3),
        "labels": np.array(["cat"]),
    }


def pairs_in(value, name):
    if isinstance(value, np.ndarray) and value.dtype == object:
        return pairs_in(value.item() if value.ndim == 0 else list(value.flat), name)
    if isinstance(value, np.ndarray):
        return [(name[:-1], value)]
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [pair for key, item in items for pair in pairs_in(item, f"{name}{key}.")]


def arrays_in(value):
    """What ck should find in a pickle of `value`."""
    return described(pairs_in(value, ""))


def quantized_tensors(rows, columns):
    values = torch.randn(rows, columns)

    def per_channel(axis, zeros, dtype):
        return torch.quantize_per_channel(values, torch.rand(len(zeros)) / 9 + 0.01, zeros, axis, dtype)

    return {
        "signed": torch.quantize_per_tensor(values, 0.031, -3, torch.qint8),
        "unsigned": torch.quantize_per_tensor(values, 0.017, 120, torch.quint8),
        "wide": torch.quantize_per_tensor(values, 0.0003, 0, torch.qint32),
        "rows": per_channel(0, torch.randint(-9, 9, (rows,)), torch.qint8),
        "columns": per_channel(1, torch.randint(99, 150, (columns,)), torch.quint8),
        "float_zeros": per_channel(0, torch.rand(rows) * 99, torch.quint8),
    }
