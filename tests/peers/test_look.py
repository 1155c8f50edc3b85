"""ck-list --stats, ck-diff, ck-check and ck-dump, against NumPy, torch and ggml."""

import ctypes
import functools
import json

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch

import look_reference as reference
from peers import ck_read, ggml, ggml_dequantize, ggml_type, model_folder, run, sh

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = ["f2", "f4", "f8"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def ck_stats(args):
    return {t["name"]: t["stats"] for t in strict_json(sh(f"ck-list --stats --json {args}"))["tensors"]}


def ck_diff(args):
    done = run(f"ck-diff --json {args}")
    assert done.returncode in (0, 1), done.stderr
    report = strict_json(done.stdout)
    assert report["differ"] == bool(done.returncode)
    return report, {t["name"]: t for t in report["tensors"]}


def near(value, slack=0.0):
    """JSON has null for what is undefined or infinite."""
    return None if value is None or value == np.inf else pytest.approx(value, rel=1e-12, abs=slack)


def assert_stats(got, want, name):
    assert got == want | {"mean": near(want["mean"], (want["std"] or 0) * 1e-13), "std": near(want["std"])}, name


def assert_distance(got, want, name):
    for key, value in want.items():
        assert got[key] == near(value, 1e-12 if key == "cosine" else 0), (name, key)


@functools.cache
def weights(name):
    return model_folder(name) / "model.safetensors"


def test_statistics_of_real_weights_are_numpys():
    got = ck_stats(weights(RESNET))
    tensors = safetensors.torch.load_file(weights(RESNET))
    assert got.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert_stats(got[name], reference.stats(tensor.numpy()), name)


def test_statistics_of_real_bf16_weights_are_torchs():
    tensors = {name: t.bfloat16() for name, t in safetensors.torch.load_file(weights(MINILM)).items()}
    torch.save(tensors, "model.pt")
    got = ck_stats("model.pt")
    for name, tensor in tensors.items():
        values, bins = tensor.double(), len(got[name]["histogram"])
        start, width = got[name]["bin_start"], got[name]["bin_width"]
        want = {"min": values.min().item(), "max": values.max().item(), "mean": values.mean().item()}
        want |= {"std": values.std(correction=0).item(), "zeros": (values == 0).sum().item(), "nans": 0}
        want |= {"infinities": 0, "bin_start": start, "bin_width": width}
        places = (values / width).floor() - start / width if width else values - start
        want["histogram"] = places.long().flatten().bincount().tolist()
        assert_stats(got[name], want, name)
        assert bins == 1 if want["min"] == want["max"] else 8 < bins <= 16


@pytest.mark.parametrize("kind", ["q8_0", "q4_k"])
def test_what_a_quantization_cost_is_what_ggml_and_torch_find(kind):
    sh(f"ck-cast {kind} {weights(MINILM)} | ck-pack-gguf -o quantized.gguf")
    report, got = ck_diff(f"{weights(MINILM)} quantized.gguf")
    tensors, errors, norms = safetensors.torch.load_file(weights(MINILM)), [], []
    for name, (dtype, _, data) in ck_read("quantized.gguf").items():
        a = tensors[name].double().flatten()
        b = torch.from_numpy(ggml_dequantize(kind, data)).double() if dtype == kind else a
        errors.append((a - b).square().sum().item() ** 0.5)
        norms.append(a.square().sum().item() ** 0.5)
        want = {"max_error": (a - b).abs().max().item(), "relative_rmse": errors[-1] / (norms[-1] or 1)}
        cosine = (a * b).sum().item() / norms[-1] / b.square().sum().item() ** 0.5 if errors[-1] else 1
        want |= {"cosine": cosine, "differing": (a != b).sum().item()}
        assert_distance(got[name], want, name)
        assert got[name]["change"] == ("changed" if dtype == kind else "same")
    assert sum(t["change"] == "changed" for t in got.values()) >= 6
    assert report["relative_rmse"] == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(norms), rel=1e-12)


def test_differences_of_real_weights_are_numpys():
    arrays = {name: tensor.numpy() for name, tensor in safetensors.torch.load_file(weights(RESNET)).items()}
    halves = {name: array.astype("f2") if array.ndim else array for name, array in arrays.items()}
    np.savez("halves.npz", **halves)
    _, got = ck_diff(f"{weights(RESNET)} halves.npz")
    for name, array in arrays.items():
        assert_distance(got[name], reference.distance(array, halves[name]), name)


