"""The main pipeline, against cp and against torch with the gguf package."""

import os

from harness import OUT, PYTHON, Row, cached, time_lines
from models import llama_pt

TORCH_TO_GGUF = """
import sys, gguf, torch
writer, q8_0 = gguf.GGUFWriter(sys.argv[2], "llama"), gguf.GGMLQuantizationType.Q8_0
for name, weight in torch.load(sys.argv[1], weights_only=True, mmap=True).items():
    name, values = name.removeprefix("model."), weight.float().numpy()
    if values.ndim > 1:
        writer.add_tensor(name, gguf.quantize(values, q8_0), raw_dtype=q8_0)
    else:
        writer.add_tensor(name, values)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
"""
TORCH_LIST = """
import sys, torch
for name, weight in torch.load(sys.argv[1], weights_only=True, mmap=True).items():
    print(name, weight.dtype, list(weight.shape))
"""


def one_huge_tensor(path):
    import torch

    torch.save({"model.weight": (torch.randn(32000, 2048) * 0.02).bfloat16().repeat(10, 1)}, path)


def pipeline(source):
    return f"ck-extract {source} | ck-rename --strip model. | ck-cast q8_0 | ck-pack-gguf > {OUT}/out.gguf"


def rows():
    source, job = llama_pt(), "main pipeline, 1.1 B bf16 .pt to q8_0"
    one_core = f"(taskset -cp {min(os.sched_getaffinity(0))} $BASHPID >/dev/null && {pipeline(source)})"
    ours, copy, alone = time_lines(pipeline(source), f"cp {source} {OUT}/copy", one_core, pick=min)
    yield Row(job, ours, "cp", copy, at_most=1.25, max_megabytes=16, remark="the fastest of 5 runs of each")
    yield Row(job, ours, "itself on one core", alone, at_least=1.1, remark="the fastest of 5 runs of each")
    (python,) = time_lines(f"{PYTHON} -c '{TORCH_TO_GGUF}' {source} {OUT}/out.gguf", runs=1, warm=False)
    yield Row(job, ours, "torch.load, gguf package", python, at_least=12)

    huge = cached("huge-tensor.pt", one_huge_tensor)
    ours, copy = time_lines(pipeline(huge), f"cp {huge} {OUT}/copy", runs=3, pick=min)
    yield Row("main pipeline, one tensor ten times the largest", ours, "cp", copy, max_megabytes=16)

    ours, python = time_lines(f"ck-list {source}", f"{PYTHON} -c '{TORCH_LIST}' {source}", runs=3)
    yield Row("ck-list, 1.1 B .pt", ours, "torch.load, mmap", python, at_least=200)
