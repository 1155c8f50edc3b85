"""BERT."""

import transformers

from family_cases import Family, saved, small


def config():
    return transformers.AutoConfig.for_model("bert", **small("bert", vocab_size=65, max_position_embeddings=512))


WORD_PIECES = {name: f"../hf/types/bert/{name}" for name in ("tokenizer.json", "tokenizer_config.json")}

FAMILIES = [Family("bert", saved(config, transformers.AutoModel), judge=None, links=WORD_PIECES)]
