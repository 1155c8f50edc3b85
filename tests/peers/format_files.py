"""Each format as its own library writes and reads it, in the form that peers.ck_read gives."""

import json
import struct

import gguf
import h5py
import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from arrays import described
from peers import run

F32 = np.arange(4, dtype="f4")


def refusal(args):
    """The one line with which reading `args` fails."""
    done = run(f"ck-extract -q {args}")
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1, done.stderr
    return done.stderr.decode()


def notes(args):
    done = run(f"ck-list {args}")
    assert done.returncode == 0, done.stderr
    return done.stderr.decode()


def read_gguf(path):
    return {
        t.name: (t.tensor_type.name.lower(), t.shape[::-1].tolist(), t.data.tobytes())
        for t in gguf.GGUFReader(path).tensors
    }


def write_gguf(path, tensors, configure=lambda writer: None, architecture="demo", **options):
    writer = gguf.GGUFWriter(path, architecture, **options)
    configure(writer)
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_fdl(path):
    """Yields each name and array, by fastnn's layout."""
    data, at = np.memmap(path, mode="r"), 12
    magic, version, count = struct.unpack_from("<3I", data)
    assert (magic, version) == (0x46444C00, 1)
    for _ in range(count):
        (size,) = struct.unpack_from("<I", data, at)
        name, rank = struct.unpack_from(f"<{size}sI", data, at + 4)
        shape = struct.unpack_from(f"<{rank}I", data, at + 8 + size)
        array = np.ndarray(shape, "f4", data, at + 8 + size + 4 * rank)
        at += 8 + size + 4 * rank + array.nbytes
        yield name.decode(), array
    assert at == len(data)


def write_safetensors(path, header, data=b""):
    text = header.encode() if isinstance(header, str) else json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + data)


def entry(shape, start, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def read_onnx(path):
    graph = onnx.load(path, format="protobuf").graph
    return described((tensor.name, numpy_helper.to_array(tensor)) for tensor in graph.initializer)


def model_of(initializers, nodes=(), **options):
    return helper.make_model(helper.make_graph(list(nodes), "graph", [], [], list(initializers), **options))


def typed(name, values):
    return helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape, values.ravel())


def read_hdf5(path):
    arrays = []

    def visit(name, node):
        if isinstance(node, h5py.Dataset):
            array = np.asarray(node[()])
            bf16 = node.attrs.get("dtype") == "bfloat16"
            arrays.append((name.replace("/", "."), array.view(ml_dtypes.bfloat16) if bf16 else array))

    with h5py.File(path) as file:
        file.visititems(visit)
    return described(arrays)
