"""Embedding models, rerankers and T5."""

import json
from functools import partial

import torch
import transformers
from safetensors.torch import load_file, save_file

from family_cases import Family, saved, small
from family_judges import LIMIT, distance, load, run_llama

WORD_PIECES = {name: f"../hf/types/bert/{name}" for name in ("tokenizer.json", "tokenizer_config.json")}
T5_PIECES = {name: f"../tokenizer/t5/{name}" for name in ("spiece.model", "tokenizer_config.json")}
XLMR_PIECES = {name: f"../tokenizer/xlmr/{name}" for name in ("sentencepiece.bpe.model", "tokenizer_config.json")}
BASE, CLASSIFIER = transformers.AutoModel, transformers.AutoModelForSequenceClassification
MASKED, WHOLE = transformers.AutoModelForMaskedLM, transformers.AutoModelForSeq2SeqLM
ENCODER = transformers.AutoModelForTextEncoding


def embed(path, options):
    return run_llama(path, f"--embedding --embd-normalize -1 {options}", "-embeddings")


def check(got, want):
    error = distance(got[: want.numel()], want.flatten().numpy())
    print(f"error {error:.1e}")
    assert error < LIMIT, error


@torch.no_grad()
def states(folder, path, kind=BASE):
    tokens, got = embed(path, "--pooling none")
    model = load(folder, kind)
    check(got, (model.base_model if kind is MASKED else model)(input_ids=tokens).last_hidden_state)
    return "transformers' vector for each token in llama.cpp"


@torch.no_grad()
def projected_mean(folder, path):
    tokens, got = embed(path, "")
    want = load(folder, BASE)(input_ids=tokens).last_hidden_state[0].mean(0)
    for module in sorted(folder.glob("*_Dense")):
        tensors = {name: value.float() for name, value in load_file(module / "model.safetensors").items()}
        want = tensors["linear.weight"] @ want + tensors.get("linear.bias", 0)
    check(got, want)
    return "the projected mean of transformers' vectors in llama.cpp"


@torch.no_grad()
def scores(folder, path, then=lambda logits: logits, kind=CLASSIFIER):
    tokens, got = embed(path, "")
    check(got, then(load(folder, kind)(input_ids=tokens).logits[0]))
    return "transformers' scores in llama.cpp"


def model(model_type, kind=BASE, edit=None, **settings):
    return saved(lambda: transformers.AutoConfig.for_model(model_type, **small(model_type, **settings)), kind, edit)


def with_modules(save, *modules):
    """Each module is its kind, its settings and the shapes of its tensors."""

    def save_all(folder):
        save(folder)
        listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
        for kind, settings, shapes in modules:
            listed.append({"path": f"{len(listed)}_{kind}", "type": f"sentence_transformers.models.{kind}"})
            own = folder / listed[-1]["path"]
            own.mkdir()
            (own / "config.json").write_text(json.dumps(settings))
            if shapes:
                save_file({name: torch.zeros(shape) for name, shape in shapes.items()}, own / "model.safetensors")
        (folder / "modules.json").write_text(json.dumps(listed))

    return save_all


def dense(columns, rows, bias=False):
    settings = {"in_features": columns, "out_features": rows, "bias": bias, "activation_function": "torch.nn.Identity"}
    return "Dense", settings, {"linear.weight": (rows, columns)} | ({"linear.bias": (rows,)} if bias else {})


def modernbert_as_published(settings, _):
    del settings["rope_parameters"], settings["layer_types"]
    settings.update(global_rope_theta=300.0, local_rope_theta=20.0, global_attn_every_n_layers=2)


def nomic_as_published(settings, _):
    settings.update(n_embd=64, n_inner=96, n_head=4, n_layer=2, n_positions=8192, rotary_emb_base=1000, causal=False)


def untied(settings, tensors):
    settings["tie_word_embeddings"] = False
    tensors["lm_head.weight"] = tensors["shared.weight"]


def embedding_gemma2():
    text = small("embedding_gemma2_text", num_hidden_layers=3, sliding_window=3, embedding_dim=96)
    text |= {"hidden_size_per_layer_input": 32, "global_head_dim": 64, "sliding_window_pattern": 2}
    return transformers.AutoConfig.for_model("embedding_gemma2", text_config=text)


