"""The probabilities of gates whose inputs depend on each other.

Where elimination solves a gate's components, the gate joins the network and is eliminated with it. Gates that are too
wide together are tried in ever smaller groups, and at last alone on a better order. The others are tallied over random
worlds, whose independent batches give the standard error.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Clauses, Network
from pymln.grounding.networks.parts import Components, Part
from pymln.grounding.queries.circuits import Circuit, rows_of
from pymln.grounding.queries.independence import WIDEST_ERROR, Chances
from pymln.grounding.relations.indexing import bucket
from pymln.inference.budget import Budget, OutOfTime
from pymln.inference.escalation.one_by_one import solve_exactly
from pymln.inference.exact.elimination import Exact
from pymln.inference.exact.gates import Gated, walk_places, with_gates
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions, Subproblem, no_mentions, renumbered_mentions

_EXTRA_WIDTH, _EXTRA_EFFORT = 3, 16  # that gates may add to the tables
_GROUPS = 4
_WORK_PER_ATTEMPT, _WORK_PER_LITERAL, _WORK_PER_CELL = 1e6, 200, 20
_LEAST_THOROUGH_WORK = 3e7
_TIME_SHARE = 0.5  # of what is left, for each step before the tally
_NO_LITERALS = np.empty(0, np.int32)


class Terrain(NamedTuple):
    """A network, and what the quick order makes of the components that a circuit mentions."""

    network: Network
    mentions: Mentions
    components: Components
    is_tractable: np.ndarray  # bool[component]
    place: np.ndarray  # int64[atom]: in the walk round its component's tree

    @staticmethod
    def under(circuit: Circuit, network: Network, mentions: Mentions, width: int) -> Terrain:
        components, lits = Components(network), circuit.inputs.lits
        part = components.part(np.unique(components.of(lits[lits < 2 * network.n_atoms])), _NO_LITERALS)
        exact, var_of = Exact(part.network, width), part.network.var_of
        is_tractable, place = np.zeros(len(components.is_hard), bool), np.zeros(network.n_atoms, np.int64)
        is_tractable[components.of(2 * part.atoms)] = exact.solved[var_of]
        place[part.atoms] = walk_places(exact.tree)[var_of]
        return Terrain(network, mentions, components, is_tractable, place)


class Knots:
    """Structure only. Its methods take `rows` of the knots, and write what they find in `chances`, by knot."""

    def __init__(self, terrain: Terrain, circuit: Circuit, knots: Clauses, supports: Clauses) -> None:
        """`supports` has the components of each knot."""
        self._terrain, self._circuit, self._knots, self._supports = terrain, circuit, knots, supports
        self.is_tractable = np.logical_and.reduceat(terrain.is_tractable[supports.lits], supports.start[:-1])

    def _part(self, rows: np.ndarray) -> Part:
        return self._terrain.components.part(np.unique(rows_of(self._supports, rows).lits), _NO_LITERALS)

    def _circuit_on(self, part: Part, rows: np.ndarray) -> Circuit:
        return self._circuit.feeding(rows_of(self._knots, rows), part.network.n_atoms, part.literals)

    def _gated(self, rows: np.ndarray, weights: np.ndarray) -> Gated:
        part = self._part(rows)
        place = self._terrain.place[part.atoms]
        return with_gates(part.network, part.weights(weights), self._circuit_on(part, rows), place)

    def eliminate(
        self, rows: np.ndarray, weights: np.ndarray, options: Options, budget: Budget, chances: Chances
    ) -> np.ndarray:
        """Returns the rows that are left. Whatever the budget, it tries them all together once."""
        pending, alone = [rows], list[np.ndarray]()
        while pending and (budget.work or not alone):
            group = pending.pop()
            gated = self._gated(group, weights)
            exact = Exact(gated.network, options.width() + _EXTRA_WIDTH, _EXTRA_EFFORT)
            work = _WORK_PER_LITERAL * len(gated.network.clauses.lits) + _WORK_PER_CELL * exact.tree.cells.sum()
            budget.spend(_WORK_PER_ATTEMPT + work)
            _read(gated, exact.expectations(gated.weights)[0], group, chances)
            variables = gated.network.var_of[gated.true]
            failed = ~exact.solved[variables]
            single, *smaller = _divided(group[failed], exact.component[variables[failed]])
            alone.append(single)
            pending += [each for each in smaller if len(each)]
        still_alone = self._eliminate_each(np.concatenate(alone), weights, options, budget, chances)
        return np.concatenate([*pending, still_alone])

    def _eliminate_each(
        self, rows: np.ndarray, weights: np.ndarray, options: Options, budget: Budget, chances: Chances
    ) -> np.ndarray:
        """On better orders, unless the user has set the width."""
        if options.exact_width is not None or len(rows) * _LEAST_THOROUGH_WORK > budget.work:
            return rows
        is_left = np.ones(len(rows), bool)
        with suppress(OutOfTime):
            for done in range(len(rows)):
                gated = self._gated(rows[[done]], weights)
                task = Subproblem.whole(gated.network, gated.weights, gated.weights != 0, no_mentions)
                if solution := solve_exactly(task, budget.work / (len(rows) - done), budget, options):
                    _read(gated, solution[0], rows[[done]], chances)
                    is_left[done] = False
        return rows[is_left]

    def sample(
        self, rows: np.ndarray, weights: np.ndarray, options: Options, chances: Chances, is_precise: Callable[[], bool]
    ) -> int:
        """Until `is_precise()` or the budget ends. Returns the steps taken.

        Getting ready to draw may show that a dearer exact method solves a knot's components. Then it is tried too.
        """
        from pymln.inference.escalation.draws import Draws
        from pymln.inference.escalation.tallies import Tally

        terrain, part, budget = self._terrain, self._part(rows), Budget.for_marginals(options)
        own = part.weights(weights)
        mentions = cache(lambda: renumbered_mentions(terrain.mentions, part.variable_of(terrain.network)))
        draws = Draws(Subproblem.whole(part.network, own, own != 0, mentions), budget.timed(options, _TIME_SHARE))
        is_untried = (self._summed(~draws.is_exact, part, rows) == 0) & ~self.is_tractable[rows]
        allowance = Budget.for_marginals(budget.timed(options, _TIME_SHARE))
        failed = self._eliminate_each(rows[is_untried], weights, options, allowance, chances)
        rows = np.append(rows[~is_untried], failed)
        if not len(rows):
            return 0
        tally = Tally(draws, self._circuit_on(part, rows))
        for found in tally.rounds(options, budget):
            chances.put(rows, found)
            if tally.is_long_enough and is_precise():
                break
        shared_error = np.sqrt(self._summed(draws.shared_error**2, part, rows))
        chances.error[rows] = np.minimum(np.hypot(chances.error[rows], shared_error), WIDEST_ERROR)
        chances.doubted[rows] |= self._summed(draws.doubted, part, rows) > 0
        return draws.steps + tally.draws_per_chain

    def _summed(self, per_atom: np.ndarray, part: Part, rows: np.ndarray) -> np.ndarray:
        """For each row, the sum over its components of their atoms' largest value."""
        components, (start, listed) = self._terrain.components, rows_of(self._supports, rows)
        largest = np.zeros(len(components.is_hard))
        np.maximum.at(largest, components.of(2 * part.atoms), per_atom)
        return np.add.reduceat(largest[listed], start[:-1])


def _read(gated: Gated, expected: np.ndarray, rows: np.ndarray, chances: Chances) -> None:
    chances.true[rows], chances.false[rows] = expected[gated.true], expected[gated.false]


def _divided(rows: np.ndarray, label: np.ndarray) -> list[np.ndarray]:
    """The rows that are alone with their label, and then groups that each have a share of every other label's."""
    start, order = bucket(label, label.max(initial=0) + 1)
    rows, label = rows[order], label[order]
    size = np.diff(start)[label]
    group = np.where(size == 1, 0, 1 + _GROUPS * (np.arange(len(rows)) - start[label]) // size)
    return [rows[group == number] for number in range(1 + _GROUPS)]
