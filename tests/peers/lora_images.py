"""Adapters for a tiny UNet and CLIP in each layout, with what diffusers makes of them.

Run as a program, with the peers' `diffusers` folder on PYTHONPATH. It writes the adapters, LAYOUT.safetensors; and for
each PART (unet, text_encoder, open_clip, whole) base-PART.safetensors, and diffusers' merges, LAYOUT-PART.safetensors.
"""

import copy
import re
import sys

import diffusers
import peft
import torch
import transformers
from safetensors.torch import save_file

from lora_inputs import scramble

TARGETS = ["to_q", "to_out.0", "proj_in", "ff.net.2", "conv1", "conv2", "time_emb_proj", "conv_shortcut", "conv"]
STABILITY = [
    (r"down_blocks.(\d).downsamplers.0.conv", lambda i: f"input_blocks.{3 * i + 3}.0.op"),
    (r"down_blocks.(\d).resnets.(\d)", lambda i, j: f"input_blocks.{3 * i + j + 1}.0"),
    (r"down_blocks.(\d).attentions.(\d)", lambda i, j: f"input_blocks.{3 * i + j + 1}.1"),
    (r"mid_block.resnets.(\d)", lambda j: f"middle_block.{2 * j}"),
    (r"mid_block.attentions.0", lambda: "middle_block.1"),
    (r"up_blocks.(\d).resnets.(\d)", lambda i, j: f"output_blocks.{3 * i + j}.0"),
    (r"up_blocks.(\d).attentions.(\d)", lambda i, j: f"output_blocks.{3 * i + j}.1"),
    (r"up_blocks.(\d).upsamplers.0", lambda i: f"output_blocks.{3 * i + 2}.2"),
    (r"(?<=\d)\.conv1", lambda: ".in_layers.2"),
    (r"(?<=\d)\.conv2", lambda: ".out_layers.3"),
    (r"time_emb_proj", lambda: "emb_layers.1"),
    (r"conv_shortcut", lambda: "skip_connection"),
]


def stability_name(name):
    for pattern, make in STABILITY:
        name = re.sub(pattern, lambda found, make=make: make(*map(int, found.groups())), name)
    return name


def models(width):
    blocks = {"down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D"], "block_out_channels": [width, 2 * width]}
    blocks |= {"up_block_types": ["CrossAttnUpBlock2D", "UpBlock2D"], "norm_num_groups": 1, "attention_head_dim": 1}
    sizes = {"hidden_size": 4, "intermediate_size": 6, "num_hidden_layers": 2, "num_attention_heads": 1}
    text = transformers.CLIPTextConfig(vocab_size=3, max_position_embeddings=2, bos_token_id=0, eos_token_id=1, **sizes)
    made = diffusers.UNet2DConditionModel(cross_attention_dim=4, **blocks), transformers.CLIPTextModel(text)
    scramble(parameter for model in made for parameter in model.parameters())
    return made


def trained(model, **settings):
    """The factors, and their settings."""
    model, config = copy.deepcopy(model), peft.LoraConfig(r=2, **settings)
    peft.inject_adapter_in_model(config, model)
    scramble(parameter for parameter in model.parameters() if parameter.requires_grad)
    return peft.get_peft_model_state_dict(model), config.to_dict()


def as_kohya(factors, prefix, rename=str):
    """diffusers loses an attention layer's own alpha, so another layer has the one that differs."""
    tensors = {}
    for name, tensor in factors.items():
        module, side = re.fullmatch(r"(.*)\.lora_(.)\.weight", name).groups()
        module = prefix + rename(module).replace(".", "_")
        tensors[f"{module}.lora_{'down' if side == 'A' else 'up'}.weight"] = tensor
        tensors[f"{module}.alpha"] = torch.tensor(1 if "ff_net" in module else 4.0)
    return tensors


def as_one_file(unet, text):
    """As Stable Diffusion 1's checkpoints are."""
    tensors = {f"model.diffusion_model.{stability_name(name)}": tensor for name, tensor in unet.items()}
    return tensors | {f"cond_stage_model.transformer.text_model.{name}": tensor for name, tensor in text.items()}


def as_open_clip(text):
    """The layers' matrices, as Stable Diffusion 2's checkpoints have them."""
    names = {"attn.out_proj.weight": ["self_attn.out_proj"], "mlp.c_fc.weight": ["mlp.fc1"]}
    names |= {"mlp.c_proj.weight": ["mlp.fc2"], "attn.in_proj_weight": [f"self_attn.{x}_proj" for x in "qkv"]}
    return {
        f"cond_stage_model.model.transformer.resblocks.{layer}.{name}": torch.cat(
            [text[f"encoder.layers.{layer}.{part}.weight"] for part in parts]
        )
        for name, parts in names.items()
        for layer in range(2)
    }


def write_merge(layout, unet, text):
    pipeline = diffusers.StableDiffusionXLPipeline(
        None, copy.deepcopy(text), None, None, None, copy.deepcopy(unet), None
    )
    pipeline.load_lora_weights(".", weight_name=f"{layout}.safetensors")
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()
    save_file(pipeline.unet.state_dict(), f"{layout}-unet.safetensors")
    save_file(pipeline.text_encoder.state_dict(), f"{layout}-text_encoder.safetensors")
    save_file(as_open_clip(pipeline.text_encoder.state_dict()), f"{layout}-open_clip.safetensors")
    whole = as_one_file(pipeline.unet.state_dict(), pipeline.text_encoder.state_dict())
    save_file(whole, f"{layout}-whole.safetensors")


def main(width):
    torch.manual_seed(0)
    unet, text = models(width)
    save_file(unet.state_dict(), "base-unet.safetensors")
    save_file(text.state_dict(), "base-text_encoder.safetensors")
    save_file(as_one_file(unet.state_dict(), text.state_dict()), "base-whole.safetensors")
    save_file(as_open_clip(text.state_dict()), "base-open_clip.safetensors")
    factors, settings = trained(unet, target_modules=TARGETS, lora_alpha=8, alpha_pattern={"to_q": 1})
    # diffusers passes over kohya's factors for the attention of transformers 5's CLIP.
    words, _ = trained(text, target_modules=["fc1", "fc2"])
    words = as_kohya({"text_model." + name.removeprefix("text_model."): t for name, t in words.items()}, "lora_te_")
    save_file(as_kohya(factors, "lora_unet_") | words, "kohya.safetensors")
    save_file(as_kohya(factors, "lora_unet_", stability_name) | words, "kohya-xl.safetensors")
    save = diffusers.StableDiffusionPipeline.save_lora_weights
    save(".", factors, weight_name="diffusers.safetensors", unet_lora_adapter_metadata=settings)
    save(".", factors, weight_name="diffusers-bare.safetensors")
    attention, _ = trained(text, target_modules=["q_proj", "v_proj", "out_proj", "fc1", "fc2"])
    save(".", text_encoder_lora_layers=attention, weight_name="clip.safetensors")
    for layout in ("kohya", "kohya-xl", "diffusers", "diffusers-bare", "clip"):
        write_merge(layout, unet, text)


if __name__ == "__main__":
    main(int(sys.argv[1]))
