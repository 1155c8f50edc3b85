"""llama.cpp, given what ck-hf writes, must tokenize as the model's own tokenizer does."""

import ctypes
import functools
import json
import shutil
import unicodedata

import numpy as np
import pytest
import sentencepiece
from safetensors.numpy import load_file, save_file
from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers

import tokenizer_samples as samples
from peers import PEERS, model_folder, run, sh


class ModelParams(ctypes.Structure):
    _fields_ = [
        ("devices_and_overrides", ctypes.c_void_p * 2),
        ("gpu_settings", ctypes.c_int32 * 3),
        ("split_callback_and_overrides", ctypes.c_void_p * 4),
        ("vocab_only", ctypes.c_bool),
        ("other_flags", ctypes.c_bool * 7),
    ]


IGNORE_LOG = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)(lambda *_: None)


@functools.cache
def libllama():
    library = ctypes.CDLL(str(PEERS / "llama/lib/libllama.so"))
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


def without_marks(lines):
    return [line for line in lines if not any(unicodedata.category(c).startswith("M") for c in line)]


# llama.cpp's WordPiece keeps combining marks, and takes only the first letter of a Hangul syllable.
BERT_PIECES = [piece for piece in without_marks(samples.PIECES + samples.UNSEEN) if "안" not in piece]
BERT_LINES = samples.lines(300, ["[SEP]", "[MASK]"], BERT_PIECES)
LINES = samples.lines(300, [*samples.MARKERS, "<think>", "<|unflagged|>"])
GPT2, SMOLLM = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize("name", [GPT2, SMOLLM, MINILM])
def test_published_model(name, tmp_path):
    folder, lines = model_folder(name), BERT_LINES if name == MINILM else LINES
    converted, encode = Converted(folder, tmp_path), own_encoder(folder)
    assert converted.differences(encode, lines) == []
    text = "\n".join(lines)
    assert converted.encode_by_program(text) == encode(text)
    converted.path.unlink()


@pytest.mark.parametrize(
    ("name", "rows", "options"), [(GPT2, 50257, ""), (SMOLLM, 49152, "--pre smollm"), (MINILM, 30522, "")]
)
def test_published_word_lists(name, rows, options, tmp_path):
    source, folder = model_folder(name), add_model(tmp_path / "model", rows)
    for file in ("vocab.json", "merges.txt", "vocab.txt", "tokenizer_config.json", "special_tokens_map.json"):
        if (source / file).exists():
            shutil.copy(source / file, folder)
    if name == GPT2:
        write_json(folder / "tokenizer_config.json", {"tokenizer_class": "GPT2Tokenizer"})
    lines = BERT_LINES if name == MINILM else LINES
    assert Converted(folder, tmp_path, options).differences(own_encoder(source), lines) == []


def test_cased_bert_is_refused(tmp_path):
    source = model_folder("google-bert/bert-base-cased", ["tokenizer*.json", "vocab.txt"])
    folder = add_model(tmp_path / "model", 28996)
    for file in ("tokenizer_config.json", "vocab.txt", "tokenizer.json"):
        shutil.copy(source / file, folder)
        if file != "tokenizer_config.json":
            assert "the model is cased" in refusal(folder)
    (folder / "tokenizer_config.json").unlink()
    assert "the model is cased" in refusal(folder)


def test_words_added_to_wordpiece(tmp_path):
    tokenizer = Tokenizer.from_file(str(model_folder(MINILM) / "tokenizer.json"))
    tokenizer.add_tokens(["covid19", "ization", "e-mail"])
    tokenizer.add_special_tokens(["[E1]"])
    converted = Converted(with_tokenizer(tmp_path, tokenizer), tmp_path)
    assert converted.differences(encoder(tokenizer), ["COVID19 and covid19", "an e-mail [E1] ization"]) == []


@pytest.mark.parametrize("family", samples.BYTE_LEVEL)
def test_byte_level(family, tmp_path):
    tokenizer, name = samples.byte_level(family), samples.BYTE_LEVEL[family][0]
    converted = Converted(with_tokenizer(tmp_path, tokenizer), tmp_path)
    assert converted.key("tokenizer.ggml.pre") == name
    lines = LINES
    if name in ("tekken", "gpt-4o"):
        # llama.cpp's version of these rules knows case only in ASCII, and does not count marks as letters.
        pieces = [piece for piece in without_marks(samples.PIECES) if not any(c.isupper() and c > "z" for c in piece)]
        lines = samples.lines(300, samples.MARKERS, pieces + samples.UNSEEN)
    assert converted.differences(encoder(tokenizer), lines) == []
    printed = [converted.piece(tokenizer.token_to_id(text)) for text in ("<think>", "<|unflagged|>", "<|im_start|>")]
    assert printed == [b"<think>", b"", b""]


