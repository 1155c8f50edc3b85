"""ck-check, ck-list --stats and ck-diff on 2.2 GB of bf16, against torch and cat."""

from harness import Row, cached, time_calls, time_lines
from models import llama_safetensors
from peers import sh


def tensors_of(path):
    import safetensors

    with safetensors.safe_open(path, "pt") as file:
        for name in file.offset_keys():
            yield file.get_tensor(name)


def torch_check(path):
    assert all(tensor.isfinite().all() for tensor in tensors_of(path))


def torch_stats(path):
    for tensor in tensors_of(path):
        values = tensor.float()
        low, high = values.aminmax()
        yield values.mean(), values.std(), values.count_nonzero(), values.histc(16, low.item(), high.item())
        yield values.isnan().count_nonzero(), values.isinf().count_nonzero()


def torch_diff(path, other_path):
    for first, second in zip(tensors_of(path), tensors_of(other_path), strict=True):
        a, b = first.float().flatten(), second.float().flatten()
        error, norm = a - b, a.norm()
        yield error.norm() / norm, error.abs_().max(), a.dot(b) / norm / b.norm()


def compared(job, line, paths, in_torch):
    """torch runs in this process, so its time leaves out starting Python and importing it."""
    ours, cat = time_lines(line, f"cat {' '.join(map(str, paths))} >/dev/null")
    [theirs] = time_calls(in_torch, runs=2)
    yield Row(job, ours, "torch, already imported", theirs, at_least=5)
    yield Row(job, ours, "cat", cat)


def rows():
    model = llama_safetensors()
    line = f"ck-cast q8_0 {model} | ck-cast bf16 | ck-pack-safetensors -o "
    other = cached("llama-rounded.safetensors", lambda path: sh(f"{line} {path}"))
    yield from compared("ck-check, 2.2 GB of bf16", f"ck-check {model}", [model], lambda: torch_check(model))
    yield from compared(
        "ck-list --stats, 2.2 GB of bf16", f"ck-list --stats {model}", [model], lambda: list(torch_stats(model))
    )
    yield from compared(
        "ck-diff, 2.2 GB of bf16 a side, all tensors changed",
        f"ck-diff --tolerance 1 {model} {other}",
        [model, other],
        lambda: list(torch_diff(model, other)),
    )
