"""Small inputs for llama-quantize and ck-cast. Neither checks a tensor's shape against the model's settings."""

import struct

import gguf
import numpy as np

RECIPES = (
    "f32 f16 bf16 q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q2_k_s q3_k_s q3_k_m q3_k q3_k_l q4_k_s q4_k_m q4_k q5_k_s q5_k_m q5_k "
    "q6_k iq4_nl iq4_xs mxfp4_moe q1_0 q2_0 tq1_0 tq2_0 iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq2_m iq3_xxs iq3_xs iq3_s "
    "iq3_m"
).split()
NEED_IMATRIX = "q2_k_s iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq2_m iq3_xxs iq3_xs".split()


def write_gguf(writer, tensors):
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def layer_shapes(rows, width, experts, fused, shared):
    attention = ["attn_qkv"] if fused else ["attn_q", "attn_k", "attn_v"]
    shapes = {f"{name}.weight": (rows, width) for name in [*attention, "attn_output"]}
    shapes["attn_norm.weight"] = (8,)
    if not experts:
        return shapes | {"ffn_up.weight": (rows, width), "ffn_down.weight": (rows, 256)}
    shapes |= {f"ffn_{name}_exps.weight": (experts, rows, width) for name in ("gate", "down")}
    shapes |= {"ffn_gate_inp.weight": (experts, width), "ffn_down_exps.bias": (experts, width)}
    return shapes | ({"ffn_down_shexp.weight": (rows, width)} if shared else {})


def write_model(
    path,
    layers=16,
    width=256,
    rows=2,
    experts=0,
    key_heads=2,
    tied=False,
    fused=False,
    architecture="llama",
    settings=None,
    extra=None,
):
    """Returns {name: shape}. The tensors are in the order of their names, as llama.cpp's converter leaves them."""
    shapes = {"token_embd.weight": (rows, width), "output_norm.weight": (8,), "position_embd.weight": (rows, width)}
    shapes |= {} if tied else {"output.weight": (rows, width)}
    shapes |= extra or {}
    layer = layer_shapes(rows, width, experts, fused, shared=experts > 8)
    shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}

    writer = gguf.GGUFWriter(path, architecture)
    writer.add_file_type(1)
    writer.add_block_count(layers)
    writer.add_context_length(64)
    writer.add_embedding_length(256)
    writer.add_feed_forward_length(256)
    writer.add_head_count(8)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_layer_norm_eps(1e-5)
    if experts:
        writer.add_expert_count(experts)
        writer.add_expert_used_count(2)
    for key, value in (settings or {}).items():
        add = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}[type(value)]
        add(f"{architecture}.{key}", value)
    random = np.random.default_rng(layers + width + experts)
    tensors = {}
    for name, shape in sorted(shapes.items()):
        single = len(shape) == 1 or any(part in name for part in ("_inp", "bias", "position"))
        tensors[name] = random.normal(0, 0.05, shape).astype("f4" if single else "f2")
    write_gguf(writer, tensors)
    return shapes


def importance(shapes, seed=1):
    """{name: (sums, counts)}. Some columns are zero, and calibration never reached the second expert."""
    random, entries = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        if "blk." in name and name.endswith("weight") and len(shape) > 1:
            counts = random.integers(50, 500, (shape[0] if len(shape) == 3 else 1, 1)).astype("f4")
            counts[1:2] = 0
            sums = random.lognormal(0, 2, (len(counts), shape[-1])).astype("f4") * counts
            sums[:, 32:64] *= "attn_output" not in name
            entries[name] = sums, counts
    return entries


def write_imatrix_gguf(path, entries):
    writer = gguf.GGUFWriter(path, "")
    writer.kv_data[0].clear()
    writer.add_type("imatrix")
    writer.add_array("imatrix.datasets", ["texts/calibration.txt"])
    writer.add_uint32("imatrix.chunk_count", 7)
    writer.add_uint32("imatrix.chunk_size", 64)
    pairs = ((name, zip(("in_sum2", "counts"), pair, strict=True)) for name, pair in entries.items())
    write_gguf(writer, {f"{name}.{end}": values for name, pair in pairs for end, values in pair})


def write_imatrix_dat(path, entries, trailer=True):
    data, calls = struct.pack("<i", len(entries)), 7
    for name, (sums, counts) in entries.items():
        means = np.where(counts > 0, sums / np.maximum(counts, 1), 1).astype("f4")
        data += struct.pack("<i", len(name)) + name.encode() + struct.pack("<ii", calls, means.size)
        data += (means * calls).tobytes()
    path.write_bytes(data + (struct.pack("<ii", calls, 21) + b"texts/calibration.txt" if trailer else b""))
