"""Splitting a circuit where it is independent, as lifted query evaluation does (Dalvi and Suciu, 2007).

Inputs of a gate that share no component are independent, so the chance that none holds is a product. Inputs that do
share components stay together as a knot: a gate whose probability only inference can find.

So do inputs in many sampled components. Each one's estimate keeps a trace of where its chains started, which is too
small to show in its own error, but such traces add up. Only a tally of the whole gate shows when they have gone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Clauses, Network
from pymln.grounding.queries.circuits import Circuit, rows_of
from pymln.grounding.relations.indexing import bucket, offsets, owners

_LEAST_CHANCE = 1e-300  # only what is impossible gets 0
_MOST_ESTIMATES = 4  # in one product
WIDEST_ERROR = 0.5  # no probability has a larger standard deviation


class Chances(NamedTuple):
    """Per node. Either outcome may be too rare to be had by subtracting from 1."""

    true: np.ndarray
    false: np.ndarray
    error: np.ndarray
    doubted: np.ndarray

    @staticmethod
    def none(size: int) -> Chances:
        return Chances(np.zeros(size), np.ones(size), np.zeros(size), np.zeros(size, bool))

    def put(self, nodes: np.ndarray, found: Chances) -> None:
        for mine, theirs in zip(self, found):
            mine[nodes] = theirs

    def of(self, literals: np.ndarray) -> Chances:
        true, false, error, doubted = (values[literals >> 1] for values in self)
        return Chances(np.where(literals & 1, false, true), np.where(literals & 1, true, false), error, doubted)


class Splitting:
    """What some literals of a circuit need: `atoms`, and `knots`, which are numbered as nodes after the circuit's."""

    def __init__(self, circuit: Circuit, component: np.ndarray, is_sampled: np.ndarray, literals: np.ndarray) -> None:
        """`component` is per atom, and `is_sampled` per component."""
        self._is_sampled = is_sampled
        self._supports = Clauses.units(component)  # the components that each node depends on
        for _, inputs in circuit.layers():
            self._supports = Clauses.join([self._supports, self.supports_of(inputs)])
        is_needed = np.zeros(circuit.n_nodes, bool)
        is_needed[literals[literals >= 0] >> 1] = True
        self._products: list[tuple[np.ndarray, Clauses]] = []  # nodes, and their independent inputs
        knots, self.n_nodes = [], circuit.n_nodes
        for nodes, inputs in reversed(list(circuit.layers())):
            if len(needed := np.flatnonzero(is_needed[nodes])):
                start, groups = self._grouped(rows_of(inputs, needed))
                is_knot, lits = np.diff(groups.start) > 1, groups.lits[groups.start[:-1]]
                is_needed[lits[~is_knot] >> 1] = True
                lits[is_knot] = 2 * (self.n_nodes + np.arange(is_knot.sum()))
                knots.append(groups.select(is_knot))
                self.n_nodes += knots[-1].size
                self._products.append((nodes.start + needed, Clauses(start, lits)))
        self.knots, self.atoms = Clauses.join(knots), np.flatnonzero(is_needed[: circuit.n_atoms])

    def _pairs(self, inputs: Clauses) -> tuple[np.ndarray, np.ndarray]:
        """For each input, as CSR, the pairs of its gate and each of its components, as gate << 32 | component."""
        start, components = rows_of(self._supports, inputs.lits >> 1)
        return start, owners(start[inputs.start]).astype(np.int64) << 32 | components

    def supports_of(self, inputs: Clauses) -> Clauses:
        """The components of each of some gates."""
        pairs = np.unique(self._pairs(inputs)[1])
        return Clauses(np.searchsorted(pairs >> 32, np.arange(inputs.size + 1)), pairs.astype(np.int32))

    def _grouped(self, inputs: Clauses) -> tuple[np.ndarray, Clauses]:
        """Each gate's inputs in groups that share no component. Gate g has the groups start[g]:start[g + 1]."""
        start, pairs = self._pairs(inputs)
        distinct, number = np.unique(pairs, return_inverse=True)
        owner, is_sampled = distinct >> 32, self._is_sampled[distinct.astype(np.int32)]
        pooled = np.flatnonzero(is_sampled & (np.bincount(owner, is_sampled) > _MOST_ESTIMATES)[owner])
        stand_in = np.arange(len(distinct), dtype=np.int32)
        stand_in[pooled] = pooled[np.searchsorted(owner[pooled], owner[pooled])]  # the first of the same gate
        distinct, number = np.unique(stand_in[number], return_inverse=True)
        # As a network whose variables are the pairs, each input is a clause that links its own.
        each = np.arange(len(distinct) + 1)
        links = Network(each, each[:-1].astype(np.int32), Clauses(start, 2 * number.astype(np.int32)), each[:0])
        label, count = links.components()
        group_start, order = bucket(label[links.clause_variable()], count)
        gate = owners(inputs.start)[order[group_start[:-1]]]
        return offsets(np.bincount(gate, minlength=inputs.size)), Clauses(group_start, inputs.lits[order])

    def multiply_out(self, chances: Chances) -> None:
        """From the chances of `atoms` and `knots`, fill in those of the gates."""
        for nodes, (start, lits) in reversed(self._products):
            chances.put(nodes, _any_holds(chances.of(lits), start[:-1]))


def _any_holds(each: Chances, first: np.ndarray) -> Chances:
    """Estimates of different components are independent too, so the variance is that of a product."""
    with np.errstate(all="ignore"):
        log_false = np.add.reduceat(np.where(each.true < 0.5, np.log1p(-each.true), np.log(each.false)), first)
        log_square = np.add.reduceat(2 * np.log(np.hypot(each.false, each.error)), first)
        log_growth = np.add.reduceat(np.where(each.error == 0, 0, np.log1p((each.error / each.false) ** 2)), first)
        error = np.sqrt(-np.exp(log_square) * np.expm1(-log_growth))
    is_estimate = np.logical_or.reduceat(each.error != 0, first) & (log_square != -np.inf)
    error = np.where(is_estimate, np.clip(error, _LEAST_CHANCE, WIDEST_ERROR), 0.0)
    false = np.where(log_false > -np.inf, np.maximum(np.exp(log_false), _LEAST_CHANCE), 0.0)
    return Chances(0.0 - np.expm1(log_false), false, error, np.logical_or.reduceat(each.doubted, first) & is_estimate)
