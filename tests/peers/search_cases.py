"""The inputs that the searching encoders are tried on."""

import functools

import numpy as np

from peers import ggml, ggml_dequantize, ggml_type, model_folder

ALWAYS_SEARCH = ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]
SEARCH_WITH_IMPORTANCE = ["q4_0", "q4_1", "q5_0", "q5_1"]
ENCODERS = [(name, False) for name in ALWAYS_SEARCH] + [(name, True) for name in ALWAYS_SEARCH + SEARCH_WITH_IMPORTANCE]


@functools.cache
def gpt2_rows(every):
    """Rows of 768 from all of GPT-2's matrices."""
    from safetensors import safe_open

    with safe_open(model_folder("openai-community/gpt2") / "model.safetensors", "np") as file:
        names = [name for name in file.keys() if len(file.get_slice(name).get_shape()) == 2]  # noqa: SIM118
        return np.concatenate([file.get_tensor(name).reshape(-1, 768)[::every].copy() for name in names])


def block_errors(name, blocks, rows, importance):
    """Each block's sum of importance times squared error, as ggml decodes it."""
    squares = (ggml_dequantize(name, bytes(blocks)).reshape(rows.shape).astype("f8") - rows) ** 2
    weighted = squares if importance is None else squares * importance
    return weighted.reshape(-1, ggml().ggml_blck_size(ggml_type(name))).sum(axis=1)


def usual_importance(rng, length):
    """Mean squares of activations, which span orders of magnitude."""
    return rng.lognormal(0, 1.5, length).astype("f4")


def importance_with_zeros(rng, length):
    """Runs of zeros that cover part of a group, whole groups, all but one element of a group, and a whole block."""
    importance = usual_importance(rng, length)
    for start, end in [(3, 9), (32, 64), (65, 96), (128, 144), (200, 230), (256, 512)]:
        importance[start:end] = 0
    return importance


def awkward_blocks(rng):
    """{description: 256 values}, different on each call."""

    def normal():
        return rng.standard_normal(256)

    def per_group(values):
        return np.repeat(values, 256 // len(values))

    def sparse(share):
        return rng.random(256) < share

    return {
        "normal": normal() * 0.02,
        "zeros": np.zeros(256),
        "signed zeros": normal() * 0,
        "positive constant": np.full(256, rng.random()),
        "negative constant": np.full(256, -rng.random()),
        "constant groups": per_group(rng.standard_normal(8)),
        "nearly constant groups": per_group(rng.standard_normal(8)) * (1 + normal() * 10 ** rng.uniform(-7.5, -3)),
        "positive": rng.random(256) + rng.random(),
        "negative": -rng.random(256) - rng.random(),
        "one outlier": normal() + (np.arange(256) == rng.integers(256)) * rng.choice([-1e4, -50, 50, 1e4]),
        "sparse": normal() * sparse(0.05),
        "groups of zeros": normal() * per_group(rng.random(8) < 0.5),
        "groups of every size": normal() * per_group(10 ** rng.uniform(-6, 0, 16)),
        "two values": rng.choice(rng.standard_normal(2), 256),
        "equal extremes": rng.choice([-1, -0.5, 0, 0.5, 1], 256),
        "ties": rng.integers(-64, 65, 256) / 2 / 2 ** rng.integers(4),
        "ties of few levels": rng.integers(0, 2 * rng.choice([3, 15, 31]) + 1, 256) / 2,
        "ties of the codebook": np.where(np.arange(256) % 32, rng.integers(-254, 255, 256) / 2, -127),
        "subnormal": normal() * 10 ** rng.uniform(-45, -38),
        "squares underflow": normal() * 10 ** rng.uniform(-38, -17),
        "nearly negligible": normal() * 10 ** rng.uniform(-16.5, -12),
        "scale underflows": normal() * 10 ** rng.uniform(-10, -3),
        "huge": normal() * 10 ** rng.uniform(2, 4),
        "heavy tails": rng.standard_t(1.5, 256).clip(-1e4, 1e4),
    }


def awkward_rows(rng, rounds, row_length):
    """Each awkward block `rounds` times, shuffled."""
    blocks = np.array([block for _ in range(rounds) for block in awkward_blocks(rng).values()], "f4")
    return rng.permutation(blocks).reshape(-1, row_length)
