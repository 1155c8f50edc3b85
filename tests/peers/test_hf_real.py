"""ck-hf on published models."""

import json
import shlex

import numpy as np
import pytest
import torch
import transformers

from peers import model_folder, sh

PROMPT = "The capital of France is Paris, and the capital of Germany is"
SENTENCES = ["A man is eating food.", "Über 3 cafés, naïvely priced at $4.50!", "def add(a, b): return a + b"]


def complete(path, count):
    options = f"-n {count} --temp 0 -no-cnv --no-display-prompt -fa off -ctk f32 -ctv f32 -c 256 -t 1 --no-warmup"
    return sh(f"llama-completion -m {path} -p {shlex.quote(PROMPT)} {options}").decode().strip()


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_greedy_text(name, tmp_path):
    folder, out = model_folder(name), tmp_path / "out.gguf"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    prompt = tokenizer(PROMPT, return_tensors="pt")
    torch.set_num_threads(1)
    tokens = model.generate(**prompt, max_new_tokens=32, do_sample=False)[0, prompt.input_ids.shape[1] :]
    want = tokenizer.decode(tokens, skip_special_tokens=True).strip()
    assert len(want.split()) > 10

    sh(f"ck-hf {folder} | ck-cast f32 | ck-pack-gguf -o {out}")
    assert complete(out, 32).removesuffix("[end of text]").strip() == want
    assert json.loads(sh(f"ck-list --json {out}"))["metadata"]["general.name"] == name.split("/")[1]
    sh(f"ck-hf {folder} | ck-cast q4_k_m | ck-pack-gguf -o {out}")
    quantized = complete(out, 16)
    print(f"f32 {want!r}, q4_k_m {quantized!r}")
    assert quantized.startswith("Berlin")
    out.unlink()


@torch.no_grad()
def test_sentence_embeddings(tmp_path):
    folder, out = model_folder("sentence-transformers/all-MiniLM-L6-v2"), tmp_path / "out.gguf"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    sh(f"ck-hf {folder} | ck-pack-gguf -o {out}")
    lines = shlex.quote("\n".join(SENTENCES))
    vectors = json.loads(sh(f"llama-embedding -m {out} -p {lines} --embd-output-format array -t 1"))
    for sentence, got in zip(SENTENCES, vectors, strict=True):
        want = model(**tokenizer(sentence, return_tensors="pt")).last_hidden_state[0].mean(0).numpy()
        cosine = np.dot(got, want) / np.linalg.norm(got) / np.linalg.norm(want)
        print(f"cosine {cosine:.7f}")
        assert cosine > 0.999
    out.unlink()
