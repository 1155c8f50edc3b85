"""Unpacking GPTQ, AWQ and NF4 to bf16, against copying the result. The codes are random, which decode no faster."""

import json

import numpy as np
import safetensors.numpy

from harness import DATA, OUT, Row, cached, time_lines
from models import CONFIG
from peers import sh

GROUP, BLOCK, NESTED_BLOCK = 128, 64, 256
rng = np.random.default_rng(0)


def words(*shape):
    return rng.integers(-(2**31), 2**31, shape, "i4")


def scales_and_zeros(outputs, inputs):
    scales = rng.uniform(0.001, 0.01, (inputs // GROUP, outputs)).astype("f2")
    return {"scales": scales, "qzeros": words(inputs // GROUP, outputs // 8)}


def gptq(outputs, inputs, shuffled=False):
    order = np.arange(inputs, dtype="i4") // GROUP
    layer = {"qweight": words(inputs // 8, outputs), "g_idx": rng.permutation(order) if shuffled else order}
    return layer | scales_and_zeros(outputs, inputs)


def awq(outputs, inputs):
    return {"qweight": words(inputs, outputs // 8)} | scales_and_zeros(outputs, inputs)


def nf4(outputs, inputs):
    blocks = outputs * inputs // BLOCK
    state = {"blocksize": BLOCK, "shape": [outputs, inputs], "nested_blocksize": NESTED_BLOCK, "nested_offset": 0.05}
    return {
        "weight": words(outputs * inputs // 8).view("u1").reshape(-1, 1),
        "weight.absmax": words(blocks // 4).view("u1"),
        "weight.quant_map": np.linspace(-1, 1, 16, dtype="f4"),
        "weight.nested_absmax": rng.uniform(0.01, 0.02, blocks // NESTED_BLOCK).astype("f4"),
        "weight.nested_quant_map": np.linspace(-1, 1, 256, dtype="f4"),
        "weight.quant_state.bitsandbytes__nf4": np.frombuffer(json.dumps(state).encode(), "u1"),
    }


SCHEMES = {
    "GPTQ": (gptq, {"quant_method": "gptq", "bits": 4, "group_size": GROUP}),
    "GPTQ act-order": (lambda *shape: gptq(*shape, True), {"quant_method": "gptq", "bits": 4, "group_size": GROUP}),
    "AWQ": (awq, {"quant_method": "awq", "bits": 4, "group_size": GROUP}),
    "NF4": (nf4, {"quant_method": "bitsandbytes"}),
}


def write_model(path, scheme, layers=CONFIG["num_hidden_layers"]):
    pack, settings = SCHEMES[scheme]
    hidden, inner = CONFIG["hidden_size"], CONFIG["intermediate_size"]
    narrow = hidden // CONFIG["num_attention_heads"] * CONFIG["num_key_value_heads"]
    shapes = {"self_attn.q": (hidden, hidden), "self_attn.k": (narrow, hidden), "self_attn.v": (narrow, hidden)}
    shapes |= {"self_attn.o": (hidden, hidden), "mlp.gate": (inner, hidden), "mlp.up": (inner, hidden)}
    shapes |= {"mlp.down": (hidden, inner)}
    layer = {f"{name}_proj.{key}": part for name, shape in shapes.items() for key, part in pack(*shape).items()}
    tensors = {f"model.layers.{i}.{name}": part for i in range(layers) for name, part in layer.items()}
    table = np.resize(rng.normal(0, 0.02, 1 << 20).astype("f2"), (CONFIG["vocab_size"], hidden))
    path.mkdir()
    safetensors.numpy.save_file(
        tensors | {"model.embed_tokens.weight": table, "lm_head.weight": table}, path / "model.safetensors"
    )
    (path / "config.json").write_text(json.dumps({"quantization_config": settings}))


def rows():
    copied = DATA / "unpacked.cks"
    try:
        for scheme in SCHEMES:
            model = cached(f"llama-{scheme.replace(' ', '-')}", lambda path, scheme=scheme: write_model(path, scheme))
            sh(f"test -e {copied} || ck-cast bf16 {model} -o {copied}")  # all give the same size
            ours, copy = time_lines(f"ck-cast bf16 {model} -o {OUT}/out", f"cp {copied} {OUT}/out", runs=3)
            yield Row(f"ck-cast bf16, 1.1 B in {scheme}", ours, "cp of the output", copy, at_most=1.5, max_megabytes=32)
    finally:
        copied.unlink(missing_ok=True)
