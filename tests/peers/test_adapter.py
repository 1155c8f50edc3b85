"""ck-adapter: llama.cpp with --lora against the merged model."""

import json
import os
import re
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from family_judges import LIMIT, distance, run_llama
from hf_folders import make, save
from lora_inputs import train
from peers import BUILD, ROOT, run, sh

pytestmark = [pytest.mark.filterwarnings("ignore:::peft"), pytest.mark.usefixtures("in_scratch_folder")]

RECORDS = ROOT / "tests/fixtures/families"
ALL = {"target_modules": "all-linear"}
EXPERTS = {"target_modules": ["q_proj"], "target_parameters": ["experts.gate_up_proj", "experts.down_proj"]}
PATTERNS = {"rank_pattern": {"q_proj": 2, "1.mlp.up_proj": 7}, "alpha_pattern": {"k_proj": 30}}
CASES = {
    "permuted_heads": ("llama", ALL),
    "scales": ("llama", ALL | PATTERNS | {"use_rslora": True}),
    "embedding_and_head": ("llama", {"target_modules": ["embed_tokens", "lm_head"]}),
    "split": ("gpt_neox", ALL),
    "conv1d": ("gpt2", ALL),
    "stacks": ("qwen3_moe", EXPERTS | {"rank_pattern": {"gate_up_proj": 6}}),
    "transposed_stacks": ("gpt_oss", EXPERTS),
    "stacks_with_inputs_first": ("llama4", EXPERTS),
    "stacks_and_router": ("mixtral", {"target_modules": ["w1", "w2", "w3", "gate"]}),
}


def unfold(name):
    sh(f"{BUILD}/tests/tools/unfold {RECORDS / name}.txt base")


def adapted_logits(folder):
    sh("ck-hf base | ck-cast f32 | ck-pack-gguf -o base.gguf")
    return run_llama(folder / "base.gguf", "--lora adapter.gguf")


@pytest.mark.parametrize("case", CASES)
@torch.no_grad()
def test_gives_the_logits_of_peft_s_merge(tmp_path, case):
    family, settings = CASES[case]
    unfold(family)
    model = transformers.AutoModelForCausalLM.from_pretrained("base", dtype=torch.float32, attn_implementation="eager")
    adapted = train(model, tmp_path / "adapter", r=4, lora_alpha=10, **settings)
    os.mkdir("settings")
    shutil.copy("base/config.json", "settings")
    sh("ck-adapter adapter settings | ck-pack-gguf -o adapter.gguf")
    sh("ck-adapter adapter base | ck-pack-gguf | cmp - adapter.gguf")
    tokens, got = adapted_logits(tmp_path)
    want = adapted.merge_and_unload().eval()(input_ids=tokens, use_cache=False).logits[0, -1].numpy()
    assert distance(got, want) < LIMIT < distance(run_llama(tmp_path / "base.gguf")[1], want) / 10


JOINING = """
model llama Llama = llama "Llama, with one matrix for Q, K and V"
default rms_norm_eps = 1e-6, rope_theta = 1e4
use sizes rms_epsilon rope embedding final_norm
layers model.layers.{N} = blk.{N}
  use pre_norms gated_mlp
  self_attn.q_proj [(H 2 half) D], self_attn.k_proj [(K 2 half) D], self_attn.v_proj [(K head) D] = attn_qkv [(H half 2)+(K half 2)+(K head) D]
  self_attn.o_proj [D (H head)] = attn_output
"""  # noqa: E501


@torch.no_grad()
def test_weights_that_a_line_joins(tmp_path):
    model = save(make("llama"))
    (tmp_path / "joining.arch").write_text(JOINING)
    settings = {"target_modules": ["q_proj", "v_proj"], "rank_pattern": {"v_proj": 3}}
    adapted = train(model, tmp_path / "adapter", r=4, lora_alpha=40, **settings)
    sh("ck-adapter --arch-file joining.arch adapter model | ck-pack-gguf -o adapter.gguf")
    sh("ck-hf --arch-file joining.arch model | ck-cast f32 | ck-pack-gguf -o base.gguf")
    tokens, got = run_llama(tmp_path / "base.gguf", "--lora adapter.gguf")
    want = adapted.merge_and_unload().eval()(input_ids=tokens, use_cache=False).logits[0, -1].numpy()
    assert distance(got, want) < LIMIT < distance(run_llama(tmp_path / "base.gguf")[1], want) / 10


