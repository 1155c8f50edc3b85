"""llama.cpp, given what ck-hf writes, must tokenize as the model's own tokenizer does."""

import json
import shutil
import unicodedata

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers

import tokenizer_samples as samples
from peers import model_folder
from tokenizer_folders import (
    Converted,
    add_model,
    as_transformers_tokenizer,
    encoder,
    own_encoder,
    refusal,
    with_sentencepiece,
    with_tokenizer,
    write_json,
)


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
    options = samples.GEMMA if form == "gemma" else {}
    folder, processor = with_sentencepiece(tmp_path, **options)
    tokenizer = as_transformers_tokenizer(processor, "GemmaTokenizer" if form == "gemma" else "LlamaTokenizer")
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


@pytest.mark.parametrize(("name", "is_phi3"), [("Phi-3-mini", True), ("merged", True), ("phi3-like", False)])
def test_phi3s_markers_take_their_spaces_whatever_the_name(name, is_phi3, tmp_path):
    folder, processor = with_sentencepiece(tmp_path)
    tokenizer = as_transformers_tokenizer(processor, "LlamaTokenizer")
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.pre_tokenizer = None
    backend.add_special_tokens([AddedToken(text, rstrip=is_phi3, normalized=False) for text in ("<|user|>", "<|end|>")])
    backend.add_special_tokens(["<|endoftext|>"] * is_phi3)
    backend.save(str(folder / "tokenizer.json"))
    converted = Converted(folder.rename(tmp_path / name), tmp_path)
    assert converted.differences(encoder(backend), ["<|user|>\nThe fox<|end|>\n"]) == []


def test_pieces_renamed_in_tokenizer_config(tmp_path):
    folder, processor = with_sentencepiece(tmp_path, **samples.GEMMA)
    token = processor.piece_to_id("<start_of_turn>")
    added = {token: {"content": "<|im_start|>", "special": True}}
    write_json(folder / "tokenizer_config.json", {"added_tokens_decoder": added, "bos_token": "<bos>"})
    assert Converted(folder, tmp_path).encode("<|im_start|>") == [processor.bos_id(), token]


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
