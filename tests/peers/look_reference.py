"""What NumPy makes of the jobs of ck-list --stats, ck-diff and ck-dump, in extended precision."""

import sys
from fractions import Fraction

import numpy as np

BINS = 16


def dtype_name(array):
    return "bool" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"


def extended(array):
    """f64 is exact for the narrow types, and much quicker."""
    array = np.ravel(array)
    if array.dtype.kind == "c":
        return array.astype(np.clongdouble)
    return array.astype(np.longdouble if array.itemsize == 8 else np.float64)


def bins_for(low, high):
    """The start, width and number of the narrowest bins that are a power of two wide, by search."""
    integers, low, high = isinstance(low, int), Fraction(low), Fraction(high)
    width = Fraction(2) ** 1023
    while high // (width / 2) - low // (width / 2) < BINS and width > (1 if integers else Fraction(2) ** -1074):
        width /= 2
    kind = int if integers else float
    return kind(low // width * width), kind(width), int(high // width - low // width) + 1


def stats(array):
    values = extended(array)
    nans = np.isnan(values)
    counts = {
        "zeros": int((values == 0).sum()),
        "nans": int(nans.sum()),
        "infinities": int((np.isinf(values) & ~nans).sum()),
    }
    values = values[np.isfinite(values)]
    if array.dtype.kind == "c":
        values = np.sqrt((values.real**2 + values.imag**2).astype(np.float64))
    if not values.size:
        return (
            dict.fromkeys(["min", "max", "mean", "std"])
            | counts
            | dict.fromkeys(["bin_start", "bin_width", "histogram"])
        )
    kind = int if array.dtype.kind in "iub" else float
    low, high = kind(values.min()), kind(values.max())
    shifted = values - min(max(values.min(), 0), values.max())
    start, width, histogram = low, 0, [values.size]
    if low != high:
        start, width, bins = bins_for(low, high)
        edges = values.dtype.type(start) + np.arange(bins + 1, dtype=values.dtype) * values.dtype.type(width)
        histogram = np.histogram(values, edges)[0].tolist()
    moments = {"min": low, "max": high, "mean": float(values.mean()), "std": float(shifted.std())}
    return moments | counts | {"bin_start": start, "bin_width": width, "histogram": histogram}


def distance(first, second):
    a, b = extended(first), extended(second)
    parts = (np.real, np.imag) if "c" in a.dtype.kind + b.dtype.kind else (np.real,)
    differs = ~np.all([(part(a) == part(b)) | (np.isnan(part(a)) & np.isnan(part(b))) for part in parts], axis=0)
    finite = np.isfinite(a) & np.isfinite(b)
    a, b = a[finite], b[finite]
    errors = np.abs(a - b)
    error, norm, other_norm = (np.sqrt(np.vdot(x, x).real) for x in (errors, a, b))
    return {
        "max_error": float(errors.max(initial=0)),
        "relative_rmse": 0.0 if not error else float(error / norm) if norm else float("inf"),
        "cosine": 1.0 if not error else float(np.vdot(a, b).real / norm / other_norm) if norm and other_norm else None,
        "differing": int(differs.sum()),
        "unmatched": int((differs & ~finite).sum()),
    }


def dump(arrays, every=False):
    with np.printoptions(threshold=sys.maxsize if every else 1000):
        return "\n".join(f"{name}\t{dtype_name(a)}\t{list(a.shape)}\n{a!s}\n" for name, a in arrays.items())
