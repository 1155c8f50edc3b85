"""How the time to list a file grows with the number of its tensors."""

import numpy as np

from harness import Row, cached, time_lines
from peers import sh


def save(kind, count, path):
    arrays = {f"model.layers.{i}.weight": np.ones(4, "f4") for i in range(count)}
    if kind == "pt":
        import torch

        torch.save({name: torch.from_numpy(array) for name, array in arrays.items()}, path)
    elif kind == "safetensors":
        import safetensors.numpy

        safetensors.numpy.save_file(arrays, path)
    elif kind == "onnx":
        import onnx

        tensors = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
        onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [], tensors)), path)
    elif kind == "h5":
        import h5py

        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        sh(f"ck-pack-{kind} {many_tensors('safetensors', count)} -o {path}")


def many_tensors(kind, count):
    return cached(f"{count}-tensors.{kind}", lambda path: save(kind, count, path))


def rows():
    for kind in "pt", "safetensors", "gguf", "npz", "fdl", "onnx", "h5":
        lines = (f"ck-list {many_tensors(kind, count)} >/dev/null" for count in (200_000, 20_000))
        many, few = time_lines(*lines, runs=5)
        yield Row(f"List 200,000 tensors of .{kind}", many, "ck-list of 20,000", few, at_most=10)
