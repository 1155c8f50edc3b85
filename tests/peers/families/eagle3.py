"""EAGLE3 drafts, which transformers lacks. The target is the Llama of the fixtures, linked beside each."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from family_cases import BYTE_LEVEL, SMALL, Family

LAYER = {name: SMALL[name] for name in list(SMALL)[:9]} | {"model_type": "llama", "num_hidden_layers": 1}
LAYER |= {"rope_theta": 500.0}
SHAPES = {
    "hidden_norm": (64,),
    "input_layernorm": (64,),
    "post_attention_layernorm": (64,),
    "self_attn.q_proj": (128, 128),
    "self_attn.k_proj": (64, 128),
    "self_attn.v_proj": (64, 128),
    "self_attn.o_proj": (64, 128),
    "mlp.gate_proj": (96, 64),
    "mlp.up_proj": (96, 64),
    "mlp.down_proj": (64, 96),
}


def draft(name, settings, layer, shapes, integers):
    def save(folder):
        (folder / "config.json").write_text(json.dumps(settings))
        every = {"fc": (64, 96), "norm": (64,)} | shapes | {f"{layer}.{name}": SHAPES[name] for name in SHAPES}
        tensors = {f"{name}.weight": torch.zeros(shape) for name, shape in every.items()}
        save_file(tensors | integers, folder / "model.safetensors")

    return Family(
        name,
        save,
        None,
        flags=f"--target-model-dir {name}-target",
        links={f"../{name}-target/{file}": f"../hf/llama/{file}" for file in (*BYTE_LEVEL, "config.json")},
        converter_options={"arguments": {"target_model_dir": Path(f"{name}-target")}},
    )


FAMILIES = [
    draft(
        "eagle3",
        LAYER
        | {"architectures": ["LlamaForCausalLM"], "draft_vocab_size": 8, "eagle_aux_hidden_state_layer_ids": [0, 0, 1]},
        "midlayer",
        {"lm_head": (8, 64)},
        {"d2t": torch.full((8,), 300), "t2d": torch.ones(320, dtype=torch.int32)},
    ),
    draft(
        "eagle3-speculator",
        {
            "architectures": ["Eagle3Speculator"],
            "draft_vocab_size": 320,
            "transformer_layer_config": LAYER,
            "eagle_aux_hidden_state_layer_ids": [0, 1, 1],
            "norm_before_residual": True,
            "norm_before_fc": True,
        },
        "layers.0",
        {"lm_head": (320, 64), "embed_tokens": (320, 64), "input_norm": (96,)},
        {},
    ),
]
