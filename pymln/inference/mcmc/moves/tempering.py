"""Parallel tempering: every chain has a ladder of hotter copies, with which it trades whole components."""

from __future__ import annotations

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.mcmc.chains import Chains, Scores
from pymln.inference.mcmc.moves.gibbs import FORBIDDEN, Gibbs

MOST_RUNGS = 32
_TUNING_SWEEPS = 8
_SPACING = 1.2  # between rungs, in standard deviations of the log-weight


class Tempering:
    """On the hot rungs hard clauses are soft, so that chains can cross them. The cold rung is the chains' own state."""

    def __init__(self, chains: Chains, gibbs: Gibbs, weights: np.ndarray) -> None:
        network: Network = chains.network
        self.chains, self.gibbs, self.scores = chains, gibbs, Scores(network, weights)
        self.randoms = chains.random.spawn(len(chains.state))
        hardness = 3 + np.log(len(network.origin) + 1) + 2 * np.abs(weights).max(initial=0)
        self.rungs = [(1.0, FORBIDDEN)]
        self.hot: list[np.ndarray] = []
        beta, state = 1.0, chains.state
        while len(self.rungs) < MOST_RUNGS and beta > 0:
            if len(network.origin) and len(self.rungs) == 1:
                beta = 1.0
            else:
                soft, broken = self.scores(state[0])
                spread = float((soft - hardness * broken).std(axis=1).max())
                step = _SPACING / max(spread, 1e-9)
                beta = 0.0 if step > beta and beta < 0.02 else max(beta - step, 0.6 * beta)
                beta = (
                    0.0
                    if beta * max(hardness * bool(len(network.origin)), spread, np.abs(weights).max()) < 0.5
                    else beta
                )
            state = state.copy()
            for word, seed in zip(state, chains.seeds):
                gibbs.sweep(word, seed, _TUNING_SWEEPS, beta=beta, penalty=beta * hardness)
            self.rungs.append((beta, beta * hardness))
            self.hot.append(state)
        self.cost = len(self.rungs) * (gibbs.cost + self.scores.cost + 30_000)

    def step(self, word: int) -> None:
        states = [self.chains.state[word], *(hot[word] for hot in self.hot)]
        for state, (beta, penalty) in zip(states[1:], self.rungs[1:]):
            self.gibbs.sweep(state, self.chains.seeds[word], 1, beta=beta, penalty=penalty)
        soft, broken = map(np.array, zip(*map(self.scores, states)))
        colder = -np.diff(self.rungs, axis=0)[:, :, None, None]
        luck = self.randoms[word].standard_exponential((len(colder), *soft.shape[1:]))
        stack = np.array(states)
        for parity in (0, 1):  # even pairs, then odd ones: states then travel the ladder in a straight line
            low, high = slice(parity, -1, 2), slice(parity + 1, None, 2)
            gain = colder[parity::2, 0] * (soft[high] - soft[low]) - colder[parity::2, 1] * (broken[high] - broken[low])
            swap = gain + luck[parity::2] > 0
            for values in (soft, broken):
                values[low], values[high] = (
                    np.where(swap, values[high], values[low]),
                    np.where(swap, values[low], values[high]),
                )
            differs = (stack[low] ^ stack[high]) & self.scores.per_atom(swap)
            stack[low] ^= differs
            stack[high] ^= differs
        for state, swapped in zip(states, stack):
            state[:] = swapped
