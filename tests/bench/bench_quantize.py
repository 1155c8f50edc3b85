"""A whole model to q4_k_m, against llama-quantize; and how far that can scale."""

import os

from harness import OUT, Row, cached, time_lines
from kernel_cases import vector_isas
from models import CONFIG, llama_safetensors
from peers import sh


def write_bf16_gguf(path):
    import gguf
    import safetensors.torch
    import torch

    from quantize_inputs import write_gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(CONFIG["num_hidden_layers"])
    writer.add_context_length(2048)
    writer.add_embedding_length(CONFIG["hidden_size"])
    writer.add_feed_forward_length(CONFIG["intermediate_size"])
    writer.add_head_count(CONFIG["num_attention_heads"])
    writer.add_head_count_kv(CONFIG["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(1e-5)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, CONFIG["num_hidden_layers"])
    for name, weight in safetensors.torch.load_file(llama_safetensors()).items():
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if weight.dim() == 1:
            writer.add_tensor(renamed, weight.float().numpy())
        else:
            writer.add_tensor(renamed, weight.view(torch.int16).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
    write_gguf(writer, {})


def rows():
    model, cpus = cached("llama-bf16.gguf", write_bf16_gguf), sorted(os.sched_getaffinity(0))

    def pipeline(threads, isa=""):
        """Both programs are confined to as many cores as there are threads, so neither gets a spare one."""
        pin = "taskset -c " + ",".join(map(str, cpus[:threads]))
        return f"CK_ISA={isa} {pin} ck-cast -j{threads} q4_k_m {model} | {pin} ck-pack-gguf -o {OUT}/out.gguf"

    counts = sorted({1, min(2, len(cpus)), len(cpus)})
    ours = dict(zip(counts, time_lines(*map(pipeline, counts), runs=3, warm=False), strict=True))
    *older, best = vector_isas()
    by_isa = {isa: time_lines(pipeline(len(cpus), isa), runs=3, warm=False)[0] for isa in older}
    [theirs] = time_lines(f"llama-quantize {model} {OUT}/theirs.gguf q4_k_m {len(cpus)}", runs=1, warm=False)
    sh(f"ck-cast q4_k_m {model} | tee {OUT}/q4_k_m.cks | ck-pack-gguf | cmp - {OUT}/theirs.gguf")
    job = "ck-cast q4_k_m | ck-pack-gguf, 1.1 B"
    for isa, timing in (by_isa | {best: ours[len(cpus)]}).items():
        remark = f"{isa}; {len(cpus)} threads each; the same file"
        yield Row(job, timing, "llama-quantize", theirs, at_least=10, max_megabytes=32, remark=remark)
    if 2 in ours:
        yield Row(f"{job}, on two cores", ours[2], "the same on one", ours[1], at_least=1.8, remark="pinned")

    stream = (OUT / "q4_k_m.cks").rename(OUT.with_suffix(".cks"))
    try:
        # dd copies each byte into the pipe, as ck-cast does; so this is all that is left when quantizing takes no time.
        writer, reader = time_lines(
            f"dd if={stream} bs=256K status=none | ck-pack-gguf -o {OUT}/out.gguf",
            f"taskset -c {cpus[0]} dd if={model} of=/dev/null bs=256K status=none",
            runs=3,
        )
    finally:
        stream.unlink()
    whole = "the whole job on one core"
    yield Row("q4_k_m: the pipe and the writer", writer, whole, ours[1], at_most=1 / 16, remark="serial")
    yield Row("q4_k_m: reading the input", reader, whole, ours[1], at_most=1 / 16, remark="shared among the threads")
