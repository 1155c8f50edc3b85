"""Hugging Face folders with random weights. Their tokenizers are SentencePiece's, as llama.cpp's converter refuses a
byte-level vocabulary that it has not seen."""

import itertools
import json
import os
import string

import models
from harness import cached

# One layer with Qwen3-30B-A3B's attention and number of experts. The converter takes SentencePiece only in a Mixtral.
EXPERTS = {
    "vocab_size": 8000,
    "hidden_size": 2048,
    "num_hidden_layers": 1,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "num_local_experts": 128,
    "intermediate_size": 256,
}
GEMMA = {"vocab_size": 262144, "hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 6}


def save_tokenizer(folder, size):
    """tokenizer.model and tokenizer.json, with two merges for each piece, as Gemma 3 has."""
    from tokenizers import Tokenizer, normalizers
    from tokenizers.models import BPE
    from transformers.utils import sentencepiece_model_pb2_new as proto

    kinds = proto.ModelProto.SentencePiece
    fixed = {"<unk>": kinds.UNKNOWN, "<bos>": kinds.CONTROL, "<eos>": kinds.CONTROL}
    fixed |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    spellings = (itertools.product("▁" + string.ascii_lowercase, repeat=length) for length in range(1, 5))
    words = list(map("".join, itertools.islice(itertools.chain(*spellings), size - len(fixed))))

    model = proto.ModelProto(
        trainer_spec={"model_type": "BPE", "byte_fallback": True},
        normalizer_spec={"add_dummy_prefix": False, "remove_extra_whitespaces": False},
    )
    for i, piece in enumerate([*fixed, *words]):
        model.pieces.add(piece=piece, score=-i, type=fixed.get(piece, kinds.NORMAL))
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())

    merges = [(word[:cut], word[cut:]) for word in words for cut in (1, 2) if cut < len(word)]
    tokenizer = Tokenizer(BPE({piece: i for i, piece in enumerate([*fixed, *words])}, merges, byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<bos>", "eos_token": "<eos>"}))


def make_llama(folder):
    folder.mkdir()
    os.link(models.llama_safetensors(), folder / "model.safetensors")
    config = models.CONFIG | {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}
    (folder / "config.json").write_text(json.dumps(config))
    save_tokenizer(folder, config["vocab_size"])


def save_model(folder, model_type, settings):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.for_model(model_type, **settings)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    save_tokenizer(folder, config.vocab_size)


def llama():
    return cached("hf-llama", make_llama)


def experts():
    return cached("hf-experts", lambda folder: save_model(folder, "mixtral", EXPERTS))


def large_vocabulary():
    return cached("hf-vocabulary", lambda folder: save_model(folder, "gemma3_text", GEMMA))
