"""Pairs of files of the same size, a stock recipe's and a plan's, and their divergences."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from divergence import DATA, THREADS

from peers import sh

USUAL, WIDE_HEAD, NO_IMPORTANCES = "with importances", "head and embedding at f16", "no importances"


@dataclass
class Pair:
    model: str
    variant: str
    recipe: str
    size: int  # of the stock file
    theirs: float
    ours: float

    @property
    def ratio(self):
        return self.ours / self.theirs


def stock_line(model, variant, recipe, out):
    """ck-quantize writes llama-quantize's file, byte for byte (tests/peers checks that), in a tenth of the time."""
    imatrix = "" if variant == NO_IMPORTANCES else f"--imatrix {model.imatrix.name}"
    head = "--token-embedding-type f16 --output-tensor-type f16" if variant == WIDE_HEAD else ""
    return f"ck-quantize {imatrix} {head} {model.file.name} {out} {recipe} {THREADS}"


def planned_line(model, variant, size, out):
    common = f"-j{THREADS}" + ("" if variant == NO_IMPORTANCES else f" --imatrix {model.imatrix.name}")
    head = "--rule token_embd.weight=f16" if variant == WIDE_HEAD else ""
    return (
        f"ck-plan {common} {head} --size {size} {model.file.name} >{out}.txt && "
        f"ck-cast {common} --best --rule-file {out}.txt q4_k_m {model.file.name} | ck-pack-gguf -o {out}"
    )


def compare(model, variant, recipe):
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        stock, planned = Path(folder, "stock.gguf"), Path(folder, "planned.gguf")
        sh(stock_line(model, variant, recipe, stock), cwd=DATA)
        size = stock.stat().st_size
        sh(planned_line(model, variant, size, planned), cwd=DATA)
        assert planned.stat().st_size <= size
        return Pair(model.name, variant, recipe, size, model.divergence(stock)[0], model.divergence(planned)[0])
