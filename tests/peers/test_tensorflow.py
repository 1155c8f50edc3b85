"""Checkpoints that TensorFlow writes now. It runs in an interpreter of its own, which CK_TF_PYTHON names."""

import hashlib
import json
import os

import pytest
from peers import ROOT, sh


@pytest.mark.skipif("CK_TF_PYTHON" not in os.environ, reason="CK_TF_PYTHON does not name a Python with TensorFlow")
def test_checkpoints_read_as_tensorflow_reads_them(tmp_path):
    # "snappy" has the compression of https://github.com/tensorflow/tensorflow/issues/5628 in its index.
    sh(f"PYTHONPATH={ROOT}/tests/peers $CK_TF_PYTHON {ROOT}/tests/fixtures/tensorflow/make.py --large", cwd=tmp_path)
    for name in ("plain", "sliced", "snappy", "many", "big_slices", "by_size"):
        digest, listing = (tmp_path / f"{name}.index.expected").read_text().splitlines()
        assert json.loads(sh(f"ck-list --json {tmp_path}/{name}.index"))["tensors"] == json.loads(listing), name
        assert hashlib.sha256(sh(f"ck-dump --raw {tmp_path}/{name}.index")).hexdigest() == digest, name
