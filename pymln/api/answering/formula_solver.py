"""Beliefs about ground formulas: products where they are independent, and inference on the knots that are left."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from pymln.api.answering.solvers import LiteralSolver
from pymln.grounding.networks.network import Network
from pymln.grounding.queries.circuits import Circuit
from pymln.grounding.queries.independence import Chances, Splitting
from pymln.inference.budget import Budget
from pymln.inference.escalation.knots import Knots, Terrain
from pymln.inference.marginals import Beliefs, short_of_certainty
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions
from pymln.support.errors import MLNError

_LONGEST_PROBE = 16  # a longer clause would slow the chains down, and spoil the orders of the dearer exact methods
_TIME_SHARE = 0.4  # of what is left, for a method that others may follow


class FormulaSolver:
    """About some literals of a circuit on a network's atoms, under any weights."""

    def __init__(self, network: Network, mentions: Mentions, circuit: Circuit, literals: np.ndarray) -> None:
        self._plan = cache(partial(_Plan, network, mentions, circuit, literals))

    def beliefs(self, weights: np.ndarray, options: Options) -> Beliefs:
        return self._plan(options.width(), options.sampler == "bp").beliefs(weights, options)


class _Plan:
    """A knot that cannot be eliminated is asked along with the atoms, as a probe, if it is just a short clause."""

    def __init__(
        self, network: Network, mentions: Mentions, circuit: Circuit, literals: np.ndarray, width: int, propagates: bool
    ) -> None:
        terrain = Terrain.under(circuit, network, mentions, width)
        component, is_sampled = terrain.components.of_variable[network.var_of], ~terrain.is_tractable & (not propagates)
        self._splitting = splitting = Splitting(circuit, component, is_sampled, literals)
        self._literals, self._first_knot = literals, circuit.n_nodes
        knots, supports = splitting.knots, splitting.supports_of(splitting.knots)
        self._knots = Knots(terrain, circuit, knots, supports)
        is_clause = np.maximum.reduceat(knots.lits, knots.start[:-1]) < 2 * network.n_atoms
        is_small = (np.diff(knots.start) <= _LONGEST_PROBE) & (np.diff(supports.start) == 1)
        self._is_probe = ~self._knots.is_tractable & is_clause & (is_small | propagates)
        if propagates and not (self._knots.is_tractable | self._is_probe).all():
            raise MLNError("belief propagation can answer only for clauses and conjunctions; choose another sampler")
        probes = knots.select(self._is_probe)
        self._solver = LiteralSolver(network, mentions, probes._replace(lits=probes.lits ^ 1), 2 * splitting.atoms)

    def beliefs(self, weights: np.ndarray, options: Options) -> Beliefs:
        is_tractable, is_probe = self._knots.is_tractable, self._is_probe
        budget, chances = Budget.for_marginals(options), Chances.none(self._splitting.n_nodes + 1)
        first_options = options if is_probe.all() else budget.timed(options, _TIME_SHARE)
        found = self._solver.beliefs(weights, first_options)
        asked = np.append(2 * (self._first_knot + np.flatnonzero(is_probe)) + 1, 2 * self._splitting.atoms)
        chances.put(asked >> 1, Chances(found.mean, 1 - found.mean, found.error, found.disagree))
        chances.put(asked >> 1, chances.of(asked))  # a probe's answer is for its negation
        of_knots = Chances(*(values[self._first_knot : -1] for values in chances))
        left, steps = np.flatnonzero(~is_tractable & ~is_probe), found.steps
        if is_tractable.any():
            share = budget.part(budget.work, _TIME_SHARE)
            left = np.append(
                left, self._knots.eliminate(np.flatnonzero(is_tractable), weights, options, share, of_knots)
            )
        if len(left):
            is_precise = partial(self._is_precise, chances, self._first_knot + left, options.precision)
            steps = max(steps, self._knots.sample(left, weights, budget.timed(options), of_knots, is_precise))
        true, false, error, doubted = self._outputs(chances)
        mean = np.where((true > 0) & (false > 0), short_of_certainty(true), true > 0)
        return Beliefs(mean, error, doubted, steps, found.settled)

    def _outputs(self, chances: Chances) -> Chances:
        self._splitting.multiply_out(chances)
        return chances.of(self._literals)  # settled literals read the extra last entry

    def _is_precise(self, chances: Chances, sampled: np.ndarray, precision: float) -> bool:
        """Or as near to it as more draws of these nodes could bring the answers."""
        without = chances._replace(error=chances.error.copy())
        without.error[sampled] = 0
        rest = self._outputs(without).error
        return not (self._outputs(chances).error > np.maximum(precision, np.hypot(rest, precision / 2))).any()
