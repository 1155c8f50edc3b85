"""HDF5 and .keras, against h5py."""

import zipfile

import h5py
import numpy as np
import pytest

from arrays import DTYPES, RANDOM, assert_same, sample
from format_files import notes, read_hdf5, refusal
from peers import ck_read, sh

NUMPY_DTYPES = [name for name in DTYPES if not name.startswith(("bf", "f8"))]


def check(path):
    got, want = ck_read(path), read_hdf5(path)
    assert want
    assert_same(got, want)
    assert list(got) == list(want)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.h5"


def settings(**calls):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for name, value in calls.items():
        getattr(properties, name)(*value)
    return properties


@pytest.mark.parametrize("libver", ["earliest", "v108", "v110", "v112", "latest"])
def test_types(path, libver):
    with h5py.File(path, "w", libver=libver, track_order=libver == "latest", userblock_size=1024) as file:
        for name in NUMPY_DTYPES:
            values = sample(name, 5, 37)
            file[f"little/{name}"] = values
            file[f"big/{name}"] = values.astype(values.dtype.newbyteorder(">"))
            file.create_dataset(f"shuffled/{name}", data=values, chunks=(3, 19), shuffle=True, fletcher32=True)
            file.create_dataset(f"unwritten/{name}", (3, 2), values.dtype, fillvalue=values[0, 0])
        file["scalar"], file["empty"], file["null"] = 1.5, np.zeros((0, 3)), h5py.Empty("f4")
        file["text"], file["records"] = "words", np.zeros(2, [("r", "i4"), ("i", "i4")])
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("f4"))
        file.create_dataset("colours", data=[2, 0], dtype=h5py.enum_dtype({"red": 0, "blue": 2}, "i2"))
        file["type"] = np.dtype(">f4")
        file.create_dataset("of_named_type", data=sample("f32", 3), dtype=file["type"])
        file.create_dataset("of_arrays", (5,), np.dtype("(2,3)f4"), chunks=(2,), shuffle=True)[:3] = sample(
            "f32", 3, 2, 3
        )
        file.create_dataset("compact", data=sample("f32", 3), dcpl=settings(set_layout=[h5py.h5d.COMPACT]))
        file.create_dataset("never_filled", (4,), "f4", chunks=(2,), fillvalue=3, fill_time="never")[:2] = 1
        for name, others in (("bf16", 0), ("bf16_among_attributes", 40)):
            file[name] = sample("bf16", 4, 3)
            file[name].attrs.update({f"note{i}": i for i in range(others)} | {"dtype": "bfloat16"})
    check(path)


@pytest.mark.parametrize(
    ("libver", "compression"), [("earliest", "lzf"), ("v110", None), ("v110", "lzf"), ("latest", "lzf")]
)
def test_chunk_indexes(path, libver, compression):
    """Enough chunks for pages in the arrays and three levels in the trees; with gaps."""
    limits = {"fixed": (90, 99), "rows": (None, 99), "columns": (90, None), "both": (None, None)}
    with h5py.File(path, "w", libver=libver) as file:
        options = {"dtype": "i2", "compression": compression, "fillvalue": -7}
        for name, limit in limits.items():
            full = file.create_dataset(name, data=sample("i16", 85, 91), chunks=(1, 1), maxshape=limit, **options)
            full.resize((84, 90))
            file.create_dataset(f"{name}_gaps", (80, 91), chunks=(1, 2), maxshape=limit, **options)[50:53, 7:60] = 5
            file.create_dataset(f"{name}_unwritten", (80, 91), chunks=(1, 2), maxshape=limit, **options)
        file.create_dataset("middle", data=sample("i16", 5, 6, 7), chunks=(2, 2, 3), maxshape=(9, None, 11), **options)
        file.create_dataset("single", data=sample("i16", 4, 5), chunks=(4, 5), **options)
        early = settings(set_alloc_time=[h5py.h5d.ALLOC_TIME_EARLY])
        file.create_dataset("early", data=sample("i16", 7, 5), chunks=(2, 2), maxshape=(9, 9), dcpl=early, **options)
    check(path)


def test_pages_of_an_extensible_array(path):
    """They start after 131,060 chunks."""
    with h5py.File(path, "w", libver="latest") as file:
        far = file.create_dataset("far", (140_000,), "i2", chunks=(1,), maxshape=(None,), compression="gzip")
        for start in range(120_000, 139_000, 1499):
            far[start : start + 3] = sample("i16", 3)
    check(path)


