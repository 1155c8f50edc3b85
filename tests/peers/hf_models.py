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
