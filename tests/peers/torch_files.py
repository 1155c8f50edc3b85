"""Making PyTorch files, and what torch itself says that they hold. The fixtures and the peer checks share these."""

import io
import pickle
import random
import struct
import tarfile
import zipfile
from pathlib import Path

import torch
from torch import nn

DTYPES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "f8_e4m3",
    torch.float8_e5m2: "f8_e5m2",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.bool: "bool",
    torch.complex64: "c64",
}


class Net(nn.Module):
    """Has a tied weight, an absent bias, and two tensors that its state_dict leaves out."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        self.head = nn.Linear(3, 3, bias=False)
        self.head.weight = self.body[0].weight
        self.register_buffer("cache", torch.randn(3), persistent=False)
        self.plain = torch.randn(3)

    def forward(self, x):
        return self.head(self.body(x)) + self.cache + self.plain


def every_dtype(*shape):
    return {name: (torch.rand(shape) * 100 * (torch.rand(shape) > 0.3)).to(dtype) for dtype, name in DTYPES.items()}


def views():
    base = torch.randn(4, 5, 6)
    return {
        "whole": base,
        "row": base[2],
        "permuted": base.permute(2, 0, 1),
        "stepped": base[1:, ::2, 1::3],
        "expanded": base[0, 0].expand(3, 6),
        "overlapping": base.flatten().unfold(0, 4, 30),
        "scalar": base[3, 4, 5],
        "empty": base[4:],
    }


def describe(tensor):
    """(dtype, shape, bytes), as peers.ck_read gives them."""
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
    return DTYPES[tensor.dtype], list(tensor.shape), flat.view(torch.uint8).numpy().tobytes()


def flatten(value, prefix=""):
    """{name: describe(tensor)} for the tensors in containers and modules."""
    if isinstance(value, torch.Tensor):
        return {prefix[:-1]: describe(value)}
    if isinstance(value, nn.Module):
        value = value.state_dict()
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list | tuple) else ()
    return {name: found for key, item in items for name, found in flatten(item, f"{prefix}{key}.").items()}


def rezip(path, compression=zipfile.ZIP_STORED, edit=lambda name, data: (name, data)):
    """Packs an archive again. `edit` gives each member's new name and contents, or None to drop it."""
    with zipfile.ZipFile(path) as old:
        members = [edit(name, old.read(name)) for name in old.namelist()]
    with zipfile.ZipFile(path, "w") as new:
        for name, data in filter(None, members):
            new.writestr(zipfile.ZipInfo(name), data, compression)


def save_tar(tensors, path):
    """A dict of f32 tensors in the tar layout, which torch still reads but no longer writes."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return str(keys[id(value)]) if isinstance(value, torch.Tensor) else None

    keys = {id(tensor): 1000 + i for i, tensor in enumerate(tensors.values())}
    storages = table = pickle.dumps(len(keys), 2)
    for i, tensor in enumerate(tensors.values()):
        data = bytes(tensor.untyped_storage())
        storages += pickle.dumps((i, "cpu", torch.FloatStorage), 2) + struct.pack("<q", len(data) // 4) + data
        numbers = (tensor.dim(), *tensor.shape, *tensor.stride(), 0)
        table += pickle.dumps((1000 + i, 500 + i, torch.FloatTensor), 2) + struct.pack(f"<{len(numbers)}q", *numbers)
    starts = [(t.storage_offset(), t.untyped_storage().nbytes() // 4) for t in tensors.values()]
    storages += pickle.dumps([(500 + i, i, first, count - first) for i, (first, count) in enumerate(starts)], 2)
    Pickler(root := io.BytesIO(), 2).dump(tensors)
    members = {"sys_info": pickle.dumps({}, 2), "pickle": root.getvalue(), "tensors": table, "storages": storages}
    with tarfile.open(Path(path), "w", format=tarfile.PAX_FORMAT) as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 0.5  # a fraction brings a pax header, as in torch's own files
            tar.addfile(info, io.BytesIO(data))


def random_tensors(seed, dtypes):
    choose, by_name = random.Random(seed), {name: dtype for dtype, name in DTYPES.items()}
    torch.manual_seed(seed)
    return {
        f"{choose.choice('ab/é ')}{i}": (
            torch.rand([choose.choice([0, 1, 1, 2, 3, 3, 5, 8, 33]) for _ in range(choose.randrange(4))]) * 100
        ).to(by_name[choose.choice(dtypes)])
        for i in range(choose.randrange(1, 40))
    }
