"""A Hugging Face folder to q4_k_m, against llama.cpp's converter and quantizer."""

import json
import os
import random
import shutil

import hf_converter
import models
from harness import OUT, PYTHON, Row, cached, time_lines, time_once
from peers import sh

# Qwen3-30B-A3B's sizes, with fewer layers.
EXPERTS = {
    "vocab_size": 32000,
    "hidden_size": 2048,
    "num_hidden_layers": 1,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "num_experts": 128,
    "moe_intermediate_size": 768,
    "norm_topk_prob": True,
}


def make_tokenizer(path):
    """SentencePiece, as the converter refuses a byte-level vocabulary that it has not seen."""
    import sentencepiece

    letters = random.Random(0)
    words = ["".join(letters.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(40000)]
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(words),
            model_writer=file,
            vocab_size=models.CONFIG["vocab_size"],
            model_type="bpe",
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            minloglevel=2,
        )


def make_llama(path):
    path.mkdir()
    os.link(models.llama_safetensors(), path / "model.safetensors")
    shutil.copy(cached("tokenizer.model", make_tokenizer), path)
    config = models.CONFIG | {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}
    (path / "config.json").write_text(json.dumps(config))


def make_experts(path):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    config = transformers.Qwen3MoeConfig(**EXPERTS)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(path)
    shutil.copy(cached("tokenizer.model", make_tokenizer), path)


def tensors(path):
    """Each tensor's name, dtype and shape, and a digest of them all."""
    return json.loads(sh(f"ck-list --json {path}"))["tensors"], sh(f"ck-dump --raw {path} | sha256sum")


def compare(job, folder, **targets):
    out, wide = OUT / "out.gguf", OUT / "wide.gguf"
    (ours,) = time_lines(f"ck-hf {folder} | ck-cast q4_k_m | ck-pack-gguf -o {out}", runs=3)
    want = tensors(out)
    convert = f"{PYTHON} {hf_converter.script()} {folder} --outtype bf16 --outfile {wide}"
    theirs = time_once(f"{convert} && llama-quantize {wide} {out} q4_k_m {len(os.sched_getaffinity(0))}")
    assert tensors(out) == want, "the tensors differ from llama.cpp's"
    peer = "convert_hf_to_gguf.py, llama-quantize"
    return Row(job, ours, peer, theirs, max_megabytes=64, remark="same tensor bytes", **targets)


def rows():
    yield compare("Hugging Face folder, 1.1 B, to q4_k_m", cached("hf-llama", make_llama), at_least=12)
    yield compare("The same with 128 experts, 0.75 B", cached("hf-experts", make_experts))
