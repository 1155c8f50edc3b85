"""Folders that are little more than a tokenizer, and that tokenizer as llama.cpp loads it from ck's GGUF."""

import ctypes
import functools
import json
import os
import subprocess
import sys

import numpy as np
import sentencepiece
from safetensors.numpy import save_file
from tokenizers import Tokenizer

import tokenizer_samples as samples
from peers import PEERS, run, sh


class ModelParams(ctypes.Structure):
    _fields_ = [
        ("devices_and_overrides", ctypes.c_void_p * 2),
        ("gpu_and_load_settings", ctypes.c_int32 * 5),
        ("split_callback_and_overrides", ctypes.c_void_p * 4),
        ("vocab_only", ctypes.c_bool),
        ("other_flags", ctypes.c_bool * 7),
    ]


IGNORE_LOG = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)(lambda *_: None)


@functools.cache
def libllama():
    library = ctypes.CDLL(str(PEERS / "build/bin/libllama.so"))
    library.llama_log_set(IGNORE_LOG, None)
    library.llama_model_default_params.restype = ModelParams
    library.llama_model_load_from_file.restype = library.llama_model_get_vocab.restype = ctypes.c_void_p
    library.llama_model_chat_template.restype = ctypes.c_char_p
    library.llama_vocab_is_eog.restype = ctypes.c_bool
    return library


class Converted:
    """A folder's tokenizer, as llama.cpp loads it from ck's GGUF."""

    def __init__(self, folder, scratch, options=""):
        self.path = scratch / "converted.gguf"
        done = run(f"ck-hf {options} '{folder}' | ck-pack-gguf -o '{self.path}'")
        self.messages = done.stderr.decode()
        assert done.returncode == 0, self.messages
        params = libllama().llama_model_default_params()
        params.vocab_only = True
        self.model = ctypes.c_void_p(libllama().llama_model_load_from_file(bytes(self.path), params))
        assert self.model, "llama.cpp does not load it"
        self.vocab = ctypes.c_void_p(libllama().llama_model_get_vocab(self.model))

    def encode(self, text):
        data = text.encode()
        ids = (ctypes.c_int32 * (3 * len(data) + 8))()
        return ids[: libllama().llama_tokenize(self.vocab, data, len(data), ids, len(ids), True, True)]

    def encode_by_program(self, text):
        return json.loads(
            sh(f"llama-tokenize -m '{self.path}' --stdin --ids --no-escape --log-disable", input=text.encode())
        )

    def piece(self, token):
        """What generation prints for a token."""
        out = ctypes.create_string_buffer(256)
        size = libllama().llama_token_to_piece(self.vocab, token, out, len(out), 0, False)
        return out.raw[:size]

    def key(self, name):
        out = ctypes.create_string_buffer(256)
        libllama().llama_model_meta_val_str(self.model, name.encode(), out, ctypes.c_size_t(len(out)))
        return out.value.decode()

    def stops_at(self, token):
        return libllama().llama_vocab_is_eog(self.vocab, token)

    def template(self, name=None):
        return libllama().llama_model_chat_template(self.model, name and name.encode()).decode()

    def differences(self, encode, lines):
        return [line for line in lines if self.encode(line) != encode(line)]


def write_json(path, value):
    path.write_text(json.dumps(value))


def save_in_format_2(pairs):
    """From each first path to the second, by tokenizers 1, which transformers cannot yet share a process with."""
    code = "import sys, tokenizers\nfor a, b in zip(sys.argv[1::2], sys.argv[2::2]):"
    code += " tokenizers.Tokenizer.from_file(a).save(b)"
    paths = [path for pair in pairs for path in pair]
    subprocess.run(
        [sys.executable, "-c", code, *paths], env=os.environ | {"PYTHONPATH": str(PEERS / "tokenizers")}, check=True
    )
    for _, path in pairs:
        saved = json.loads(path.read_text())
        assert saved["version"] == "2.0"
        path.write_text(json.dumps(saved, ensure_ascii=False, separators=(",", ":")))


def add_model(folder, rows):
    """The least that is a Llama."""
    folder.mkdir(exist_ok=True)
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": rows, "hidden_size": 4}
    config |= {"intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "tie_word_embeddings": True}
    write_json(folder / "config.json", config)
    shapes = {"embed_tokens": (rows, 4), "norm": 4}
    shapes |= {f"layers.0.{name}_layernorm": 4 for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (4, 4) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (4, 4) for name in ("gate", "up", "down")}
    weights = {f"model.{name}.weight": np.ones(shape, "f4") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    return folder


def with_tokenizer(tmp_path, tokenizer, spare_rows=7):
    folder = add_model(tmp_path / "model", tokenizer.get_vocab_size() + spare_rows)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def encoder(tokenizer):
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return lambda text: tokenizer.encode(text).ids


def own_encoder(folder):
    return encoder(Tokenizer.from_file(str(folder / "tokenizer.json")))


def refusal(folder):
    done = run(f"ck-hf '{folder}'")
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1, done.stderr
    return done.stderr.decode()


def with_sentencepiece(tmp_path, spare_rows=7, **options):
    model = samples.sentencepiece_model(**options)
    processor = sentencepiece.SentencePieceProcessor(model_proto=model, add_bos=True)
    folder = add_model(tmp_path / "model", len(processor) + spare_rows)
    (folder / "tokenizer.model").write_bytes(model)
    return folder, processor


def as_transformers_tokenizer(processor, class_name):
    import transformers
    from transformers.tokenization_utils_base import generate_merges

    vocab = {processor.id_to_piece(i): i for i in range(len(processor))}
    merges = generate_merges(vocab, {piece: processor.get_score(i) for piece, i in vocab.items()})
    return getattr(transformers, class_name)(vocab=vocab, merges=merges, add_bos_token=True)