def awkward_arrays(rng):
    """Each is longer than a thread's piece, and no multiple of a vector."""
    count, arrays = 70001, {}
    noise = rng.normal(size=count)
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        arrays[f"all_{dtype}"] = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
        arrays[f"top_{dtype}"] = rng.integers(limits.max - 5, limits.max, count, dtype, endpoint=True)
        arrays[f"bottom_{dtype}"] = rng.integers(limits.min, limits.min + 40, count, dtype)
    for dtype in FLOATS:
        limits = np.finfo(dtype)
        holes = noise.copy()
        holes[rng.integers(count, size=12)] = [np.nan, np.inf, -np.inf, 0, -0.0, -limits.smallest_subnormal] * 2
        cases = {
            "offset": 1000 + noise * 4000 * float(limits.eps),
            "huge": noise * (float(limits.max) / 16),
            "subnormal": noise * 9 * float(limits.smallest_subnormal),
            "small": noise * 3 * float(limits.smallest_normal),
            "rising": np.geomspace(1e-3, 1e3, count),
            "falling": -np.geomspace(1e3, 1e-3, count),
            "outlier": np.r_[6e4, noise],
            "constant": np.full(count, -0.1),
            "step": np.repeat([3.0, -7.0], 65536),
            "zeros": np.zeros(count),
            "holes": holes,
            "nans": np.full(count, np.nan),
            "empty": np.zeros((3, 0)),
            "scalar": np.array(2.5),
        }
        arrays |= {f"{name}_{dtype}": values.astype(dtype) for name, values in cases.items()}
    arrays["complex"] = np.stack([arrays["holes_f4"], arrays["holes_f4"][::-1]], 1).view("c8")
    arrays["bool"] = noise > 1
    return arrays


def test_statistics_of_awkward_values(rng):
    arrays = awkward_arrays(rng)
    np.savez("a.npz", **arrays)
    got = ck_stats("a.npz")
    for name, array in arrays.items():
        assert_stats(got[name], reference.stats(array), name)
    assert len({sh(line) for line in ways_to_run("ck-list --stats", "a.npz")}) == 1


def ways_to_run(command, path):
    return [f"{command} {path}", f"CK_ISA=scalar {command} -j 1 {path}", f"ck-extract {path} | {command} -j 7 -"]


def test_differences_of_awkward_values(rng):
    arrays, firsts, seconds = awkward_arrays(rng), {}, {}
    for name, array in arrays.items():
        swapped = array.copy()
        swapped.flat[::50] = array.flat[::50][::-1]
        firsts |= {name: array, f"{name}.same": array}
        seconds |= {name: swapped, f"{name}.same": array}
    pairs = [("holes_f2", "holes_f4"), ("holes_f8", "holes_f4"), ("zeros_f4", "small_f4"), ("small_f8", "zeros_f2")]
    pairs += [("top_i8", "top_u8"), ("all_i1", "bool"), ("nans_f4", "holes_f4"), ("huge_f4", "small_f4")]
    firsts |= {f"{a}.{b}": arrays[a] for a, b in pairs} | {"rounded": arrays["top_i8"], "real": arrays["complex"]}
    seconds |= {f"{a}.{b}": arrays[b] for a, b in pairs}
    seconds |= {"rounded": arrays["top_i8"].astype("f8"), "real": arrays["complex"].real}
    np.savez("a.npz", **firsts)
    np.savez("b.npz", **dict(reversed(seconds.items())))
    _, got = ck_diff("a.npz b.npz")
    for name, array in firsts.items():
        assert_distance(got[name], reference.distance(array, seconds[name]), name)
    assert len({run(line).stdout for line in ways_to_run("ck-diff a.npz", "b.npz")}) == 1


def test_fp8_weights_are_measured_with_their_scales():
    torch.manual_seed(0)
    weight, scale = (torch.randn(300, 512) * 60).to(torch.float8_e4m3fn), torch.rand(300, 1) / 100
    safetensors.torch.save_file({"a.weight": weight, "a.weight_scale": scale}, "fp8.safetensors")
    scaled = weight.float() * scale
    torch.save({"a.weight": scaled.bfloat16()}, "bf16.pt")
    for source in "fp8.safetensors", "<(ck-extract fp8.safetensors)":
        assert_stats(ck_stats(source)["a.weight"], reference.stats(scaled.numpy()), source)
        want = reference.distance(scaled.bfloat16().float().numpy(), scaled.numpy())
        assert_distance(ck_diff(f"bf16.pt {source}")[1]["a.weight"], want, source)


def ck_faults(path):
    done = run(f"ck-check --json {path}")
    bad = {t["name"]: t for t in strict_json(done.stdout)["bad"]}
    assert done.returncode == bool(bad)
    return bad


