"""Planning and casting the 1.1 B model, against llama-quantize's plain q4_k_m."""

import json

from harness import DATA, OUT, Row, time_lines
from llama_jobs import CPUS, converted, quantized
from peers import sh
from quantize_inputs import importance, write_imatrix_gguf


def rows():
    model, theirs, imatrix = converted()[0], quantized()[0], DATA / "plan-imatrix.gguf"
    listed = json.loads(sh(f"ck-list --json {model}"))["tensors"]
    write_imatrix_gguf(imatrix, importance({tensor["name"]: tensor["shape"] for tensor in listed}))
    size = int(sh(f"ck-plan --curve -q --types q8_0 {model} | awk '$1 == \"q4_k_m\" {{ print $2 }}'"))

    plan = f"ck-plan --size {size} --imatrix {imatrix} {model} >{OUT}/plan.txt"
    cast = f"ck-cast --best --imatrix {imatrix} --rule-file {OUT}/plan.txt q4_k_m {model}"
    (ours,) = time_lines(f"{plan} && {cast} | ck-pack-gguf -o {OUT}/out.gguf", runs=1, warm=False)
    assert 0.99 * size < (OUT / "out.gguf").stat().st_size <= size
    remark = f"{len(CPUS)} threads each; q4_k_m's size; only ck has importances, which are synthetic"
    yield Row("ck-plan, then ck-cast --best, 1.1 B", ours, "llama-quantize q4_k_m", theirs, at_most=1, remark=remark)
