"""The PyTorch and NumPy readers against their libraries on 1 GB, and the growth of listing time."""

from harness import PYTHON, Row, cached, time_lines

COUNT, SHAPE = 64, (2048, 2048)  # of f32: 1.07 GB


def arrays():
    import numpy as np

    chance = np.random.default_rng(0)
    return {f"layer{i}": chance.standard_normal(SHAPE, "f4") for i in range(COUNT)}


def save_torch(path, **options):
    import torch

    torch.save({name: torch.from_numpy(array) for name, array in arrays().items()}, path, **options)


def save_numpy(path, how):
    import numpy as np

    if how == "save":
        np.save(path, np.stack(list(arrays().values())))
    else:
        getattr(np, how)(path, **arrays())


def save_many(path, count):
    import torch

    torch.save({f"model.layers.{i}.weight": torch.ones(2, 2) for i in range(count)}, path)


def reader_rows():
    torch_load = "import sys, torch; torch.load(sys.argv[1])"
    npz_load = "import sys, numpy; [array.size for array in numpy.load(sys.argv[1]).values()]"
    for job, name, make, peer, code in [
        (".pt", "1g.pt", save_torch, "torch.load", torch_load),
        (
            "legacy .pt",
            "1g-legacy.pt",
            lambda path: save_torch(path, _use_new_zipfile_serialization=False),
            "torch.load",
            torch_load,
        ),
        (
            ".npy",
            "1g.npy",
            lambda path: save_numpy(path, "save"),
            "np.load",
            "import sys, numpy; numpy.load(sys.argv[1])",
        ),
        (".npz", "1g.npz", lambda path: save_numpy(path, "savez"), "np.load", npz_load),
        ("deflated .npz", "1g-deflated.npz", lambda path: save_numpy(path, "savez_compressed"), "np.load", npz_load),
    ]:
        path = cached(name, make)
        lines = f"ck-dump --raw {path} | cat >/dev/null", f"{PYTHON} -c '{code}' {path}"
        ours, theirs = time_lines(*lines, runs=1 if "deflated" in job else 3)
        yield Row(f"read {job}, 1 GB", ours, peer, theirs, at_least=1, max_megabytes=32)


def rows():
    yield from reader_rows()
    many, few = (cached(f"many-{n}.pt", lambda path, n=n: save_many(path, n)) for n in (200_000, 20_000))
    ours, theirs = time_lines(f"ck-list {many} >/dev/null", f"ck-list {few} >/dev/null", runs=7)
    yield Row("list a .pt of 200,000 tensors", ours, "ck-list of 20,000", theirs, at_most=10)
