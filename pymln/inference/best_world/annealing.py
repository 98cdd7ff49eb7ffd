"""Searching for a best world: anneal all chains at once, take the best per component, and climb on from there.

Source: Kirkpatrick, Gelatt and Vecchi, "Optimization by simulated annealing", 1983.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.best_world.fusion import fuse
from pymln.inference.best_world.standing import Standing
from pymln.inference.budget import Budget
from pymln.inference.mcmc.chains import Chains, Scores
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.moves.gibbs import FORBIDDEN, Gibbs
from pymln.inference.options import Options
from pymln.inference.solvers.losses import cost_of, favourite_world, is_proved
from pymln.support.shell import progress

if TYPE_CHECKING:
    from pymln.inference.mcmc.moves.joint import JointMoves

_ANNEALING_WORK, _FEWEST_SWEEPS, _MOST_SWEEPS = 6e7, 80, 2000
_WORK_OF_ROUND, _JOINT_SURCHARGE = 1e7, 5  # beside its sweeps; and the factor for hard clauses
_QUORUM, _POOL = 16, 32  # chains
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
    """It offers what it finds to the standing."""

    def __init__(self, standing: Standing, options: Options, budget: Budget) -> None:
        network, weights = standing.network, standing.weights
        self.standing, self.network, self.weights = standing, network, weights
        self.options, self.budget = options, budget
        self.chains, self.gibbs = Chains(network, (options.seed,), options.chains), Gibbs(network, weights)
        self.scores, self.walker = Scores(network, weights), standing.walker
        self.betas, self.penalties = _schedule(network, weights)
        self.joint: JointMoves | None = None
        if network.n_hard:
            from pymln.inference.mcmc.moves import joint

            self.joint = joint.JointMoves(self.chains, weights, standing.mentions())

    def run(self, from_standing: bool) -> None:
        """Marks as searched the components in which many chains, each on its own, ended at the best cost.

        With `from_standing`, its world is climbed from first, and stays where nothing better is found.
        """
        standing = self.standing
        if from_standing:
            standing.merge(self._climb(standing.world))
        with progress("searching") as show:
            for attempt in range(self.options.tries):
                standing.merge(self.rival(1))
                show((attempt + 1) / self.options.tries, "")
                if not self.budget.seconds:
                    break
        standing.offer(self._quench())
        seed, most_flips = self.chains.seeds[0], self.options.max_flips
        standing.offer(self.walker.improve(standing.world, seed, _WALK_WORK_PER_LITERAL, most_flips))
        standing.searched |= is_proved(
            standing.costs(self._world_of(self._annealed, self._ranks[:, _QUORUM])), standing.cost
        )

    def rival(self, length: int) -> np.ndarray:
        """A world found afresh, by annealing `length` times as slowly."""
        self._anneal(length)
        self._annealed = self.chains.state.copy()
        self._ranks = self._ranking(self._annealed)
        return self._climb(fuse(self.walker, self._world_of(self._annealed, self._ranks[:, 0]), self._annealed))

    @property
    def pool(self) -> np.ndarray:
        """bool[world, atom]: the best chains of the last annealing."""
        return np.array([self._world_of(self._annealed, chain) for chain in self._ranks.T[:_POOL]])

    def work_of_round(self, length: int) -> float:
        sweeps = length * self._sweeps_per_stage() * _STAGES * self.gibbs.cost
        return (sweeps + _WORK_OF_ROUND) * (_JOINT_SURCHARGE if self.joint else 1) * len(self.chains.state) / 2

    def _sweeps_per_stage(self) -> int:
        return int(np.clip(_ANNEALING_WORK / self.gibbs.cost, _FEWEST_SWEEPS, _MOST_SWEEPS)) // _STAGES

    def _quench(self) -> np.ndarray:
        """Go straight down from far-apart starts. That reaches narrow optima, which warm chains leave for wide ones."""
        self.chains.start_apart()
        self.chains.set_world(0, LANES // 2, favourite_world(self.network, self.weights))
        self._sweep(_FROZEN_SWEEPS, _FROZEN * self.betas[-1])
        return self._best_chain()

    def _sweep(self, count: int, beta: float, penalty: float = FORBIDDEN) -> None:
        state, seeds = self.chains.state, self.chains.seeds
        self.chains.each(
            lambda w: self.gibbs.sweep(state[w], seeds[w], count, beta=beta, penalty=penalty), count * self.gibbs.cost
        )

    def _anneal(self, length: int) -> None:
        self.budget.spend(self.work_of_round(length))
        self.chains.start_apart()
        for beta, penalty in zip(self.betas, self.penalties):
            if self.budget.seconds:
                self._sweep(length * self._sweeps_per_stage(), beta, beta * penalty)
        if self.joint:
            self._cool_jointly(self.joint)
        self._sweep(_FROZEN_SWEEPS, _FROZEN * self.betas[-1])

    def _cool_jointly(self, joint: JointMoves) -> None:
        """Hard clauses freeze single variables early, so cool again from half-way, with moves that cross them."""
        warm, cold = self.betas[_STAGES // 2], self.betas[-1]
        satisfy(self.chains, self.gibbs, cold)
        if not self.budget.seconds:
            return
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
        everywhere, reached = np.ones(network.n_vars), np.inf
        for _ in range(_MOST_CLIMBS):
            chains.start_at(world)
            broken = network.clauses.select(~network.clauses.truth(world) & network.is_hard())
            involved = np.bincount(network.var_of[broken.lits >> 1], minlength=network.n_vars) > 0
            joint.focus_on(involved + _UNINVOLVED_NEED if broken.size else everywhere)
            chains.each(climb, np.inf)
            world = fuse(self.walker, self._best_chain(), chains.state)
            cost = np.inf if broken.size else cost_of(network, self.weights, world)
            if reached <= cost < np.inf or not self.budget.seconds:
                break
            reached = cost
        joint.focus_on(everywhere)
        chains.start_at(world)
        satisfy(chains, self.gibbs, self.betas[-1])
        return fuse(self.walker, self._best_chain(), chains.state)

    def _ranking(self, states: np.ndarray) -> np.ndarray:
        """int[component, rank]: the chains, with those that break fewest hard clauses first, and then the heaviest."""
        soft, broken = (np.hstack(part) for part in zip(*map(self.scores, states)))
        return np.lexsort((-soft, broken))

    def _world_of(self, states: np.ndarray, chain: np.ndarray) -> np.ndarray:
        """The world that takes each component from the chain given for it."""
        word, lane = np.divmod(chain[self.scores.owner], LANES)
        return states[word, np.arange(len(word))] >> lane.astype(np.uint64) & np.uint64(1) == 1

    def _best_chain(self) -> np.ndarray:
        return self._world_of(self.chains.state, self._ranking(self.chains.state)[:, 0])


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
