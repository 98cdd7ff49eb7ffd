"""What a component gets when annealed chains end at different costs.

If they differ on few variables, and recombining them gains nothing, that is all. Otherwise it gets a short proof,
better orders of elimination, and fresh searches until several confirm the best cost.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pymln.grounding.networks.network import Unsatisfiable
from pymln.inference.best_world import shortcuts
from pymln.inference.best_world.annealing import Search
from pymln.inference.best_world.neighbourhoods import Narrowed, crossover, descend, expand, recombine
from pymln.inference.best_world.proofs import try_briefly
from pymln.inference.best_world.standing import Standing
from pymln.inference.budget import Budget
from pymln.inference.options import Options
from pymln.inference.solvers.losses import is_proved
from pymln.support.shell import progress

_FEW_CONTESTED = 0.1  # the share of a component's atoms
_SECOND_LOOK_SHARE, _ELIMINATION_SHARE, _DESCENT_SHARE, _PROVER_SHARE = 0.2, 0.6, 0.5, 0.45  # of the work that is left
_CONFIRMATIONS = 4  # fresh searches that must end at the best cost
_MOST_IN_VAIN = 0.35  # the share of the work left that may pass without a gain
_FIRST_PATIENCE = 40  # steps of each kind, in the descent from the best world
_RIVALS_KEPT = 4
_SLOWEST = 8  # annealing, in lengths of the first round


def second_look(standing: Standing, pool: np.ndarray, seed: int, budget: Budget) -> None:
    """Recombine the best chains, bool[chain, atom], and mark the components that then need no more."""
    before, budget = standing.cost, budget.part(_SECOND_LOOK_SHARE * budget.work)
    contested = (pool != standing.world).any(axis=0) & standing.pending[standing.of_atom]
    narrowed = Narrowed(standing, contested, budget)
    descend(narrowed.standing, [crossover(narrowed.standing, narrowed.view(pool), _random(seed))], budget)
    narrowed.report()
    few = np.bincount(standing.of_atom, contested) < _FEW_CONTESTED * np.bincount(standing.of_atom)
    standing.searched |= few & is_proved(before, standing.cost)


def persevere(standing: Standing, options: Options, budget: Budget) -> None:
    with progress("searching on") as show:
        eliminate = partial(shortcuts.eliminate_thoroughly, options)
        for method, share in ((try_briefly, _PROVER_SHARE), (eliminate, _ELIMINATION_SHARE)):
            allowance = budget.part(share * budget.work)
            for component in standing.each(standing.open):
                if not allowance.work:
                    break
                method(component, allowance)
                show(budget.share_spent, f"cost {standing.cost.sum():.10g}")
        if standing.open.any() and budget.work:
            with standing.within(standing.open) as part:
                for _ in _searches(part, options, budget):
                    show(budget.share_spent, f"cost {part.cost.sum():.10g}")


def _searches(standing: Standing, options: Options, budget: Budget) -> Iterator[None]:
    """Anneal afresh, descend and recombine, again and again. It yields before each search."""
    from pymln.inference.best_world.regions import Regions

    random = _random(options.seed + 1)
    regions = Regions(standing.network, random, budget)
    shortcuts.bound_by_pairs(standing, budget)
    expand(standing, budget.part(_DESCENT_SHARE * budget.work))
    descend(standing, regions.kinds, budget.part(_DESCENT_SHARE * budget.work), _FIRST_PATIENCE)
    search = Search(standing, replace(options, seed=options.seed + 1), budget)
    rivals: list[np.ndarray] = []
    confirmations, length, last_gain = np.zeros(standing.count), 1, budget.work
    while (standing.open & (confirmations < _CONFIRMATIONS)).any() and search.work_of_round(length) < budget.work:
        yield
        try:
            rival = Standing(standing.network, standing.weights, standing.mentions, search.rival(length))
        except Unsatisfiable:  # the standing has a world, so this one search has merely failed
            return
        descend(rival, [crossover(rival, search.pool, random), *regions.kinds], budget)
        before, rivals = standing.cost, [rival.world, *rivals[:_RIVALS_KEPT]]
        recombine(standing, rival.world[None], budget)
        standing.offer(rival.world)
        descend(standing, [crossover(standing, np.array([*rivals, *search.pool]), random), *regions.kinds], budget)
        recombine(standing, np.array(rivals), budget)
        gained = ~is_proved(before, standing.cost)
        confirmations = np.where(gained, 0, confirmations) + is_proved(rival.cost, standing.cost)
        if gained.any():
            last_gain = budget.work
        elif budget.work < (1 - _MOST_IN_VAIN) * last_gain:
            return
        if length < _SLOWEST and search.work_of_round(2 * length) < budget.work / _SLOWEST:
            length *= 2


def _random(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)
