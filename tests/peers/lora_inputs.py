"""Tiny models with adapters, as transformers and peft save them."""

import peft
import torch
import transformers


def llama(tied=False, bias=False, kind=transformers.LlamaForCausalLM, width=24):
    sizes = {"hidden_size": width, "intermediate_size": 2 * width - 4, "num_hidden_layers": 2, "vocab_size": 19}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "pad_token_id": 0}
    return kind(transformers.LlamaConfig(tie_word_embeddings=tied, attention_bias=bias, **sizes, **heads))


def gpt2(kind=transformers.GPT2LMHeadModel, width=24):
    sizes = {"n_embd": width, "n_layer": 1, "n_head": 2, "vocab_size": 19, "n_positions": 8}
    return kind(transformers.GPT2Config(bos_token_id=0, eos_token_id=0, pad_token_id=0, **sizes))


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
    scramble(parameter for parameter in adapted.parameters() if parameter.requires_grad)
    adapted.save_pretrained(folder)
    return adapted.eval()
