"""From a hub's name to a model that chats in llama.cpp."""

import shlex

import pytest

from peers import BUILD, model_folder, sh

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.skipif(not (BUILD / "lib/ck-read-url").exists(), reason="this build lacks libcurl")
def test_hub_name_chats(tmp_path):
    empty_cache = shlex.quote(str(tmp_path / "cache"))
    sh(f"HF_HUB_CACHE={empty_cache} ck convert hf://{NAME} q4_k_m", cwd=tmp_path)
    (out,) = tmp_path.iterdir()
    assert out.name == "SmolLM2-135M-Instruct-Q4_K_M.gguf"

    options = "-cnv -st -n 24 --temp 0 -c 256 -t 1 --no-warmup"
    chat = sh(f"llama-completion -m {out} -p 'What is the capital of France?' {options}").decode()
    assert "Paris" in chat.split("assistant")[-1] and "assistant" in chat, chat

    sh(f"ck-hf {model_folder(NAME)} | ck-cast q4_k_m | ck-pack-gguf | cmp - {out}")
    out.unlink()
