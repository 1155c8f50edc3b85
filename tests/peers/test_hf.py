"""ck-hf on tiny random models: llama.cpp must compute from its output what transformers computes from its input."""

import copy
import json

import gguf
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from hf_folders import (
    TOLERANCE,
    TYPES,
    distance,
    edit_config,
    edit_weights,
    error,
    llama_cpp,
    make,
    metadata,
    refusal,
    reload,
    remarks,
    renamed,
    save,
    to_fp8,
    tokenizer,
    with_extra,
)
from hf_models import build, wordpiece_tokenizer
from peers import ck_read, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
DECODERS = [name for name in TYPES if name != "bert"]


def test_a_wrong_permutation_is_seen():
    """Rows that already are in llama.cpp's order get permuted twice."""
    model = save(make("llama"))

    def permuted(name, rows):
        is_rotated = "q_proj" in name or "k_proj" in name
        return rows.view(-1, 2, 16, 64).transpose(1, 2).reshape(rows.shape) if is_rotated else rows

    edit_weights(lambda weights: {name: permuted(name, rows) for name, rows in weights.items()})
    assert error(model) > 0.3


@pytest.mark.parametrize(
    ("model_type", "settings", "mode", "pool"),
    [
        ("bert", {}, "mean_tokens", lambda states: states.mean(0)),
        ("bert", {}, "cls_token", lambda states: states[0]),
        ("qwen3", {}, "lasttoken", lambda states: states[-1]),
        ("qwen2", {"is_causal": False}, "mean_tokens", lambda states: states.mean(0)),
    ],
)
@torch.no_grad()
def test_embeddings(model_type, settings, mode, pool, tmp_path):
    model = save(make(model_type, **settings).base_model)
    (tmp_path / "model/pool").mkdir()
    (tmp_path / "model/pool/config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}))
    (tmp_path / "model/modules.json").write_text('[{"path": "pool", "type": "sentence_transformers.models.Pooling"}]')
    tokens, vector = llama_cpp("ck-hf model", "--embedding --embd-normalize -1", suffix="-embeddings")
    assert distance(vector, pool(model(tokens).last_hidden_state[0])) < TOLERANCE


def factors(count):
    return {"short_factor": [1 + i / 8 for i in range(count)], "long_factor": [1.0 + i for i in range(count)]}


YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LINEAR = {"rope_type": "linear", "factor": 4.0}
LONG = {"rope_type": "longrope", "original_max_position_embeddings": 64}
ROPES = {
    "linear": ("llama", LINEAR, {}),
    "llama3": ("llama", LLAMA3, {}),
    "yarn": ("llama", YARN, {}),
    "yarn with its own gain": ("qwen3", YARN | {"attention_factor": 1.4}, {}),
    "yarn with mscale": ("qwen2", YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}, {}),
    "yarn in qwen3.5": ("qwen3_5_text", YARN | {"mrope_section": [2, 1, 1]}, {}),
    "yarn in gemma2": ("gemma2", YARN, {}),
    "dynamic": ("mistral", {"rope_type": "dynamic", "factor": 2.0}, {}),
    "longrope": ("llama", LONG | factors(16) | {"factor": 4.0}, {}),
    "longrope in phi3": ("phi3", LONG | factors(8), {"original_max_position_embeddings": 64}),
    "partial longrope": (
        "phi3",
        LONG | factors(6),
        {"original_max_position_embeddings": 64, "partial_rotary_factor": 0.75},
    ),
}


@pytest.mark.parametrize("name", ROPES)
def test_rope_scaling_in_both_dialects(name):
    model_type, scaling, more = ROPES[name]
    model = save(make(model_type, rope_parameters=scaling | {"rope_theta": 500.0}, **more))
    assert error(model) < TOLERANCE
    new = sh("ck-hf model")
    old = {key.replace("rope_type", "type"): value for key, value in scaling.items()}
    edit_config(drop=["rope_parameters"], rope_theta=500, rope_scaling=old, **more)
    assert sh("ck-hf model") == new


def test_longrope_within_the_original_context():
    long = LONG | factors(8) | {"original_max_position_embeddings": 256}
    model = save(make("phi3", rope_parameters=long, max_position_embeddings=1024))
    assert error(model, options="-c 256") < TOLERANCE


def test_gemma3_in_both_dialects():
    ropes = {"full_attention": LINEAR | {"rope_theta": 900.0}, "sliding_attention": {"rope_theta": 50.0}}
    settings = {
        "num_hidden_layers": 4,
        "layer_types": None,
        "sliding_window_pattern": 3,
        "final_logit_softcapping": 3.0,
    }
    assert error(save(make("gemma3_text", rope_parameters=ropes, **settings))) < TOLERANCE
    new = sh("ck-hf model")
    old = {"rope_theta": 900, "rope_local_base_freq": 50, "rope_scaling": LINEAR, "sliding_window_pattern": 3}
    edit_config(drop=["rope_parameters", "layer_types"], **old)
    assert sh("ck-hf model") == new
    edit_config(drop=["rope_theta", "rope_local_base_freq"], rope_scaling=ropes)
    assert sh("ck-hf model") == new


