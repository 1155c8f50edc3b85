"""Tiny random models, saved by transformers, for ck-hf's peer checks, fixtures and benchmark."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

TEXT = (
    "The ferry left at seven, and the harbour lights went out one after another. On deck a child counted the gulls, "
    "lost count at 23, and began again. Nobody knew whether the weather would hold until the islands, but the cook "
    "had made soup for forty and the engine sounded well."
)
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TOKEN_IDS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}


def byte_level_tokenizer(size=300):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([TEXT], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=special[0],
        bos_token=special[1],
        eos_token=special[2],
        chat_template=TEMPLATE,
    )


def randomize(model):
    """With transformers' own initialisation, attention is so flat that a wrong Q/K order goes unseen."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_norm = weight.ndim == 1 and name.endswith("weight")
            weight.copy_(torch.randn(weight.shape, generator=generator) * 0.15 + (weight if is_norm else 0))
    return model.eval()


def build(class_name, **settings):
    kind = getattr(transformers, class_name)
    config = kind.config_class(**settings)
    config._attn_implementation = "eager"  # the others skip Gemma 2's soft cap
    return randomize(kind(config))


def wordpiece_tokenizer():
    letters = "abcdefghijklmnopqrstuvwxyz23.,"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *("##" + letter for letter in letters)]
    return transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})


def architectures(hidden, head):
    """{model_type: (class, settings)}. Where a class allows it, a head is not the hidden size over the heads."""
    sizes = TOKEN_IDS | {"vocab_size": 304, "hidden_size": hidden, "num_attention_heads": 4, "num_hidden_layers": 2}
    sizes |= {"max_position_embeddings": 256}
    dense = sizes | {"num_key_value_heads": 2, "intermediate_size": hidden * 3 // 2}
    wide = dense | {"head_dim": head}
    routed = {"num_experts": 12, "num_experts_per_tok": 3, "moe_intermediate_size": hidden // 2}
    shared = {"shared_expert_intermediate_size": hidden}
    gemma = wide | {"query_pre_attn_scalar": head, "sliding_window": 24}
    linear = {"linear_num_key_heads": 2, "linear_num_value_heads": 6}
    linear |= {"linear_key_head_dim": head // 2, "linear_value_head_dim": head // 2}
    linear |= {"num_key_value_heads": 2, "head_dim": head, "layer_types": ["linear_attention", "full_attention"]}
    return {
        "llama": ("LlamaForCausalLM", wide),
        "mistral": ("MistralForCausalLM", wide),
        "mixtral": ("MixtralForCausalLM", dense | {"num_local_experts": 12}),
        "qwen2": ("Qwen2ForCausalLM", dense),
        "qwen3": ("Qwen3ForCausalLM", wide),
        "qwen3_moe": ("Qwen3MoeForCausalLM", wide | routed | {"norm_topk_prob": True}),
        "qwen3_5_text": ("Qwen3_5ForCausalLM", dense | linear),
        "qwen3_5_moe_text": ("Qwen3_5MoeForCausalLM", sizes | linear | routed | shared),
        "gemma2": ("Gemma2ForCausalLM", gemma | {"attn_logit_softcapping": 4.0, "final_logit_softcapping": 3.0}),
        "gemma3_text": ("Gemma3ForCausalLM", gemma | {"layer_types": ["sliding_attention", "full_attention"]}),
        "phi3": ("Phi3ForCausalLM", dense | {"original_max_position_embeddings": 256}),
        "gpt2": ("GPT2LMHeadModel", sizes),
        "bert": ("BertModel", sizes | {"vocab_size": 65, "intermediate_size": hidden * 3 // 2}),
    }
