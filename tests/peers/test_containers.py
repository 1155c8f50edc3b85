"""safetensors, GGUF and fdl against their own libraries, and inputs that broke other readers."""

import ctypes
import json
import os
import random
import struct

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch

from peers import ck_read, ggml, model_folder, run, sh

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8_e4m3": torch.float8_e4m3fn,
    "f8_e5m2": torch.float8_e5m2,
    "bool": torch.bool,
    "c64": torch.complex64,
} | {f"{kind[0]}{bits}": getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
GGUF_DTYPES = ["f64", "f32", "f16", "bf16", "i8", "i16", "i32", "i64"]
F32 = np.arange(4, dtype="f4")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def described(tensors):
    """What ck_read gives for torch's tensors."""
    names = {dtype: name for name, dtype in DTYPES.items()}
    return {
        name: (names[t.dtype], list(t.shape), t.reshape(-1).view(torch.uint8).numpy().tobytes() if t.numel() else b"")
        for name, t in tensors.items()
    }


def random_tensors(seed, dtypes):
    choose = random.Random(seed)
    torch.manual_seed(seed)
    return {
        f"{choose.choice('ab/é ')}{i}": (
            torch.rand([choose.choice([0, 1, 1, 2, 3, 3, 5, 8, 33]) for _ in range(choose.randrange(4))]) * 100
        ).to(DTYPES[choose.choice(dtypes)])
        for i in range(choose.randrange(1, 40))
    }


def read_gguf(path):
    return {
        t.name: (t.tensor_type.name.lower(), t.shape[::-1].tolist(), t.data.tobytes())
        for t in gguf.GGUFReader(path).tensors
    }


def read_fdl(path):
    """Yields each name and array, by fastnn's layout."""
    data, at = np.memmap(path, mode="r"), 12
    magic, version, count = struct.unpack_from("<3I", data)
    assert (magic, version) == (0x46444C00, 1)
    for _ in range(count):
        (size,) = struct.unpack_from("<I", data, at)
        name, rank = struct.unpack_from(f"<{size}sI", data, at + 4)
        shape = struct.unpack_from(f"<{rank}I", data, at + 8 + size)
        array = np.ndarray(shape, "f4", data, at + 8 + size + 4 * rank)
        at += 8 + size + 4 * rank + array.nbytes
        yield name.decode(), array
    assert at == len(data)


def write_gguf(path, tensors, configure=lambda writer: None, architecture="demo", **options):
    writer = gguf.GGUFWriter(path, architecture, **options)
    configure(writer)
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_safetensors(path, header, data=b""):
    text = header.encode() if isinstance(header, str) else json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + data)


