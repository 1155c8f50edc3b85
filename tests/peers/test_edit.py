"""ck-shape against NumPy and torch, ck-meta against the gguf package, and ck-fit against load_state_dict."""

import json
import random
import shlex
import sys

import gguf
import numpy as np
import onnx
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from arrays import DTYPES, assert_same, described, sample
from peers import ck_read, ggml_dequantize, model_folder, sh

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def shaped(source, rules, tmp_path):
    """What ck-shape makes of a file; and of a pipe, which must be the same."""
    out = tmp_path / "out.cks"
    sh(f"ck-shape {shlex.join(rules)} {source} -o {out}")
    sh(f"ck-extract {source} | ck-shape -j3 {shlex.join(rules)} | cmp - {out}")
    return ck_read(out)


def assert_arrays(got, want):
    assert_same(got, described(want.items()))


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    """The matrices and biases of GPT-2's first two layers."""
    path = tmp_path_factory.mktemp("gpt2") / "layers.safetensors"
    with safetensors.safe_open(model_folder("openai-community/gpt2") / "model.safetensors", "np") as file:
        names = [name for name in list(file.keys()) if name.startswith(("h.0.", "h.1.")) and ".c_" in name]
        weights = {name: file.get_tensor(name) for name in names}
    safetensors.numpy.save_file(weights, path)
    return path, weights


def test_conv1d_becomes_linear_with_q_k_and_v_apart(gpt2, tmp_path):
    path, weights = gpt2
    want = {}
    for name, array in weights.items():
        linear = torch.from_numpy(array).t()
        parts = dict(zip("qkv", linear.split([1536, 384, 384]), strict=True)) if "c_attn" in name else {"": linear}
        want |= {name.replace("c_attn", part): tensor.numpy() for part, tensor in parts.items()}
    rules = ["--transpose", "*.{c_attn,c_proj,c_fc}.weight", "--split", "*.c_attn.*=*.{q:4x,k,v}.*"]
    assert_arrays(shaped(path, rules, tmp_path), want)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize(("option", "join"), [("--stack", np.stack), ("--concat", np.concatenate)])
def test_layers_join(gpt2, tmp_path, option, join, axis):
    path, weights = gpt2
    want = {name[4:]: join([weights[f"h.{i}.{name[4:]}"] for i in range(2)], axis) for name in weights}
    assert_arrays(shaped(path, [option, f"h.#.*=*@{axis}"], tmp_path), want)


def test_interleaved_heads_come_apart(gpt2, tmp_path):
    """The rules that docs/editing.md gives for GPT-NeoX."""
    path, weights = gpt2
    rules = ["--transpose", "*.c_attn.weight", "--reshape", "*.c_attn.weight=12,3,-1,@1"]
    rules += ["--unstack", "*.c_attn.weight=*.{q,k,v}.weight@1", "--reshape", "*.{q,k,v}.weight=-1,@2"]
    want = dict(weights)
    for layer in range(2):
        heads = torch.from_numpy(want.pop(f"h.{layer}.attn.c_attn.weight")).T.reshape(12, 192, 768)
        for name, part in zip("qkv", heads.chunk(3, 1), strict=True):
            want[f"h.{layer}.attn.{name}.weight"] = part.reshape(768, 768).numpy()
    assert_arrays(shaped(path, rules, tmp_path), want)


def test_quantized_rows_are_cut_between_blocks(gpt2, tmp_path):
    path = tmp_path / "q4_k.cks"
    sh(f"ck-select --only 'h.0.*c_attn.weight' {gpt2[0]} | ck-rename --sub '.*=w' | ck-cast q4_k -o {path}")
    whole = ggml_dequantize("q4_k", ck_read(path)["w"][2]).reshape(768, 2304)
    got = shaped(path, ["--split", "w={a:256,b}@1"], tmp_path)
    for (_, shape, data), part in zip(got.values(), np.split(whole, [256], 1), strict=True):
        assert np.array_equal(ggml_dequantize("q4_k", data).reshape(shape), part)


def test_resnet_kernels_come_back_from_keras_layout(tmp_path):
    weights = safetensors.numpy.load_file(model_folder("timm/resnet18.a1_in1k") / "model.safetensors")
    kernels = {name: array for name, array in weights.items() if array.ndim > 1}
    keras = {name: array.T if array.ndim == 2 else np.einsum("oihw->hwio", array) for name, array in kernels.items()}
    path = tmp_path / "keras.npz"
    np.savez(path, **{name: np.ascontiguousarray(array) for name, array in keras.items()})
    assert_arrays(shaped(path, ["--from-keras", "*"], tmp_path), kernels)
    rules = ["--permute", "{conv1,layer*}.weight=3,2,0,1", "--permute", "fc.weight=1,0"]
    assert_arrays(shaped(path, rules, tmp_path), kernels)


def test_depthwise_rules_keep_the_convolution(tmp_path):
    """Keras defines output channel c * multiplier + m as input channel c under kernel[:, :, c, m]."""
    kernel, image = sample("f64", 3, 2, 4, 5), sample("f64", 3, 2, 4)
    np.savez(tmp_path / "in.npz", k=kernel)
    _, shape, data = shaped(tmp_path / "in.npz", ["--permute", "k=2,3,0,1", "--reshape", "k=-1,1,@2,@3"], tmp_path)["k"]
    weight = torch.tensor(np.frombuffer(data).reshape(shape))
    got = torch.nn.functional.conv2d(torch.tensor(image).permute(2, 0, 1), weight, groups=4)
    np.testing.assert_allclose(got.flatten(), np.einsum("hwc,hwcm->cm", image, kernel).flatten())


