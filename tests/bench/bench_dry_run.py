"""Dry runs of ck-hf on the largest mixtures of experts, as they are published, but with holes for their data."""

import base64
import json
import math
import random
import struct

from harness import OUT, PYTHON, Row, cached, time_lines, time_once

DEEPSEEK_V3 = {
    "model_type": "deepseek_v3",
    "architectures": ["DeepseekV3ForCausalLM"],
    "vocab_size": 129280,
    "num_hidden_layers": 61,
    "num_attention_heads": 128,
    "first_k_dense_replace": 3,
    "n_routed_experts": 256,
    "quantization_config": {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]},
}
KIMI_K2 = DEEPSEEK_V3 | {"model_type": "kimi_k2", "vocab_size": 163840, "num_attention_heads": 64}
KIMI_K2 |= {"first_k_dense_replace": 1, "n_routed_experts": 384, "n_group": 1, "topk_group": 1}
WIDTH = 7168
BYTES = {"F8_E4M3": 1, "BF16": 2, "F32": 4}
# What any converter in Python does first.
READ_HEADERS = """import glob, sys, safetensors
for path in glob.glob(sys.argv[1] + "/*.safetensors"):
    with safetensors.safe_open(path, "numpy") as file:
        [file.get_slice(name).get_shape() for name in file.keys()]"""


def scaled(name, rows, columns):
    yield f"{name}.weight", "F8_E4M3", [rows, columns]
    yield f"{name}.weight_scale_inv", "F32", [math.ceil(rows / 128), math.ceil(columns / 128)]


def mlp(name, width):
    yield from scaled(f"{name}.gate_proj", width, WIDTH)
    yield from scaled(f"{name}.up_proj", width, WIDTH)
    yield from scaled(f"{name}.down_proj", WIDTH, width)


def layer(config, number):
    heads, experts = config["num_attention_heads"], config["n_routed_experts"]
    norms = {"input_layernorm": WIDTH, "post_attention_layernorm": WIDTH}
    for name, size in (norms | {"self_attn.q_a_layernorm": 1536, "self_attn.kv_a_layernorm": 512}).items():
        yield f"{name}.weight", "BF16", [size]
    yield from scaled("self_attn.q_a_proj", 1536, WIDTH)
    yield from scaled("self_attn.q_b_proj", heads * 192, 1536)
    yield from scaled("self_attn.kv_a_proj_with_mqa", 576, WIDTH)
    yield from scaled("self_attn.kv_b_proj", heads * 256, 512)
    yield from scaled("self_attn.o_proj", WIDTH, heads * 128)
    if number < config["first_k_dense_replace"]:
        yield from mlp("mlp", 18432)
        return
    yield "mlp.gate.weight", "BF16", [experts, WIDTH]
    yield "mlp.gate.e_score_correction_bias", "F32", [experts]
    for name in ["shared_experts", *(f"experts.{expert}" for expert in range(experts))]:
        yield from mlp(f"mlp.{name}", 2048)


def write_hollow(path, tensors):
    """A safetensors file whose data is a hole, which takes no room on the disk."""
    header, end = {}, 0
    for name, dtype, shape in tensors:
        start, end = end, end + math.prod(shape) * BYTES[dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)
    return dict.fromkeys(header, path.name)


def invent_merges(count):
    """{token: its two halves}, of about seven letters, as in the published vocabularies."""
    choose, merges, tokens = random.Random(1).choice, {}, list("abcdefghijklmnopqrstuvwxyz")
    while len(merges) < count:
        left, right = choose(tokens), choose(tokens)
        if left + right not in merges:
            merges[left + right] = (left, right)
            tokens += [left + right] * (len(left + right) < 5)
    return merges


def write_tokenizer(folder, config):
    """Kimi publishes a tiktoken file, and DeepSeek a tokenizer.json. Both leave room for special tokens."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    merges = invent_merges(config["vocab_size"] - 1024)
    if config["model_type"] == "kimi_k2":
        tokens = [bytes([byte]) for byte in range(256)] + [token.encode() for token in merges]
        lines = (b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
        (folder / "tiktoken.model").write_bytes(b"".join(lines))
        (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "TikTokenTokenizer"}))
        return
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *merges]
    tokenizer = Tokenizer(models.BPE({token: rank for rank, token in enumerate(tokens)}, list(merges.values())))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(folder / "tokenizer.json"))


def write_published(folder, config):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder, config)
    table = [config["vocab_size"], WIDTH]
    shards = [[("model.embed_tokens.weight", "BF16", table), ("lm_head.weight", "BF16", table)]]
    shards[0].append(("model.norm.weight", "BF16", [WIDTH]))
    for number in range(config["num_hidden_layers"]):
        shards.append([(f"model.layers.{number}.{name}", *rest) for name, *rest in layer(config, number)])
    files = {}
    for number, tensors in enumerate(shards, 1):
        files |= write_hollow(folder / f"model-{number:05}-of-{len(shards):06}.safetensors", tensors)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}, indent=2, sort_keys=True))


def dry_run(title, config):
    folder = cached(f"hf-hollow-{config['model_type']}", lambda folder: write_published(folder, config))
    count = len(json.loads((folder / "model.safetensors.index.json").read_text())["weight_map"])
    (ours,) = time_lines(f"ck-hf --dry-run {folder} -o {OUT}/plan.cks", runs=3)
    theirs = time_once(f"{PYTHON} -c '{READ_HEADERS}' {folder}")
    job = f"Dry run of {title} in FP8, {count:,} tensors"
    remark = f"{'under' if ours.seconds < 2 else '**missed**'} the 2 s allowed"
    return Row(job, ours, "safetensors, only listing the shapes", theirs, max_megabytes=100, remark=remark)


def rows():
    yield dry_run("DeepSeek V3", DEEPSEEK_V3)
    yield dry_run("Kimi K2", KIMI_K2)
