"""Varied text, and small tokenizers trained on it with the structures of published ones."""

import io
import json
import random

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

PIECES = [
    "The quick brown fox jumps over the lazy dog.",
    "I'm sure they'll say it's fine, but WE'VE seen HE'S not; don't ask.",
    "def area(r):\n    return 3.14159 * r ** 2  # circle\n",
    "for (int i = 0; i < n; i++) {\n\tsum += a[i] >> 1;\n}\n",
    "if x:\r\n        y = {'k': [1, 22, 333]}\r\n\r\n",
    "camelCaseName HTTPServer snake_case_name XMLHttpRequest",
    "https://example.org/a/b?x=1&y=22#top /usr/local/bin/\n/etc",
    "1 12 123 1234 12345 1234567 3.14 1,000,000 0x1F 2024-12-25",
    "Price: $19.99 (was €25), 50% off!!! ...really?",
    "naïve café Zürich São Paulo Ångström œuvre",
    "Привет, мир! Это проверка.",
    "你好，世界。今天是2024年的第123天。",
    "日本語のテキストとカタカナ、ひらがな。",
    "안녕하세요 세계 여러분",
    "مرحبا بالعالم ١٢٣",
    "नमस्ते दुनिया, यह परीक्षण है",
    "สวัสดีชาวโลก",
    "emoji 🦙🚀 and 👩‍💻 or 🇯🇵 ✅",
    "a  b   c    d        e",
    "x² + ½ = ∑ α·β — “quoted” ‘text’",
    '<div class="a">&amp;</div> <|not a marker',
    "end.\n\n\nNext paragraph\t\ttabbed",
]
UNSEEN = ["ᚠᚢᚦ 𝔘𝔫𝔦", "ქართული 🫠", "zqxj vwkp 9081726354"]
GLUE = [" ", " ", "", "\n", "  ", ", ", "\n\n", " \n", "\t"]
MARKERS = ["<|im_start|>", "<|im_end|>", "<|endoftext|>"]


def lines(count=300, markers=(), pieces=PIECES + UNSEEN, seed=0):
    """Each piece alone, then cuts of them glued together, with markers among them."""
    rng, made = random.Random(seed), list(pieces)
    while len(made) < count:
        parts = []
        for _ in range(rng.randint(2, 4)):
            piece = rng.choice(pieces)
            start = rng.randrange(len(piece) - 3)
            parts += [piece[start : start + rng.randint(3, 40)], rng.choice(GLUE)]
            if markers and rng.random() < 0.2:
                parts.append(rng.choice(markers))
        made.append("".join(parts[: rng.choice([-1, None])]))
    return made


TRAINING = lines(600, pieces=PIECES, seed=1)

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
TAIL = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN2 = CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + TAIL
QWEN35 = CONTRACTION + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + TAIL
LLAMA3 = CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + TAIL
LOWER_WORD = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
UPPER_WORD = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
PUNCTUATION = r"| ?[^\s\p{L}\p{N}]+[\r\n/]*" + TAIL
TEKKEN = LOWER_WORD + "|" + UPPER_WORD + r"|\p{N}" + PUNCTUATION
GPT4O = LOWER_WORD + CONTRACTION + "?|" + UPPER_WORD + CONTRACTION + r"?|\p{N}{1,3}" + PUNCTUATION
# These are published with real line breaks in place of escapes.
SEED = CONTRACTION + "|[^\r\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1}| ?[^\\s\\p{L}\\p{N}\r\n]+|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
DEEPSEEK = (
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
)


def splits(*regexes, then=(), **how):
    steps = [pre_tokenizers.Split(Regex(regex), **(how or {"behavior": "isolated"})) for regex in regexes]
    return pre_tokenizers.Sequence([*steps, *then, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


DIGITS = pre_tokenizers.Digits(individual_digits=True)
GPT2 = pre_tokenizers.ByteLevel(add_prefix_space=False)
# {family: (llama.cpp's name, the pre-tokenizer, ignore_merges)}
BYTE_LEVEL = {
    "gpt2": ("gpt-2", GPT2, False),
    "smollm": ("smollm", pre_tokenizers.Sequence([DIGITS, GPT2]), False),
    "qwen2": ("qwen2", splits(QWEN2), False),
    "qwen35": ("qwen35", splits(QWEN35), False),
    "llama3": ("llama-bpe", splits(LLAMA3), True),
    "phi4": ("dbrx", splits(LLAMA3, behavior="removed", invert=True), False),
    "phi4-mini": ("gpt-4o", splits(GPT4O, behavior="removed", invert=True), False),
    "nemo": ("tekken", splits(TEKKEN), True),
    "seed": ("seed-coder", splits(SEED), False),
    "deepseek-v3": ("deepseek-v3", splits(r"\p{N}{1,3}", "[一-龥぀-ゟ゠-ヿ]+", DEEPSEEK), False),
    "deepseek-coder": (
        "deepseek-coder",
        splits("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+", then=[DIGITS]),
        False,
    ),
}


def byte_level(family, size=1500):
    """Its merges are learnt from unsplit text, so they cross every boundary that a wrong rule would move."""
    _, pre_tokenizer, ignore_merges = BYTE_LEVEL[family]
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.pre_tokenizer = splits()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, max_token_length=12, show_progress=False)
    tokenizer.train_from_iterator(TRAINING, trainer)
    # A word that no merge makes shows whether ignore_merges is carried.
    description = json.loads(tokenizer.to_str())
    description["model"]["vocab"]["zqxj"] = tokenizer.get_vocab_size()
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizer, decoders.ByteLevel()
    tokenizer.add_special_tokens(MARKERS)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "<|unflagged|>")])
    if family.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    if family == "llama3":
        first = (MARKERS[0], tokenizer.token_to_id(MARKERS[0]))
        template = processors.TemplateProcessing(single=f"{first[0]} $A", special_tokens=[first])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


GEMMA = {
    "add_dummy_prefix": False,
    "pad_id": 0,
    "eos_id": 1,
    "bos_id": 2,
    "unk_id": 3,
    "bos_piece": "<bos>",
    "eos_piece": "<eos>",
    "user_defined_symbols": ["<mask>", "<start_of_turn>", "<end_of_turn>", "\n", "\n\n", "▁▁", "▁▁▁", "<div"],
}


def sentencepiece_model(size=1200, text=TRAINING, **options):
    """The bytes of a tokenizer.model, trained as Llama 2's was unless `options` differ."""
    model = io.BytesIO()
    settings = {
        "model_type": "bpe",
        "byte_fallback": True,
        "split_digits": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "minloglevel": 2,
        "num_threads": 1,
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=model, vocab_size=size, **settings | options
    )
    return model.getvalue()
