"""The probabilities of gates whose inputs depend on each other.

Where elimination solves a gate's components, the gate joins the network and is eliminated with it. Gates that are too
wide together are tried in ever smaller groups, and at last alone on a better order. The others are tallied over random
worlds, whose independent batches give the standard error.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np

from pymln.grounding.circuits import Circuit, rows_of
from pymln.grounding.independence import Chances
from pymln.grounding.indexing import bucket
from pymln.grounding.network import Clauses, Network
from pymln.grounding.parts import Components, Part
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
_NO_LITERALS = np.empty(0, np.int32)


class Knots:
    """Structure only. Its methods take `rows` of the knots, and write what they find in `chances`, by knot."""

    def __init__(
        self,
        network: Network,
        mentions: Mentions,
        components: Components,
        circuit: Circuit,
        knots: Clauses,
        supports: Clauses,
    ) -> None:
        """`supports` has the components of each knot."""
        self._network, self._mentions, self._components = network, mentions, components
        self._circuit, self._knots, self._supports = circuit, knots, supports
        self._orders = cache(partial(_quick_orders, network, components, supports))

    def are_tractable(self, options: Options) -> np.ndarray:
        """Per knot: whether the quick order solves all its components."""
        return self._orders(options.width())[0]

    def _part(self, rows: np.ndarray) -> Part:
        return self._components.part(np.unique(rows_of(self._supports, rows).lits), _NO_LITERALS)

    def _circuit_on(self, part: Part, rows: np.ndarray) -> Circuit:
        return self._circuit.feeding(rows_of(self._knots, rows), part.network.n_atoms, part.literals)

    def _gated(self, rows: np.ndarray, weights: np.ndarray, options: Options) -> Gated:
        part = self._part(rows)
        place = self._orders(options.width())[1][part.atoms]
        return with_gates(part.network, part.weights(weights), self._circuit_on(part, rows), place)

    def eliminate(
        self, rows: np.ndarray, weights: np.ndarray, options: Options, budget: Budget, chances: Chances
    ) -> np.ndarray:
        """Returns the rows that are left. Whatever the budget, it tries them all together once."""
        pending, alone = [rows], []
        while pending and (budget.work or pending[0] is rows):
            group = pending.pop()
            gated = self._gated(group, weights, options)
            exact = Exact(gated.network, options.width() + _EXTRA_WIDTH, _EXTRA_EFFORT)
            size = _WORK_PER_LITERAL * len(gated.network.clauses.lits) + _WORK_PER_CELL * exact.tree.cells.sum()
            budget.spend(_WORK_PER_ATTEMPT + size)
            _read(gated, exact.expectations(gated.weights)[0], group, chances)
            variables = gated.network.var_of[gated.true]
            failed = ~exact.solved[variables]
            single, *smaller = _divided(group[failed], exact.component[variables[failed]])
            alone.append(single)
            pending += [each for each in smaller if len(each)]
        return np.concatenate(
            [*pending, self._eliminate_each(np.concatenate(alone), weights, options, budget, chances)]
        )

    def _eliminate_each(
        self, rows: np.ndarray, weights: np.ndarray, options: Options, budget: Budget, chances: Chances
    ) -> np.ndarray:
        """On better orders, unless the user has set the width."""
        is_left = np.ones(len(rows), bool)
        if options.exact_width is not None or len(rows) * _LEAST_THOROUGH_WORK > budget.work:
            return rows
        with suppress(OutOfTime):
            for done in range(len(rows)):
                gated = self._gated(rows[[done]], weights, options)
                task = Subproblem.whole(gated.network, gated.weights, gated.weights != 0, no_mentions)
                if solution := solve_exactly(task, budget.work / (len(rows) - done), budget, options):
                    _read(gated, solution[0], rows[[done]], chances)
                    is_left[done] = False
        return rows[is_left]

    def sample(
        self,
        rows: np.ndarray,
        weights: np.ndarray,
        options: Options,
        chances: Chances,
        is_precise: Callable[[], bool],
    ) -> int:
        """Until `is_precise()` or the budget ends. Returns the steps taken."""
        from pymln.inference.escalation.draws import Draws
        from pymln.inference.escalation.tallies import Tally

        part = self._part(rows)
        budget, own = Budget.for_marginals(options), part.weights(weights)
        mentions = cache(lambda: renumbered_mentions(self._mentions, part.variable_of(self._network)))
        draws = Draws(Subproblem.whole(part.network, own, own != 0, mentions), budget.timed(options, 1 / 2))
        component = self._components.of(2 * part.atoms)

        def worst(per_atom: np.ndarray, some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The largest in each component of these rows, and where each row's begin."""
            per_component, (start, listed) = np.zeros(len(self._components.is_hard)), rows_of(self._supports, some)
            np.maximum.at(per_component, component, per_atom)
            return per_component[listed], start[:-1]

        # Components that took a dearer exact method have not been tried yet.
        is_exact = np.add.reduceat(*worst(~draws.is_exact, rows)) == 0
        untried = rows[is_exact & ~self.are_tractable(options)[rows]]
        left = self._eliminate_each(
            untried, weights, options, Budget.for_marginals(budget.timed(options, 1 / 2)), chances
        )
        is_left = ~np.isin(rows, untried) | np.isin(rows, left)
        if not is_left.any():
            return 0
        rows = rows[is_left]
        tally = Tally(draws, self._circuit_on(part, rows))
        shared_error = np.sqrt(np.add.reduceat(*worst(draws.shared_error**2, rows)))
        doubted = np.add.reduceat(*worst(draws.doubted, rows)) > 0
        for found in tally.rounds(options, budget):
            chances.put(rows, found)
            if tally.is_long_enough and is_precise():
                break
        chances.error[rows] = np.minimum(np.hypot(chances.error[rows], shared_error), 1 / 2)
        chances.doubted[rows] |= doubted
        return draws.steps + tally.draws_per_chain


def _quick_orders(
    network: Network, components: Components, supports: Clauses, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which knots have only components that are solved, and each atom's place in the walk round their trees."""
    part = components.part(np.unique(supports.lits), _NO_LITERALS)
    exact, place = Exact(part.network, width), np.zeros(network.n_atoms, np.int64)
    place[part.atoms] = walk_places(exact.tree)[part.network.var_of]
    is_solved = np.zeros(len(components.is_hard), bool)
    is_solved[components.of(2 * part.atoms)] = exact.solved[part.network.var_of]
    return np.logical_and.reduceat(is_solved[supports.lits], supports.start[:-1]), place


def _read(gated: Gated, expected: np.ndarray, rows: np.ndarray, chances: Chances) -> None:
    chances.true[rows], chances.false[rows] = expected[gated.true], expected[gated.false]


def _divided(rows: np.ndarray, label: np.ndarray) -> list[np.ndarray]:
    """The rows that are alone with their label, and then groups that each have a share of every other label's."""
    start, order = bucket(label, label.max(initial=0) + 1)
    rows, label = rows[order], label[order]
    size = np.diff(start)[label]
    group = np.where(size == 1, 0, 1 + _GROUPS * (np.arange(len(rows)) - start[label]) // size)
    return [rows[group == number] for number in range(1 + _GROUPS)]
