"""Each reader beside its Python library on 1 GB. The library's time leaves out starting Python and the imports."""

import os
import shlex
import statistics
import sys
import tempfile
from dataclasses import dataclass

from harness import OUT, PYTHON, Row, Timing, cached, time_lines
from models import llama_pt
from peers import sh

WEIGHTS = """tensor = np.random.default_rng(0).standard_normal((4096, 2048), "f4") / 50
weights = {f"layer{i}": tensor.copy() for i in range(30)}"""
SAVE_TORCH = "torch.save({name: torch.from_numpy(array) for name, array in weights.items()}, path, %s)"
LOAD_NPZ = "for array in np.load(path).values(): pass"
SAVE_GGUF = """writer = gguf.GGUFWriter(path, "demo")
for name, array in weights.items(): writer.add_tensor(name, array)
writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()"""
SAVE_FDL = """with open(path, "wb") as file:
    file.write(np.uint32([0x46444C00, 1, len(weights)]))
    for name, array in weights.items():
        file.writelines([np.uint32([len(name)]), name.encode(), np.uint32([2, *array.shape]), array])"""
LOAD_FDL = """file = open(path, "rb")
def ints(count): return np.fromfile(file, "u4", count)
for _ in range(ints(3)[2]): file.read(ints(1)[0]), np.fromfile(file, "f4", ints(ints(1)[0]).prod())"""
SAVE_ONNX = """tensors = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [], tensors)), path)"""
SAVE_TYPED_ONNX = """bits = tensor.astype("f2").view("u2").ravel()
half = onnx.TensorProto(data_type=onnx.TensorProto.FLOAT16, dims=tensor.shape, int32_data=bits)
model = onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [], [half] * 6))
for i, initializer in enumerate(model.graph.initializer): initializer.name = f"layer{i}"
onnx.save(model, path)"""
LOAD_ONNX = "for tensor in onnx.load(path).graph.initializer: onnx.numpy_helper.to_array(tensor)"
SAVE_HDF5 = """with h5py.File(path, "w") as file:
    for name, array in weights.items(): file.create_dataset(name, data=array, %s)"""
LOAD_HDF5 = "for dataset in h5py.File(path).values(): dataset[()]"
SAVE_TENSORFLOW = """variables = {name: tensorflow.Variable(array) for name, array in weights.items()}
tensorflow.train.Checkpoint(**variables).write(path.removesuffix(".index"))"""
LOAD_TENSORFLOW = """reader = tensorflow.train.load_checkpoint(path.removesuffix(".index"))
for name in reader.get_variable_to_shape_map(): reader.get_tensor(name)"""


@dataclass
class Case:
    job: str
    file: str
    module: str
    save: str
    load: str  # copies every tensor's bytes into memory
    runs: int = 3
    size: str = "1 GB"


CASES = [
    Case(".pt", "zip.pt", "torch", SAVE_TORCH % "", "torch.load(path)"),
    Case("legacy .pt", "legacy.pt", "torch", SAVE_TORCH % "_use_new_zipfile_serialization=False", "torch.load(path)"),
    Case(
        "safetensors",
        "plain.safetensors",
        "safetensors.numpy",
        "safetensors.numpy.save_file(weights, path)",
        "file = safetensors.safe_open(path, 'np')\nfor name in file.keys(): file.get_tensor(name)",
    ),
    Case("GGUF", "plain.gguf", "gguf", SAVE_GGUF, "for tensor in gguf.GGUFReader(path).tensors: tensor.data.copy()"),
    Case("fdl", "plain.fdl", "numpy", SAVE_FDL, LOAD_FDL),
    Case(".npy", "plain.npy", "numpy", "np.save(path, list(weights.values()))", "np.load(path)"),
    Case(".npz", "stored.npz", "numpy", "np.savez(path, **weights)", LOAD_NPZ),
    Case("deflated .npz", "deflated.npz", "numpy", "np.savez_compressed(path, **weights)", LOAD_NPZ, runs=1),
    Case("ONNX", "raw.onnx", "onnx", SAVE_ONNX, LOAD_ONNX),
    Case("ONNX, f16 as varints", "typed.onnx", "onnx", SAVE_TYPED_ONNX, LOAD_ONNX, runs=1, size="150 MB"),
    Case("HDF5", "contiguous.h5", "h5py", SAVE_HDF5 % "", LOAD_HDF5),
    Case("HDF5 in chunks", "chunked.h5", "h5py", SAVE_HDF5 % "chunks=True", LOAD_HDF5),
    Case("HDF5, shuffle and gzip", "gzip.h5", "h5py", SAVE_HDF5 % "shuffle=True, compression=1", LOAD_HDF5, runs=1),
    Case("TensorFlow checkpoint", "bundle.index", "tensorflow", SAVE_TENSORFLOW, LOAD_TENSORFLOW),
]


def compare(case, python):
    def line(path, *statements):
        script = "\n".join([f"import time, numpy as np, {case.module}", f"path = {str(path)!r}", *statements])
        return f"{python} -c {shlex.quote(script)}"

    path = cached(f"read-{case.file}", lambda path: sh(line(path, WEIGHTS, case.save)))
    with tempfile.NamedTemporaryFile("r") as times:
        load = line(path, "start = time.perf_counter()", case.load, "print(time.perf_counter() - start)")
        ours, theirs = time_lines(f"ck-dump --raw {path} | cat >/dev/null", f"{load} >>{times.name}", runs=case.runs)
        theirs = Timing(statistics.median(map(float, times)), theirs.megabytes)
    megabytes = 64 if case.module == "h5py" else 32
    return Row(f"Read {case.size} of {case.job}", ours, case.module, theirs, at_least=1, max_megabytes=megabytes)


def conversion():
    source = llama_pt()
    ours, copy = time_lines(f"ck-pack-safetensors {source} -o {OUT}/out", f"cp {source} {OUT}/copy")
    return Row(".pt to safetensors, 1.1 B", ours, "cp", copy, at_most=1.3, max_megabytes=32)


def rows():
    yield conversion()
    for case in CASES:
        if python := os.environ.get("CK_TF_PYTHON") if case.module == "tensorflow" else PYTHON:
            yield compare(case, python)
        else:
            print("Skipped TensorFlow: CK_TF_PYTHON does not name a Python that has it", file=sys.stderr)
