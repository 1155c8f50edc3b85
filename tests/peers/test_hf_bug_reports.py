"""Folders that broke llama.cpp's converter or another one, each rebuilt in small from the thread that reports it."""

import functools

import pytest
import torch
import transformers
from safetensors.torch import save_file

import tokenizer_samples as samples
from hf_folders import (
    TOLERANCE,
    edit_config,
    edit_weights,
    error,
    make,
    refusal,
    reload,
    remarks,
    renamed,
    save,
    to_fp8,
    with_extra,
)
from peers import sh
from tokenizer_folders import (
    Converted,
    as_transformers_tokenizer,
    encoder,
    with_sentencepiece,
    with_tokenizer,
    write_json,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
HARMLESS = {
    # https://github.com/ggml-org/llama.cpp/issues/12483
    "a copy of the tied head": (
        "gemma3_text",
        with_extra("lm_head.weight", lambda w: w["model.embed_tokens.weight"] + 0),
    ),
    # https://github.com/ggml-org/llama.cpp/issues/9211
    "no prefix": ("llama", renamed("model.", "")),
    # https://github.com/ggml-org/llama.cpp/issues/7924
    "beta": ("bert", renamed("LayerNorm.bias", "LayerNorm.beta")),
    "gamma": ("bert", renamed("LayerNorm.weight", "LayerNorm.gamma")),
    # https://github.com/ggml-org/llama.cpp/issues/6490
    "a buffer in each layer": (
        "llama",
        with_extra("model.layers.0.self_attn.rotary_emb.inv_freq", lambda w: torch.ones(16)),
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_other_names_for_the_same_model(name):
    save(make(HARMLESS[name][0]))
    want = sh("ck-hf model")
    edit_weights(HARMLESS[name][1])
    assert sh("ck-hf model") == want


@pytest.mark.parametrize(
    "extra",
    [
        "SCB",  # https://github.com/ggml-org/llama.cpp/issues/12923
        "weight.absmax",  # https://github.com/ggml-org/llama.cpp/pull/5647
        "qweight",  # https://github.com/ggml-org/llama.cpp/issues/7505
    ],
)
def test_a_piece_of_a_packed_weight_is_refused_though_the_config_is_silent(extra):
    save(make("llama"))
    edit_weights(with_extra(f"model.layers.0.mlp.down_proj.{extra}", lambda weights: torch.ones(64)))
    assert "model.layers.0.mlp.down_proj." in refusal()


def test_naive_quantized_fp8():
    # https://github.com/ggml-org/llama.cpp/pull/17069
    model, name = save(make("qwen2")), "model.layers.0.mlp.down_proj.weight"
    stored, scale, model.get_parameter(name).data = to_fp8(model.get_parameter(name).data, (999, 999))
    edit_weights(lambda weights: weights | {name: stored, name + "_scale": scale.reshape(1)})
    edit_config(quantization_config={"quant_method": "compressed-tensors", "format": "naive-quantized"})
    assert error(model) < TOLERANCE


def test_mistrals_own_file_beside_the_shards():
    # https://github.com/ggml-org/llama.cpp/issues/7486
    save(make("mistral"), max_shard_size="200KB")
    want = sh("ck-hf model")
    save_file({"tok_embeddings.weight": torch.ones(304, 64)}, "model/consolidated.safetensors")
    assert sh("ck-hf model") == want


def test_one_file_saved_over_older_shards():
    # https://github.com/ggml-org/llama.cpp/issues/10756
    model = save(make("llama"), max_shard_size="200KB")
    save_file(
        {name: -weight for name, weight in model.state_dict().items()}, "model/model.safetensors", {"format": "pt"}
    )
    assert error(reload(model)) < TOLERANCE
    assert "not the shards" in remarks()


def test_a_tied_head_that_was_trained_apart():
    # https://github.com/unslothai/unsloth/pull/9331
    model = save(make("qwen2"))
    edit_config(tie_word_embeddings=True)
    assert "both are kept" in remarks()
    assert error(reload(model)) < TOLERANCE


def test_phi4_mini():
    # https://github.com/ggml-org/llama.cpp/issues/12091
    scaling = {"type": "longrope", "short_factor": [1.0] * 6, "long_factor": [1.0 + i for i in range(6)]}
    model = save(make("phi3", tie_word_embeddings=True))
    edit_config(drop=["rope_parameters"], rope_scaling=scaling, partial_rotary_factor=0.75, sliding_window=262144)
    edit_config(original_max_position_embeddings=64, lm_head_bias=False, interpolate_factor=1, auto_map={})
    assert error(reload(model)) < TOLERANCE


def test_a_rope_setting_that_transformers_ignores():
    # https://github.com/deepseek-ai/DeepSeek-R1/issues/684
    model = save(make("qwen3"))
    scaling = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64, "attn_factor": 0.878}
    edit_config(drop=["rope_parameters"], rope_scaling=scaling)
    assert "attn_factor is not carried" in remarks()
    assert error(reload(model)) < TOLERANCE


def test_vocab_size_edited_to_match_the_tokenizer():
    # https://github.com/ggml-org/llama.cpp/issues/5910
    model = save(make("llama"))
    edit_config(vocab_size=300)
    assert error(model) < TOLERANCE


def test_tokens_added_without_rows_are_named(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/8445
    folder, processor = with_sentencepiece(tmp_path, spare_rows=0)
    write_json(folder / "added_tokens.json", {"<tool>": len(processor), "</tool>": len(processor) + 1})
    assert f"2 tokens: '<tool>' ({len(processor)}), '</tool>'" in refusal()


def test_added_tokens_that_repeat_control_pieces(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/3583
    folder, processor = with_sentencepiece(tmp_path)
    size = len(processor)
    write_json(folder / "added_tokens.json", {"<unk>": 0, "<s>": 1, "</s>": 2, "<|im_end|>": size, "<tool>": size + 1})
    converted = Converted(folder, tmp_path)
    assert converted.encode("<|im_end|><tool></s>") == [1, size, size + 1, 2]
    assert [converted.piece(token) for token in (1, size, size + 1)] == [b"", b"", b"<tool>"]


def test_tokens_that_llama_cpp_would_take_for_duplicates(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/5112
    tokenizer = samples.byte_level("gpt2")
    tokenizer.add_tokens(["a\0b", f"[PAD{tokenizer.get_vocab_size() + 3}]"])
    converted = Converted(with_tokenizer(tmp_path, tokenizer), tmp_path)
    assert "holds a NUL" in converted.messages
    assert converted.differences(encoder(tokenizer), samples.lines(50)) == []


def test_bos_that_only_the_tokenizer_class_adds(tmp_path):
    # https://github.com/huggingface/swift-transformers/issues/161
    tokenizer, bos = samples.byte_level("qwen2"), "<|im_start|>"
    folder = with_tokenizer(tmp_path, tokenizer)
    settings = {"tokenizer_class": "LlamaTokenizerFast", "add_bos_token": True, "bos_token": {"content": bos}}
    write_json(folder / "tokenizer_config.json", settings)
    assert Converted(folder, tmp_path).encode("Who are you?") == tokenizer.encode(bos + "Who are you?").ids


def test_neither_bos_nor_a_space_before_the_text(tmp_path):
    # https://github.com/ggml-org/llama.cpp/issues/3966 and https://github.com/huggingface/transformers/issues/29625
    folder, processor = with_sentencepiece(tmp_path)
    as_transformers_tokenizer(processor, "LlamaTokenizer").save_pretrained(folder)
    settings = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": False, "add_prefix_space": False}
    write_json(folder / "tokenizer_config.json", settings)
    own = transformers.AutoTokenizer.from_pretrained(folder)
    encode = functools.partial(own.encode, add_special_tokens=False)
    assert Converted(folder, tmp_path).differences(encode, samples.lines(50)) == []
