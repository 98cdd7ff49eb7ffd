"""Beliefs about ground formulas: products where they are independent, and inference on the knots that are left."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from pymln.api.solvers import LiteralSolver
from pymln.grounding.circuits import Circuit
from pymln.grounding.independence import Chances, Splitting
from pymln.grounding.network import Network
from pymln.grounding.parts import Components
from pymln.inference.budget import Budget
from pymln.inference.escalation.knots import Knots
from pymln.inference.marginals import Beliefs, short_of_certainty
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions
from pymln.support.errors import MLNError

_LONGEST_PROBE = 16  # a longer clause would slow the chains down, and spoil the orders of the dearer exact methods
_TIME_SHARE = 0.4  # of what is left, for a method that others may follow


class FormulaSolver:
    """About some literals of a circuit on a network's atoms, under any weights.

    A knot that is just a short clause is asked along with the atoms, unless it can be had exactly.
    """

    def __init__(self, network: Network, mentions: Mentions, circuit: Circuit, literals: np.ndarray) -> None:
        components = Components(network)
        self._splitting = splitting = Splitting(circuit, components.of_variable[network.var_of], literals)
        self._literals, self._first_knot = literals, circuit.n_nodes
        knots, supports = splitting.knots, splitting.supports_of(splitting.knots)
        self._knots = Knots(network, mentions, components, circuit, knots, supports)
        self._is_clause = np.maximum.reduceat(knots.lits, knots.start[:-1]) < 2 * network.n_atoms
        self._solver = cache(partial(_atoms_and_probes, network, mentions, splitting))

    def _choose(self, options: Options) -> tuple[np.ndarray, np.ndarray]:
        """The knots to eliminate, and those to ask along with the atoms."""
        if not len(self._is_clause):
            return self._is_clause, self._is_clause
        is_tractable, is_short = (
            self._knots.are_tractable(options),
            np.diff(self._splitting.knots.start) <= _LONGEST_PROBE,
        )
        is_probe = ~is_tractable & self._is_clause & (is_short | (options.sampler == "bp"))
        if options.sampler == "bp" and not (is_tractable | is_probe).all():
            raise MLNError("belief propagation can answer only for clauses and conjunctions; choose another sampler")
        return is_tractable, is_probe

    def beliefs(self, weights: np.ndarray, options: Options) -> Beliefs:
        is_tractable, is_probe = self._choose(options)
        budget, chances = Budget.for_marginals(options), Chances.none(self._splitting.n_nodes + 1)
        first_options = options if is_probe.all() else budget.timed(options, _TIME_SHARE)
        found = self._solver(is_probe.tobytes()).beliefs(weights, first_options)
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
            steps = max(steps, self._knots.sample(np.sort(left), weights, budget.timed(options), of_knots, is_precise))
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


def _atoms_and_probes(network: Network, mentions: Mentions, splitting: Splitting, is_probe: bytes) -> LiteralSolver:
    probes = splitting.knots.select(np.frombuffer(is_probe, bool))
    return LiteralSolver(network, mentions, probes._replace(lits=probes.lits ^ 1), 2 * splitting.atoms)
