"""mergekit, and models for it to merge."""

import functools
import sys
from unittest import mock

import torch

from peers import PEERS

MERGEKIT = PEERS / "mergekit"


def mergekit(method, models, stable=True, **parameters):
    """The merge of state dicts, computed and returned in f32. For all but linear, the first is the base.

    Which of several equal deltas ties keeps is up to torch's sort, and varies by CPU, unless that is made `stable`.
    """
    if str(MERGEKIT) not in sys.path:
        sys.path.append(str(MERGEKIT))
    from mergekit.merge_methods.api import merge_state_dicts

    base = None if method == "linear" else 0
    with mock.patch("torch.argsort", functools.partial(torch.argsort, stable=stable)):
        return merge_state_dicts(
            models, method.replace("-", "_"), parameters=parameters, base=base, dtype=torch.float32
        )


def family(shapes, dtypes, spread=0.1):
    """A base, and models tuned from it: one state dict for each dtype. Tensors named frozen are not tuned."""
    generator = torch.Generator().manual_seed(0)

    def noise(name, size):
        return torch.randn(shapes[name], generator=generator) * size

    base = {name: noise(name, 0.02) for name in shapes}
    return [
        {name: (base[name] + noise(name, 0.02 * spread * (i > 0 and name != "frozen"))).to(dtype) for name in shapes}
        for i, dtype in enumerate(dtypes)
    ]
