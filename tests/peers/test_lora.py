"""ck-lora against peft."""

import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load, save_file

from kernel_cases import tables
from lora_inputs import gpt2, llama, save_adapter, save_base
from peers import model_folder, run, sh

pytestmark = pytest.mark.filterwarnings("ignore:::peft")

ALL = {"target_modules": "all-linear"}
CAUSAL = {"task_type": "CAUSAL_LM"}


def merged(folder, base="base", options=""):
    return load(sh(f"ck-lora --adapter adapter {options} {base} | ck-pack-safetensors", cwd=folder))


def assert_same(got, want, **tolerance):
    assert got.keys() == want.keys()
    for name, tensor in want.items():
        torch.testing.assert_close(
            got[name], tensor, **tolerance or {"rtol": 0, "atol": 0}, msg=lambda m, n=name: n + m
        )


CASES = {
    "all_linear": (llama, ALL),
    "rslora": (llama, ALL | {"use_rslora": True, "r": 16}),
    "patterns": (
        llama,
        ALL
        | {
            "rank_pattern": {"q_proj": 2, r"layers\.1\.mlp\.(?:up|down)_proj": 8},
            "alpha_pattern": {
                r"^model.layers.\d+.self_attn.[kv]_proj": 1,
                "0.mlp.up_proj": 32,
                "up_proj": 0.5,
                "proj": 3,
            },
        },
    ),
    "embeddings": (llama, {"target_modules": ["embed_tokens", "lm_head"]}),
    "saved_modules": (llama, ALL | {"modules_to_save": ["lm_head", "embed_tokens", "input_layernorm"]}),
    "biases": (lambda: llama(bias=True), {"target_modules": ["q_proj", "v_proj"], "lora_bias": True, "bias": "all"}),
    "conv1d": (gpt2, {"target_modules": ["c_attn", "c_proj", "c_fc"]}),
    "conv1d_beside_linear": (
        lambda: gpt2(transformers.GPT2ForSequenceClassification),
        {"target_modules": ["attn.c_proj", "score"]},
    ),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("case", CASES)
def test_equals_merge_and_unload(tmp_path, case, dtype):
    make, settings = CASES[case]
    adapted = save_adapter(save_base(make().to(dtype), tmp_path / "base"), tmp_path / "adapter", **settings)
    adapted.merge_and_unload().save_pretrained(tmp_path / "want")
    assert_same(merged(tmp_path), load((tmp_path / "want/model.safetensors").read_bytes()))


def test_convolutions(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 5, (3, 2)), torch.nn.Conv2d(5, 5, 1), torch.nn.Conv1d(5, 4, 3))
    save_file(model.state_dict(), tmp_path / "base")
    want = save_adapter(model, tmp_path / "adapter", target_modules=["0", "1", "2"]).merge_and_unload().state_dict()
    assert_same(merged(tmp_path), want, rtol=1e-6, atol=1e-6)


def test_a_new_head_on_a_base_without_its_prefix(tmp_path):
    model = llama(kind=transformers.LlamaForSequenceClassification)
    save_base(model.model, tmp_path / "base")
    want = save_adapter(model, tmp_path / "adapter", task_type="SEQ_CLS").merge_and_unload().state_dict()
    assert_same(merged(tmp_path), {name.removeprefix("model."): tensor for name, tensor in want.items()})


def test_an_adapter_without_the_base_s_prefix(tmp_path):
    model = save_base(llama(), tmp_path / "base")
    save_adapter(model.model, tmp_path / "adapter", **ALL).merge_and_unload()
    assert_same(merged(tmp_path), model.state_dict())


TIED = {
    "head": ({"target_modules": ["lm_head"]}, False),
    "embedding": ({"target_modules": ["embed_tokens"]}, False),
    "both": ({"target_modules": ["embed_tokens", "lm_head"]}, False),
    "saved_head": (ALL | {"modules_to_save": ["lm_head"]}, False),
    "saved_embedding": (ALL | {"modules_to_save": ["embed_tokens"]}, False),
    "saved_and_kept_tied": (ALL | {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}, True),
    "adapted_and_kept_tied": ({"target_modules": ["embed_tokens"], "ensure_weight_tying": True}, None),
    "neither": (ALL, True),
}


