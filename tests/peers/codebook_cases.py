"""The inputs that the encoders of iq1, iq2 and iq3 are tried on."""

import numpy as np

from search_cases import awkward_blocks

TYPES = ["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"]
NEED_IMPORTANCE = ["iq1_s", "iq2_xxs", "iq2_xs"]
ENCODERS = [(name, True) for name in TYPES] + [(name, False) for name in TYPES if name not in NEED_IMPORTANCE]


def codebook_blocks(rng):
    """{description: 256 values} that try what is particular to these searches, different on each call."""

    def signs():
        return rng.choice([-1.0, 1.0], 256)

    def on_edges(gains, edges):
        """Each group's greatest value is 1, and some trial brings each other value to an edge between levels."""
        values = np.minimum(rng.choice(edges, 256) / rng.choice(gains, 256), 1).astype("f4")
        values = (values.view("i4") + rng.integers(-2, 3, 256, "i4")).view("f4")
        return np.where(np.arange(256) % 16, values, 1) * signs() * rng.choice([1, rng.random()])

    def normal():
        return rng.standard_normal(256)

    return {
        "edges of iq2": on_edges(np.arange(41, 60) / 10, [2, 4]),
        "edges of iq3": on_edges(np.arange(60, 91) / 5, np.arange(2, 16, 2)),
        "equal neighbours": rng.choice(np.abs(rng.standard_normal(3)), 256) * signs(),
        "nearly equal neighbours": rng.choice([1, 2.2, 3, 5], 256)
        * signs()
        * (1 + normal() * 10 ** rng.uniform(-8, -4)),
        "three levels": rng.integers(-1, 2, 256) + rng.choice([-0.125, 0, 0.125]),
        "one negative in eight": np.where(np.arange(256) % 8, 1, -1) * (1 + normal() * 0.1),
        "few bits": np.round(normal() * 4) / 64,
        "about negligible": normal() * 10.0 ** rng.choice([-7, -8, -12, -15]) / 2,
        "sums underflow": normal() * 10 ** rng.uniform(-13, -5),
    }


def hard_rows(rng, rounds, row_length):
    """Each awkward block `rounds` times, shuffled."""
    kinds = (awkward_blocks(rng) | codebook_blocks(rng) for _ in range(rounds))
    blocks = np.array([block for each in kinds for block in each.values()], "f4")
    return rng.permutation(blocks).reshape(-1, row_length)
