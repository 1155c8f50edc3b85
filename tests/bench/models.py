"""The benchmarks' model: TinyLlama's shapes (1.1 B parameters), with random bf16 weights."""

from harness import cached

CONFIG = {
    "vocab_size": 32000,
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
}


def llama_weights():
    """A state dict under Hugging Face's names."""
    import torch

    hidden, inner, vocabulary = CONFIG["hidden_size"], CONFIG["intermediate_size"], CONFIG["vocab_size"]
    narrow = hidden // CONFIG["num_attention_heads"] * CONFIG["num_key_value_heads"]
    layer = {
        "self_attn.q_proj": (hidden, hidden),
        "self_attn.k_proj": (narrow, hidden),
        "self_attn.v_proj": (narrow, hidden),
        "self_attn.o_proj": (hidden, hidden),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
    }
    shapes = {"model.embed_tokens": (vocabulary, hidden)}
    for i in range(CONFIG["num_hidden_layers"]):
        shapes |= {f"model.layers.{i}.{name}": shape for name, shape in layer.items()}
    shapes |= {"model.norm": (hidden,), "lm_head": (vocabulary, hidden)}
    torch.manual_seed(0)
    return {
        f"{name}.weight": (torch.randn(shape) * 0.02 + (len(shape) == 1)).bfloat16() for name, shape in shapes.items()
    }


def llama_pt():
    import torch

    return cached("llama.pt", lambda path: torch.save(llama_weights(), path))


def llama_safetensors():
    import safetensors.torch

    return cached(
        "llama.safetensors", lambda path: safetensors.torch.save_file(llama_weights(), path, {"format": "pt"})
    )
