"""The NumPy readers and writer against numpy."""

import io
import pickle
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest

from arrays import assert_same, described
from format_files import notes, refusal
from peers import ck_read, sh
from pickled_files import arrays_in, dumps_as_python2, layers

CODES = "f8 f4 f2 b1 c8 i1 i2 i4 i8 u1 u2 u4 u8".split()
chance = np.random.default_rng(0)


def sample(dtype, *shape):
    values = np.asarray(chance.random(shape) * 100 * (chance.random(shape) > 0.3))
    return (values * (1 + 2j) if np.dtype(dtype).kind == "c" else values)[...].astype(dtype)


def numpy_read(path):
    loaded = np.load(path)
    return described([(path.stem, loaded)] if path.suffix == ".npy" else loaded.items())


def npy_bytes(header, data):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_every_type_order_and_shape(tmp_path, write):
    # Fortran order: https://github.com/rogersce/cnpy/issues/7
    # Zip64 fields in local headers: https://github.com/rogersce/cnpy/pull/103
    arrays = {
        f"{end}{code}/{order}{shape}": np.array(sample(end + code, *shape), order=order)
        for code in CODES
        for end in "<>"
        for order in "CF"
        for shape in [(), (0, 3), (5,), (2, 3, 4), (1, 7, 1)]
    }
    write(tmp_path / "a.npz", **arrays, large=sample("f4", 900, 1000), turned=sample(">f4", 900, 1000).T)
    assert ck_read(tmp_path / "a.npz") == numpy_read(tmp_path / "a.npz")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(tmp_path, version):
    with open(tmp_path / "a.b.npy", "wb") as file:
        np.lib.format.write_array(file, sample("f4", 3, 4).T, version)
    assert ck_read(tmp_path / "a.b.npy") == numpy_read(tmp_path / "a.b.npy")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        '{"shape":(2,3),"fortran_order":True,"descr":"float32"}',
        "{u'descr': u'=f', u'fortran_order': False, u'shape': ( 6 , )}",
        # Not aligned, and a comma after the last size: https://github.com/fortran-lang/stdlib/pull/581
        "{'descr': '<f4', 'fortran_order': True, 'shape': (3,2,), }  \n",
        # A long header: https://github.com/rogersce/cnpy/issues/85
        "{'descr': '<f4', 'fortran_order': False, 'shape': (6,), }" + " " * 9000 + "\n",
    ],
    ids=["python2", "terse", "spellings", "fortran", "long"],
)
def test_headers_of_other_writers(tmp_path, header):
    (tmp_path / "a.npy").write_bytes(npy_bytes(header, sample("f4", 6).tobytes()))
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
        archive.comment = b"a comment" * 100
    assert ck_read(tmp_path / "a.npy") == ck_read(tmp_path / "a.npz") == numpy_read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bf16", ml_dtypes.bfloat16), ("f8_e4m3", ml_dtypes.float8_e4m3fn), ("f8_e5m2", ml_dtypes.float8_e5m2)],
)
def test_untyped(tmp_path, name, dtype):
    array, path = sample(dtype, 3, 4), tmp_path / "a.npy"
    np.save(path, array)
    assert f"--untyped {name}" in refusal(path)
    assert ck_read(f"--untyped {name} {path}") == {"a": (name, [3, 4], array.tobytes())}
    assert np.array_equal(np.load(io.BytesIO(sh(f"ck-pack-npz --untyped {name} {path}")))["a"], array.astype("f4"))


@pytest.mark.parametrize(
    ("dumps", "protocol"), [*((pickle.dumps, n) for n in range(6)), *((dumps_as_python2, n) for n in range(3))]
)
def test_arrays_in_a_pickle(tmp_path, dumps, protocol):
    weights = layers(1_500_000)
    weights |= {"tied": weights["long"], "turned": np.asfortranarray(weights["long"].reshape(1000, -1))}
    (tmp_path / "m.pkl").write_bytes(dumps(weights, protocol))
    assert_same(ck_read(tmp_path / "m.pkl"), arrays_in(weights))


def test_what_is_not_numbers(tmp_path):
    record = np.zeros(2, [("a]'", "i4", (2,)), ("层", [("b", "S3")])])
    others = {"text": np.array(["a"]), "day": np.zeros(1, "M8[D]"), "object": np.array({}), "record": record}
    with pytest.warns(UserWarning, match="format 3.0"):
        np.savez(tmp_path / "a.npz", **others, w=np.ones(2))
    assert list(ck_read(tmp_path / "a.npz")) == ["w"]
    assert "skipped 4 " in notes(tmp_path / "a.npz")
    for dtype in np.complex128, np.longdouble:
        np.savez(tmp_path / "a.npz", odd=np.ones(2, dtype))
        assert "'odd': unsupported dtype" in refusal(f"{tmp_path}/a.npz")


def test_pack(tmp_path):
    arrays = {code: sample(code, 3, 5) for code in CODES}
    arrays |= {"/a/größe": sample("f4", 700, 700), "scalar": sample("i8"), "empty": sample("f2", 0, 2), "": np.ones(1)}
    source, out = tmp_path / "in.npz", tmp_path / "out.npz"
    np.savez_compressed(source, **arrays)
    sh(f"ck-pack-npz {source} -o {out}")
    assert sh(f"ck-extract {source} | ck-pack-npz") == out.read_bytes()
    assert zipfile.ZipFile(out).testzip() is None
    assert numpy_read(out) == numpy_read(source) == ck_read(out)
    assert list(np.load(out)) == list(arrays)