def test_check_finds_what_torch_calls_not_finite(rng):
    types = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
    tensors = {str(t): torch.from_numpy(rng.integers(256, size=800008, dtype="u1")).view(t) for t in types}
    tensors["complex"] = tensors["torch.float32"].clone().view(torch.complex64)
    tensors |= {f"{name}.sound": t[t.cdouble().isfinite()] for name, t in tensors.items()}
    safetensors.torch.save_file(tensors, "a.safetensors")
    bad = ck_faults("a.safetensors")
    assert bad.keys() == {name for name in tensors if not name.endswith(".sound")}
    for name, found in bad.items():
        values = tensors[name].cdouble()
        assert found["nans"] == values.isnan().sum()
        assert (found["infinities"] or 0) == (values.isinf() & ~values.isnan()).sum()
        assert found["first"] == (~values.isfinite()).nonzero()[0]


def test_check_finds_the_blocks_that_ggml_rejects(rng, capfd):
    """ggml cannot validate q8_1, which it never stores."""
    validate = ggml().ggml_validate_row_data
    validate.restype = ctypes.c_bool
    writer, want = gguf.GGUFWriter("a.gguf", "test"), {}
    for kind, (elements, size) in gguf.GGML_QUANT_SIZES.items():
        if elements == 1 or kind.name == "Q8_1":
            continue
        name, blocks = kind.name.lower(), rng.integers(256, size=(3000, size), dtype="u1")
        writer.add_tensor(name, blocks, raw_dtype=kind)
        rejected = [i for i, block in enumerate(blocks) if not validate(ggml_type(name), block.ctypes, size)]
        if rejected:
            want[name] = (len(rejected), rejected[0] * elements)
    capfd.readouterr()
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert len(want) > 20
    assert {name: (t["bad_blocks"], t["first"]) for name, t in ck_faults("a.gguf").items()} == want


def assert_dumped(arrays, every=False):
    np.savez("a.npz", **arrays)
    got = sh(f"ck-dump {'--all' * every} a.npz").decode()
    for got_line, wanted_line in zip(got.split("\n"), reference.dump(arrays, every).split("\n"), strict=True):
        assert got_line == wanted_line


def test_dump_of_real_weights():
    assert_dumped({name: tensor.numpy() for name, tensor in safetensors.torch.load_file(weights(RESNET)).items()})


def test_dump_lays_out_any_shape(rng):
    shapes = [(), (0,), (2, 0, 3), (1000,), (1001,), (7, 150), (6, 200), (200, 6), (7, 7, 3, 7), (2,) * 11]
    shapes += [(1,) * 31 + (5,), (300, 301), *((n,) for n in range(1, 40, 3)), (2, 3, 25), (2, 1, 2, 37)]
    arrays = {}
    for shape in shapes:
        values = rng.normal(size=shape) * 50
        cases = {t: np.asarray(values).astype("i8").astype(t) for t in INTEGERS} | {"bool": values > 0}
        cases |= {t: np.asarray(values).astype(t) for t in FLOATS} | {"round": np.round(values * 4) / 4}
        cases["c8"] = np.asarray(values + 1j * np.round(values[::-1] if shape else values, 1)).astype("c8")
        arrays |= {f"{name}{len(arrays)}": np.asarray(array) for name, array in cases.items()}
    assert_dumped(arrays)
    assert_dumped({name: array for name, array in arrays.items() if 1000 < array.size < 1100}, every=True)
    assert_dumped({"spooled": np.arange(140000).reshape(700, 200)}, every=True)


def test_dump_writes_every_kind_of_float(rng):
    specials = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 1e-4, 1e-5, 0.1, 999.5, 1e3, 1e6, 1e8, 1e16, 0.999999999]
    groups = [np.arange(65536, dtype="u2").view("f2")]
    with np.errstate(all="ignore"):
        for dtype in FLOATS:
            limits = np.finfo(dtype)
            powers = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp)).astype(dtype)
            tens = (10.0 ** np.arange(-45, 40)).astype(dtype)
            pools = [rng.integers(256, size=8000, dtype="u1").view(dtype), powers, np.array(specials).astype(dtype)]
            pools += [np.nextafter(tens, tens * toward) for toward in (0, 1, 2)]
            pools += [(rng.normal(size=300) * 10.0**power).astype(dtype) for power in range(-4, 9, 2)]
            pools += [np.round(rng.normal(size=300) * 30, 2).astype(dtype)]
            for pool in pools:
                mixed = np.concatenate([pool, pools[2]])
                groups += [pool, *(np.array(x) for x in pool[:300]), *(x[None] for x in pool[:100])]
                groups += [rng.choice(source, 4) for source in (pool, mixed, pools[2]) for _ in range(30)]
            groups += [np.array([x, np.nextafter(x * 1000, np.inf)]) for x in rng.uniform(0.1, 0.9, 50).astype(dtype)]
    groups += [g.view("c8") for g in groups if g.dtype == "f4" and g.shape == (4,)]
    groups += [np.array(g[0]) for g in groups if g.dtype == "c8"]
    assert_dumped({f"a{i}": group for i, group in enumerate(groups)}, every=True)
