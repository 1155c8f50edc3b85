"""The PyTorch reader and writer against torch."""

import argparse
import collections
import dataclasses
import io
import os
import pickle
import random
import sys
import zipfile
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

from format_files import notes, refusal
from peers import ck_read, run, sh
from pickled_files import quantized_tensors
from torch_files import Net, describe, every_dtype, flatten, rezip, save_tar, views

pytestmark = pytest.mark.filterwarnings("ignore")
Pair = collections.namedtuple("Pair", "left right")
layouts = pytest.mark.parametrize("legacy", [False, True], ids=["zip", "legacy"])


class Tagged(torch.Tensor):
    pass


class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        return torch.Tensor._make_wrapper_subclass(cls, inner.shape)

    def __init__(self, inner):
        self.inner = inner

    @classmethod
    def __torch_dispatch__(cls, *args):
        raise NotImplementedError


class AttributeDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__.update(items)


class History(list):
    pass


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: torch.Tensor


class SetLater:
    def __reduce__(self):
        return SetLater, (), {"w": torch.ones(2)}, None, None, setattr


@pytest.fixture
def save(tmp_path):
    def save_value(value, legacy=False, **options):
        torch.manual_seed(0)
        torch.save(value, tmp_path / "m.pt", _use_new_zipfile_serialization=not legacy, **options)
        return tmp_path / "m.pt"

    return save_value


def load(path):
    return torch.load(path, weights_only=False)


@layouts
@pytest.mark.parametrize("protocol", range(6))
def test_protocols(save, legacy, protocol):
    one = torch.randn(2)
    value = {
        "types": every_dtype(2, 3),
        "views": views(),
        "module": Net(),
        "größe\\\n层": [None, (one, {-70000: one, 2**40: one})],
        "keys": {None: one, True: one, 0.1: one, 1e-5: one, 3.0: one, 1e20: one, (1, "a"): one, (2,): one},
        "numpy keys": {np.int64(-3): one, np.uint8(200): one, np.str_("größe层"): one, np.float64(0.25): one},
        "other keys": {b"w": one, torch.float16: one},
        "kinds": [Pair(one, {"w": one}), History([one]), collections.defaultdict(list, w=one), AttributeDict(w=one)],
        "counter": collections.Counter(w=one),
        "max": torch.randn(2, 2).max(0),
        "clutter": [argparse.Namespace(a={1}), b"\xff" * 70000, "x" * 70000, 2**70, np.eye(2), bytearray(2), 1.5],
    }
    assert ck_read(save(value, legacy, pickle_protocol=protocol)) == flatten(value)


@pytest.mark.parametrize("seed", range(6))
def test_random_views(save, seed):
    chance, tensors = random.Random(seed), {}
    for name, base in every_dtype(7, 40, 300).items():
        cuts = tuple(slice(chance.randrange(size), None, chance.choice([1, 1, 2, 5])) for size in base.shape)
        tensors[name] = base[cuts].permute(chance.sample(range(3), 3))
    path = save(tensors, legacy=seed % 3 == 1)
    if seed % 3 == 2:
        rezip(path, zipfile.ZIP_DEFLATED)
    assert ck_read(path) == flatten(tensors)


def test_big_endian(save):
    arrays = {name: (np.arange(6).reshape(2, 3) * 1.5).astype(name) for name in ("f2", "f4", "i8", "c8", "u1")}
    with mock.patch.object(sys, "byteorder", "big"):
        path = save({name: torch.from_numpy(array.byteswap()).T for name, array in arrays.items()})
    assert ck_read(path) == flatten(load(path))


@layouts
def test_subclasses_and_attributes(save, legacy):
    noted, parameter = torch.randn(2), nn.Parameter(torch.randn(2))
    noted.note, parameter.scale = "text", torch.ones(1)
    path = save({"sub": torch.randn(3).as_subclass(Tagged), "noted": noted, "p": parameter}, legacy)
    assert ck_read(path) == flatten(load(path))
    assert "p.scale" in notes(path)


