"""NumPy arrays as ck_read gives them."""

import hashlib

import ml_dtypes
import numpy as np

DTYPES = {
    **{f"{short}{bits}": np.dtype(f"{short}{bits // 8}") for short in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    "bool": np.dtype(bool),
    "c64": np.dtype("c8"),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8_e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8_e5m2": np.dtype(ml_dtypes.float8_e5m2),
}
NAMES = {dtype.name: name for name, dtype in DTYPES.items()}
RANDOM = np.random.default_rng(0)


def sample(name, *shape):
    """Random finite values, which for integers span the type."""
    dtype = DTYPES[name]
    if dtype.kind in "iu":
        return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = RANDOM.standard_normal(shape)
    if name == "c64":
        values = values + 1j * RANDOM.standard_normal(shape)
    return np.asarray(values > 0 if name == "bool" else values).astype(dtype)


def described(arrays):
    """{name: (dtype, shape, bytes)} for those of the (name, array) pairs that hold numbers."""
    tensors = {}
    for name, array in arrays:
        array = np.asarray(array)
        if array.dtype.name in NAMES:
            little = array.astype(array.dtype.newbyteorder("<")) if array.dtype.byteorder == ">" else array
            tensors[name] = (NAMES[array.dtype.name], list(array.shape), little.tobytes())
    return tensors


def assert_same(got, want):
    """Compares without having pytest print megabytes."""
    assert {name: tensor[:2] for name, tensor in got.items()} == {name: tensor[:2] for name, tensor in want.items()}
    assert [name for name in want if got[name][2] != want[name][2]] == []


def write_expected(cases):
    """Writes expected.tsv for tests/bats/formats.bash. `cases` maps ck's arguments to what the real library read."""
    with open("expected.tsv", "w") as file:
        for args, tensors in cases.items():
            listing = " ".join(
                f"{name}:{dtype}:{shape}".replace(" ", "") for name, (dtype, shape, _) in tensors.items()
            )
            digest = hashlib.sha256(b"".join(data for _, _, data in tensors.values())).hexdigest()
            print(args, listing, digest, sep="\t", file=file)
