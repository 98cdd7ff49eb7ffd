"""Large-neighbourhood search: keep part of the best world, and solve the rest exactly.

A neighbourhood is a mask of the atoms that may change. Each kind has a size, which grows while elimination finds it
cheap. The strongest kind frees the atoms on which some other good worlds differ, and so takes the best of them all.
Source: Shaw, "Using constraint programming and local search methods to solve vehicle routing problems", 1998.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymln.grounding.networks.conditioning import condition
from pymln.inference.best_world import shortcuts
from pymln.inference.best_world.standing import Standing
from pymln.inference.budget import Budget
from pymln.inference.solvers.losses import is_proved
from pymln.inference.solvers.min_cut import minimum_cut
from pymln.inference.subproblem import no_mentions

_WIDTH_OF_CROSSOVER, _WIDTH_OF_RECOMBINATION = 14, 18
_WORK_OF_STEP, _WORK_PER_LITERAL = 1e6, 50
_FIRST_PARENTS = 3.0
_FIRST_GROWTH, _GROWTH, _SHRINKAGE = 1.5, 1.1, 0.85
_ENOUGH_SOLVED = 0.5  # the share of a neighbourhood's variables
_PATIENCE = 12  # steps of each kind without a gain


@dataclass
class Kind:
    draw: Callable[[float], np.ndarray]  # from a size to a neighbourhood
    size: float
    largest: float
    width: int  # of the elimination that solves it
    growth: float = _FIRST_GROWTH  # until a neighbourhood has been too wide

    def adapt(self, was_cheap: bool) -> None:
        if not was_cheap:
            self.growth = _GROWTH
        self.size = min(max(self.size * (self.growth if was_cheap else _SHRINKAGE), 1), self.largest)


class Narrowed:
    """A standing whose atoms keep their values unless they are free. Its world is within the hard clauses."""

    def __init__(self, whole: Standing, free: np.ndarray, budget: Budget) -> None:
        budget.spend(_WORK_OF_STEP + _WORK_PER_LITERAL * whole.size)
        self._whole = whole
        self._rest = rest = condition(whole.network, (2 * np.arange(len(free)) + ~whole.world)[~free])
        self.standing = Standing(rest.network, rest.weights(whole.weights)[0], no_mentions, self.view(whole.world))

    def view(self, worlds: np.ndarray) -> np.ndarray:
        """bool[..., atom of the whole] -> bool[..., atom that is left]"""
        literal_of = self._rest.literal_of[:-1]
        left = literal_of >= 0
        narrow = np.zeros((*worlds.shape[:-1], self._rest.network.n_atoms), bool)
        narrow[..., literal_of[left] >> 1] = worlds[..., left] != literal_of[left] & 1
        return narrow

    def report(self) -> bool:
        """Offer the whole what was found. Returns whether that gained."""
        before = self._whole.cost
        self._whole.offer(self._rest.old_world(self.standing.world))
        return not is_proved(before, self._whole.cost).all()


def crossover(standing: Standing, pool: np.ndarray, random: np.random.Generator) -> Kind:
    """Its size is the number of parents, which come from the pool, bool[world, atom]."""

    def draw(size: float) -> np.ndarray:
        return (pool[random.choice(len(pool), int(size), replace=False)] != standing.world).any(axis=0)

    return Kind(draw, min(_FIRST_PARENTS, len(pool)), len(pool), _WIDTH_OF_CROSSOVER)


def descend(standing: Standing, kinds: list[Kind], budget: Budget, patience: int = _PATIENCE) -> None:
    """Take the kinds in turn, until they stop gaining."""
    idle = 0
    while idle < patience and standing.open.any():
        idle += 1
        for kind in kinds:
            if not budget.work:
                return
            narrowed = Narrowed(standing, kind.draw(kind.size), budget)
            part = narrowed.standing
            budget.spend(shortcuts.eliminate(part, kind.width))
            kind.adapt(was_cheap=(~part.open[part.component]).sum() >= _ENOUGH_SOLVED * part.network.n_vars)
            if narrowed.report():
                idle = 0


def recombine(standing: Standing, others: np.ndarray, budget: Budget) -> None:
    """The best world in which each variable has its value from one of these worlds, or from the standing's."""
    narrowed = Narrowed(standing, (others != standing.world).any(axis=0), budget)
    budget.spend(shortcuts.eliminate(narrowed.standing, _WIDTH_OF_RECOMBINATION))
    narrowed.report()


def expand(standing: Standing, budget: Budget) -> None:
    """Let every block keep its value or take its kth, for each k. If neighbours like to agree, a cut solves that.

    Source: Boykov, Veksler and Zabih, "Fast approximate energy minimization via graph cuts", 2001.
    """
    network = standing.network
    sizes = np.diff(network.var_start)
    if np.diff(network.clauses.start).max(initial=0) > 2 or sizes.max() <= 2:
        return
    position, is_boolean = np.arange(network.n_atoms) - network.var_start[network.var_of], sizes[network.var_of] == 1
    step = last_gain = 0
    while step - last_gain < sizes.max() and budget.work:
        narrowed = Narrowed(standing, (position == step % sizes.max()) | is_boolean | standing.world, budget)
        part = narrowed.standing
        if part.open.any() and budget.take(shortcuts.work_of_flow(part)):
            found = minimum_cut(part.network, part.weights, part.component, part.count)
            part.offer(np.where(found.settled[part.network.var_of], found.world, part.world))
            part.offer(found.world)
        step += 1
        if narrowed.report():
            last_gain = step