def test_modules(save):
    layer = nn.Linear(2, 2)
    value = {
        "repeated": nn.ModuleList([layer] * 3),
        "lists": nn.ModuleDict({"a": nn.ParameterList([torch.randn(1)]), "b": nn.ParameterDict({"c": torch.randn(1)})}),
        "lstm": nn.LSTM(2, 2),
        "normed": nn.utils.spectral_norm(nn.Linear(2, 2)),
        "encoder": nn.TransformerEncoderLayer(4, 2, 4),
        "graph": torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 2))),
        "net": Net(),
    }
    path = save(value)
    assert ck_read(path) == flatten(value)
    assert ck_read(f"--key net.plain {path}") == {"m": describe(value["net"].plain)}
    assert "net.cache, net.plain" in notes(save({"net": Net()}))


def test_tensors_in_unknown_objects_go_by_attribute(save):
    one, weight = torch.ones(2), nn.Parameter(torch.zeros(1))
    optimizer = object.__new__(torch.optim.SGD)  # the constructor imports the compiler, which takes seconds
    optimizer.__dict__.update(defaults={}, state={weight: {"momentum": one}}, param_groups=[{"params": [weight]}])
    parent = argparse.Namespace(weights=[one])
    parent.child = argparse.Namespace(parent=parent)
    found = ck_read(save({"args": parent, "slots": Slotted(one), "later": SetLater(), "opt": optimizer}))
    assert found == {
        "args.weights.0": describe(one),
        "slots.scale": describe(one),
        "later.w": describe(one),
        "opt.state.#0.momentum": describe(one),
        "opt.param_groups.0.params.0": describe(weight),
    }


def test_tensors_that_are_only_keys_are_noted(save):
    assert "skipped 1 tensor" in notes(save({torch.zeros(3): {"momentum": torch.ones(3)}}))


class Owner:
    """Is reached again through its own argument, so pickle gives it its state twice."""

    def __init__(self, part):
        self.part, self.weight = part, torch.ones(2)

    def __reduce__(self):
        return Owner, (self.part,), {"weight": self.weight}


def test_object_that_its_argument_refers_to(save):
    owner = Owner(argparse.Namespace())
    owner.part.owner = owner
    path = save({"owner": owner})
    assert ck_read(path) == {"owner.weight": describe(load(path)["owner"].weight)}


def test_pack_without_tensors():
    assert torch.load(io.BytesIO(sh("ck-pack-pt", input=b"\2" + bytes(7) + b"{}")), weights_only=True) == {}


def test_key_that_names_two_parts_reads_both(save):
    one, two = torch.ones(1), torch.ones(2)
    assert ck_read(f"--key a.b {save({'a': {'b': {'x': one}}, 'a.b': {'y': two}})}") == flatten({"x": one, "y": two})
    assert ck_read(f"--key a {save(AttributeDict(**{'a.x': one}))}") == flatten({"x": one})


def test_torchscript(tmp_path):
    net, path = Net().eval(), tmp_path / "s.pt"
    for module in torch.jit.script(net), torch.jit.trace(net, torch.randn(2, 3)):
        torch.jit.save(module, path, {"data.pkl": "an extra file"})
        assert ck_read(path) == flatten(torch.jit.load(path))
    assert "CONSTANTS" in notes(path)
    frozen = torch.jit.freeze(torch.jit.script(nn.Linear(3, 2).eval()))
    frozen.save(path)
    assert "--key CONSTANTS" in refusal(path)
    assert ck_read(f"--key CONSTANTS {path}") == flatten(list(frozen.code_with_constants[1].const_mapping.values()))


def test_torchscript_dtypes(tmp_path):
    module = nn.Module()
    for name, tensor in every_dtype(2, 3).items():
        module.register_buffer(f"größe-{name}", tensor)
    torch.jit.script(module).save(tmp_path / "s.pt")
    assert ck_read(tmp_path / "s.pt") == flatten(module)


