"""Independent worlds from a bucket tree, by forward sampling against the order of elimination (Dechter, 1999).

After the pass up, each variable's table holds its law given its scope, whose variables are all drawn before it.
"""

from __future__ import annotations

import numpy as np

from pymln.inference.exact.passes import Buckets, table_of, upward, variables_of
from pymln.inference.exact.tables import atom_of_zero
from pymln.inference.exact.tree import scope_of
from pymln.support.jit import as_flag, helper, kernel
from pymln.support.rng import random_fraction


@kernel
def draw_out(
    buckets: Buckets, components: np.ndarray, seeds: np.ndarray, log_z: np.ndarray, value: np.ndarray, words: np.ndarray
) -> None:
    """For these components, write log_z[component], and set the true atoms of a world in each bit of words[word, atom].

    `seeds` has a random state for each component. `value` is scratch, int64[variable].
    """
    for component in components:
        variables, seed = variables_of(buckets.tree, component), seeds[component : component + 1]
        log_z[component] = upward(buckets, variables, as_flag(False))
        for draw in range(64 * len(words)):
            for variable in variables[::-1]:
                value[variable] = _drawn_value(buckets, variable, value, random_fraction(seed))
                atom = atom_of_zero(buckets.network, buckets.layout.cards, variable) + value[variable]
                if atom >= buckets.network.var_start[variable]:
                    words[draw >> 6, atom] |= np.uint64(1) << np.uint64(draw & 63)


@helper
def _drawn_value(buckets: Buckets, variable: int, value: np.ndarray, fraction: float) -> int:
    """Never an impossible value, even where rounding leaves the row's sum short of `fraction`."""
    cards, table = buckets.layout.cards, table_of(buckets, variable)
    first, stride, chosen = 0, cards[variable], 0
    for other in scope_of(buckets.tree, variable):
        first += stride * value[other]
        stride *= cards[other]
    for candidate in range(cards[variable]):
        if table[first + candidate] > 0 and fraction >= 0:
            chosen = candidate
        fraction -= table[first + candidate]
    return chosen
