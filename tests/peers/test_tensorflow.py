"""Checkpoints that TensorFlow and Keras write now. They run in the interpreter that CK_TF_PYTHON names."""

import os
from pathlib import Path

import numpy as np
import pytest

from arrays import assert_same, write_expected
from format_files import read_hdf5
from peers import ROOT, ck_read, sh

pytestmark = [
    pytest.mark.skipif("CK_TF_PYTHON" not in os.environ, reason="CK_TF_PYTHON does not name a Python with TensorFlow"),
    pytest.mark.usefixtures("in_scratch_folder"),
]
SAVE_KERAS = """
import keras, numpy, tensorflow as tf
layers = [keras.layers.LSTM(40), keras.layers.BatchNormalization(), keras.layers.Dense(90, dtype="bfloat16")]
model = keras.Sequential([keras.Input((2, 30)), *layers])
numpy.savez("weights", *(numpy.void(weight.tobytes()) for weight in model.get_weights()))
model.save("model.keras")
model.save_weights("model.weights.h5")
model.save_weights("shards/model.weights.json", max_shard_size=30e-6)
model.export("exported")
reader = tf.train.load_checkpoint("exported/variables/variables")
names = [name for name, dtype in reader.get_variable_to_dtype_map().items() if dtype != tf.string]
numpy.savez("exported", **{name: numpy.void(reader.get_tensor(name).tobytes()) for name in names})
"""


def test_checkpoints_read_as_tensorflow_reads_them():
    # "snappy" has the compression of https://github.com/tensorflow/tensorflow/issues/5628 in its index.
    sh(f"PYTHONPATH={ROOT}/tests/peers $CK_TF_PYTHON {ROOT}/tests/fixtures/tensorflow/make.py --large")
    theirs = Path("expected.tsv").read_text()
    write_expected({args: ck_read(args) for args in (line.split("\t")[0] for line in theirs.splitlines())})
    assert theirs.count("\n") == 6 and Path("expected.tsv").read_text() == theirs


def test_every_way_that_keras_saves():
    sh("mkdir shards && $CK_TF_PYTHON", input=SAVE_KERAS.encode())
    want = read_hdf5("model.weights.h5")
    assert {array.tobytes() for array in np.load("weights.npz").values()} == {data for _, _, data in want.values()}
    assert len(os.listdir("shards")) > 2
    for path in "model.weights.h5", "model.keras", "shards":
        assert_same(ck_read(path), want)
    exported = {name: array.tobytes() for name, array in np.load("exported.npz").items()}
    assert {name: data for name, (_, _, data) in ck_read("exported").items()} == exported