VARIANTS = {
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "tied": ("llama", {"tie_word_embeddings": True}),
    "untied gemma3": ("gemma3_text", {"tie_word_embeddings": False}),
    "gemma3 without windows": ("gemma3_text", {"layer_types": ["full_attention"] * 2}),
    "gpt2's own inner size": ("gpt2", {"n_inner": 96, "tie_word_embeddings": False, "layer_norm_epsilon": 0.01}),
    "one value head to a key head": ("qwen3_5_text", {"linear_num_value_heads": 2}),
    "qwen3.5's usual period": ("qwen3_5_text", {"num_hidden_layers": 5, "layer_types": None}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants(name):
    assert error(save(make(VARIANTS[name][0], **VARIANTS[name][1]))) < TOLERANCE


@pytest.mark.parametrize("model_type", TYPES)
def test_absent_settings_take_the_class_defaults(model_type, tmp_path):
    """On a checkpoint of the default sizes, which is a header and a hole."""
    kind = getattr(transformers, TYPES[model_type][0])
    stated = {"vocab_size": 304, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    stated |= {"norm_topk_prob": True} if model_type == "qwen3_moe" else {}
    config = kind.config_class(**stated)
    with torch.device("meta"):
        weights = kind(config).state_dict()
    header, size = {}, 0
    for name, weight in weights.items():
        if not (name == "lm_head.weight" and config.tie_word_embeddings):
            header[name] = {"dtype": "BF16", "shape": weight.shape, "data_offsets": [size, size + 2 * weight.numel()]}
            size += 2 * weight.numel()
    config.save_pretrained("model")
    (wordpiece_tokenizer() if model_type == "bert" else tokenizer()).save_pretrained("model")
    with open("model/model.safetensors", "wb") as file:
        text = json.dumps(header).encode()
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + size)
    full = sh("ck-hf --dry-run model")
    (tmp_path / "model/config.json").write_text(json.dumps(stated | {"model_type": model_type}))
    assert sh("ck-hf --dry-run model") == full
    (tmp_path / "model/model.safetensors").unlink()


@pytest.mark.parametrize("model_type", ["mixtral", "qwen3_moe", "qwen3_5_moe_text"])
def test_experts_apart_or_fused(model_type):
    model = save(make(model_type))
    assert any(".experts.11." in name for name in load_file("model/model.safetensors"))
    apart = sh("ck-hf model")
    save_file(model.state_dict(), "model/model.safetensors")
    assert any(name.endswith("experts.gate_up_proj") for name in model.state_dict())
    assert sh("ck-hf model") == apart


SIGLIP = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIGLIP |= {"image_size": 16, "patch_size": 8}
QWEN_VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 64}
WRAPPERS = {
    "Gemma3ForConditionalGeneration": ("gemma3_text", {"vision_config": SIGLIP, "mm_tokens_per_image": 4}),
    "Qwen3_5ForConditionalGeneration": ("qwen3_5_text", {"vision_config": QWEN_VISION}),
    "Qwen3_5MoeForConditionalGeneration": ("qwen3_5_moe_text", {"vision_config": QWEN_VISION}),
    "LlavaForConditionalGeneration": ("llama", {"vision_config": SIGLIP}),
    "Mistral3ForConditionalGeneration": ("mistral", {"vision_config": SIGLIP}),
    "Idefics3ForConditionalGeneration": ("llama", {"vision_config": SIGLIP, "pad_token_id": 0}),
}


@pytest.mark.parametrize("class_name", WRAPPERS)
def test_multimodal_wrappers(class_name):
    model_type, settings = WRAPPERS[class_name]
    text = TYPES[model_type][1] | {"model_type": model_type}
    assert error(save(build(class_name, **copy.deepcopy(settings | {"text_config": text})))) < TOLERANCE
    assert "(vision, which --mmproj converts)" in remarks()


def test_a_window_that_llama_cpp_ignores_limits_the_context():
    model = save(make("mixtral", sliding_window=200))
    assert metadata()["llama.context_length"] == 200
    assert error(model) < TOLERANCE


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("model_type", ["qwen3_5_moe_text", "gpt2"])
def test_sixteen_bit_models_run_as_they_are(model_type, dtype):
    """llama.cpp rounds activations to the matrices' dtype, so the tolerance is that dtype's."""
    model = reload(save(make(model_type).to(dtype)))
    assert error(model) < 0.02
    kinds = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader("out.gguf").tensors}
    assert kinds["token_embd.weight"] == ("F16" if dtype == torch.float16 else "BF16")
    assert kinds["output_norm.weight"] == "F32"
    assert error(model, "ck-hf model | ck-cast f32") < TOLERANCE