def test_onnx_matmul_weights_become_the_pytorch_ones(tmp_path):
    path = model_folder("Xenova/all-MiniLM-L6-v2", ["onnx/model.onnx"]) / "onnx/model.onnx"
    original = safetensors.numpy.load_file(model_folder(MINILM) / "model.safetensors")
    nodes = [node for node in onnx.load(path).graph.node if node.input[-1:] and "onnx::MatMul" in node.input[-1]]
    names = {node.input[-1]: node.name.strip("/").replace("/", ".").replace("MatMul", "weight") for node in nodes}
    assert len(names) == 36
    got = shaped(path, ["--transpose", "onnx::MatMul*"], tmp_path)
    assert_arrays({old: got[old] for old in names}, {old: original[new] for old, new in names.items()})


def random_step(rng, array):
    """Rules that turn the tensor w into another w, and what NumPy makes of it."""
    axis = rng.randrange(array.ndim)
    size, kind = array.shape[axis], rng.choice(["permute", "permute", "rotate", "stack", "regroup", "pick"])
    cut = rng.randrange(size)
    if kind == "rotate":
        rules = ["--split", f"w={{a:{cut},b}}@{axis}", "--concat", f"{{b,a}}=w@{axis - array.ndim}"]
        return rules, np.roll(array, -cut, axis)
    if kind == "stack" and size % 2 == 0:
        place = rng.randrange(array.ndim + 1)
        rules = ["--split", f"w={{a,b}}@{axis}", "--stack", f"{{a,b}}=w@{place}"]
        return rules, np.stack(np.split(array, 2, axis), place)
    if kind == "regroup":
        return ["--reshape", f"w=-1,@{axis}"], array.reshape(-1, size)
    if kind == "pick" and size < 20:
        place = rng.randrange(array.ndim)
        return ["--unstack", f"w=p#@{axis}", "--stack", f"p#=w@{place}"], np.moveaxis(array, axis, place)
    axes = rng.sample(range(array.ndim), array.ndim)
    return ["--permute", "w=" + ",".join(map(str, axes))], array.transpose(axes)


@pytest.mark.parametrize("seed", range(48))
def test_random_chains_of_rules(seed, tmp_path):
    rng = random.Random(seed)
    dtype = [name for name in DTYPES if name != "bf16" and not name.startswith("f8")][seed % 13]
    shape = rng.choice([(600, 1030), (6, 130, 514), (2, 3, 64, 700), (40000, 6), (4, 5, 6, 7, 8)])
    arrays, rules = {"before": sample(dtype, 300), "w": sample(dtype, *shape), "after": sample(dtype, 70000)}, []
    (np.savez if seed % 4 else np.savez_compressed)(tmp_path / "in.npz", **arrays)
    for _ in range(3):
        more, arrays["w"] = random_step(rng, arrays["w"])
        rules += more
    assert_arrays(shaped(tmp_path / "in.npz", rules, tmp_path), arrays)


def test_a_new_chat_template_is_what_gguf_new_metadata_writes(tmp_path):
    (tmp_path / "chat.jinja").write_bytes("{% for m in messages %}«{{ m.content }}»\r\n{% endfor %}\r\n".encode())
    folder = model_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    lighter = "ck-meta --delete '*.merges' --delete '*.token*'"  # the gguf package takes seconds over these
    sh(f"ck-hf {folder} | {lighter} | ck-cast q8_0 | ck-pack-gguf -o in.gguf", cwd=tmp_path)
    theirs = f"{sys.executable} -m gguf.scripts.gguf_new_metadata --chat-template-file chat.jinja --force"
    sh(f"{theirs} in.gguf theirs.gguf", cwd=tmp_path)
    sh("ck-meta --set-file tokenizer.chat_template=chat.jinja in.gguf | ck-pack-gguf -o ours.gguf", cwd=tmp_path)
    sh(
        "ck-meta --delete tokenizer.chat_template --set-file tokenizer.chat_template=chat.jinja in.gguf"
        " | ck-pack-gguf | cmp - theirs.gguf",
        cwd=tmp_path,
    )  # that script moves the key to the end
    before, after = (gguf.GGUFReader(tmp_path / name) for name in ("in.gguf", "ours.gguf"))
    assert list(after.fields) == list(before.fields)
    assert after.fields["tokenizer.chat_template"].contents() == (tmp_path / "chat.jinja").read_text("utf-8")
    assert np.array_equal(after.data[after.data_offset :], before.data[before.data_offset :])


def test_a_backbone_fits_under_a_new_head_as_in_load_state_dict(tmp_path):
    import transformers

    folder = model_folder(MINILM)
    config = transformers.BertConfig.from_pretrained(folder)
    model = transformers.BertForSequenceClassification(config).bfloat16()
    torch.save(model.state_dict(), tmp_path / "template.pt")
    fit = "ck-fit --to template.pt --partial --report report.json"
    sh(f"ck-rename --prefix bert. {folder}/model.safetensors | {fit} | ck-pack-pt -o out.pt", cwd=tmp_path)

    backbone = safetensors.torch.load_file(folder / "model.safetensors")
    result = model.load_state_dict({f"bert.{name}": tensor for name, tensor in backbone.items()}, strict=False)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["missing"] == result.missing_keys == ["classifier.weight", "classifier.bias"]
    assert report["unexpected"] == result.unexpected_keys
    got, want = torch.load(tmp_path / "out.pt"), model.state_dict()
    assert list(got) == list(want)
    torch.testing.assert_close(got, want, rtol=0, atol=0)

    sh(f"{fit} {folder}/model.safetensors >/dev/null; test $? = 1", cwd=tmp_path)
    suggestions = json.loads((tmp_path / "report.json").read_text())["suggestions"]
    assert {name: suggestions[name] for name in report["loaded"]} == {name: name[5:] for name in report["loaded"]}