@pytest.mark.parametrize(
    ("family", "wrong"), [("qwen2", "qwen35"), ("qwen2", "dbrx"), ("llama3", "dbrx"), ("smollm", "gpt-2")]
)
def test_the_lines_expose_a_wrong_pre_tokenizer(family, wrong, tmp_path):
    tokenizer = samples.byte_level(family)
    assert Converted(with_tokenizer(tmp_path, tokenizer), tmp_path, f"--pre {wrong}").differences(
        encoder(tokenizer), LINES
    )


def test_nfc_is_not_applied(tmp_path):
    tokenizer = samples.byte_level("qwen2")
    converted, decomposed = Converted(with_tokenizer(tmp_path, tokenizer), tmp_path), "cafe\u0301"
    assert converted.differences(encoder(tokenizer), ["café", decomposed]) == [decomposed]


@pytest.mark.parametrize(
    ("class_name", "name"), [("Qwen2Tokenizer", "qwen2"), ("Qwen3_5Tokenizer", "qwen35"), ("GPT2Tokenizer", "gpt-2")]
)
def test_byte_level_as_transformers_saves_it(class_name, name, tmp_path):
    import transformers

    model = json.loads(samples.byte_level("gpt2").to_str())["model"]
    tokenizer = getattr(transformers, class_name)(vocab=model["vocab"], merges=list(map(tuple, model["merges"])))
    tokenizer.add_special_tokens({"eos_token": "<|im_end|>", "extra_special_tokens": ["<|im_start|>"]})
    tokenizer.chat_template = {"default": "{{ 'é' }}\n", "tool_use": "{{ tools }}"}
    folder = add_model(tmp_path / "model", len(tokenizer))
    tokenizer.save_pretrained(folder)
    converted = Converted(folder, tmp_path)
    assert converted.key("tokenizer.ggml.pre") == name
    assert converted.key("tokenizer.ggml.eos_token_id") == str(tokenizer.eos_token_id)
    assert converted.differences(tokenizer.encode, LINES) == []
    assert {"default": converted.template(), "tool_use": converted.template("tool_use")} == tokenizer.chat_template


def with_sentencepiece(tmp_path, spare_rows=7, **options):
    model = samples.sentencepiece_model(**options)
    processor = sentencepiece.SentencePieceProcessor(model_proto=model, add_bos=True)
    folder = add_model(tmp_path / "model", len(processor) + spare_rows)
    (folder / "tokenizer.model").write_bytes(model)
    return folder, processor


@pytest.mark.parametrize("options", [{}, samples.GEMMA], ids=["llama", "gemma"])
def test_sentencepiece_alone(options, tmp_path):
    folder, processor = with_sentencepiece(tmp_path, **options)
    if options:
        write_json(folder / "tokenizer_config.json", {"bos_token": "<bos>", "eos_token": "<eos>"})
    converted, lines = Converted(folder, tmp_path), samples.lines(300, options.get("user_defined_symbols", [])[1:3])
    assert converted.differences(processor.encode, lines) == []
    text = "\n".join(lines)
    assert converted.encode_by_program(text) == processor.encode(text)
    assert converted.stops_at(processor.eos_id())


@pytest.mark.parametrize("keep_model", [True, False], ids=["with_model", "without_model"])
@pytest.mark.parametrize("form", ["llama", "llama_legacy", "gemma"])
def test_sentencepiece_as_transformers_saves_it(form, keep_model, tmp_path):
    import transformers
    from transformers.tokenization_utils_base import generate_merges

    options = samples.GEMMA if form == "gemma" else {}
    folder, processor = with_sentencepiece(tmp_path, **options)
    vocab = {processor.id_to_piece(i): i for i in range(len(processor))}
    merges = generate_merges(vocab, {piece: processor.get_score(i) for piece, i in vocab.items()})
    kind = transformers.GemmaTokenizer if form == "gemma" else transformers.LlamaTokenizer
    tokenizer = kind(vocab=vocab, merges=merges, add_bos_token=True)
    tokenizer.add_tokens([AddedToken(piece, normalized=False) for piece in options.get("user_defined_symbols", [])])
    markers = ["<start_of_turn>", "<end_of_turn>"]
    tokenizer.add_special_tokens({"extra_special_tokens": markers})
    if form == "llama_legacy":
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        backend.pre_tokenizer = None
    tokenizer.save_pretrained(folder)
    if not keep_model:
        (folder / "tokenizer.model").unlink()
    lines = samples.lines(300, markers)
    if form == "llama":
        # Metaspace adds no space after a marker or before another space. SentencePiece and llama.cpp do.
        lines = [line for line in samples.lines(330) if not line.startswith(" ")]
    converted = Converted(folder, tmp_path)
    assert converted.differences(own_encoder(folder), lines) == []
    assert "tokenizer.model" not in converted.messages


