"""Packed checkpoints from the real writers, each with what that writer's own dequantizer makes of it, in f32.

Run as a program, with the peers' `quantizers` folder on PYTHONPATH: those packages change how transformers behaves, so
they stay out of pytest's process. `packed_writers.py SIZE [MODEL:SCHEME...]` writes SCHEME/model/, of one layer, and
SCHEME/expected.safetensors; and packs each folder MODEL into MODEL:SCHEME/, with its dequantized weights beside that.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers.modeling_utils  # noqa: F401 (before it can find the stand-in below)
from safetensors.torch import load_file, save_file

sys.modules["kernels"] = None  # or importing bitsandbytes would ask the hub for a kernel
sys.modules["datasets"] = mock.MagicMock()  # auto-round imports it for calibration, which is not run


def grouped(weight, group):
    return weight.reshape(*weight.shape[:-1], -1, group)


def scales_and_zeros(weight, bits, group, least_zero):
    scales = (grouped(weight, group).abs().amax(-1) / (2**bits - 1) * 2).half()
    return scales, torch.randint(least_zero, 2**bits, scales.shape)


def linear_of(weight):
    layer = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    layer.weight.data = weight
    return layer


def gptq(weight, bits=4, group=32, shuffled=False, v2=False, settings=None):
    from auto_round_extension.torch import qlinear_torch, qlinear_torch_zp

    outputs, inputs = weight.shape
    width = inputs if group == -1 else group
    layer = (qlinear_torch if v2 else qlinear_torch_zp).QuantLinear(bits, group, inputs, outputs, False)
    layer.device = "cpu"
    layer.pack(linear_of(weight), *scales_and_zeros(weight, bits, width, 0 if v2 else 1), device="cpu")
    tensors = {name: getattr(layer, name) for name in ("qweight", "qzeros", "scales")}
    order = torch.arange(inputs, dtype=torch.int32) // width
    if not settings:
        tensors["g_idx"] = order[torch.randperm(inputs)] if shuffled else order
    if shuffled:
        layer.g_idx = tensors["g_idx"]
    layer.scales = layer.scales.float()
    stated = {"quant_method": "gptq", "desc_act": shuffled, "checkpoint_format": "gptq_v2" if v2 else "gptq"}
    return tensors, layer(torch.eye(inputs)).t(), {"bits": bits, "group_size": group} | (settings or stated)


def gptq_wrapped(weight):
    """Zero points of 0, stored less one as gptqmodel does it: by subtracting from the whole word."""
    tensors, plain, settings = gptq(weight, v2=True)
    return tensors | {"qzeros": tensors["qzeros"] - 0x11111111}, plain, settings | {"checkpoint_format": "gptq"}


def awq(weight, group=32):
    from auto_round.export.export_to_awq.utils import WQLinear_GEMM, dequantize_gemm

    scales, zeros = (part.t().contiguous() for part in scales_and_zeros(weight, 4, group, 0))
    layer = WQLinear_GEMM.from_linear(linear_of(weight), 4, group, scales=scales, zeros=zeros, device="cpu")
    plain = dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, group).t()
    tensors = {name: getattr(layer, name) for name in ("qweight", "qzeros", "scales")}
    return tensors, plain, {"quant_method": "awq", "bits": 4, "group_size": group, "version": "gemm"}


def compressed(weight, form, **arguments):
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
    from compressed_tensors.quantization.lifecycle.forward import dequantize
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    args = QuantizationArgs(**arguments)
    scheme = QuantizationScheme(targets=["Linear"], weights=args)
    groups = grouped(weight, args.group_size or weight.shape[-1])
    state = {"weight": weight}
    if args.strategy == "tensor_group":
        state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
    state["weight_scale"], state["weight_zero_point"] = calculate_qparams(
        groups.amin(-1), groups.amax(-1), args, state.get("weight_global_scale")
    )
    compressor = BaseCompressor.get_value_from_registry(form)
    tensors = compressor.compress(state, scheme)
    settings = {"quant_method": "compressed-tensors", "format": form, "quantization_status": "compressed"}
    settings["config_groups"] = {"group_0": scheme.model_dump(mode="json")}
    if args.strategy != "tensor_group":
        return tensors, compressor.decompress(tensors, scheme)["weight"], settings
    # The steps of decompress, which would round to bf16.
    codes = unpack_fp4_from_uint8(tensors["weight_packed"], *weight.shape, dtype=torch.float32)
    scale, factor = tensors["weight_scale"].float(), tensors["weight_global_scale"]
    return tensors, dequantize(codes, scale, args=args, global_scale=factor), settings


def compressed_in_order(weight):
    """With weight_g_idx, which compressed-tensors wrote until 0.15."""
    from compressed_tensors.compressors.pack_quantized.helpers import unpack_from_int32

    tensors, _, settings = ct_packed(weight, num_bits=4)
    order = torch.randperm(weight.shape[1], dtype=torch.int32) // 32
    settings["config_groups"]["group_0"]["weights"]["actorder"] = "group"
    plain = unpack_from_int32(tensors["weight_packed"], 4, weight.shape) * tensors["weight_scale"][:, order]
    return tensors | {"weight_g_idx": order}, plain, settings


def bnb_4bit(weight, kind="nf4", nested=False, storage=torch.uint8, block=64):
    from bitsandbytes.functional import dequantize_4bit, quantize_4bit

    codes, state = quantize_4bit(
        weight, blocksize=block, compress_statistics=nested, quant_type=kind, quant_storage=storage
    )
    tensors = {"weight": codes} | {f"weight.{name}": part for name, part in state.as_dict(packed=True).items()}
    plain = dequantize_4bit(codes, state) + 0.0  # its FP4 kernel has a -0 where the table in the file has 0
    return tensors, plain, {"quant_method": "bitsandbytes", "bnb_4bit_quant_type": kind}


def bnb_int8(weight):
    from bitsandbytes.functional import int8_vectorwise_dequant, int8_vectorwise_quant

    codes, scales, _ = int8_vectorwise_quant(weight.half())
    tensors = {"weight": codes, "SCB": scales, "weight_format": torch.tensor(0, dtype=torch.uint8)}
    return tensors, int8_vectorwise_dequant(codes, scales), {"quant_method": "bitsandbytes", "load_in_8bit": True}


def mlx(weight, bits=4, group=32, mode="affine", own_settings=False):
    import mlx.core as mx

    settings = {"group_size": group, "bits": bits, "mode": mode}
    source = mx.array(weight.numpy())
    parts = mx.quantize(source.astype(mx.float16) if mode == "affine" else source, **settings)
    wide = [part.astype(mx.float32) if part.dtype == mx.float16 else part for part in parts]
    plain = torch.from_numpy(np.array(mx.dequantize(*wide, **settings, dtype=mx.float32)))
    tensors = dict(zip(("weight", "scales", "biases"), (torch.from_numpy(np.array(p)) for p in parts), strict=False))
    return (
        tensors,
        plain,
        settings | ({"group_size": 2 * group, "bits": bits // 2, LAYER: settings} if own_settings else {}),
    )


def gpt_oss(weight):
    """MLX's MXFP4 codes under gpt-oss's names, as two experts, dequantized by transformers."""
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    tensors, _, _ = mlx(torch.cat([weight, weight.flip(0) * 3]), mode="mxfp4")
    blocks = tensors["weight"].view(torch.uint8).reshape(2, weight.shape[0], -1, 16)
    scales = tensors["scales"].reshape(blocks.shape[:-1])
    plain = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    return {"down_proj_blocks": blocks, "down_proj_scales": scales}, plain, {"quant_method": "mxfp4"}


def relabelled_mlx(weight, mode, codes, scales, scale_name, settings):
    """MLX's codes, which lie as other writers' do, under those writers' names and dtypes."""
    bits, group = {"mxfp4": (4, 32), "mxfp8": (8, 32), "nvfp4": (4, 16)}[mode]
    tensors, plain, _ = mlx(weight, bits, group, mode)
    tensors = {"weight": tensors["weight"].view(codes), scale_name: tensors["scales"].view(scales)}
    if mode == "nvfp4":
        tensors |= {"weight_scale_2": torch.tensor(0.25), "input_scale": torch.tensor(3.0)}
    return tensors, plain * tensors.get("weight_scale_2", 1), settings


