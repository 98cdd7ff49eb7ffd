"""Searching for a best world: anneal all chains at once, take the best per component, and climb on from there."""

from __future__ import annotations

import time

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.best_world.fusion import fuse
from pymln.inference.mcmc.chains import Chains, Scores
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.moves.gibbs import FORBIDDEN, Gibbs
from pymln.inference.options import Options
from pymln.inference.solvers.walksat import WalkSat
from pymln.inference.subproblem import Mentions
from pymln.support.shell import progress

_ANNEALING_WORK, _FEWEST_SWEEPS, _MOST_SWEEPS = 6e7, 80, 2000
_STAGES = 40
_FROZEN = 100  # times the last inverse temperature
_COOLING_STAGES, _MOST_CLIMBS = 10, 12
_WALK_WORK_PER_LITERAL = 10


class Search:
    def __init__(self, network: Network, weights: np.ndarray, mentions: Mentions, options: Options) -> None:
        self.network, self.weights, self.options = network, weights, options
        self.deadline = time.monotonic() + (np.inf if options.max_seconds is None else options.max_seconds)
        self.chains, self.gibbs = Chains(network, (options.seed,), options.chains), Gibbs(network, weights)
        self.scores, self.walker = Scores(network, weights), WalkSat(network, weights)
        self.betas, self.penalties = _schedule(network, weights)
        self.blocks = None
        if len(network.origin):
            from pymln.inference.mcmc.moves.joint import Blocks

            self.blocks = Blocks(network, weights, mentions())

    def best(self, guess: np.ndarray | None) -> np.ndarray:
        """The guess may break hard clauses. Where nothing better is found, the result stays near it."""
        best = None if guess is None else self._climb(guess)
        with progress("searching") as show:
            for attempt in range(self.options.tries):
                if best is None or time.monotonic() < self.deadline:
                    found = self._climb(self._anneal())
                    best = (
                        found
                        if best is None
                        else fuse(self.walker, best, np.append(found, False)[None] * np.uint64(1), lanes=1)
                    )
                    show((attempt + 1) / self.options.tries, "")
        assert best is not None
        return self.walker.improve(best, self.chains.seeds[0], _WALK_WORK_PER_LITERAL, self.options.max_flips)

    def _sweep(self, count: int, beta: float, penalty: float = FORBIDDEN) -> None:
        state, seeds = self.chains.state, self.chains.seeds
        self.chains.each(
            lambda w: self.gibbs.sweep(state[w], seeds[w], count, beta=beta, penalty=penalty), count * self.gibbs.cost
        )

    def _anneal(self) -> np.ndarray:
        chains, blocks = self.chains, self.blocks
        chains.start_apart()
        sweeps = int(np.clip(_ANNEALING_WORK / self.gibbs.cost, _FEWEST_SWEEPS, _MOST_SWEEPS)) // _STAGES
        for beta, penalty in zip(self.betas, self.penalties):
            if time.monotonic() < self.deadline:
                self._sweep(sweeps, beta, beta * penalty)
        if blocks:  # hard clauses freeze single variables early, so cool again with moves that cross them
            satisfy(chains, self.gibbs, self.betas[-1])
            blocks.weights = self.weights * self.betas[_STAGES // 2]
            blocks.tune(chains.state[0], chains.seeds[0])
            blocks.allot(max(_ANNEALING_WORK / _COOLING_STAGES, 5 * self.gibbs.cost))
            for beta in np.geomspace(self.betas[_STAGES // 2], self.betas[-1], _COOLING_STAGES):
                blocks.weights = self.weights * beta
                chains.each(lambda word: blocks.step(chains.state[word], chains.seeds[word]), blocks.cost)
                self._sweep(1, beta)
        self._sweep(4, _FROZEN * self.betas[-1])
        return self._best_chains()

    def _climb(self, world: np.ndarray) -> np.ndarray:
        """Give blocks their best values until that stops paying. Chains that agree share the search, so it is cheap."""
        network, chains, blocks = self.network, self.chains, self.blocks
        if not blocks:
            return world
        from pymln.inference.mcmc.moves.joint import CLIMBING_KINDS

        blocks.weights, reached = self.weights * (_FROZEN * self.betas[-1]), -np.inf

        def climb(word: int) -> None:
            for kind in CLIMBING_KINDS:
                blocks.spend(
                    chains.state[word], chains.seeds[word], kind, 2 * network.n_vars, 20 * self.gibbs.cost + 1e6
                )

        for _ in range(_MOST_CLIMBS):
            chains.start_at(world)
            broken = network.clauses.select(~network.clauses.truth(world) & network.is_hard())
            involved = np.bincount(network.var_of[broken.lits >> 1], minlength=network.n_vars) > 0
            blocks.focus = np.cumsum(involved + (1e-9 if broken.size else 1.0))
            chains.each(climb, np.inf)
            world = self._best_chains()
            value, before = -np.inf if broken.size else float((self.weights * network.features(world)).sum()), reached
            if -np.inf < value <= before or time.monotonic() > self.deadline:
                break
            reached = value
        blocks.focus = np.arange(1.0, network.n_vars + 1)
        chains.start_at(world)
        satisfy(chains, self.gibbs, self.betas[-1])
        return self._best_chains()

    def _best_chains(self) -> np.ndarray:
        """Per component, the heaviest of the chains that break fewest hard clauses, improved by patches of the rest."""
        soft, broken = (np.hstack(part) for part in zip(*map(self.scores, self.chains.state)))
        soft[broken > broken.min(axis=1, keepdims=True)] = -np.inf
        word, lane = np.divmod(soft.argmax(axis=1)[self.scores.owner], LANES)
        world = self.chains.state[word, np.arange(len(word))] >> lane.astype(np.uint64) & np.uint64(1) == 1
        return fuse(self.walker, world, self.chains.state)


def _schedule(network: Network, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverse temperatures from where a typical atom is free to where small weights decide, and a weight for hard
    clauses that starts low enough for soft ones to shape the world.
    """
    start, lits = network.clauses
    squares = np.repeat(weights[network.n_atoms :] ** 2, np.diff(start[: network.n_soft + 1]))
    pull = np.sqrt(np.bincount(lits[: len(squares)] >> 1, squares, network.n_atoms) + weights[: network.n_atoms] ** 2)
    if not pull.any():
        return np.linspace(1, 8, _STAGES), np.ones(_STAGES)
    sizes = np.abs(weights[:: 1 + len(weights) // 10_000])
    typical = float(np.median(pull[pull > 0]))
    small = float(np.quantile(sizes[sizes > 0], 0.2)) if sizes.any() else typical
    betas = np.geomspace(1 / typical, np.clip(6 / small, 10 / typical, 200 / typical), _STAGES)
    return betas, np.geomspace(typical / 2, 2 * float(pull.max()), _STAGES)
