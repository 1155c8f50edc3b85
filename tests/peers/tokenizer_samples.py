"""Varied text, and small tokenizers trained on it with the structures of published ones."""

import base64
import functools
import io
import json
import random
import re

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from peers import PEERS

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
NUMBERS = pre_tokenizers.Digits(individual_digits=False)
GPT2 = pre_tokenizers.ByteLevel(add_prefix_space=False)
THREES, KANA = r"\p{N}{1,3}", "[一-龥぀-ゟ゠-ヿ]+"
CASED = LOWER_WORD + CONTRACTION + "?|" + UPPER_WORD + CONTRACTION + "?"
KIMI = r"[\p{Han}]+|" + GPT4O.replace(r"\p{M}]", r"\p{M}&&[^\p{Han}]]").replace(r"\n/]", r"\n]")
BAILING = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
EXAONE = (
    r"|[^\r\n\p{L}\p{N}]?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]?|\s*[\r\n]|\s+(?!\S)|\s+"
)
JAIS_SPACES = "".join(rf"\s{{{2**n}}}(?!\S)|" for n in range(9, 1, -1)) + r"\s{1,2}(?!\S)|\s{1}"
BLOOM = r" ?[^(\s|[.,!?…。，、।۔،])]+"
YOUTU = "[가-힣ㄱ-ㆎ]+|[！…“”‘’—：；，、-〿︰-﹏]+|[ㄅ-ㄯ]+|" + KANA
AFMOE = [
    r"\p{Nd}{1,510}(?=(?>\p{Nd}{510})*(?:\P{Nd}|$))|\G\p{Nd}{510}",
    r"\A\p{Nd}{1,2}(?=\p{Nd}{3}+\z)",
    r"\A\p{Nd}{3}|\G\p{Nd}{3}",
    r"(?:[\u4E00-\u9FFF\u3040-\u309F\u30A0-\u30FF\u3400-\u4DBF\uf900-\uFAFF\uFF65-\uFF9F\u2F00-\u2FDF]+"
    r"|[\u0E00-\u0E7F]+|[\u0E80-\u0EFF]+|[\u1780-\u17FF]+|[\u1000-\u109F\uAA60-\uAA7F\uA9E0-\uA9FF]+"
    r"|[\uAC00-\uD7AF\u1100-\u11FF]+)",
]
LAGUNA = pre_tokenizers.Split(Regex(r"(?:\r?\n)+(?!\r?\n)"), "merged_with_next")
STOPS = pre_tokenizers.Punctuation("contiguous")
CHAMELEON = ["<sentinel:[0-9]+>", "(IMGIMG)((A|B|C|D|E|F|G|H|I){1,4})Z", r"([\t\n]|    |  )"]


def isolate(*regexes):
    return [pre_tokenizers.Split(Regex(regex), "isolated") for regex in regexes]


def deepseek_llm():
    """Its class of letters takes a page, so it is read from llama.cpp."""
    source = (PEERS / "llama.cpp/src/llama-vocab.cpp").read_text()
    letters, signs = (json.loads(text) for text in re.findall(r'"\\\\s\?\[(?:A-Za-z|!-/).*"', source))
    return splits("[\r\n]", letters, signs, r"\s+$", "[一-龥ࠀ-一가-퟿]+", then=[DIGITS])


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
    "deepseek-llm": ("deepseek-llm", deepseek_llm(), False),
    "ling": ("qwen2", splits(BAILING), False),
    "kimi": ("kimi-k2", splits(KIMI), False),
    "mistral-num3": (
        "tekken-num3",
        splits(TEKKEN.replace(r"|\p{N}|", r"|\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{1,2}|")),
        True,
    ),
    "aya": ("tiny_aya", splits(r"\d{1,3}(?=(?:\d{3})*\b)", GPT4O), False),
    "flint": ("flint", splits(THREES, KANA, CASED + r"| ?[\p{P}\p{S}]+[\r\n]*" + TAIL), False),
    "spark": (
        "spark2_5",
        splits(THREES, KANA, DEEPSEEK.replace("[\r\n]*|\\s*[\r\n]+", "|[\r\n]"), then=[DIGITS]),
        False,
    ),
    "youtu": ("youtu", splits(YOUTU, CASED + r"|\p{N}" + PUNCTUATION), True),
    "trinity": ("afmoe", splits(*AFMOE, DEEPSEEK), False),
    "bloom": ("bloom", splits(BLOOM), False),
    "viking": ("viking", splits(BLOOM, then=[DIGITS]), False),
    "jais2": ("jais-2", splits(LLAMA3.replace(r"\s+(?!\S)|\s+", JAIS_SPACES)), False),
    "exaone-moe": ("exaone-moe", splits(CONTRACTION + EXAONE), False),
    "minicpm5": ("minicpm5", splits(THREES, LLAMA3.replace("{1,3}", "+")), True),
    "horizon": ("k2-horizon", splits(LLAMA3.replace(r"?\p{L}+", r"?(?:\p{L}|\p{M}|\u200C|\u200D)+")), False),
    "ufakzeka": ("ufakzeka", splits(QWEN2.removeprefix(CONTRACTION + "|")), False),
    "superbpe": ("superbpe", pre_tokenizers.Sequence([NUMBERS, splits(r"(?=(\d{3})+(?!\d))")]), False),
    "zonos": ("zonos3", splits(r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"), False),
    "chameleon": (
        "chameleon",
        pre_tokenizers.Sequence([*isolate(*CHAMELEON), DIGITS, pre_tokenizers.Punctuation(), GPT2]),
        False,
    ),
    "laguna": ("laguna", pre_tokenizers.Sequence([LAGUNA, splits(QWEN2)]), False),
    "falcon": ("falcon", pre_tokenizers.Sequence([STOPS, GPT2, NUMBERS, *isolate("[0-9][0-9][0-9]")]), False),
    "falcon3": ("falcon3", pre_tokenizers.Sequence([STOPS, GPT2, DIGITS]), False),
}


@functools.cache
def trained(size, regex=None):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splits(*[regex] * bool(regex))
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, max_token_length=12, show_progress=False)
    tokenizer.train_from_iterator(TRAINING, trainer)
    return tokenizer


def ranks(regex, size=1500):
    """{bytes: rank}, as tiktoken takes them."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    byte_of = {chr(byte): byte for byte in printable}
    byte_of |= {chr(0x100 + i): byte for i, byte in enumerate(b for b in range(256) if b not in printable)}
    made = [
        bytes(map(byte_of.get, trained(size, regex).id_to_token(i)))
        for i in range(256, trained(size, regex).get_vocab_size())
    ]
    return {token: rank for rank, token in enumerate([bytes([byte]) for byte in range(256)] + made)}


def tiktoken_file(ranked):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranked.items())


def tekken_file(ranked, regex, markers, size):
    config = {"pattern": regex, "default_vocab_size": size, "default_num_special_tokens": markers, "version": "v3"}
    vocab = [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for token, rank in ranked.items()]
    return {"config": config, "vocab": vocab}


def byte_level(family, size=1500):
    """Its merges are learnt from unsplit text, so they cross every boundary that a wrong rule would move."""
    _, pre_tokenizer, ignore_merges = BYTE_LEVEL[family]
    tokenizer = trained(size)
    # A word that no merge makes shows whether ignore_merges is carried.
    description = json.loads(tokenizer.to_str())
    description["model"]["ignore_merges"] = ignore_merges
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
