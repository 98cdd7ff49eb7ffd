"""Parallel tempering: every chain has a ladder of hotter copies, with which it trades whole components.

Hot copies cross barriers, and a trade between neighbouring rungs is accepted by Metropolis' rule (Geyer, "Markov chain
Monte Carlo maximum likelihood", 1991). Even and odd pairs take turns, so that states travel the ladder in a straight
line (Okabe and others, "Replica-exchange Monte Carlo method for the isobaric-isothermal ensemble", 2001).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.mcmc.chains import Chains, Scores
from pymln.inference.mcmc.moves.gibbs import FORBIDDEN, Gibbs
from pymln.inference.mcmc.moves.move import Context

MOST_RUNGS = 32
_TUNING_SWEEPS = 8
_SPACING = 1.2  # between rungs, in standard deviations of the log-weight
_LEAST_RATIO = 0.6  # of one rung's beta to that of the next colder one
_NEARLY_FREE_BETA = 0.02  # from below this, one step may go all the way to 0
_NO_BARRIER = 0.5  # nats
_HARDNESS_MARGIN = 3  # nats
_COST_OF_RUNG = 30_000  # its calls from Python


class Rung(NamedTuple):
    beta: float  # multiplies the soft weights
    penalty: float  # for each broken hard clause


def offer(context: Context) -> Tempering:
    return Tempering(context.chains, context.gibbs, context.weights)


class Tempering:
    """On the hot rungs hard clauses are soft, so that chains can cross them. The cold rung is the chains' own state."""

    def __init__(self, chains: Chains, gibbs: Gibbs, weights: np.ndarray) -> None:
        self.chains, self.gibbs, self.scores = chains, gibbs, Scores(chains.network, weights)
        self.randoms = chains.random.spawn(len(chains.state))
        self._largest_weight = np.abs(weights).max(initial=0)
        # A weight for hard clauses at which a world seldom breaks any.
        self._hardness = _HARDNESS_MARGIN + np.log(chains.network.n_hard + 1) + 2 * self._largest_weight
        self.rungs = [Rung(1.0, FORBIDDEN)]
        self.hot: list[np.ndarray] = []  # the states of the rungs after the first
        if chains.network.n_hard:
            self._add_rung(1.0)
        while len(self.rungs) < MOST_RUNGS and self.rungs[-1].beta > 0:
            self._add_rung(self._next_beta())
        self.cost = len(self.rungs) * (gibbs.cost + self.scores.cost + _COST_OF_RUNG)

    def _hottest(self) -> np.ndarray:
        return self.hot[-1] if self.hot else self.chains.state

    def _next_beta(self) -> float:
        """As much hotter as still lets trades be accepted, in the component whose log-weight varies most."""
        soft, broken = self.scores(self._hottest()[0])
        spread = float((soft - self._hardness * broken).std(axis=1).max())
        beta, step = self.rungs[-1].beta, _SPACING / max(spread, 1e-9)
        if beta < min(step, _NEARLY_FREE_BETA):
            return 0.0
        beta = max(beta - step, _LEAST_RATIO * beta)
        barrier = max(self._hardness if self.chains.network.n_hard else 0.0, spread, self._largest_weight)
        return 0.0 if beta * barrier < _NO_BARRIER else beta

    def _add_rung(self, beta: float) -> None:
        rung, states = Rung(beta, beta * self._hardness), self._hottest().copy()
        for state, seed in zip(states, self.chains.seeds):
            self.gibbs.sweep(state, seed, _TUNING_SWEEPS, beta=rung.beta, penalty=rung.penalty)
        self.rungs.append(rung)
        self.hot.append(states)

    def step(self, word: int) -> None:
        states = [self.chains.state[word], *(hot[word] for hot in self.hot)]
        for state, (beta, penalty) in zip(states[1:], self.rungs[1:]):
            self.gibbs.sweep(state, self.chains.seeds[word], 1, beta=beta, penalty=penalty)
        for state, traded in zip(states, self._traded(np.array(states), self.randoms[word])):
            state[:] = traded

    def _traded(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`states` is uint64[rung, atom + 1]; the other arrays are [rung or pair of rungs, component, lane]."""
        soft, broken = map(np.array, zip(*map(self.scores, states)))
        beta_gap, penalty_gap = -np.diff(self.rungs, axis=0).T[:, :, None, None]
        luck = random.standard_exponential((len(beta_gap), *soft.shape[1:]))
        for parity in (0, 1):
            pairs, cold, hot = slice(parity, None, 2), slice(parity, -1, 2), slice(parity + 1, None, 2)
            gain = beta_gap[pairs] * (soft[hot] - soft[cold]) - penalty_gap[pairs] * (broken[hot] - broken[cold])
            trade = gain + luck[pairs] > 0
            for values in (soft, broken):
                now_cold = np.where(trade, values[hot], values[cold])
                values[hot] = np.where(trade, values[cold], values[hot])
                values[cold] = now_cold
            differs = (states[cold] ^ states[hot]) & self.scores.per_atom(trade)
            states[cold] ^= differs
            states[hot] ^= differs
        return states