REFUSED = {
    "sparse": lambda: torch.eye(2).to_sparse(),
    "is sparse": lambda: torch.eye(2).to_sparse_csr(),
    "quint4x2": lambda: torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.quint4x2),
    "resolve_conj": lambda: torch.ones(2, dtype=torch.complex64).conj(),
    "resolve_neg": lambda: torch.ones(2, dtype=torch.complex64).conj().imag,
    "nested": lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]),
    "a nested": lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged),
    "complex128": lambda: torch.ones(2, dtype=torch.complex128),
    "float4_e2m1fn_x2": lambda: torch.ones(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2),
    "complex32": lambda: torch.ones(2, dtype=torch.complex32),
    "float8_e4m3fnuz": lambda: torch.ones(2, dtype=torch.float8_e4m3fnuz),
    "lazy module": nn.parameter.UninitializedParameter,
    "Wrapper": lambda: Wrapper(torch.ones(2)),
    "meta device": lambda: nn.Parameter(torch.ones(2, device="meta")),
}


@layouts
@pytest.mark.parametrize("reason", REFUSED)
def test_refused_by_name(save, legacy, reason):
    fine = torch.randn(2)
    path = save({"odd": REFUSED[reason](), "rest": {"w": fine}}, legacy)
    message = refusal(path)
    assert "tensor 'odd'" in message and reason in message
    assert ck_read(f"--key rest {path}") == {"w": describe(fine)}
    assert sh(f"ck-select --exclude odd {path} | ck-dump --raw") == describe(fine)[2]


def test_dtensor_is_refused(save):
    from torch.distributed.tensor import DeviceMesh, DTensor, Shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    path = save({"w": DTensor.from_local(torch.ones(2), DeviceMesh("cpu", [0, 1]), [Shard(0)])})
    torch.distributed.destroy_process_group()
    assert "full_tensor" in refusal(path)


@pytest.mark.parametrize("protocol", range(6))
def test_tensors_in_a_plain_pickle(tmp_path, protocol):
    state = views() | {"large": torch.randn(300, 500)}
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(state, protocol))
    assert ck_read(tmp_path / "m.pkl") == flatten(state)


def decoded(path):
    sh(f"ck-cast f32 {path} -o {path}.cks")
    return ck_read(f"{path}.cks")


@layouts
def test_quantized_tensors_decode(save, legacy):
    tensors = quantized_tensors(700, 501)
    tensors["conv"] = torch.quantize_per_channel(
        torch.randn(4, 3, 2, 2), torch.rand(3), torch.arange(3), 1, torch.qint8
    )
    got, want = decoded(save(tensors, legacy)), flatten({name: value.dequantize() for name, value in tensors.items()})
    assert [name for name in got | want if got.get(name) != want.get(name)] == []


def test_no_weight_of_a_quantized_module_is_left_out(save):
    layers = nn.ModuleList([nn.Embedding(7, 4), nn.LSTM(4, 3), nn.GRUCell(4, 5)])
    config = torch.ao.quantization.default_dynamic_qconfig
    plan = {nn.Embedding: torch.ao.quantization.float_qparams_weight_only_qconfig, nn.LSTM: config, nn.GRUCell: config}
    path = save(torch.ao.quantization.quantize_dynamic(layers, plan))
    shapes = [shape for _, shape, _ in decoded(path).values()]
    assert [name for name, value in layers.named_parameters() if list(value.shape) not in shapes] == []


def test_sharing_without_tensors_is_free_and_with_them_is_limited(save):
    empty, full = [], [torch.ones(1)]
    for _ in range(60):
        empty, full = [empty, empty], [full, full]
    assert list(ck_read(save({"config": empty, "w": torch.ones(1)}))) == ["w"]
    assert "limit" in refusal(save(full))


def test_large_inline_arrays_are_not_held(save):
    path = save({"log": [np.ones(60000, "u1") for _ in range(1000)], "w": torch.ones(1)})
    kilobytes = int(run(f"/usr/bin/time -f %M ck-list -q {path}").stderr)
    if not os.environ.get("CK_SANITIZE"):
        assert kilobytes < 16000
    assert "1000 NumPy array" in notes(path)


def test_deflated_flat_buffer(save):
    flat = torch.randn(1_000_000)
    tensors = {str(i): part for i, part in enumerate(flat.split(100_000))}
    tensors |= {"again": flat[5:500_000], "back": flat[:7]}
    rezip(path := save(tensors), zipfile.ZIP_DEFLATED)
    assert ck_read(path) == flatten(tensors)


def test_legacy_storages_larger_than_their_tensors(save):
    # https://github.com/tracel-ai/burn/issues/4896
    value = {str(i): torch.randn(50).to(dtype)[10:20] for i, dtype in enumerate([torch.half, torch.double] * 6)}
    assert ck_read(save(value, legacy=True)) == flatten(value)


