"""Files over 4 GiB: ck's in the real libraries, and theirs in ck."""

import functools
import os
import subprocess
import zipfile
import zlib

import gguf
import h5py
import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from onnx import TensorProto, numpy_helper

from arrays import sample
from format_files import (
    F32,
    entry,
    model_of,
    read_fdl,
    write_safetensors,
)
from peers import sh

pytestmark = [
    pytest.mark.skipif(os.environ.get("CK_LARGE_TESTS") != "1", reason="each writes 4.3 GB; set CK_LARGE_TESTS=1"),
    pytest.mark.usefixtures("in_scratch_folder"),
]


@pytest.mark.parametrize("kind", ["safetensors", "gguf", "fdl"])
def test_flat_packers(kind):
    rows = (1 << 20) + 1
    size = rows * 4096
    write_safetensors("in", {"a": entry([rows, 1024], 0, size), "b": entry([4], size, size + 16)}, F32.tobytes())
    with open("in", "r+b") as file:  # sparse between the marks at the ends of `a`
        file.seek(size - 32, os.SEEK_END)
        file.write((F32 + 10).tobytes() + (F32 + 20).tobytes())
    try:
        sh(f"ck-extract in | ck-pack-{kind} -o out && cmp <(ck-dump --raw in) <(ck-dump --raw out)")
        if kind == "safetensors":
            loaded = safetensors.torch.load_file("out")
        else:
            loaded = (
                dict(read_fdl("out")) if kind == "fdl" else {t.name: t.data for t in gguf.GGUFReader("out").tensors}
            )
        marks = [loaded["a"][0, :4], loaded["a"][rows - 1, -4:], loaded["b"]]
        assert [mark.tolist() for mark in marks] == [(F32 + base).tolist() for base in (0, 10, 20)]
    finally:
        sh("rm -f in out")


def test_zip_packers(tmp_path):
    row, tail, rows = torch.randint(256, (1 << 20,), dtype=torch.uint8), torch.randn(5), 4100
    path, out = tmp_path / "in", tmp_path / "out"
    torch.save({"big": row.expand(rows, -1), "tail": tail}, path)
    want = sh(f"ck-dump --raw {path} | cksum")
    try:
        for packer in "ck-pack-pt", "ck-pack-npz":
            sh(f"{packer} {path} -o {out}")
            assert zipfile.ZipFile(out).testzip() is None
            loaded = torch.load(out, weights_only=True, mmap=True) if packer == "ck-pack-pt" else np.load(out)
            big = torch.as_tensor(loaded["big"])
            assert big.shape == (rows, 1 << 20) and all(torch.equal(line, row) for line in big)
            assert torch.equal(torch.as_tensor(loaded["tail"]), tail)
            del loaded, big
            assert sh(f"ck-extract --verify {out} | ck-dump --raw | cksum") == want
    finally:
        out.unlink(missing_ok=True)


@pytest.mark.parametrize("kind", ["pt", "npz", "h5", "onnx"])
def test_real_writers(kind):
    big, tail = np.zeros((1 << 32) + 4096, "u1"), sample("f32", 5)
    big[:: 1 << 20] = np.arange(4097) % 251
    if kind == "pt":
        torch.save({"big": torch.from_numpy(big), "tail": torch.from_numpy(tail)}, "in")
    elif kind == "npz":
        with open("in", "wb") as file:
            np.savez(file, big=big, tail=tail)
    elif kind == "h5":
        with h5py.File("in", "w") as file:
            file["big"], file["tail"] = big, tail
    else:
        with open("data", "wb") as file:
            file.write(big)
        tensor = TensorProto(name="big", data_type=TensorProto.UINT8, dims=big.shape, data_location="EXTERNAL")
        tensor.external_data.add(key="location", value="data")
        model = model_of([tensor, numpy_helper.from_array(tail, "tail")])
        onnx.external_data_helper.set_external_data(model.graph.initializer[1], "data")
        onnx.save(model, "in")
    try:
        with subprocess.Popen(["ck-dump", "--raw", "in"], stdout=subprocess.PIPE) as dump:
            crc = functools.reduce(
                lambda crc, run: zlib.crc32(run, crc), iter(lambda: dump.stdout.read(1 << 20), b""), 0
            )
        assert dump.returncode == 0 and crc == zlib.crc32(tail, zlib.crc32(big))
    finally:
        sh("rm -f in data")
