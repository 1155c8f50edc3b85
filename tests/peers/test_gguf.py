"""GGUF, against the gguf package, ggml and llama.cpp."""

import ctypes

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch

from format_files import (
    F32,
    read_gguf,
    refusal,
    write_gguf,
)
from peers import ck_read, ggml, run, sh
from torch_files import flatten, random_tensors

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
GGUF_DTYPES = ["f64", "f32", "f16", "bf16", "i8", "i16", "i32", "i64"]


@pytest.mark.parametrize("seed", range(10))
def test_round_trip(seed):
    tensors = {n: t for n, t in random_tensors(seed, GGUF_DTYPES).items() if t.ndim or t.dtype != torch.bfloat16}
    safetensors.torch.save_file(tensors, "in")  # without bf16 scalars, on which the gguf package's reader fails
    sh("ck-extract in | ck-pack-gguf > out")
    assert read_gguf("out") == ck_read("out") == flatten(tensors)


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
    sh("ck-extract whole.gguf | ck-pack-gguf --split 15K -o part.gguf")
    sh("llama-quantize part-00001-of-00003.gguf parts.q8 q8_0 && llama-quantize whole.gguf whole.q8 q8_0")
    assert read_gguf("parts.q8") == read_gguf("whole.q8")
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


def test_an_alignment_below_the_default():
    # https://github.com/ollama/ollama/pull/18130
    for length in range(0, 32, 4):
        tensors = {"a" * (length + 1): F32, "b": F32 + 1, "c": F32 + 2}
        write_gguf("x", tensors, lambda writer: writer.add_custom_alignment(16))
        assert ck_read("x") == read_gguf("x")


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
    assert "big-endian" in refusal("x")