def test_bin_shards_with_a_tied_head(tmp_path):
    model = save(make("qwen2", tie_word_embeddings=True))
    want, weights, files = sh("ck-hf model"), model.state_dict(), {}
    (tmp_path / "model/model.safetensors").unlink()
    for part in range(2):
        shard = dict(list(weights.items())[part::2])
        torch.save(shard, f"model/pytorch_model-0000{part + 1}-of-00002.bin")
        files |= dict.fromkeys(shard, f"pytorch_model-0000{part + 1}-of-00002.bin")
    (tmp_path / "model/pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
    assert "lm_head.weight" in files
    assert sh("ck-hf model") == want


@pytest.mark.parametrize(
    ("model_type", "fused", "suffix", "tile", "scheme"),
    [
        ("llama", False, "_scale_inv", (24, 40), {"quant_method": "fp8", "weight_block_size": [24, 40]}),
        ("mixtral", False, "_scale", (1, 999), {"quant_method": "compressed-tensors", "format": "float-quantized"}),
        ("qwen3", False, "_scale", (999, 999), {"quant_method": "modelopt", "quant_algo": "FP8"}),
        ("qwen3_5_moe_text", True, "_scale_inv", (24, 40), {"quant_method": "fp8", "weight_block_size": [24, 40]}),
    ],
)
def test_fp8(model_type, fused, suffix, tile, scheme):
    model = save(make(model_type))
    plain, packed = model.state_dict() if fused else load_file("model/model.safetensors"), {}
    for name, weight in plain.items():
        packed[name] = weight
        if "proj" in name or ".experts." in name:
            packed[name], packed[name + suffix], plain[name] = to_fp8(weight, tile)
            packed[name.removesuffix(".weight") + ".input_scale"] = torch.ones(())
    save_file(plain, "model/model.safetensors", {"format": "pt"})
    want, model = sh("ck-hf model"), reload(model)
    save_file(packed, "model/model.safetensors")
    edit_config(quantization_config=scheme)
    assert sh("ck-hf model") == want
    assert error(model, "ck-extract model | ck-hf model -") < TOLERANCE
    lost = next(name for name in packed if name.endswith("v_proj.weight" + suffix))
    edit_weights(lambda weights: {name: weight for name, weight in weights.items() if name != lost})
    assert "v_proj.weight" in refusal()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("tied", "targets"), [(False, "all-linear"), (True, ["q_proj", "lm_head"])])
def test_a_lora_merged_on_the_way(tied, targets):
    import peft

    config = peft.LoraConfig(r=4, lora_alpha=8, target_modules=targets, init_lora_weights=False)
    tuned = peft.get_peft_model(save(make("llama", tie_word_embeddings=tied)), config).eval()
    tuned.save_pretrained("adapter")
    assert error(tuned, "ck-lora --adapter adapter model | ck-hf model -") < TOLERANCE
    assert error(tuned) > 0.3


@pytest.mark.parametrize("model_type", ["llama", "qwen3_5_moe_text"])
def test_quantized_as_llama_quantize_does(model_type):
    save(make(model_type, hidden_size=256).bfloat16())
    sh("ck-hf model | ck-pack-gguf -o wide.gguf && llama-quantize wide.gguf theirs.gguf q4_k_m 1")
    sh("ck-hf model | ck-cast q4_k_m | ck-pack-gguf -o ours.gguf")
    assert list(ck_read("ours.gguf").items()) == list(ck_read("theirs.gguf").items())


HABITS = {
    "only the tied head": ("gemma2", renamed("model.embed_tokens", "lm_head")),
    "torch.compile": ("qwen3", renamed("model.", "_orig_mod.model.")),
    "each layer compiled": ("qwen3", renamed(".self_attn.", "._checkpoint_wrapped_module._orig_mod.self_attn.")),
    "unwrapped by hand from PEFT": ("qwen3", lambda w: {f"base_model.model.{name}": w[name] for name in w}),
    "TRL's value head": ("llama", with_extra("v_head.summary.weight", lambda w: torch.ones(1, 64))),
    "causal mask": ("gpt2", with_extra("transformer.h.1.attn.bias", lambda w: torch.ones(1, 1, 4, 4).bool())),
    "next-token heads": ("qwen3_5_text", with_extra("mtp.fc.weight", lambda w: torch.ones(64, 128))),
}


@pytest.mark.parametrize("name", HABITS)
def test_habits_of_savers(name):
    save(make(HABITS[name][0]))
    want = sh("ck-hf model")
    edit_weights(HABITS[name][1])
    assert sh("ck-hf model") == want