def torchao_fp8(weight):
    from torchao.prototype.safetensors.safetensors_support import flatten_tensor_state_dict
    from torchao.quantization import Float8Tensor, PerRow

    packed = Float8Tensor.from_hp(weight, granularity=PerRow())
    tensors, _ = flatten_tensor_state_dict({"x.weight": packed})
    tensors = {name.removeprefix("x."): part for name, part in tensors.items()}
    return tensors, packed.dequantize(), {"quant_method": "torchao"}


E4M3, E8M0, BYTES = torch.float8_e4m3fn, torch.float8_e8m0fnu, torch.uint8
AUTO_ROUND = {"quant_method": "auto-round", "data_type": "int"}
ct_packed = partial(compressed, form="pack-quantized", strategy="group", group_size=32)
ct_float = partial(compressed, num_bits=4, type="float")
SCHEMES = {
    **{f"gptq-{bits}": partial(gptq, bits=bits) for bits in (2, 3, 4, 8)},
    "gptq-order": partial(gptq, shuffled=True),
    "gptq-v2": partial(gptq, v2=True),
    "gptq-wrapped": gptq_wrapped,
    "gptq-whole-rows": partial(gptq, group=-1),
    "auto-round-gptq": partial(gptq, settings=AUTO_ROUND | {"packing_format": "auto_round:auto_gptq"}),
    "auto-round-own": partial(gptq, bits=3, v2=True, settings=AUTO_ROUND | {"packing_format": "auto_round"}),
    "awq": awq,
    "ct-4": partial(ct_packed, num_bits=4),
    "ct-3-zeros": partial(ct_packed, num_bits=3, symmetric=False),
    "ct-4-zeros": partial(ct_packed, num_bits=4, symmetric=False),
    "ct-4-order": compressed_in_order,
    "ct-8-rows": partial(compressed, form="pack-quantized", num_bits=8, strategy="channel"),
    "ct-int8": partial(compressed, form="int-quantized", num_bits=8, strategy="channel", symmetric=False),
    "ct-mxfp4": partial(
        ct_float, form="mxfp4-pack-quantized", strategy="group", group_size=32, scale_dtype=BYTES, zp_dtype=BYTES
    ),
    "ct-nvfp4": partial(
        ct_float, form="nvfp4-pack-quantized", strategy="tensor_group", group_size=16, scale_dtype=E4M3, zp_dtype=E4M3
    ),
    "bnb-nf4": bnb_4bit,
    "bnb-fp4": partial(bnb_4bit, kind="fp4", block=128),
    "bnb-nested": partial(bnb_4bit, nested=True),
    "bnb-as-bf16": partial(bnb_4bit, storage=torch.bfloat16),
    "bnb-int8": bnb_int8,
    **{f"mlx-{bits}": partial(mlx, bits=bits) for bits in (2, 3, 4, 5, 6)},
    "mlx-own-settings": partial(mlx, bits=8, own_settings=True),
    "mlx-mxfp4": partial(mlx, mode="mxfp4"),
    "mlx-mxfp8": partial(mlx, bits=8, mode="mxfp8"),
    "mlx-nvfp4": partial(mlx, group=16, mode="nvfp4"),
    "gpt-oss": gpt_oss,
    "modelopt-nvfp4": lambda weight: relabelled_mlx(
        weight, "nvfp4", BYTES, E4M3, "weight_scale", {"quant_method": "modelopt", "quant_algo": "NVFP4"}
    ),
    "deepseek-fp4": lambda weight: relabelled_mlx(weight, "mxfp4", torch.int8, E8M0, "scale", {"quant_method": "fp8"}),
    "mxfp8": lambda weight: relabelled_mlx(weight, "mxfp8", E4M3, BYTES, "weight_scale_inv", {"quant_method": "mxfp8"}),
    "torchao-fp8": torchao_fp8,
}
LAYER = "a.proj"
# "large" takes several pieces of output, none of which ends with a row.
SIZES = {"small": (32, 96), "large": (352, 1184)}
# Rows that end inside a word, and blocks that end inside a row or a byte.
ODD_SIZES = {"ct-8-rows": (3, 2), "bnb-nf4": (3, 5), "bnb-nested": (1, 2), "bnb-int8": (1, 3), "ct-4-zeros": (3, 0)}