MEAN = "Pooling", {"pooling_mode_mean_tokens": True}, {}
ANSWERS = "LogitScore", {"true_token_id": 300, "false_token_id": 17}, {}
BERT = {"vocab_size": 65, "max_position_embeddings": 512}
ROBERTA = {"pad_token_id": 1, "type_vocab_size": 1}
MODERN = {"num_hidden_layers": 3, "local_attention": 6, "norm_eps": 3e-3, "cls_token_id": 1, "sep_token_id": 2}
T5 = {"vocab_size": 27, "d_model": 64, "d_ff": 96, "d_kv": 32, "num_heads": 3, "num_layers": 2, "eos_token_id": 1}
T5 |= {"relative_attention_num_buckets": 16, "layer_norm_epsilon": 3e-3, "decoder_start_token_id": 0}
EMBEDDING_GEMMA = {"use_bidirectional_attention": True, "sliding_window": 6, "query_pre_attn_scalar": 32}
EMBEDDING_GEMMA |= {"layer_types": ["sliding_attention", "full_attention"]}
DISTIL = BERT | {"dim": 64, "hidden_dim": 96, "n_layers": 2, "n_heads": 4}

FAMILIES = [
    Family("bert", model("bert", **BERT), judge=None, links=WORD_PIECES),
    # The converter drops the pooler, which the classifier reads.
    Family("bert_reranker", model("bert", CLASSIFIER, num_labels=3, **BERT), scores, "", ("cls.*",), (), WORD_PIECES),
    Family("distilbert", model("distilbert", MASKED, **DISTIL), partial(states, kind=MASKED), links=WORD_PIECES),
    Family("roberta", model("roberta", MASKED, **ROBERTA), partial(states, kind=MASKED)),
    Family("xlm-roberta", model("xlm-roberta", CLASSIFIER, vocab_size=512, **ROBERTA), scores, links=XLMR_PIECES),
    # The converter leaves CamemBERT's positions unshifted.
    Family("camembert", model("camembert", **ROBERTA), states, unlike=("position_embd.weight",)),
    Family("modernbert", model("modernbert", MASKED, modernbert_as_published, **MODERN), partial(states, kind=MASKED)),
    Family("modernbert_reranker", model("modernbert", CLASSIFIER, num_labels=3, **MODERN), scores),
    Family("nomic_bert", model("nomic_bert", BASE, nomic_as_published, head_dim=16, **BERT), states, links=WORD_PIECES),
    Family("eurobert", model("eurobert", head_dim=16, mask_token_id=3), states),
    # The converter takes Dense modules only when asked, and cuts off the rows that have no token.
    Family(
        "embedding_gemma",
        with_modules(model("gemma3_text", **EMBEDDING_GEMMA), MEAN, dense(64, 160), dense(160, 64)),
        projected_mean,
        unlike=("dense_*", "token_embd.weight"),
    ),
    # The converter cuts off the rows that have no token.
    Family("embedding_gemma2", saved(embedding_gemma2, BASE), states, unlike=("token_embd.weight",)),
    Family("qwen3_dense", with_modules(model("qwen3"), MEAN, dense(64, 32, True)), projected_mean, unlike=("dense_*",)),
    # The converter knows a reranker only by its name.
    Family(
        "qwen3_reranker",
        with_modules(model("qwen3", transformers.AutoModelForCausalLM), ANSWERS),
        partial(scores, then=lambda logits: logits[-1, [300, 17]].softmax(0), kind=transformers.AutoModelForCausalLM),
        unlike=("cls.output.weight",),
    ),
    Family(
        "qwen3_classifier",
        model("qwen3", CLASSIFIER, num_labels=1),
        partial(scores, then=torch.sigmoid),
        lost=("score.weight",),
    ),
    Family("t5", model("t5", WHOLE, **T5), judge=None, links=T5_PIECES),
    Family("mt5", model("mt5", WHOLE, untied, num_decoder_layers=1, **T5), judge=None, links=T5_PIECES),
    Family("umt5", model("umt5", ENCODER, **T5), partial(states, kind=ENCODER), links=T5_PIECES),
]