def test_integer_storages_among_weights(save):
    # https://github.com/ggml-org/llama.cpp/issues/1048 and https://github.com/ggml-org/llama.cpp/issues/6779
    value = {"w": torch.randn(2).half(), "mask": torch.ones(1, 1, 4, 4).tril().byte(), "q": torch.arange(4).short()}
    assert ck_read(save(value)) == flatten(value)


def test_offloaded_weight(save):
    # https://github.com/longyuewangdcu/Chinese-Llama-2/issues/6
    path = save({"embed": torch.ones(2), "lm_head.weight": torch.ones(2, device="meta")})
    assert "'lm_head.weight': it is on the meta device" in refusal(path)


def test_unfinished_shard(save):
    # https://github.com/ggml-org/llama.cpp/issues/1844
    path = save({"w": torch.ones(100_000)})
    path.write_bytes(path.read_bytes()[:100_000])
    assert "truncated" in refusal(path) and "at least 300" in refusal(path)


def test_hole_in_a_download(save):
    # https://github.com/ggml-org/llama.cpp/issues/35: a torrent's missing pieces are zeros.
    path = save({"a": torch.ones(5000), "b": torch.ones(5000)})
    data = path.read_bytes()
    path.write_bytes(data[:16384] + bytes(8192) + data[24576:])
    assert "tensor 'b'" in refusal(path) and "damaged" in refusal(path)


def test_tar_layout(tmp_path):
    # https://github.com/lutzroeder/netron/issues/265
    save_tar(
        collections.OrderedDict(w=torch.randn(3, 4).T, b=torch.randn(9)[2:6], p=torch.randn(2)), tmp_path / "old.pth"
    )
    assert ck_read(tmp_path / "old.pth") == flatten(load(tmp_path / "old.pth"))


def test_built_in_script_classes(tmp_path):
    # https://github.com/lutzroeder/netron/issues/644: a class in __torch__.torch.classes has no source.
    net = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)))
    torch.jit.script(net).save(tmp_path / "q.pt")
    linear = {"0.weight": net[0].weight().dequantize(), "0.bias": net[0].bias()}
    assert decoded(tmp_path / "q.pt") == flatten(linear | net[1].state_dict(prefix="1."))


def test_zipped_checkpoint_says_what_it_holds(save, tmp_path):
    # https://github.com/lutzroeder/netron/issues/720 serves its samples so.
    with zipfile.ZipFile(tmp_path / "m.pt.zip", "w") as archive:
        archive.write(save({"w": torch.ones(2)}), "m.pt")
    assert "holds 1 file: m.pt" in refusal(tmp_path / "m.pt.zip")


def test_archive_zipped_again_by_hand(save):
    value = {"w": torch.randn(2)}
    for rename in (lambda name: name.split("/", 1)[1]), (lambda name: f"outer/{name}"):
        rezip(path := save(value), zipfile.ZIP_DEFLATED, lambda name, data, rename=rename: (rename(name), data))
        assert ck_read(path) == flatten(value)


def test_pack(save, tmp_path):
    value = every_dtype(3, 5) | views() | {"层.big": torch.randn(700, 700), "none": torch.ones(0, 2**33)}
    path, out = save(value), tmp_path / "out.pt"
    sh(f"ck-pack-pt {path} -o {out}")
    assert sh(f"ck-extract {path} | ck-pack-pt") == out.read_bytes()
    assert zipfile.ZipFile(out).testzip() is None
    for mmap in True, False:
        loaded = torch.load(out, weights_only=True, mmap=mmap)
        assert list(loaded) == list(value) and flatten(loaded) == flatten(value)
        assert all(tensor.is_contiguous() and tensor.data_ptr() % 64 == 0 for tensor in loaded.values())
    assert ck_read(out) == flatten(value)


def test_pack_more_members_than_plain_zip_counts(save):
    data = sh(f"ck-pack-pt {save([{str(i): torch.ones(1) for i in range(100)}] * 660)}")
    assert len(zipfile.ZipFile(io.BytesIO(data)).namelist()) == 66003
