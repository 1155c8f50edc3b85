"""ONNX, against the onnx package."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from arrays import DTYPES, assert_same, described, sample
from format_files import model_of, notes, read_onnx, refusal, typed
from peers import ck_read, sh


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field_head(number, size):
    return varint(number << 3 | 2) + varint(size)


def around_tensor(size):
    """What goes before a serialised TensorProto of that size, to make it a model."""
    initializer = field_head(5, size)
    return b"\x08\x0a" + field_head(7, len(initializer) + size) + initializer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def test_typed_fields(path):
    # f16 bits in int32_data: https://github.com/openvinotoolkit/openvino/pull/6338
    tensors = [typed(f"{name}{shape}", sample(name, *shape)) for name in DTYPES for shape in [(), (7,), (301, 499)]]
    # An initializer without elements: https://github.com/onnx/onnx-mlir/pull/1139
    tensors += [typed(f"empty_{name}", sample(name, 0)) for name in DTYPES]
    onnx.save(model_of(tensors), path)
    assert_same(ck_read(path), read_onnx(path))


@pytest.mark.parametrize(
    ("data_type", "runs"),
    [
        (TensorProto.FLOAT, b"\x25\0\0\x80\x3f" + b"\x22\x08\0\0\0\x40\0\0\x40\x40" + b"\x22\0" + b"\x25\0\0\x80\x40"),
        (TensorProto.INT16, b"\x28\x01" + b"\x2a\x0c\xac\x02" + varint(2**64 - 5) + b"\x62\x01x" + b"\x28\x7f"),
    ],
)
def test_unpacked_and_split_fields(path, data_type, runs):
    tensor = TensorProto(name="w", data_type=data_type).SerializeToString() + runs + b"\x0a\x02\x02\x02"
    path.write_bytes(around_tensor(len(tensor)) + tensor)
    assert_same(ck_read(path), read_onnx(path))


@pytest.mark.parametrize(("values", "cause"), [([300] * 3, "holds 3 values"), ([1] * 5, "holds more values")])
def test_wrong_count_of_values(path, values, cause):
    onnx.save(model_of([TensorProto(name="w", data_type=TensorProto.INT32, dims=[4], int32_data=values)]), path)
    assert cause in refusal(path)


def test_constants_subgraphs_and_functions(path):
    arrays = {name: sample("f32", 2) for name in ["top", "c", "y.then_branch.w", "y.else_branch.w", "Scale.k"]}
    arrays |= {"f": np.float32(1.5), "i": np.int64(-3), "fs": np.float32([1, 2]), "is": np.int64([7, -8, 900])}

    def branch(name):
        return helper.make_graph([], name, [], [], [numpy_helper.from_array(arrays[f"y.{name}.w"], "w")])

    def constant(output, **attribute):
        return helper.make_node("Constant", [], [output], **attribute)

    nodes = [
        constant("c", value=numpy_helper.from_array(arrays["c"], "ignored")),
        constant("f", value_float=1.5),
        constant("i", value_int=-3),
        constant("fs", value_floats=[1.0, 2.0]),
        constant("is", value_ints=[7, -8, 900]),
        constant("text", value_string="words"),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch("then_branch"), else_branch=branch("else_branch")),
    ]
    model = model_of([numpy_helper.from_array(arrays["top"], "top")], nodes)
    body = [constant("k", value=numpy_helper.from_array(arrays["Scale.k"]))]
    model.functions.append(helper.make_function("local", "Scale", [], ["k"], body, []))
    # Attributes can be external too: https://github.com/huggingface/sentence-transformers/pull/3913
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, convert_attribute=True)
    assert list(ck_read(path)) == ["top"]
    assert_same(ck_read(f"--onnx-constants {path}"), described(arrays.items()))


@pytest.mark.parametrize("shared_store", [False, True])
def test_hugging_face_cache(tmp_path, shared_store):
    # https://github.com/microsoft/onnxruntime/issues/27353 and https://github.com/robertknight/rten/issues/1334
    blobs, snapshot = tmp_path / "models--a--b/blobs", tmp_path / "models--a--b/snapshots/0/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    model = model_of([numpy_helper.from_array(sample("f32", 40, 9), "w")])
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    want = read_onnx(snapshot / "model.onnx")
    for name, blob in (("model.onnx", "aa"), ("model.onnx_data", "bb")):
        (snapshot / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    if shared_store:
        (tmp_path / "blobs/cc").mkdir(parents=True)
        (blobs / "bb").rename(tmp_path / "blobs/cc/cc00")
        (blobs / "bb").symlink_to("../../blobs/cc/cc00")
    assert_same(ck_read(snapshot / "model.onnx"), want)


def test_one_file_for_each_of_many_tensors(path):
    tensors = [numpy_helper.from_array(sample("f32", 2), f"w{i}") for i in range(1500)]
    onnx.save(model_of(tensors), path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    assert sh(f"ulimit -Sn 1024; ck-dump --raw {path}") == b"".join(data for _, _, data in read_onnx(path).values())


def test_file_over_4_gib(path):
    """Protobuf's own libraries stop at 2 GB, so this file is put together from their pieces."""
    size, last = 5 << 30, sample("f32", 3)
    head = TensorProto(name="big", data_type=TensorProto.UINT8, dims=[size]).SerializeToString() + field_head(9, size)
    with path.open("wb") as file:
        file.write(around_tensor(len(head) + size) + head)
        file.seek(size, 1)
        file.write(model_of([numpy_helper.from_array(last, "last")]).SerializeToString())
    assert str(size) in sh(f"ck-list --json {path}").decode()
    assert sh(f"ck-select --only last {path} | ck-dump --raw") == last.tobytes()


def test_every_data_type_is_read_or_refused_by_name(path):
    widened = {"INT4": "i8", "INT2": "i8", "UINT4": "u8", "UINT2": "u8", "FLOAT8E8M0": "e8m0"}
    for name, number in TensorProto.DataType.items():
        onnx.save(model_of([TensorProto(name="w", data_type=number, dims=[0])]), path)
        if name == "STRING" or (number and helper.tensor_dtype_to_np_dtype(number) in DTYPES.values()):
            assert_same(ck_read(path), read_onnx(path))
        elif name in widened:
            assert ck_read(path) == {"w": (widened[name], [0], b"")}
        else:
            assert f"tensor 'w': the ONNX data type {name} is not supported" in refusal(path)


def test_sparse_initializer_is_refused(path):
    sparse = helper.make_sparse_tensor(typed("w", np.float32([1])), typed("", np.int64([2])), [4])
    onnx.save(model_of([], sparse_initializer=[sparse]), path)
    assert "tensor 'w': sparse" in refusal(path)


def test_training_graphs_count_as_subgraphs(path):
    moment = sample("f32", 3)
    model = model_of([typed("w", sample("f32", 3))])
    model.training_info.add().algorithm.initializer.append(typed("moment", moment))
    onnx.save(model, path)
    assert "training_info.0.algorithm.moment" in notes(path)
    want = read_onnx(path) | described([("training_info.0.algorithm.moment", moment)])
    assert_same(ck_read(f"--onnx-constants {path}"), want)
