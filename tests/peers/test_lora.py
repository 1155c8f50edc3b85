"""ck-lora against peft."""

import dataclasses
import json
import os
import random
import shutil
import sys

import peft
import pytest
import torch
import transformers
from peft.utils.other import get_pattern_key
from safetensors.torch import load, load_file, save_file

from kernel_cases import tables
from lora_inputs import gpt2, llama, mixture, save_adapter, save_base, train
from peers import PEERS, ROOT, model_folder, run, sh

pytestmark = pytest.mark.filterwarnings("ignore:::peft")

ALL = {"target_modules": "all-linear"}
EXPERTS = {"target_modules": ["q_proj"], "target_parameters": ["mlp.experts.gate_up_proj", "experts.down_proj"]}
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
    "mica": (llama, {"target_modules": ["q_proj", "embed_tokens"], "init_lora_weights": "mica"}),
    "nora": (llama, ALL | {"init_lora_weights": "nora"}),
    "velora": (llama, ALL | {"velora_config": {"num_groups": 2}}),
    "tokens": (llama, ALL | {"trainable_token_indices": [17, 0, 3]}),
    "tokens_by_module": (llama, ALL | {"trainable_token_indices": {"embed_tokens": [1], "lm_head": [5, 2]}}),
    "bare_matrix": (llama, {"target_modules": [], "target_parameters": ["1.mlp.up_proj.weight", "o_proj.weight"]}),
    "experts_apart": (lambda: mixture("qwen3_moe"), EXPERTS | {"rank_pattern": {"gate_up_proj": 2}}),
    "experts_by_module_names": (lambda: mixture("mixtral"), {"target_modules": ["w1", "w2", "w3", "gate"]}),
    "experts_of_granite": (lambda: mixture("granitemoe"), {"target_parameters": ["gate_up_proj", "down_proj"]}),
    "experts_transposed": (lambda: mixture("gpt_oss", intermediate_size=24), EXPERTS),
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


@pytest.mark.parametrize("case", ["all_linear", "rslora", "embeddings", "conv1d"])
def test_dora(tmp_path, case):
    make, settings = CASES[case]
    adapted = save_adapter(save_base(make(), tmp_path / "base"), tmp_path / "adapter", use_dora=True, **settings)
    adapted.merge_and_unload().save_pretrained(tmp_path / "want")
    assert_same(merged(tmp_path), load((tmp_path / "want/model.safetensors").read_bytes()), rtol=1e-6, atol=1e-7)


def test_every_setting_of_peft_has_been_judged():
    """A newer peft with another field fails here: read what it does, and see lib/llama/lora/config.c."""
    source = (ROOT / "lib/llama/lora/config.c").read_text()
    harmless = "auto_mapping base_model_name_or_path revision inference_mode peft_version target_modules bias"
    harmless += (
        " exclude_modules lora_dropout layers_to_transform layers_pattern megatron_core qalora_group_size lora_bias"
    )
    fields = [field.name for field in dataclasses.fields(peft.LoraConfig)]
    assert [name for name in fields if f'"{name}"' not in source and name not in harmless.split()] == []


def test_patterns_pick_what_peft_s_do(tmp_path):
    """Random keys, of the pieces that people write, against a scale that names the key."""
    pieces = ["a", "b", "1", "a", "b", ".", r"\.", ".*", r"\d", r"\d+", "[ab]", "[^a]", "(a|b1)", "(?:a.)?", "b*", "|"]
    chance = random.Random(0)
    modules = {".".join("".join(chance.choices("ab1", k=chance.randint(1, 2))) for _ in range(3)) for _ in range(300)}
    save_file({f"{module}.weight": torch.zeros(1, 1) for module in modules}, tmp_path / "base")
    (tmp_path / "adapter").mkdir()
    factors = {f"{module}.lora_{side}.weight": torch.ones(1, 1) for module in modules for side in "AB"}
    save_file(factors, tmp_path / "adapter/adapter_model.safetensors")
    for _ in range(40):
        keys = [chance.choice(["", "^"]) + "".join(chance.choices(pieces, k=chance.randint(2, 5))) for _ in range(12)]
        alphas = {f"({key})" if place % 5 == 4 else key: place + 2 for place, key in enumerate(keys)}
        settings = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "alpha_pattern": alphas}
        (tmp_path / "adapter/adapter_config.json").write_text(json.dumps(settings))
        want = {f"{module}.weight": alphas.get(get_pattern_key(alphas, module), 1) for module in modules}
        assert {name: tensor.item() for name, tensor in merged(tmp_path).items()} == want, alphas


