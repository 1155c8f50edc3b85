"""Ministral 3, Voxtral Realtime, and Mistral's own format."""

import json
import re
import sys
from functools import partial

import gguf
import torch
import transformers
from safetensors.torch import load_file, save_file

from family_cases import Family, causal, saved, small
from family_judges import LIMIT, differences, distance, load, logits, run_llama
from peers import PEERS

# Short enough that the text outgrows it, and queries are scaled.
YARN = {"factor": 4.0, "original_max_position_embeddings": 64}
ROPE = YARN | {"rope_type": "yarn", "rope_theta": 500.0, "mscale": 1.0, "mscale_all_dim": 1.0}
SCALED = ROPE | {"llama_4_scaling_beta": 0.4}
PARAMS = {"dim": 64, "hidden_dim": 96, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2, "head_dim": 32, "norm_eps": 3e-3}
PARAMS |= {"vocab_size": 320, "rope_theta": 500.0, "max_position_embeddings": 1024}
OWN_SCALING = {
    "yarn": YARN | {"apply_scale": False, "beta": 32, "alpha": 1},
    "llama_4_scaling": {"beta": 0.4, "original_max_position_embeddings": 64},
}
LATENT = {"q_lora_rank": 96, "kv_lora_rank": 32, "qk_nope_head_dim": 24, "qk_rope_head_dim": 8, "v_head_dim": 16}
ROUTED = {"num_experts": 3, "num_experts_per_tok": 2}
SHARED = ROUTED | {"expert_hidden_dim": 160, "first_k_dense_replace": 1, "num_shared_experts": 1, "routed_scale": 1.5}
HF_NAMES = {
    "^tok_embeddings": "model.embed_tokens",
    "^output": "lm_head",
    "^(layers|norm)": r"model.\1",
    "attention_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    r"attention\.w(.)": r"self_attn.\1_proj",
    r"feed_forward\.(gate|experts)": r"block_sparse_moe.\1",
    r"feed_forward\.w1": "mlp.gate_proj",
    r"feed_forward\.w2": "mlp.down_proj",
    r"feed_forward\.w3": "mlp.up_proj",
}


def mlp(name, width):
    return {f"{name}.w1": (width, 64), f"{name}.w2": (64, width), f"{name}.w3": (width, 64)}


def layer_shapes(params, layer):
    shapes = {"attention_norm": (64,), "ffn_norm": (64,)}
    if "kv_lora_rank" in params:
        attention = {"wq_a": (96, 64), "q_a_norm": (96,), "wq_b": (128, 96), "wkv_a_with_mqa": (40, 64)}
        attention |= {"kv_a_norm": (32,), "wkv_b": (160, 32), "wo": (64, 64)}
        sparse = {"gate": (3, 64)} | mlp("shared_experts", 160)
        sparse |= {name: shape for e in range(3) for name, shape in mlp(f"experts.{e}", 160).items()}
        shapes |= sparse if layer else mlp("feed_forward", 96)
    else:
        attention = {"wq": (128, 64), "wk": (64, 64), "wv": (64, 64), "wo": (64, 128)}
        sparse = {"feed_forward.gate": (3, 64)}
        sparse |= {name: shape for e in range(3) for name, shape in mlp(f"feed_forward.experts.{e}", 96).items()}
        shapes |= sparse if "moe" in params else mlp("feed_forward", 96)
    return shapes | {f"attention.{name}": shape for name, shape in attention.items()}


def own_format(**settings):
    def save(folder):
        params = PARAMS | settings
        shapes = {"tok_embeddings": (320, 64), "output": (320, 64), "norm": (64,), "vision_encoder.ln_pre": (8,)}
        shapes |= {f"layers.{n}.{name}": shape for n in range(2) for name, shape in layer_shapes(params, n).items()}
        (folder / "params.json").write_text(json.dumps(params))
        tensors = {f"{name}.weight": torch.zeros(shape) for name, shape in shapes.items()}
        save_file(tensors, folder / "consolidated.safetensors")

    return save


@torch.no_grad()
def same_logits(model_type, settings, folder, path):
    """Against the same weights in transformers' layout."""
    tensors = {}
    for name, tensor in load_file(folder / "consolidated.safetensors").items():
        if re.search(r"\.w[qk]\.", name):
            tensor = tensor.view(-1, 16, 2, 64).transpose(1, 2).reshape(tensor.shape)
        for old, new in HF_NAMES.items():
            name = re.sub(old, new, name)
        tensors[name] = tensor
    other = path.with_name("transformers")
    transformers.AutoConfig.for_model(model_type, **small(model_type, **settings)).save_pretrained(other)
    save_file(tensors, other / "model.safetensors")
    return logits(other, path)


def same_as_converter(folder, path):
    if str(PEERS / "llama.cpp") not in sys.path:
        sys.path.append(str(PEERS / "llama.cpp"))
    from conversion.mistral import MistralMoeModel

    own = {"model_arch": MistralMoeModel.model_arch, "set_vocab": lambda self: None}
    theirs = path.with_name("theirs.gguf")
    type("WithoutVocabulary", (MistralMoeModel,), own)(folder, gguf.LlamaFileType.ALL_F32, theirs, eager=True).write()
    # llama.cpp does not read the betas, whose defaults these are.
    unlike = [f"deepseek2.rope.scaling.yarn_beta_{end}" for end in ("fast", "slow")]
    assert list(differences(path, theirs, keys_too=True)) == unlike, list(differences(path, theirs, keys_too=True))
    run_llama(path)
    return "the result of llama.cpp's converter"


def wrapped():
    vision = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = small("ministral3", rope_parameters=SCALED) | {"model_type": "ministral3"}
    return transformers.AutoConfig.for_model(
        "mistral3", text_config=text, vision_config=vision | {"model_type": "pixtral"}
    )


def realtime():
    tower = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = small("voxtral_realtime_text", sliding_window=None)
    return transformers.AutoConfig.for_model(
        "voxtral_realtime", text_config=text, audio_config=tower, default_num_delay_tokens=3
    )


@torch.no_grad()
def delayed_logits(folder, path):
    """Of the language model alone, told of the delay as its wrapper tells it."""
    tokens, got = run_llama(path)
    model = load(folder, transformers.AutoModelForSpeechSeq2Seq)
    delay = model.model.time_embedding(torch.tensor([3.0]))[None]
    states = model.model.language_model(input_ids=tokens, t_cond=delay, use_cache=False).last_hidden_state
    assert distance(got, model.lm_head(states)[0, -1].numpy()) < LIMIT
    return "transformers' logits in llama.cpp"


FAMILIES = [
    Family("voxtral_realtime-text", saved(realtime, transformers.AutoModelForSpeechSeq2Seq), delayed_logits),
    Family("ministral3", causal("ministral3", rope_parameters=SCALED | {"beta_fast": 8.0, "mscale": 2.0})),
    Family(
        "ministral3-wrapped",
        saved(wrapped, transformers.AutoModelForImageTextToText),
        partial(logits, kind=transformers.AutoModelForImageTextToText),
    ),
    Family(
        "mistral-params", own_format(**OWN_SCALING), partial(same_logits, "ministral3", {"rope_parameters": SCALED})
    ),
    Family(
        "mistral-params-experts",
        own_format(moe=ROUTED),
        partial(same_logits, "mixtral", {"rope_parameters": {"rope_theta": 500.0}}),
    ),
    Family("mistral-params-latent", own_format(moe=SHARED, **LATENT, **OWN_SCALING, n_kv_heads=4), same_as_converter),
]