def test_gemma_with_only_tokenizer_model(tmp_path):
    symbols = [*samples.GEMMA["user_defined_symbols"], "<s>", "</s>"]
    folder, processor = with_sentencepiece(tmp_path, **samples.GEMMA | {"user_defined_symbols": symbols})
    config = json.loads((folder / "config.json").read_text())
    config |= {"architectures": ["Gemma2ForCausalLM"], "model_type": "gemma2", "num_key_value_heads": 1}
    write_json(folder / "config.json", config | {"head_dim": 4, "query_pre_attn_scalar": 4})
    norms = {f"model.layers.0.{when}_feedforward_layernorm.weight": np.ones(4, "f4") for when in ("pre", "post")}
    save_file(load_file(folder / "model.safetensors") | norms, folder / "model.safetensors")
    assert Converted(folder, tmp_path).differences(processor.encode, samples.lines(100, ["<s>"])) == []


def test_added_tokens_that_repeat_control_pieces(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/3583
    folder, processor = with_sentencepiece(tmp_path)
    size = len(processor)
    write_json(folder / "added_tokens.json", {"<unk>": 0, "<s>": 1, "</s>": 2, "<|im_end|>": size, "<tool>": size + 1})
    converted = Converted(folder, tmp_path)
    assert converted.encode("<|im_end|><tool></s>") == [1, size, size + 1, 2]
    assert [converted.piece(token) for token in (1, size, size + 1)] == [b"", b"", b"<tool>"]


def test_pieces_renamed_in_tokenizer_config(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/5838
    folder, processor = with_sentencepiece(tmp_path, **samples.GEMMA)
    token = processor.piece_to_id("<start_of_turn>")
    added = {token: {"content": "<|im_start|>", "special": True}}
    write_json(folder / "tokenizer_config.json", {"added_tokens_decoder": added, "bos_token": "<bos>"})
    assert Converted(folder, tmp_path).encode("<|im_start|>") == [processor.bos_id(), token]


def test_tokens_added_without_rows_are_named(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/8682
    folder, processor = with_sentencepiece(tmp_path, spare_rows=0)
    write_json(folder / "added_tokens.json", {"<PRE>": len(processor), "<SUF>": len(processor) + 1})
    assert f"2 tokens: '<PRE>' ({len(processor)}), '<SUF>'" in refusal(folder)


def test_tokens_that_llama_cpp_would_take_for_duplicates(tmp_path):
    # The abort of https://github.com/ggml-org/llama.cpp/issues/5669
    tokenizer = samples.byte_level("gpt2")
    tokenizer.add_tokens(["a\0b", f"[PAD{tokenizer.get_vocab_size() + 3}]"])
    converted = Converted(with_tokenizer(tmp_path, tokenizer), tmp_path)
    assert "holds a NUL" in converted.messages
    assert converted.differences(encoder(tokenizer), LINES) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model_type": "unigram", "size": 600}, "Unigram"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_other_sentencepiece_is_refused(options, cause, tmp_path):
    assert cause in refusal(with_sentencepiece(tmp_path, **options)[0])


def test_normalizing_sentencepiece_gets_a_warning(tmp_path):
    folder, _ = with_sentencepiece(tmp_path, normalization_rule_name="nmt_nfkc")
    assert "does not normalize characters" in Converted(folder, tmp_path).messages


def test_byte_level_vocabulary_under_metaspace(tmp_path):
    tokenizer = samples.byte_level("qwen2")
    broken = Tokenizer.from_str(tokenizer.to_str())
    broken.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    folder = with_tokenizer(tmp_path, broken)
    assert "the vocabulary is byte-level" in refusal(folder)
    assert Converted(folder, tmp_path, "--pre qwen2").differences(encoder(tokenizer), LINES) == []


def test_generation_stops_where_transformers_does(tmp_path):
    tokenizer = samples.byte_level("qwen2")
    names = ["<stop0>", "<|im_end|>", "<stop1>", "<stop2>", "<stop3>"]
    tokenizer.add_special_tokens([AddedToken(name) for name in names])
    folder, ids = with_tokenizer(tmp_path, tokenizer), list(map(tokenizer.token_to_id, names))
    write_json(folder / "tokenizer_config.json", {"eos_token": names[0]})
    write_json(folder / "generation_config.json", {"eos_token_id": ids})
    converted = Converted(folder, tmp_path)
    assert list(map(converted.stops_at, ids)) == [True, True, True, True, False]
    assert f"will not stop at token {ids[-1]}" in converted.messages
    assert not converted.stops_at(11)
