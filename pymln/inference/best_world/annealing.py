"""Searching for a best world: anneal all chains at once, take the best per component, and climb on from there.

Source: Kirkpatrick, Gelatt and Vecchi, "Optimization by simulated annealing", 1983.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from pymln.inference.mcmc.moves.joint import JointMoves

_ANNEALING_WORK, _FEWEST_SWEEPS, _MOST_SWEEPS = 6e7, 80, 2000
_STAGES = 40
_FROZEN = 100  # times the last inverse temperature
_FROZEN_SWEEPS = 4
_JOINT_STAGES, _LEAST_SWEEPS_PER_JOINT_STAGE = 10, 5  # the work of a stage of joint moves is measured in sweeps
_MOST_CLIMBS = 12
_CLIMB_MOVES_PER_VARIABLE, _CLIMB_SWEEPS, _CLIMB_EXTRA_WORK = 2, 20, 1e6  # limits for each kind of patch
_UNINVOLVED_NEED = 1e-9  # of a variable in no broken clause, while there are some
_WALK_WORK_PER_LITERAL = 10

_LAST_BETA_WITHOUT_WEIGHTS = 8
_SAMPLED_WEIGHTS, _SMALL_QUANTILE = 10_000, 0.2
_DECISIVE_LOG_ODDS = 6  # what a small weight is worth at the last stage
_LEAST_COOLING, _MOST_COOLING = 10, 200  # the last inverse temperature over the first
_PENALTY_MARGIN = 2  # hard clauses start this many times below the typical field, and end so far above the largest


class Search:
    def __init__(self, network: Network, weights: np.ndarray, mentions: Mentions, options: Options) -> None:
        self.network, self.weights, self.options = network, weights, options
        self.deadline = time.monotonic() + (np.inf if options.max_seconds is None else options.max_seconds)
        self.chains, self.gibbs = Chains(network, (options.seed,), options.chains), Gibbs(network, weights)
        self.scores, self.walker = Scores(network, weights), WalkSat(network, weights)
        self.betas, self.penalties = _schedule(network, weights)
        self.joint: JointMoves | None = None
        if network.n_hard:
            from pymln.inference.mcmc.moves import joint

            self.joint = joint.JointMoves(self.chains, weights, mentions())

    def best(self, guess: np.ndarray | None) -> np.ndarray:
        """The guess may break hard clauses. Where nothing better is found, the result stays near it."""
        best = None if guess is None else self._climb(guess)
        with progress("searching") as show:
            for attempt in range(self.options.tries):
                if best is None or time.monotonic() < self.deadline:
                    found = self._climb(self._anneal())
                    best = found if best is None else fuse(self.walker, best, _as_one_chain(found), lanes=1)
                    show((attempt + 1) / self.options.tries, "")
        assert best is not None
        return self.walker.improve(best, self.chains.seeds[0], _WALK_WORK_PER_LITERAL, self.options.max_flips)

    def _sweep(self, count: int, beta: float, penalty: float = FORBIDDEN) -> None:
        state, seeds = self.chains.state, self.chains.seeds
        self.chains.each(
            lambda w: self.gibbs.sweep(state[w], seeds[w], count, beta=beta, penalty=penalty), count * self.gibbs.cost
        )

    def _anneal(self) -> np.ndarray:
        self.chains.start_apart()
        sweeps = int(np.clip(_ANNEALING_WORK / self.gibbs.cost, _FEWEST_SWEEPS, _MOST_SWEEPS)) // _STAGES
        for beta, penalty in zip(self.betas, self.penalties):
            if time.monotonic() < self.deadline:
                self._sweep(sweeps, beta, beta * penalty)
        if self.joint:
            self._cool_jointly(self.joint)
        self._sweep(_FROZEN_SWEEPS, _FROZEN * self.betas[-1])
        return self._best_chains()

    def _cool_jointly(self, joint: JointMoves) -> None:
        """Hard clauses freeze single variables early, so cool again from half-way, with moves that cross them."""
        warm, cold = self.betas[_STAGES // 2], self.betas[-1]
        satisfy(self.chains, self.gibbs, cold)
        joint.set_beta(warm)
        joint.tune()
        joint.allot(max(_ANNEALING_WORK / _JOINT_STAGES, _LEAST_SWEEPS_PER_JOINT_STAGE * self.gibbs.cost))
        for beta in np.geomspace(warm, cold, _JOINT_STAGES):
            joint.set_beta(beta)
            self.chains.each(joint.step, joint.cost)
            self._sweep(1, beta)

    def _climb(self, world: np.ndarray) -> np.ndarray:
        """Give patches their best values until that stops paying. Chains that agree share the search, so it's cheap."""
        network, chains, joint = self.network, self.chains, self.joint
        if not joint:
            return world
        from pymln.inference.mcmc.moves.joint import CLIMBING_KINDS

        most_moves = _CLIMB_MOVES_PER_VARIABLE * network.n_vars
        most_work = _CLIMB_SWEEPS * self.gibbs.cost + _CLIMB_EXTRA_WORK

        def climb(word: int) -> None:
            for kind in CLIMBING_KINDS:
                joint.spend(word, kind, most_moves, most_work)

        joint.set_beta(_FROZEN * self.betas[-1])
        everywhere, reached = np.ones(network.n_vars), -np.inf
        for _ in range(_MOST_CLIMBS):
            chains.start_at(world)
            broken = network.clauses.select(~network.clauses.truth(world) & network.is_hard())
            involved = np.bincount(network.var_of[broken.lits >> 1], minlength=network.n_vars) > 0
            joint.focus_on(involved + _UNINVOLVED_NEED if broken.size else everywhere)
            chains.each(climb, np.inf)
            world = self._best_chains()
            value = -np.inf if broken.size else float((self.weights * network.features(world)).sum())
            if -np.inf < value <= reached or time.monotonic() > self.deadline:
                break
            reached = value
        joint.focus_on(everywhere)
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


def _as_one_chain(world: np.ndarray) -> np.ndarray:
    """The states of one word, with the world in lane 0."""
    return np.append(world, False)[None].astype(np.uint64)


def _schedule(network: Network, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverse temperatures from where a typical atom is free to where small weights decide, and a weight for hard
    clauses that starts low enough for soft ones to shape the world.
    """
    (start, lits), n_atoms = network.clauses, network.n_atoms
    squares = np.repeat(weights[n_atoms:] ** 2, np.diff(start[: network.n_soft + 1]))
    # The size of an atom's log-odds, if the weights that bear on it had random signs.
    field = np.sqrt(np.bincount(lits[: len(squares)] >> 1, squares, n_atoms) + weights[:n_atoms] ** 2)
    if not field.any():
        return np.linspace(1, _LAST_BETA_WITHOUT_WEIGHTS, _STAGES), np.ones(_STAGES)
    sizes = np.abs(weights[:: 1 + len(weights) // _SAMPLED_WEIGHTS])
    typical = float(np.median(field[field > 0]))
    small = float(np.quantile(sizes[sizes > 0], _SMALL_QUANTILE)) if sizes.any() else typical
    last_beta = np.clip(_DECISIVE_LOG_ODDS / small, _LEAST_COOLING / typical, _MOST_COOLING / typical)
    penalties = np.geomspace(typical / _PENALTY_MARGIN, _PENALTY_MARGIN * float(field.max()), _STAGES)
    return np.geomspace(1 / typical, last_beta, _STAGES), penalties
