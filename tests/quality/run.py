"""Prints a Markdown table of ck's plans beside llama-quantize's recipes, and draws docs/quality.svg. An argument picks
models by name, and then nothing is drawn."""

import os
import sys

from compare import NO_IMPORTANCES, USUAL, WIDE_HEAD, compare
from divergence import Model
from plot import svg

from peers import ROOT

STOCK_SIZES = (
    "iq2_xs iq2_s iq2_m q2_k_s q2_k iq3_xxs iq3_xs iq3_s iq3_m q3_k_s q3_k_m q3_k_l iq4_xs iq4_nl q4_0 q4_k_s q4_k_m "
    "q4_1 q5_0 q5_k_s q5_k_m q5_1 q6_k"
)
PLOTTED = ("iq2_xs", "q2_k", "q3_k_m", "iq4_xs", "q4_k_m", "q5_k_m", "q6_k")

# The most that each ratio should be.
LADDER = dict.fromkeys(STOCK_SIZES.split(), 1.05) | dict.fromkeys(("q2_k", "q3_k_m", "iq4_xs", "q4_k_m"), 0.5)
TIED = {USUAL: LADDER, NO_IMPORTANCES: {"q4_k_m": 0.75}}
UNTIED = {USUAL: {"q2_k": 1.05, "q3_k_m": 0.8, "q4_k_m": 1.05}}
TARGETS = {
    "openai-community/gpt2": TIED | {WIDE_HEAD: {"q2_k": 0.95, "q3_k_m": 0.7, "q4_k_m": 0.8}},
    "HuggingFaceTB/SmolLM2-135M-Instruct": TIED,
    "EleutherAI/pythia-160m": UNTIED,
    # These two had no part in fitting ck-plan's constants.
    "HuggingFaceTB/SmolLM2-360M": TIED,
    "EleutherAI/pythia-410m": UNTIED,
}


def print_pair(pair, target):
    verdict = f"≤ {target}" if pair.ratio <= target else f"**missed** ≤ {target}"
    size = f"{pair.recipe.upper()}, {pair.size / 1e6:.1f} MB"
    cells = [pair.model, pair.variant, size, f"{pair.theirs:.4f}", f"{pair.ours:.4f}", f"{pair.ratio:.2f}", verdict]
    print("| " + " | ".join(cells) + " |", flush=True)


def draw(pairs):
    whole = [repository.split("/")[1] for repository, variants in TARGETS.items() if variants[USUAL] is LADDER]
    shown = [pair for pair in pairs if pair.model in whole and pair.variant == USUAL and pair.recipe in PLOTTED]
    (ROOT / "docs/quality.svg").write_text(svg(shown))


def main():
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    print("| Model | Both sides | Size of | llama-quantize | ck | Ratio | Target |\n" + "|---" * 7 + "|")
    pairs = []
    for repository, variants in TARGETS.items():
        if not all(word in repository for word in sys.argv[1:]):
            continue
        model = Model(repository)
        for variant, targets in variants.items():
            for recipe, target in targets.items():
                pairs.append(compare(model, variant, recipe))
                print_pair(pairs[-1], target)
    if not sys.argv[1:]:
        draw(pairs)


if __name__ == "__main__":
    main()