def entry(shape, start, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def refusal(line):
    done = run(line)
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1, done
    return done.stderr.decode()


@pytest.mark.parametrize("seed", range(15))
def test_safetensors_round_trip_is_equal_and_aligned(seed):
    tensors = random_tensors(seed, list(DTYPES))
    safetensors.torch.save_file(tensors, "sorted")
    assert ck_read("sorted") == described(tensors)
    for i, (name, tensor) in enumerate(tensors.items()):  # a file each, to keep the widths out of order
        safetensors.torch.save_file({name: tensor}, f"in{i:02}")
    sh("ck-extract in* | ck-pack-safetensors -o one && ck-pack-safetensors --split 300 in* -o shards")
    for paths in ["one"], [f"shards/{name}" for name in os.listdir("shards") if not name.endswith(".json")]:
        loaded = {}
        for path in paths:
            loaded |= safetensors.torch.load_file(path)
            with open(path, "rb") as file:
                (size,) = struct.unpack("<Q", file.read(8))
                header = json.loads(file.read(size))
            assert header.pop("__metadata__") == {"format": "pt"}
            assert all((size + e["data_offsets"][0]) % tensors[n].itemsize == 0 for n, e in header.items())
        assert described(loaded) == described(tensors)
    assert ck_read("shards") == described(tensors)


@pytest.mark.parametrize("seed", range(10))
def test_gguf_and_fdl_round_trips(seed):
    tensors = {n: t for n, t in random_tensors(seed, GGUF_DTYPES).items() if t.ndim or t.dtype != torch.bfloat16}
    safetensors.torch.save_file(tensors, "in")  # without bf16 scalars, on which the gguf package's reader fails
    sh("ck-extract in | ck-pack-gguf > out")
    assert read_gguf("out") == ck_read("out") == described(tensors)

    tensors = random_tensors(seed, ["f32", "f16", "bf16", "i16", "u8"])
    safetensors.torch.save_file(tensors, "in")
    sh("ck-extract in | ck-pack-fdl > out")
    loaded = {name: torch.tensor(array) for name, array in read_fdl("out")}
    assert list(loaded) == sorted(tensors)
    assert described(loaded) == ck_read("out") == described({name: t.float() for name, t in tensors.items()})


def test_ck_and_safetensors_agree_on_edited_headers():
    header = json.dumps({"__metadata__": {"k": "v"}, "a": entry([2, 1], 0, 8), "b": entry([], 8, 12)})
    choose, verdicts = random.Random(0), set()
    for _ in range(200):
        at = choose.randrange(len(header))
        edited = header[:at] + choose.choice(["", *' \n,:"{}[]-.019e\\']) + header[at + choose.randrange(2) :]
        write_safetensors("x", edited, bytes(12))
        try:
            safetensors.safe_open("x", "np")
            valid = True
        except safetensors.SafetensorError:
            valid = False
        assert run("ck-list x").returncode == (0 if valid else 1), edited
        verdicts.add(valid)
    assert verdicts == {True, False}


def tiny_llama(path):
    def configure(writer):
        writer.add_context_length(32)
        writer.add_embedding_length(32)
        writer.add_feed_forward_length(32)
        writer.add_block_count(1)
        writer.add_head_count(1)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_vocab_size(32)
        writer.add_tokenizer_model("none")

    parts = "attn_norm attn_q attn_k attn_v attn_output ffn_norm ffn_gate ffn_up ffn_down".split()
    names = ["token_embd", *(f"blk.0.{part}" for part in parts), "output_norm", "output"]
    normal = np.random.default_rng(0).standard_normal
    tensors = {f"{name}.weight": normal(32 if "norm" in name else (32, 32), "f4") for name in names}
    write_gguf(path, tensors, configure, "llama")


def test_the_bytes_are_those_of_llama_cpp():
    tiny_llama("f32.gguf")
    sh("llama-quantize f32.gguf q8.gguf q8_0 && ck-extract q8.gguf | ck-pack-gguf | cmp - q8.gguf")


def test_llama_cpp_loads_a_split():
    tiny_llama("whole.gguf")
    sh("ck-extract whole.gguf | ck-pack-gguf --split 13K -o part.gguf")
    sh("llama-bench -m part-00001-of-00003.gguf -p 4 -n 0 -r 1 -t 1")
    sh("llama-gguf-split --merge part-00001-of-00003.gguf merged.gguf")
    assert read_gguf("merged.gguf") == read_gguf("whole.gguf")


def test_ggml_loads_a_scalar_and_another_alignment():
    class Parameters(ctypes.Structure):
        _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))

    def align(writer):
        writer.data_alignment = 128
        writer.add_int64("general.alignment", 128)  # ggml takes only a u32

    write_gguf("in", {"a": np.array(2, "f4"), "b": F32}, align)
    sh("ck-pack-gguf in -o out")
    ggml().gguf_init_from_file.restype = ctypes.c_void_p
    file = ctypes.c_void_p(ggml().gguf_init_from_file(b"out", Parameters(True, None)))
    assert file
    assert ggml().gguf_get_tensor_size(file, ctypes.c_int64(0)) == 4
    assert ggml().gguf_get_tensor_offset(file, ctypes.c_int64(1)) == 128


def test_transformers_loads_a_resharded_gpt2():
    from transformers import AutoModelForCausalLM

    original = model_folder("openai-community/gpt2")
    sh(f"ck-extract {original} | ck-pack-safetensors --split 200M -o m && cp {original}/config.json m")
    sizes = [os.path.getsize(f"m/{name}") for name in os.listdir("m") if name.endswith(".safetensors")]
    assert len(sizes) > 2 and max(sizes) < 200.1e6
    want, got = (AutoModelForCausalLM.from_pretrained(path).state_dict() for path in (original, "m"))
    assert want.keys() == got.keys() and all(torch.equal(want[name], got[name]) for name in want)
    sh("rm -r m")


@pytest.mark.skipif(os.environ.get("CK_LARGE_TESTS") != "1", reason="writes 4.3 GB; set CK_LARGE_TESTS=1")
@pytest.mark.parametrize("kind", ["safetensors", "gguf", "fdl"])
def test_a_file_over_4_gib(kind):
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


