"""Reading 1 GB of ONNX, TensorFlow and HDF5 beside each one's Python library, which loads every tensor."""

import os
import shlex
import sys

from harness import PYTHON, Row, cached, time_lines
from peers import sh

WEIGHTS = """import numpy as np
tensor = np.random.default_rng(0).standard_normal((4096, 2048), "f4") / 50
weights = {f"layer{i}": tensor for i in range(30)}
"""
WRITE_ONNX = """import onnx
tensors = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [], tensors)), path)"""
WRITE_TYPED_ONNX = """import onnx
half = onnx.TensorProto(data_type=10, dims=tensor.shape, int32_data=tensor.astype("f2").view("u2").ravel())
model = onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [], [half] * 48))
for i, initializer in enumerate(model.graph.initializer): initializer.name = f"layer{i}"
onnx.save(model, path)"""
READ_ONNX = "import onnx\nfor t in onnx.load(path).graph.initializer: onnx.numpy_helper.to_array(t)"
WRITE_HDF5 = """import h5py
with h5py.File(path, "w") as file:
    for name, array in weights.items(): file.create_dataset(name, data=array, {})"""
READ_HDF5 = "import h5py\nfor dataset in h5py.File(path).values(): dataset[()]"
WRITE_TENSORFLOW = """import tensorflow as tf
tf.train.Checkpoint(**{name: tf.Variable(array) for name, array in weights.items()}).write(path[: -len(".index")])"""
READ_TENSORFLOW = """import tensorflow as tf
reader = tf.train.load_checkpoint(path[: -len(".index")])
for name in reader.get_variable_to_shape_map(): reader.get_tensor(name)"""


def compare(job, name, write, peer, read, megabytes, python=PYTHON, runs=3):
    def line(script, path):
        return f"{python} -c " + shlex.quote(f"path = {str(path)!r}\n{script}")

    path = cached(name, lambda path: sh(line(WEIGHTS + write, path)))
    ours, theirs = time_lines(f"ck-dump --raw {path} | cat >/dev/null", line(read, path), runs=runs)
    return Row(f"Read 1 GB of {job}", ours, peer, theirs, at_least=1, max_megabytes=megabytes)


def rows():
    yield compare("ONNX", "raw.onnx", WRITE_ONNX, "onnx", READ_ONNX, 32)
    yield compare("ONNX, f16 as varints", "typed.onnx", WRITE_TYPED_ONNX, "onnx", READ_ONNX, 32, runs=1)
    for job, name, options in (
        ("HDF5", "contiguous.h5", ""),
        ("HDF5 in chunks", "chunked.h5", "chunks=True"),
        ("HDF5 with shuffle and gzip", "gzip.h5", "shuffle=True, compression=1"),
    ):
        yield compare(job, name, WRITE_HDF5.format(options), "h5py", READ_HDF5, 64, runs=1 if "gzip" in job else 3)
    if python := os.environ.get("CK_TF_PYTHON"):
        yield compare("TensorFlow checkpoint", "tf.index", WRITE_TENSORFLOW, "tensorflow", READ_TENSORFLOW, 32, python)
    else:
        print("Skipped TensorFlow: CK_TF_PYTHON does not name a Python that has it", file=sys.stderr)
