"""Weighted CNF, as MaxSAT solvers read it: a false clause costs its weight, which is a positive integer.

Source: the format of the MaxSAT evaluations up to 2021, with its `p wcnf` line, which toulbar2 reads too.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, chain, combinations, pairwise, repeat
from math import floor, log10

import numpy as np

from pymln.api.exporting.encoding import Encoding
from pymln.api.exporting.gates import Gates, as_lists
from pymln.grounding.networks.network import Network
from pymln.support.errors import MLNError

MAX_TOTAL_COST = 1e17  # solvers add costs in 64 bits, and toulbar2 needs room to spare
_DECIMALS, _MOST_DECIMALS = 9, 300
_MOST_ROUNDING = 1e-6  # of a weight
_MOST_PAIRED = 8  # values of a block


def encode(network: Network, weights: np.ndarray, constant: float) -> Encoding:
    """`constant` is the log-weight that all worlds have besides."""
    scale = _scale(np.abs(weights))
    costs = np.rint(weights * scale).astype(np.int64).tolist()
    gates, clauses = Gates(network.n_atoms), list(as_lists(network.clauses))
    features = chain(([2 * atom] for atom in range(network.n_atoms)), clauses)
    soft = [
        (cost, clause) if cost > 0 else (-cost, [gates.any_of(clause) ^ 1])
        for cost, clause in zip(costs, features)
        if cost
    ]
    hard = clauses[network.n_soft :]
    for first, end in pairwise(network.var_start.tolist()):
        if end - first > 1:
            hard += _exactly_one(list(range(2 * first, 2 * end, 2)), gates)
    hard += gates.definitions
    best_possible = constant + weights[weights > 0].sum()
    note = f"log-weight of a world = {float(best_possible)!r} - cost / {scale:g}"
    return Encoding(_lines(network.n_atoms + len(gates), soft, hard, note), _literal_text, note)


def _scale(sizes: np.ndarray) -> float:
    """The power of ten by which weights become costs."""
    if not sizes.any():
        return 1.0
    leading_zeros = max(0, -floor(log10(sizes.max())))
    room = floor(log10(MAX_TOTAL_COST) - log10(sizes.sum()))
    scale = 10.0 ** min(_DECIMALS + leading_zeros, room, _MOST_DECIMALS)
    rounding = np.abs(np.rint(sizes * scale) - sizes * scale) / scale
    if rounding.max() > _MOST_ROUNDING:
        problem = f"the integers of a weighted CNF file cannot hold weights of {sizes.sum():g} in all"
        raise MLNError(f"{problem} and also one of {sizes[rounding.argmax()]:.9g}; make the heaviest formulas hard")
    return scale


def _exactly_one(literals: list[int], gates: Gates) -> Iterator[list[int]]:
    """In a large block, each value excludes a gate that stands for all the earlier ones."""
    yield literals
    if len(literals) <= _MOST_PAIRED:
        yield from ([first ^ 1, second ^ 1] for first, second in combinations(literals, 2))
        return
    any_so_far = accumulate(literals[:-1], lambda earlier, literal: gates.gate([earlier, literal]))
    yield from ([earlier ^ 1, literal ^ 1] for earlier, literal in zip(any_so_far, literals[1:]))


def _literal_text(literal: int) -> str:
    number = (literal >> 1) + 1
    return str(-number if literal & 1 else number)


def _lines(n_atoms: int, soft: list[tuple[int, list[int]]], hard: list[list[int]], note: str) -> Iterator[str]:
    top = 1 + sum(cost for cost, _ in soft)  # the weight that makes a clause hard
    texts = list(map(_literal_text, range(2 * n_atoms)))
    yield f"c {note}"
    yield f"p wcnf {n_atoms} {len(soft) + len(hard)} {top}"
    for cost, clause in chain(zip(repeat(top), hard), soft):
        yield f"{cost} {' '.join(map(texts.__getitem__, clause))} 0"