def test_data_that_is_not_aligned():
    # https://github.com/ggml-org/llama.cpp/pull/18291 and https://github.com/safetensors/safetensors/issues/231
    for spaces in range(8):
        write_safetensors("x", json.dumps({"w": entry([4], 0, 16)}) + " " * spaces, F32.tobytes())
        assert ck_read("x") == described(safetensors.torch.load_file("x")) == {"w": ("f32", [4], F32.tobytes())}


def test_metadata_without_tensors():
    # https://github.com/safetensors/safetensors/issues/466
    safetensors.torch.save_file({}, "in", {"key": "value"})
    sh("ck-pack-safetensors in -o out")
    assert safetensors.safe_open("out", "pt").metadata() == {"key": "value", "format": "pt"}


def test_empty_and_numeric_metadata():
    # https://github.com/foundation-model-stack/fastsafetensors/pull/89
    write_safetensors("x", {"__metadata__": {}, "w": entry([4], 0, 16)}, F32.tobytes())
    assert list(ck_read("x")) == ["w"]
    # https://github.com/safetensors/safetensors/issues/278: the library's message did not say what was wrong
    write_safetensors("x", {"__metadata__": {"unquoted_int": 0}, "w": entry([4], 0, 16)}, F32.tobytes())
    assert "'unquoted_int': safetensors allows only strings" in refusal("ck-list x")


def test_a_shape_larger_than_its_offsets():
    # https://github.com/ml-explore/mlx/issues/3363
    write_safetensors("x", {"t": entry([1000, 1000], 0, 4)}, bytes(4))
    assert "needs 4000000 bytes, but its offsets span 4" in refusal("ck-dump --raw x")


def test_mistrals_two_copies_in_one_folder():
    # https://github.com/ggml-org/llama.cpp/pull/7687 and https://github.com/ggml-org/llama.cpp/issues/8807
    safetensors.torch.save_file({"theirs": torch.ones(1)}, "consolidated-00001-of-00001.safetensors")
    safetensors.torch.save_file({"hf": torch.ones(1)}, "model-00001-of-00001.safetensors")
    assert list(ck_read(".")) == ["hf"]
    os.remove("model-00001-of-00001.safetensors")
    with open("model.safetensors.index.json", "w") as index:
        json.dump({"weight_map": {"hf": "model-00001-of-00001.safetensors"}}, index)
    assert list(ck_read(".")) == ["theirs"]


def test_a_shard_with_an_unusual_name():
    # https://github.com/ggml-org/llama.cpp/issues/16361
    files = {"w": "model-00001-of-00001.safetensors", "extra": "mtp.safetensors"}
    for name, file in files.items():
        safetensors.torch.save_file({name: torch.ones(1)}, file)
    with open("model.safetensors.index.json", "w") as index:
        json.dump({"weight_map": files}, index)
    assert list(ck_read(".")) == ["w", "extra"]
    assert run("ck-list .").stderr == b""


def test_an_alignment_below_the_default():
    # https://github.com/ollama/ollama/pull/18130
    for length in range(0, 32, 4):
        tensors = {"a" * (length + 1): F32, "b": F32 + 1, "c": F32 + 2}
        write_gguf("x", tensors, lambda writer: writer.add_custom_alignment(16))
        assert ck_read("x") == read_gguf("x")


def test_the_last_padding_may_be_present_or_not():
    # https://github.com/ollama/ollama/issues/8456
    write_gguf("padded", {"w": F32})
    sh("head -c -16 padded >bare")
    for path in "padded", "bare":
        assert ck_read(path) == read_gguf("padded") and run(f"ck-list {path}").stderr == b""


def test_dimensions_of_zero():
    # https://github.com/Mesh-LLM/mesh-llm/pull/1807 and https://github.com/ggml-org/llama.cpp/pull/26946
    write_gguf("x", {"w": F32, "rowless": np.zeros((0, 4), "f4"), "__index_timestep_zero__": np.zeros(0, "f4")})
    assert ck_read("x") == read_gguf("x")
    assert b"'rowless' has an outer dimension of 0" in run("ck-pack-gguf x -o y").stderr


def test_a_first_part_without_tensors():
    # https://github.com/ggml-org/llama.cpp/pull/7072
    write_gguf("whole.gguf", {"a": F32, "b": F32 + 1})
    sh("llama-gguf-split --no-tensor-first-split --split-max-tensors 1 whole.gguf part")
    sh("ck-pack-gguf part-00001-of-00003.gguf | cmp - whole.gguf")


def test_big_endian_gguf_is_refused_by_name():
    write_gguf("x", {"w": F32.copy()}, endianess=gguf.GGUFEndian.BIG)
    assert "big-endian" in refusal("ck-list x")
