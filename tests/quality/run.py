"""Prints a Markdown table of ck's plans beside llama-quantize's recipes, and draws docs/quality.svg. An argument picks
models by name, and then nothing is drawn."""

import os
import sys

from compare import NO_IMPORTANCES, USUAL, WIDE_HEAD, compare
from divergence import Model
from plot import svg

from peers import ROOT

GPT2, SMALL, HELD_OUT = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M"

# The most that each ratio should be.
LADDER = {"iq2_xs": 1.05, "q2_k": 0.5, "q3_k_m": 0.5, "iq4_xs": 0.5, "q4_k_m": 0.5, "q5_k_m": 1.05, "q6_k": 1.05}
BLIND = {"q4_k_m": 0.75}
TARGETS = {
    GPT2: {USUAL: LADDER, WIDE_HEAD: {"q2_k": 0.95, "q3_k_m": 0.7, "q4_k_m": 0.8}, NO_IMPORTANCES: BLIND},
    SMALL: {USUAL: LADDER, NO_IMPORTANCES: BLIND},
    HELD_OUT: {USUAL: LADDER, NO_IMPORTANCES: BLIND},
}


def print_pair(pair, target):
    verdict = f"≤ {target}" if pair.ratio <= target else f"**missed** ≤ {target}"
    size = f"{pair.recipe.upper()}, {pair.size / 1e6:.1f} MB"
    cells = [pair.model, pair.variant, size, f"{pair.theirs:.4f}", f"{pair.ours:.4f}", f"{pair.ratio:.2f}", verdict]
    print("| " + " | ".join(cells) + " |", flush=True)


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
        (ROOT / "docs/quality.svg").write_text(svg([pair for pair in pairs if pair.variant == USUAL]))


if __name__ == "__main__":
    main()
