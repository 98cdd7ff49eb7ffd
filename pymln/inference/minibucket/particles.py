"""Drawing a batch of weighted worlds from mini-buckets, a variable at a time, against the order of elimination.

A value is drawn in proportion to the product of its bucket's tables. The world's weight is then multiplied by their sum
over the values, and divided by the bucket's messages, which promised at least as much: so no weight exceeds the bound
(Liu, Fisher and Ihler, "Probabilistic variational bounds for graphical models", 2015). Whenever the weights have grown
uneven the batch is resampled, as in any particle filter, which leaves its estimate of Z unbiased.
"""

from __future__ import annotations

from math import inf, log
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import bucket
from pymln.inference.exact.wide.nodes import NONE, Nodes
from pymln.inference.exact.wide.tiles import cells_of, inputs_of
from pymln.inference.exact.wide.vector_math import exponentiate, take_logs, total_of
from pymln.support.jit import helper, kernel
from pymln.support.rng import random_fraction

PARTICLES = 512
_FEWEST_EFFECTIVE = PARTICLES / 2
_WORK_PER_VALUE, _WORK_PER_LOOKUP, _WORK_PER_INDEX = 4.0, 0.8, 0.15


class Proposal(NamedTuple):
    nodes: Nodes
    numbers: np.ndarray  # float64: the cells of all tables
    order: np.ndarray  # int64: variables, in the order of drawing
    bucket_start: np.ndarray  # int64[variable + 1], into `buckets`
    buckets: np.ndarray  # int64: nodes, by variable

    @staticmethod
    def of(nodes: Nodes, numbers: np.ndarray, elimination_order: np.ndarray) -> Proposal:
        return Proposal(nodes, numbers, elimination_order[::-1].copy(), *bucket(nodes.variable, len(nodes.cards)))

    def batch_work(self, n_tallied: int) -> float:
        """On one core."""
        nodes = self.nodes
        slots = np.diff(nodes.input_start)
        cards = np.repeat(nodes.cards[nodes.variable], slots)
        indexes = np.diff(nodes.scope_start)[nodes.inputs[cards > 1]].sum() + nodes.scope_start[n_tallied]
        lookups = cards[cards > 1].sum() + n_tallied
        return PARTICLES * float(
            _WORK_PER_VALUE * nodes.cards.sum() + _WORK_PER_LOOKUP * lookups + _WORK_PER_INDEX * indexes
        )


class Batch(NamedTuple):
    """Scratch for one thread."""

    value: np.ndarray  # uint32[variable, particle]
    weight: np.ndarray  # float64[particle]: they add up to 1
    chance: np.ndarray  # float64[value * particle]
    top: np.ndarray  # float64[particle]
    total: np.ndarray  # float64[particle]
    cell: np.ndarray  # uint32[particle]
    ancestor: np.ndarray  # uint32[particle]

    @staticmethod
    def of(cards: np.ndarray) -> Batch:
        weight, top, total = np.empty((3, PARTICLES))
        value, indexes = np.empty((len(cards), PARTICLES), np.uint32), np.empty((2, PARTICLES), np.uint32)
        return Batch(value, weight, np.empty(cards.max() * PARTICLES), top, total, *indexes)


@kernel
def draw_batch(proposal: Proposal, batch: Batch, seed: np.ndarray) -> float:
    """Returns the log of the batch's estimate of Z, less the bound."""
    nodes, log_ratio = proposal.nodes, 0.0
    batch.weight[:] = 1 / PARTICLES
    for drawn, variable in enumerate(proposal.order):
        minis = proposal.buckets[proposal.bucket_start[variable] : proposal.bucket_start[variable + 1]]
        chance = batch.chance[: nodes.cards[variable] * PARTICLES]
        chance[:], batch.value[variable, :] = 0.0, 0
        for node in minis:
            for table in inputs_of(nodes, node):
                stride, numbers = _locate(nodes, batch, table, variable), cells_of(nodes, proposal.numbers, table)
                for value in range(nodes.cards[variable]):
                    _add_cells(chance[value * PARTICLES :], numbers[value * stride :], batch.cell, 1.0)
        _draw_values(batch, chance, batch.value[variable], seed)
        if nodes.shift[minis[0]] == NONE:
            continue
        for node in minis:
            _locate(nodes, batch, nodes.message[node], variable)
            _add_cells(batch.top, cells_of(nodes, proposal.numbers, nodes.message[node]), batch.cell, -1.0)
        log_ratio += _reweigh(batch)
        if log_ratio == -inf:
            break
        if _effective(batch.weight) < _FEWEST_EFFECTIVE:
            _resample(batch, proposal.order[: drawn + 1], seed)
    return log_ratio