def families_to_try():
    """Those with the oddest layouts. CK_EVERY_FAMILY=1 tries one of each architecture, as a newer llama.cpp needs."""
    if not os.environ.get("CK_EVERY_FAMILY"):
        return ["bloom", "deepseek_v32", "falcon_h1", "gemma4", "kimi_linear", "mixtral", "phi3", "qwen3_next"]
    found = {}
    for path in sorted(RECORDS.glob("*.txt"), key=lambda path: path.stem):
        text = path.read_text()
        if "transformers' logits" in text.partition("\n")[0] and "\nflags " not in text:
            found.setdefault(re.search(r"^key general.architecture (.*)", text, re.M)[1], path.stem)
    return sorted(set(found.values()) - {"gpt2"})  # whose weights are transposed


def save_factors(weights):
    """Of ranks 1 to 3, so that those of joined weights and of experts differ."""
    factors, ranks, generator = {}, {}, torch.Generator().manual_seed(0)
    for place, (module, weight) in enumerate(sorted(weights.items())):
        outputs, inputs = weight.shape
        rank = ranks["^" + re.escape(module)] = 1 + place % 3
        factors[f"{module}.lora_A.weight"] = torch.randn(rank, inputs, generator=generator) * weight.std()
        factors[f"{module}.lora_B.weight"] = torch.randn(outputs, rank, generator=generator) / 2
    os.makedirs("adapter", exist_ok=True)
    save_file(factors, "adapter/adapter_model.safetensors")
    with open("adapter/adapter_config.json", "w") as file:
        json.dump({"peft_type": "LORA", "r": 1, "lora_alpha": 1, "rank_pattern": ranks}, file)


def kind_of(module):
    return re.sub(r"\.\d+\.", ".N.", module)


def distance_from_merge(folder):
    sh("ck-adapter adapter base | ck-pack-gguf -o adapter.gguf")
    sh("ck-cast f32 base | ck-lora --adapter adapter | ck-hf base - | ck-cast f32 | ck-pack-gguf -o merged.gguf")
    return distance(adapted_logits(folder)[1], run_llama(folder / "merged.gguf")[1])


@pytest.mark.parametrize("family", families_to_try())
def test_every_matrix_is_applied_or_refused(tmp_path, family):
    """Against ck-lora's merge, which test_lora.py holds to peft's. A difference most likely means that llama.cpp
    ignores some weight's factors: see bin/adapter/ignored.c."""
    unfold(family)
    # One expert's gate goes without, as in an adapter that trained only some experts.
    weights = {
        name.removesuffix(".weight"): weight
        for name, weight in load_file("base/model.safetensors").items()
        if name.endswith(".weight")
        and weight.ndim == 2
        and not re.search("embed|wte|wpe|mtp|visual|vision|experts.1.(w1|gate)", name)
    }
    while True:
        save_factors(weights)
        done = run("ck-adapter --dry-run adapter base")
        if not done.returncode:
            break
        print(message := done.stderr.decode())
        refused = re.search(r"'(\S+)\.weight' (?:.*; ck-lora can merge|has no place)", message)
        assert refused, message
        weights = {module: weight for module, weight in weights.items() if kind_of(module) != kind_of(refused[1])}
    if distance_from_merge(tmp_path) < LIMIT:
        return
    wrong = []
    for kind in sorted({kind_of(module) for module in weights}):
        save_factors({module: weight for module, weight in weights.items() if kind_of(module) == kind})
        wrong += [kind] if not distance_from_merge(tmp_path) < LIMIT else []
    pytest.fail(f"the logits differ from the merged model's, with factors for any of {wrong}")