@pytest.mark.parametrize("dora", [False, True])
def test_convolutions(tmp_path, dora):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 5, (3, 2)), torch.nn.Conv2d(5, 5, 1), torch.nn.Conv1d(5, 4, 3))
    save_file(model.state_dict(), tmp_path / "base")
    adapted = save_adapter(model, tmp_path / "adapter", target_modules=["0", "1", "2"], use_dora=dora)
    assert_same(merged(tmp_path), adapted.merge_and_unload().state_dict(), rtol=1e-6, atol=1e-6)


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
    "tokens": (ALL | {"trainable_token_indices": [18, 2]}, True),
    "tokens_apart": (ALL | {"trainable_token_indices": {"embed_tokens": [1], "lm_head": [2]}}, False),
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


@pytest.mark.parametrize("tokens", [19, 23], ids=["same_vocabulary", "added_tokens"])
def test_retrained_tokens_reach_a_stored_copy_of_a_tied_head(tmp_path, tokens):
    model = save_base(llama(tied=True), tmp_path / "base")
    save_file({name: value.clone() for name, value in model.state_dict().items()}, tmp_path / "base/model.safetensors")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    model.resize_token_embeddings(tokens, mean_resizing=False)
    adapted = save_adapter(model, tmp_path / "adapter", **ALL, **CAUSAL, trainable_token_indices=[tokens - 1])
    assert_same(merged(tmp_path), adapted.merge_and_unload().state_dict())


def test_scale_and_the_older_pickled_adapter(tmp_path):
    adapted = save_adapter(save_base(llama(), tmp_path / "base"), tmp_path / "unused", **ALL)
    adapted.save_pretrained(tmp_path / "adapter", safe_serialization=False)
    with peft.helpers.rescale_adapter_scale(adapted, -0.5):
        adapted.merge_adapter()
    assert_same(merged(tmp_path, options="--scale -0.5"), adapted.unload().state_dict())


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (ALL | {"init_lora_weights": "pissa"}, "pissa"),
        (ALL | {"init_lora_weights": "olora"}, "olora"),
        (ALL | {"layer_replication": [(0, 2), (1, 2)]}, "layer_replication"),
        ({"target_modules": ["lm_head"], "trainable_token_indices": [1]}, "trainable_token_indices"),
        (ALL | CAUSAL | {"alora_invocation_tokens": [1]}, "activated"),
    ],
)
def test_refuses_by_name(tmp_path, settings, named):
    save_adapter(save_base(llama(tied=True), tmp_path / "base"), tmp_path / "adapter", **settings)
    done = run("ck-lora --adapter adapter base", cwd=tmp_path)
    assert done.returncode == 1
    assert named in done.stderr.decode()


def run_apart(packages, arguments, folder):
    path = f"{PEERS / packages}:{ROOT}/tests/peers"
    sh(f"{sys.executable} {arguments}", cwd=folder, env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"})


def test_image_models(tmp_path):
    run_apart("diffusers", "-m lora_images 4", tmp_path)
    both = ["unet", "whole"]
    layouts = {"kohya": [*both, "text_encoder"], "kohya-xl": both, "diffusers": both, "diffusers-bare": both}
    for layout, parts in (layouts | {"clip": ["text_encoder", "open_clip"]}).items():
        for part in parts:
            option = f"--component {part}" if part in ("unet", "text_encoder") else ""
            line = f"ck-lora --adapter {layout}.safetensors {option} base-{part}.safetensors | ck-pack-safetensors"
            assert_same(load(sh(line, cwd=tmp_path)), load_file(tmp_path / f"{layout}-{part}.safetensors"))
            assert run(f"cmp base-{part}.safetensors {layout}-{part}.safetensors", cwd=tmp_path).returncode == 1


def test_a_quantized_base(tmp_path):
    """Against peft's merge into what the writer's own dequantizer gives."""
    model = save_base(llama(width=64, inner=128), tmp_path / "llama")
    run_apart("quantizers", "-c 'import packed_writers as w; w.write_whole(\"llama:bnb-nested\")'", tmp_path)
    model.load_state_dict(load_file(tmp_path / "llama:bnb-nested.safetensors"))
    want = save_adapter(model, tmp_path / "adapter", target_modules=["q_proj"]).merge_and_unload().state_dict()
    assert_same(merged(tmp_path, "llama:bnb-nested"), want, rtol=1e-6, atol=1e-7)


def test_gpt2(tmp_path):
    base = model_folder("openai-community/gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    adapted = train(model, tmp_path / "adapter", r=12, lora_alpha=20, use_rslora=True, **ALL, **CAUSAL)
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