def test_random_grids(path):
    with h5py.File(path, "w") as file:
        for i in range(300):
            shape = RANDOM.integers(1, 9, RANDOM.integers(1, 6))
            chunks = tuple(RANDOM.choice([1, n, RANDOM.integers(1, 11)]) for n in shape)
            options = {"compression": [None, "gzip", "lzf"][i % 3], "shuffle": i % 4 == 0, "fletcher32": i % 5 == 0}
            values = sample(NUMPY_DTYPES[i % len(NUMPY_DTYPES)], *shape)
            file.create_dataset(f"t{i}", data=values, chunks=chunks, maxshape=[None] * len(shape), **options)
    check(path)


@pytest.mark.parametrize("compression", [None, "lzf"])
def test_rows_of_chunks_larger_than_a_window(path, compression):
    values = np.arange(7_000_000, dtype="i4") // 5
    with h5py.File(path, "w") as file:
        for name, chunks in {"columns": (2, 700, 33), "slabs": (1, 99, 1000), "whole": (2, 700, 5000)}.items():
            file.create_dataset(name, data=values.reshape(2, 700, 5000), chunks=chunks, compression=compression)
        file.create_dataset("gaps", (2, 700, 5000), "i4", chunks=(2, 700, 33), fillvalue=9)[:, :, 40:90] = 1
    check(path)


def test_filters_that_only_libhdf5_has(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("scaled", data=sample("f32", 700, 300), scaleoffset=3, chunks=(64, 64))
        file.create_dataset("offset", data=sample("i8", 9, 4).astype("i4"), scaleoffset=0)
        if "szip" in h5py.filters.encode:
            file.create_dataset("szip", data=sample("i8", 90, 40).astype(">i4"), compression="szip")
    check(path)


def test_links_are_treated_as_visititems_does(path, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = [1, 2]
    with h5py.File(path, "w") as file:
        file["m/weight"] = sample("f32", 3)
        file["a"], file["m/loop"] = file["m/weight"], file["/"]
        file["soft"], file["dangling"] = h5py.SoftLink("/m"), h5py.SoftLink("/nothing")
    check(path)
    assert "4 soft or repeated link(s)" in notes(path)
    with h5py.File(path, "a") as file:
        file["external"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
    assert "'external': it is a link into another file" in refusal(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_keras_archive_and_pipe(path, tmp_path, method):
    with h5py.File(path, "w") as file:
        file["layers/dense/vars/0"] = sample("f32", 600, 500)
        file.create_dataset("layers/dense/vars/1", data=sample("f32", 500), compression="gzip")
    with zipfile.ZipFile(tmp_path / "model.keras", "w", method) as archive:
        archive.writestr("config.json", "{}")
        archive.write(path, "model.weights.h5")
    want = read_hdf5(path)
    assert_same(ck_read(tmp_path / "model.keras"), want)
    assert sh(f"cat {tmp_path}/model.keras | ck-dump --raw") == b"".join(data for _, _, data in want.values())


def test_inputs_that_broke_other_readers(path):
    with h5py.File(path, "w") as file:
        # https://github.com/lutzroeder/netron/issues/517: a bool weight, which HDF5 keeps as an enumeration
        file["normalization/initialized:0"] = np.bool_(True)
        # https://github.com/tensorflow/io/issues/1765: lzf with shuffle
        file.create_dataset("lzf", data=np.arange(9000.0).reshape(90, 100), compression="lzf", shuffle=True)
        # https://github.com/CramBL/hdf5-pure/pull/231: a chunk that lzf could not shrink is stored as it is
        file.create_dataset("noise", data=sample("u8", 4000), compression="lzf")
        assert file["noise"].id.get_chunk_info(0).filter_mask
    # https://github.com/lutzroeder/netron/issues/293: the extension .hd5
    check(path.rename(path.with_suffix(".hd5")))


@pytest.mark.parametrize(
    ("values", "cause"),
    [(np.ones(2, "c16"), "complex numbers of 128 bits"), (np.ones(2, np.longdouble), "floats of 16 bytes")],
)
def test_numbers_without_a_dtype_are_refused(path, values, cause):
    with h5py.File(path, "w") as file:
        file["w"] = values
    assert f"tensor 'w': {cause}" in refusal(path)
