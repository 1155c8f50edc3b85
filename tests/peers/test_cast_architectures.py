"""On every architecture that llama.cpp has, ck-cast gives every tensor name the type that llama-quantize would."""

import ctypes
import re

import gguf
import numpy as np
import pytest

from peers import PEERS, ggml, run, sh
from quantize_inputs import write_gguf

LAYERS, ROWS, COLUMNS = 8, 2, 256
POINTER, U32 = ctypes.c_void_p, ctypes.c_uint32


def table_in_source(name):
    source = (PEERS / "llama.cpp/src/llama-arch.cpp").read_text()
    return re.findall(r'\{ *LLM_\w+, *"([^"(]+)"', source.split(f"{name} = {{")[1].split("\n};")[0])


def tensor_names():
    """Every name that llama.cpp or its converter has, in llama-quantize's order."""
    stems = {
        re.sub(r"%d|\{\w+\}", "0", stem) for stem in [*table_in_source("LLM_TENSOR_NAMES"), *gguf.TENSOR_NAMES.values()]
    }
    stems |= {f"blk.{i}.{role}" for i in range(LAYERS) for role in ("attn_v", "ffn_down")}
    names = [f"{stem}.weight" for stem in stems] + ["blk.0.ssm_a", "blk.0.ffn_up_exps.bias", "v.class_embd"]
    return sorted(names, key=lambda name: (int(name.split(".")[1]) if name.startswith("blk.") else -1, name))


class Description(ctypes.Structure):
    """llama_quant_model_desc."""

    _fields_ = [("architecture", ctypes.c_char_p), ("sizes", U32 * 8)]


class Parameters(ctypes.Structure):
    """Room for llama_model_quantize_params."""

    _fields_ = [("words", ctypes.c_uint64 * 16)]


class ContextSettings(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("buffer", POINTER), ("no_alloc", ctypes.c_bool)]


def call(library, name, result, *arguments):
    function = library[name]
    function.restype = result
    return function(*arguments)


def llama_types(architecture, file_type, tensors):
    """By the functions that llama.cpp exports for its own tests of this, in src/llama-ext.h."""
    llama = ctypes.CDLL(str(PEERS / "build/bin/libllama.so"))
    parameters = call(llama, "llama_model_quantize_default_params", Parameters)
    description = Description(architecture.encode(), (COLUMNS, COLUMNS, LAYERS, 8, 2, 0, 32, 32))
    make = "_Z31llama_quant_model_from_metadataPK22llama_quant_model_desc"
    model = POINTER(call(llama, make, POINTER, ctypes.byref(description)))
    begin = "_Z16llama_quant_initPK11llama_modelPK27llama_model_quantize_params"
    state = POINTER(call(llama, begin, POINTER, model, ctypes.byref(parameters)))
    types = (ctypes.c_int * len(tensors))()
    compute = "_Z25llama_quant_compute_typesP19quantize_state_impl11llama_ftypePP11ggml_tensorP9ggml_typem"
    call(llama, compute, None, state, file_type, tensors, types, ctypes.c_size_t(len(tensors)))
    call(llama, "_Z16llama_quant_freeP19quantize_state_impl", None, state)
    llama.llama_model_free(model)
    return [ggml().ggml_type_name(number).decode().lower() for number in types]


@pytest.mark.parametrize("recipe", ["q3_k_m", "mxfp4_moe"])
def test_every_architecture(tmp_path, recipe):
    names, architectures = tensor_names(), table_in_source("LLM_ARCH_NAMES")
    architectures.remove("gptj")  # llama.cpp has its name, but no model
    assert len(names) > 500
    assert len(architectures) > 150
    context = POINTER(call(ggml(), "ggml_init", POINTER, ContextSettings(1 << 22, None, True)))
    tensors = (POINTER * len(names))()
    for i, name in enumerate(names):
        sizes = map(ctypes.c_int64, (COLUMNS, ROWS))
        tensors[i] = call(ggml(), "ggml_new_tensor_2d", POINTER, context, 0, *sizes)
        ggml().ggml_set_name(POINTER(tensors[i]), name.encode())
    writer = gguf.GGUFWriter(tmp_path / "all.gguf", "llama")
    for architecture in architectures:
        writer.add_uint32(f"{architecture}.block_count", LAYERS - (architecture == "graniteswitch"))
    write_gguf(writer, {name: np.zeros((ROWS, COLUMNS), "f4") for name in names})
    sh("ck-extract --dry-run all.gguf -o all.cks", cwd=tmp_path)

    differences = {}
    # A projector has no layers to llama-quantize, which this way of asking cannot say: test_cast_recipes.py has one.
    for architecture in (name for name in architectures if name != "clip" or recipe == "mxfp4_moe"):
        done = run(
            f"ck-meta --set general.architecture={architecture} all.cks | ck-cast {recipe} | ck-list", cwd=tmp_path
        )
        assert (done.returncode, done.stderr) == (0, b""), architecture
        got = [line.split("\t")[1] for line in done.stdout.decode().splitlines()]
        want = llama_types(architecture, gguf.LlamaFileType[f"MOSTLY_{recipe.upper()}"].value, tensors)
        if architecture == "clip":  # llama-quantize converts these, and llama.cpp then computes wrongly or aborts
            unusable = (".dw.weight", "mm.input_projection.weight")
            want = ["f32" if name.endswith(unusable) else kind for name, kind in zip(names, want, strict=True)]
        if got != want:
            differences[architecture] = [row for row in zip(names, got, want, strict=True) if row[1] != row[2]][:3]
    assert not differences
