"""transformers loads what ck-pack-safetensors --like writes."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

import folder_logits
from folder_logits import TOKENS, load
from hf_folders import edit_config, make, save, tokenizer
from lora_inputs import save_adapter
from peers import PEERS, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
WIDE = {"hidden_size": 256, "intermediate_size": 384, "head_dim": 128}


@torch.no_grad()
def logits(model):
    return model(input_ids=TOKENS).logits


@pytest.mark.parametrize(
    ("model_type", "dtype", "split"),
    [("llama", "bf16", ""), ("gemma2", "f16", "--split 100k"), ("mixtral", "f32", "--split 1G"), ("gpt2", "f32", "")],
)
def test_cast(model_type, dtype, split):
    model = save(make(model_type))
    sh(f"ck-cast {dtype} model | ck-pack-safetensors --like model {split} -o out")
    want = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}[dtype]
    loaded, got = load("out")
    assert loaded.dtype == want
    assert torch.equal(got, logits(type(model).from_pretrained("model", attn_implementation="eager", dtype=want)))
    chat = [{"role": "user", "content": "Hello"}]
    assert transformers.AutoTokenizer.from_pretrained("out").apply_chat_template(
        chat
    ) == tokenizer().apply_chat_template(chat)


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("source", ["state.pt", "model"])
def test_tie(stated, tied, source):
    model = save(make("llama", tie_word_embeddings=tied))
    torch.save(model.state_dict(), "state.pt")  # which has the head even when it is tied
    edit_config(tie_word_embeddings=stated)
    sh(f"ck-extract {source} | ck-pack-safetensors --like model -o out")
    loaded, got = load("out")
    assert torch.equal(got, logits(model))
    assert loaded.config.tie_word_embeddings == (tied and (stated or source == "model"))


def test_an_adapter_with_new_tokens_and_its_own_head():
    model = save(make("llama", tie_word_embeddings=True))
    grown = transformers.AutoTokenizer.from_pretrained("model")
    grown.add_tokens(["<new>"])
    grown.chat_template = "{{ messages[0].content }}<new>"
    rows = model.config.vocab_size + 8
    model.resize_token_embeddings(rows, mean_resizing=False)
    adapted = save_adapter(model, "adapter", target_modules=["q_proj"], modules_to_save=["embed_tokens", "lm_head"])
    grown.save_pretrained("adapter")
    sh("ck-lora --adapter adapter model | ck-pack-safetensors --like model -o out")
    loaded, got = load("out")
    assert (loaded.config.vocab_size, loaded.config.tie_word_embeddings) == (rows, False)
    torch.testing.assert_close(got, logits(adapted), rtol=1e-3, atol=1e-3)
    chat = transformers.AutoTokenizer.from_pretrained("out").apply_chat_template([{"role": "user", "content": ""}])
    assert chat["input_ids"] == [len(grown) - 1]


def test_a_multimodal_config():
    text = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 8, "vocab_size": 40}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision | {"image_size": 32}, mm_tokens_per_image=4
    )
    model = transformers.Gemma3ForConditionalGeneration(config).eval()
    model.save_pretrained("model")
    model.resize_token_embeddings(48, mean_resizing=False)
    model.save_pretrained("grown")
    sh("ck-cast bf16 grown | ck-pack-safetensors --like model -o out")
    loaded, got = load("out")
    assert {weight.dtype for weight in loaded.parameters()} == {torch.bfloat16}
    want = type(model).from_pretrained("grown", attn_implementation="eager", dtype=torch.bfloat16)
    assert torch.equal(got, logits(want))


def test_scaled_fp8_and_back():
    folders = []
    for model_type, changes in [("llama", {}), ("qwen3", {"tie_word_embeddings": True}), ("mixtral", {})]:
        make(model_type, **WIDE, **changes).save_pretrained(model_type)
        for scales in ("tensor", "row", "tile"):
            folders.append(folder := f"{model_type}-{scales}")
            spared = "--rule '*.0.self_attn.o_proj.*=keep'"
            cast = f"ck-cast --scales {scales} {spared} f8_e4m3 {model_type}"
            sh(f"{cast} | ck-pack-safetensors --like {model_type} -o {folder}")
            sh(f"ck-cast f32 {folder} | ck-pack-safetensors --like {folder} -o {folder}-plain")
    sh(
        f"{sys.executable} {folder_logits.__file__} {' '.join(folders)}",
        env=os.environ | {"PYTHONPATH": str(PEERS / "quantizers"), "OMP_NUM_THREADS": "1"},
    )
    for folder in folders:
        assert sum(t.dtype == torch.float8_e4m3fn for t in load_file(f"{folder}/model.safetensors").values()) >= 6
        assert "quantization_config" not in json.loads(Path(f"{folder}-plain/config.json").read_text())
        got, want = torch.load(f"{folder}.pt"), load(f"{folder}-plain")[1]
        assert (got - want).norm() < 1e-4 * want.norm(), folder
