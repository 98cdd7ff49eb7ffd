"""Random numbers inside kernels. The state is an array that the caller owns, so threads never share one."""

from __future__ import annotations

import numpy as np

from pymln.support.jit import as_int, helper


def new_seed(random: np.random.Generator) -> np.ndarray:
    return random.integers(1 << 63, size=1, dtype=np.uint64)


@helper
def random_key(seed: np.ndarray) -> np.uint64:
    """SplitMix64, with its state in seed[0]."""
    seed[0] += np.uint64(0x9E3779B97F4A7C15)
    key = (seed[0] ^ (seed[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@helper
def random_fraction(seed: np.ndarray) -> float:
    return as_int(random_key(seed) >> np.uint64(11)) * 2.0**-53


@helper
def random_below(seed: np.ndarray, count: int) -> int:
    return as_int(random_fraction(seed) * count)
