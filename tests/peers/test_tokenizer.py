"""llama.cpp, given what ck-hf writes, must tokenize as the model's own tokenizer does."""

import json
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers

import tokenizer_samples as samples
from peers import PEERS, model_folder, run
from tokenizer_folders import (
    Converted,
    add_model,
    as_transformers_tokenizer,
    encoder,
    own_encoder,
    refusal,
    save_in_format_2,
    with_sentencepiece,
    with_tokenizer,
    write_json,
)

# llama.cpp's WordPiece takes only the first letter of a Hangul syllable, and strips marks that BERT keeps.
BERT_PIECES = [
    piece
    for piece in samples.PIECES + samples.UNSEEN
    if "안" not in piece and not any(unicodedata.category(c) == "Mc" for c in piece)
]
BERT_LINES = samples.lines(300, ["[SEP]", "[MASK]"], BERT_PIECES)
LINES = samples.lines(300, [*samples.MARKERS, "<think>", "<|unflagged|>"])
# llama.cpp's rules that split words by case know it only in ASCII.
ASCII_CASED = [piece for piece in samples.PIECES if not any(c.isupper() and c > "z" for c in piece)] + samples.UNSEEN
ASCII_CASED_LINES = samples.lines(300, [], ASCII_CASED)
GPT2, SMOLLM = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def has_marks(text):
    return any(unicodedata.category(c).startswith("M") for c in text)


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


def copied(name, files, tmp_path):
    """A folder with those of a published model's files that exist, and the model's tokenizer."""
    source = model_folder(name, ["*.json", "*.txt", "*.model"])
    config = json.loads((source / "config.json").read_text())
    folder = add_model(tmp_path / "model", config["vocab_size"])
    for file in files:
        if (source / file).exists():
            shutil.copy(source / file, folder)
    return folder, own_encoder(source)


@pytest.mark.parametrize("alone", [False, True], ids=["tokenizer.json", "older_files"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("google-bert/bert-base-cased", {"do_lower_case": False}),
        ("FacebookAI/roberta-base", {"tokenizer_class": "RobertaTokenizer"}),
        ("FacebookAI/xlm-roberta-base", {"tokenizer_class": "XLMRobertaTokenizer"}),
        ("google-t5/t5-small", {"tokenizer_class": "T5Tokenizer"}),
    ],
)
def test_published_encoder(name, settings, alone, tmp_path):
    older = ["vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model"]
    folder, encode = copied(name, older if alone else ["tokenizer.json"], tmp_path)
    if alone:
        write_json(folder / "tokenizer_config.json", settings)
    markers = ["<extra_id_0>", "<extra_id_99>"] if "t5" in name else ["[SEP]"] if "cased" in name else ["</s>"]
    lines = samples.lines(
        300, markers + ["<mask>"] * ("xlm" in name), samples.PIECES + samples.UNSEEN + ["ﬁ Ａ ① e\u0301"]
    )
    assert Converted(folder, tmp_path).differences(encode, lines) == []


def test_flan_t5_but_for_a_last_space(tmp_path):
    folder, encode = copied("google/flan-t5-small", ["tokenizer.json"], tmp_path)
    converted = Converted(folder, tmp_path)
    assert converted.differences(encode, [line.rstrip() for line in samples.lines(300)] + ["a "]) == ["a "]


@pytest.mark.parametrize("file", ["tekken_240911.json", "mistral_instruct_tokenizer_241114.model.v7"])
def test_mistrals_own_files(file, tmp_path):
    import mistral_common
    from mistral_common.tokens.tokenizers.sentencepiece import SentencePieceTokenizer
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path, is_tekken = Path(mistral_common.__file__).parent / "data" / file, file.startswith("tekken")
    tokenizer = Tekkenizer.from_file(path) if is_tekken else SentencePieceTokenizer(path)
    folder = add_model(tmp_path / "model", tokenizer.n_words)
    shutil.copy(path, folder / ("tekken.json" if is_tekken else "tokenizer.model.v7"))
    converted = Converted(folder, tmp_path)
    assert converted.differences(lambda text: tokenizer.encode(text, True, False), ASCII_CASED_LINES) == []
    assert converted.encode("[INST]") == [tokenizer.bos_id, tokenizer.get_special_token("[INST]")]
    assert converted.stops_at(tokenizer.eos_id)