@kernel
def tally(nodes: Nodes, batch: Batch, n_factors: int, laws: np.ndarray) -> None:
    """Add each world's weight to its cell in the first factors."""
    for table in range(n_factors):
        _locate(nodes, batch, table, NONE)
        law = cells_of(nodes, laws, table)
        for particle in range(PARTICLES):
            law[batch.cell[particle]] += batch.weight[particle]


@helper
def _locate(nodes: Nodes, batch: Batch, table: int, variable: int) -> int:
    """Write each world's cell of the table. Returns the stride of the variable."""
    cell, own_stride = batch.cell, 0
    cell[:] = 0
    for entry in range(nodes.scope_start[table], nodes.scope_start[table + 1]):
        values, stride = batch.value[nodes.scope[entry]], np.uint32(nodes.stride[entry])
        for particle in range(len(cell)):
            cell[particle] += stride * values[particle]
        own_stride += nodes.stride[entry] if nodes.scope[entry] == variable else 0
    return own_stride


@helper
def _add_cells(target: np.ndarray, numbers: np.ndarray, cell: np.ndarray, sign: float) -> None:
    for particle in range(len(cell)):
        target[particle] += sign * numbers[cell[particle]]


@helper
def _draw_values(batch: Batch, chance: np.ndarray, values: np.ndarray, seed: np.ndarray) -> None:
    """From log-weights. Leaves their sum as `total` * exp(`top`)."""
    top, total, card = batch.top, batch.total, len(chance) // PARTICLES
    top[:], total[:] = -inf, 0.0
    for value in range(card):
        row = chance[value * PARTICLES :]
        for particle in range(len(top)):
            top[particle] = row[particle] if row[particle] > top[particle] else top[particle]
    for value in range(card):
        row = chance[value * PARTICLES :]
        for particle in range(len(top)):
            row[particle] -= top[particle]
    exponentiate(chance)
    for value in range(card):
        row = chance[value * PARTICLES :]
        for particle in range(len(top)):
            row[particle] = total[particle] = total[particle] + row[particle]
    threshold = chance[(card - 1) * PARTICLES :]
    for particle in range(len(top)):
        threshold[particle] *= random_fraction(seed)
    for value in range(card - 1):
        row = chance[value * PARTICLES :]
        for particle in range(len(top)):
            values[particle] += row[particle] <= threshold[particle]


@helper
def _reweigh(batch: Batch) -> float:
    """Multiply the weights by `total` * exp(`top`) and normalise them. Returns the log of the factor."""
    weight, highest = batch.weight, -inf
    for particle in range(PARTICLES):
        weight[particle] *= batch.total[particle]
    take_logs(weight)
    for particle in range(PARTICLES):
        weight[particle] = weight[particle] + batch.top[particle] if weight[particle] > -inf else -inf
        highest = max(highest, weight[particle])
    for particle in range(PARTICLES):
        weight[particle] -= highest
    exponentiate(weight)
    total = total_of(weight)
    for particle in range(PARTICLES):
        weight[particle] /= total
    return highest + log(total) if total > 0 else -inf


@helper
def _effective(weight: np.ndarray) -> float:
    squares = 0.0
    for share in weight:
        squares += share * share
    return 1 / squares


@helper
def _resample(batch: Batch, variables: np.ndarray, seed: np.ndarray) -> None:
    """Systematically: at evenly spaced points of the weights' running sum."""
    offset, reached, filled, last = random_fraction(seed), 0.0, 0, 0
    for particle in range(PARTICLES):
        reached += PARTICLES * batch.weight[particle]
        last = particle if batch.weight[particle] > 0 else last
        while filled < PARTICLES and filled + offset < reached:
            batch.ancestor[filled] = particle
            filled += 1
    batch.ancestor[filled:], batch.weight[:] = last, 1 / PARTICLES  # rounding may leave one unfilled
    for variable in variables:
        values = batch.value[variable]
        for particle in range(len(values)):
            batch.cell[particle] = values[batch.ancestor[particle]]
        for particle in range(len(values)):
            values[particle] = batch.cell[particle]