@pytest.mark.parametrize("tokens", [19, 23], ids=["same_vocabulary", "added_tokens"])
@pytest.mark.parametrize("case", TIED)
def test_a_tied_model_computes_what_the_adapted_one_does(tmp_path, case, tokens):
    """merge_and_unload is no reference here: it adds the head's update to the embedding too."""
    settings, stays_tied = TIED[case]
    save_base(llama(tied=True), tmp_path / "base")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    model.resize_token_embeddings(tokens, mean_resizing=False)
    adapted = save_adapter(model, tmp_path / "adapter", **CAUSAL, **settings)
    tensors = merged(tmp_path)
    assert stays_tied in (None, "lm_head.weight" not in tensors)
    check = llama(tied=False)
    check.resize_token_embeddings(tokens, mean_resizing=False)
    check.load_state_dict({"lm_head.weight": tensors["model.embed_tokens.weight"]} | tensors)
    text = torch.arange(tokens)[None]
    torch.testing.assert_close(check(text).logits, adapted(text).logits, rtol=1e-3, atol=1e-3)


def test_scale_and_the_older_pickled_adapter(tmp_path):
    adapted = save_adapter(save_base(llama(), tmp_path / "base"), tmp_path / "unused", **ALL)
    adapted.save_pretrained(tmp_path / "adapter", safe_serialization=False)
    with peft.helpers.rescale_adapter_scale(adapted, -0.5):
        adapted.merge_adapter()
    assert_same(merged(tmp_path, options="--scale -0.5"), adapted.unload().state_dict())


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (ALL | {"use_dora": True}, "DoRA"),
        (ALL | {"init_lora_weights": "pissa"}, "pissa"),
        (ALL | {"init_lora_weights": "olora"}, "olora"),
        (ALL | {"layer_replication": [(0, 2), (1, 2)]}, "layer_replication"),
        (ALL | {"trainable_token_indices": [1]}, "trainable_token_indices"),
        (ALL | CAUSAL | {"alora_invocation_tokens": [1]}, "activated"),
        ({"target_modules": [], "target_parameters": ["mlp.up_proj.weight"]}, "target_parameters"),
    ],
)
def test_refuses_by_name(tmp_path, settings, named):
    save_adapter(save_base(llama(), tmp_path / "base"), tmp_path / "adapter", **settings)
    done = run("ck-lora --adapter adapter base", cwd=tmp_path)
    assert done.returncode == 1
    assert named in done.stderr.decode()


def train(model, folder, **settings):
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=12, lora_alpha=20, **ALL, **CAUSAL, **settings))
    for name, parameter in adapted.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.05)
    adapted.save_pretrained(folder)
    return adapted


def test_gpt2(tmp_path):
    base = model_folder("openai-community/gpt2")
    adapted = train(transformers.AutoModelForCausalLM.from_pretrained(base), tmp_path / "adapter", use_rslora=True)
    want = adapted.merge_and_unload().transformer.state_dict()
    got = merged(tmp_path, base)
    assert_same({name: got[name] for name in want}, want, rtol=1e-6, atol=1e-7)

    line = f"ck-lora --adapter adapter {base}"
    sums = {sh(f"CK_ISA={isa} {line} -j{j} | cksum", cwd=tmp_path) for j, isa in enumerate(tables(), 1)}
    assert len(sums) == 1


def test_one_pipeline_to_q4_k_m(tmp_path):
    """Against peft's merged model, converted and then quantized by llama-quantize."""
    source = model_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    shutil.copytree(source, tmp_path / "base", ignore=shutil.ignore_patterns("*.safetensors", "onnx"))
    model = transformers.AutoModelForCausalLM.from_pretrained(source, num_hidden_layers=2)
    model.save_pretrained(tmp_path / "base")
    adapted = save_adapter(model, tmp_path / "adapter", **ALL, **CAUSAL)
    sh("ck-lora --adapter adapter base/ | ck-hf base/ - | ck-cast q4_k_m | ck-pack-gguf -o ours.gguf", cwd=tmp_path)
    adapted.merge_and_unload().save_pretrained(tmp_path / "base")
    sh("ck-hf base | ck-pack-gguf -o merged.gguf && llama-quantize merged.gguf theirs.gguf q4_k_m", cwd=tmp_path)
    sh("ck-cast --sort keep ours.gguf | ck-pack-gguf | cmp - theirs.gguf", cwd=tmp_path)