def write_case(folder, scheme, size):
    torch.manual_seed(0)
    shape = [axis + extra for axis, extra in zip(size, ODD_SIZES.get(scheme, (0, 0)), strict=True)]
    tensors, plain, settings = SCHEMES[scheme](torch.randn(shape) * torch.rand(shape[0], 1))
    name = f"{LAYER}.{'down_proj' if scheme == 'gpt-oss' else 'weight'}"
    bias = {f"{LAYER}.bias": torch.randn(shape[0])}
    (folder / "model").mkdir(parents=True, exist_ok=True)
    stored = {f"{LAYER}.{key}": part.contiguous() for key, part in tensors.items()}
    save_file(stored | bias, folder / "model/model.safetensors")
    (folder / "model/config.json").write_text(json.dumps({"quantization_config": settings}) + "\n")
    save_file({name: plain.float().contiguous()} | bias, folder / "expected.safetensors")


def write_whole(job):
    model, scheme = job.split(":")
    shutil.copytree(model, job)
    plain, stored = load_file(f"{model}/model.safetensors"), {}
    for name, weight in plain.items():
        if not name.endswith("_proj.weight"):
            stored[name] = weight
            continue
        tensors, unpacked, settings = SCHEMES[scheme](weight)
        stored |= {name.removesuffix("weight") + key: part.contiguous().clone() for key, part in tensors.items()}
        plain[name] = unpacked.float().contiguous()
    config = json.loads(Path(model, "config.json").read_text()) | {"quantization_config": settings}
    Path(job, "config.json").write_text(json.dumps(config))
    save_file(stored, f"{job}/model.safetensors", {"format": "pt"})
    save_file(plain, f"{job}.safetensors", {"format": "pt"})


if __name__ == "__main__":
    for scheme in SCHEMES:
        write_case(Path(scheme), scheme, SIZES[sys.argv[1]])
    for job in sys.argv[2:]:
        write_whole(job)
