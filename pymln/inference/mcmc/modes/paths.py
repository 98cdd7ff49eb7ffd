"""Annealed importance sampling from one product law q to the true distribution p (Neal, 2001).

Chains are drawn from q, and swept under q ** (1 - beta) * p ** beta as beta rises to 1. The sum over the steps of the
rise in beta times log(p / q) is a chain's log-weight. The mean of the weights is Z, however short the path, and they
become even as it grows. Only the atoms' own weights differ from p's, so the ordinary sweep serves. Hard clauses are
soft on the way, and a chain that ends by breaking one has no weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.mcmc.chains import Scores, lane_sums
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.modes.laws import log_odds
from pymln.inference.mcmc.moves.jump import Jumps

_FIRST_STEPS, _GROWTH = 4, 4
_FIRST_BETA = 1e-12  # a sweep at this is a draw from q
_EVEN_SHARE = 0.4  # of the steps that are spread evenly over beta: rare worlds add variance that was not measured
_HARD_MARGIN = 2.0
_COST_OF_CALLS = 20_000  # per step
_WORTH_THREADS = 4  # times that, as threads cannot share the calls


class Walk(NamedTuple):
    """Of one word of chains."""

    log_weight: np.ndarray  # float64[component, lane]
    spread: np.ndarray  # float64[step]: the standard deviation of log(p / q), if it was asked for


class Path:
    def __init__(self, mixture: Mixture, scores: Scores, law: np.ndarray) -> None:
        self._mixture, self._scores = mixture, scores
        network, weights = mixture.chains.network, mixture.weights
        self._log_odds, constant = log_odds(network, law)
        self._log_constant = np.bincount(scores.owner, constant, scores.count)[:, None]
        self._hard_weight = np.abs(weights).max() + np.log(network.n_atoms) + _HARD_MARGIN
        self._atoms = np.arange(network.n_atoms, dtype=np.int32)
        jumps = mixture.moves.get("jump")
        self._jumps = jumps if isinstance(jumps, Jumps) else None
        self.betas = (np.arange(_FIRST_STEPS + 1) / _FIRST_STEPS) ** 2
        compiled = mixture.gibbs.cost + scores.cost + (jumps.cost if jumps else 0)
        self._cost_of_step = compiled + _COST_OF_CALLS
        self.is_worth_threads = compiled > _WORTH_THREADS * _COST_OF_CALLS

    @property
    def steps(self) -> int:
        return len(self.betas) - 1

    @property
    def cost(self) -> int:
        """Of one walk."""
        return self.steps * self._cost_of_step

    @property
    def longer_cost(self) -> int:
        return _GROWTH * self.cost

    def log_chance(self, state: np.ndarray) -> np.ndarray:
        """float64[component, lane], under q."""
        total = np.repeat(self._log_constant, LANES, axis=1)
        lane_sums(state, self._atoms, self._scores.owner, self._log_odds, total)
        return total

    def walk(self, word: int, measure: bool) -> Walk:
        """Leaves the word's chains where the path ends."""
        mixture = self._mixture
        state, seed = mixture.chains.state[word], mixture.chains.seeds[word]
        own_weight = mixture.weights[: len(self._atoms)]
        log_weight, spread = np.zeros((self._scores.count, LANES)), np.zeros(self.steps)
        for step, (beta, rise) in enumerate(zip(np.maximum(self.betas, _FIRST_BETA), np.diff(self.betas))):
            bias, penalty = own_weight + (1 - beta) / beta * self._log_odds, beta * self._hard_weight
            if self._jumps and step:
                self._jumps.step(word, beta, penalty, bias)
            mixture.gibbs.sweep(state, seed, 1, beta=beta, penalty=penalty, bias=bias)
            soft, broken = self._scores(state)
            ratio = soft - self._hard_weight * broken - self.log_chance(state)
            log_weight += rise * ratio
            if measure:
                spread[step] = np.sqrt(ratio.var(axis=1).sum())
        return Walk(np.where(broken > 0, -np.inf, log_weight), spread)

    def lengthen(self, spread: np.ndarray) -> None:
        """More steps, placed so that each adds about as much variance as any other."""
        length = spread * np.diff(self.betas)
        length = (1 - _EVEN_SHARE) * length / max(length.sum(), 1e-300) + _EVEN_SHARE * np.diff(self.betas)
        reached = np.append(0.0, np.cumsum(length))
        self.betas = np.interp(np.linspace(0, reached[-1], _GROWTH * self.steps + 1), reached, self.betas)