@pytest.mark.parametrize(
    ("file", "class_name", "regex"),
    [("qwen.tiktoken", "QWenTokenizer", samples.QWEN2), ("tiktoken.model", "TikTokenTokenizer", samples.KIMI)],
    ids=["qwen", "kimi"],
)
def test_tiktoken(file, class_name, regex, tmp_path):
    import tiktoken

    ranks = samples.ranks(regex)
    tokenizer = tiktoken.Encoding("sample", pat_str=regex, mergeable_ranks=ranks, special_tokens={})
    folder = add_model(tmp_path / "model", len(ranks) + 256)
    (folder / file).write_bytes(samples.tiktoken_file(ranks))
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": class_name})
    # llama.cpp's rule for Kimi does not count marks as letters.
    lines = [line for line in samples.lines(300) if class_name == "QWenTokenizer" or not has_marks(line)]
    assert Converted(folder, tmp_path).differences(tokenizer.encode, lines) == []


def test_every_name_in_llama_cpp_is_known(tmp_path):
    names = set(re.findall(r'tokenizer_pre == "([^"]+)"', (PEERS / "llama.cpp/src/llama-vocab.cpp").read_text()))
    folder = with_tokenizer(tmp_path, samples.byte_level("gpt2"))
    unknown = {name for name in names if b"does not know" in run(f"ck-hf --dry-run --pre {name} '{folder}'").stderr}
    assert len(names) > 90 and unknown == {"whitespace"}


def test_format_2_gives_the_same_stream(tmp_path):
    folder = add_model(tmp_path / "model", 1600)
    families = [family for family in samples.BYTE_LEVEL if "falcon" not in family]  # which tokenizers 1 refuses
    pairs = [(tmp_path / f"{family}.1", tmp_path / f"{family}.2") for family in families]
    for path, _ in pairs:
        samples.byte_level(path.stem).save(str(path))
    save_in_format_2(pairs)
    for pair in pairs:
        streams = [run(f"cp '{path}' '{folder}/tokenizer.json' && ck-hf '{folder}'") for path in pair]
        assert streams[0].returncode == 0 and streams[0].stdout == streams[1].stdout, (pair, streams[1].stderr)


@pytest.mark.parametrize("rule", ["gemma4", "mmbert"])
def test_bpe_with_marked_spaces(rule, tmp_path):
    folder, processor = with_sentencepiece(tmp_path, **samples.GEMMA)
    tokenizer = as_transformers_tokenizer(processor, "GemmaTokenizer").backend_tokenizer
    tokenizer.add_tokens([AddedToken(piece, normalized=False) for piece in samples.GEMMA["user_defined_symbols"][1:5]])
    if rule == "mmbert":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.save(str(folder / "tokenizer.json"))
    converted = Converted(folder, tmp_path, "--pre gemma4" * (rule == "gemma4"))
    assert converted.key("tokenizer.ggml.pre") == rule
    assert converted.differences(encoder(tokenizer), samples.lines(300, ["<start_of_turn>"])) == []


def test_harmony_stops_and_prints_as_gpt_oss_needs(tmp_path):
    tokenizer, names = samples.byte_level("phi4-mini"), ["<|return|>", "<|call|>", "<|end|>", "<|channel|>"]
    tokenizer.add_special_tokens(names)
    folder, ids = with_tokenizer(tmp_path, tokenizer), list(map(tokenizer.token_to_id, names))
    write_json(folder / "generation_config.json", {"eos_token_id": ids[:2]})
    converted = Converted(folder, tmp_path)
    assert list(map(converted.stops_at, ids)) == [True, True, False, False]
    assert converted.piece(ids[3]) == b"<|channel|>"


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
    lines = ASCII_CASED_LINES if name in ("tekken", "tekken-num3", "gpt-4o") else LINES
    if name == "deepseek-llm":
        # llama.cpp keeps digits together, which is the same where no merge joins them, as in the published vocabulary.
        lines = [line for line in lines if not re.search(r"\d\d", line)]
    different = converted.differences(encoder(tokenizer), lines)
    if "splits some text otherwise" in converted.messages:
        assert different and samples.PIECES[0] not in different
    else:
        assert different == []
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
        ({"model_type": "char", "size": 600}, "word and character"),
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
