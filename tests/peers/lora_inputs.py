"""Tiny models with adapters, as transformers and peft save them."""

import peft
import torch
import transformers


def llama(tied=False, bias=False, kind=transformers.LlamaForCausalLM, width=24, inner=None):
    sizes = {
        "hidden_size": width,
        "intermediate_size": inner or 2 * width - 4,
        "num_hidden_layers": 2,
        "vocab_size": 19,
    }
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "pad_token_id": 0}
    return kind(transformers.LlamaConfig(tie_word_embeddings=tied, attention_bias=bias, **sizes, **heads))


def gpt2(kind=transformers.GPT2LMHeadModel, width=24):
    sizes = {"n_embd": width, "n_layer": 1, "n_head": 2, "vocab_size": 19, "n_positions": 8}
    return kind(transformers.GPT2Config(bos_token_id=0, eos_token_id=0, pad_token_id=0, **sizes))


def mixture(model_type, width=24, **settings):
    sizes = {"hidden_size": width, "intermediate_size": width // 2, "moe_intermediate_size": width // 2}
    sizes |= {"num_hidden_layers": 1, "vocab_size": 19, "num_attention_heads": 2, "num_key_value_heads": 1}
    sizes |= {"head_dim": 4, "num_experts": 3, "num_local_experts": 3, "num_experts_per_tok": 2, "pad_token_id": 0}
    usual = transformers.AutoConfig.for_model(model_type).to_dict()
    known = {key: value for key, value in sizes.items() if key in usual}
    return transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **known | settings)
    )


def scramble(parameters):
    """Small multiples of 1/16, so that sums of products are exact whatever their order."""
    with torch.no_grad():
        for parameter in parameters:
            parameter.copy_(torch.randint(-8, 9, parameter.shape) / 16)


def save_base(model, folder):
    torch.manual_seed(0)
    scramble(model.parameters())
    model.save_pretrained(folder)
    return model


def save_adapter(model, folder, **settings):
    """Wraps the model, pretends to train it, and returns it."""
    adapted = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "lora_alpha": 8} | settings))
    scramble(value for name, value in adapted.named_parameters() if value.requires_grad or ".lora_" in name)
    adapted.save_pretrained(folder)
    return adapted.eval()


def train(model, folder, **settings):
    """save_adapter, with factors of a realistic size."""
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(**settings))
    for name, parameter in adapted.named_parameters():
        if "lora_B" in name or "lora_embedding_A" in name:
            torch.nn.init.normal_(parameter, std=0.05)
    adapted.save_pretrained(folder)
    return adapted
