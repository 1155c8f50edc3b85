"""Published encoders, rerankers and T5s: ck-hf's result in llama.cpp, against transformers."""

import json
import shlex

import numpy as np
import pytest
import torch
import transformers

from hf_models import TEXT
from peers import model_folder, sh

GREEDY = "--temp 0 -t 1 -fa off -ctk f32 -ctv f32 -no-cnv --no-display-prompt --no-warmup </dev/null"
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def convert(folder, tmp_path):
    sh(f"ck-hf {folder} | ck-pack-gguf -o {tmp_path}/model.gguf")
    return tmp_path / "model.gguf"


@torch.no_grad()
def check_states(model, folder, path):
    options = "--pooling none --embd-normalize -1 --embd-output-format array --embd-separator '<none>' -t 1"
    got = json.loads(sh(f"llama-embedding -m {path} -p {shlex.quote(TEXT)} {options}"))
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt").input_ids
    want = model(input_ids=tokens).last_hidden_state[0]
    cosine = torch.cosine_similarity(torch.tensor(got), want).min()
    print(f"least cosine {cosine:.6f}")
    assert cosine > 0.999


def test_xlm_roberta(tmp_path):
    folder = model_folder("FacebookAI/xlm-roberta-base")
    path = convert(folder, tmp_path)
    check_states(transformers.AutoModel.from_pretrained(folder), folder, path)
    path.unlink()


def test_t5_encoder(tmp_path):
    folder = model_folder("google-t5/t5-small")
    model = transformers.T5EncoderModel.from_pretrained(folder)
    model.save_pretrained("encoder")
    sh(f"cp {folder}/spiece.model {folder}/tokenizer*.json encoder")
    check_states(model, folder, convert("encoder", tmp_path))


@torch.no_grad()
def test_cross_encoder(tmp_path):
    """Without token_type_ids, which llama.cpp has no way to take."""
    folder = model_folder("cross-encoder/ms-marco-MiniLM-L6-v2")
    query = "How many people live in Berlin?"
    documents = ["Berlin has 3.5 million inhabitants.", "Berlin is known for its museums.", "Cats sleep all day."]
    pairs = shlex.quote("\n".join(f"{query}\t{document}" for document in documents))
    printed = sh(f"llama-embedding -m {convert(folder, tmp_path)} -p {pairs} --embd-normalize -1 -t 1").decode()
    got = [float(line.split(":")[1].split()[0]) for line in printed.splitlines() if line.startswith("rerank score")]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = [tokenizer(query, document, return_tensors="pt") for document in documents]
    want = [model(input_ids=each.input_ids).logits.item() for each in inputs]
    print(got, want, "and with token types", [model(**each).logits.item() for each in inputs])
    np.testing.assert_allclose(got, want, atol=0.02)


def test_flan_t5_generates(tmp_path):
    folder, prompt = model_folder("google/flan-t5-small"), "Translate to German: The house is wonderful, and I like it."
    got = sh(f"llama-completion -m {convert(folder, tmp_path)} -p {shlex.quote(prompt)} -n 24 {GREEDY}").decode()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    want = tokenizer.decode(
        model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=24)[0], skip_special_tokens=True
    )
    assert len(want.split()) > 4
    assert got.replace("[end of text]", "").strip() == want
