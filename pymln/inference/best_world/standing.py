"""What is known so far about each component: its best world, and a cost below which it has none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.solvers.losses import clause_weights, favourite_world, is_proved, levelled, losses
from pymln.inference.subproblem import Mentions, mentions_within

if TYPE_CHECKING:
    from pymln.inference.solvers.walksat import WalkSat


class Best(NamedTuple):
    world: np.ndarray  # bool[atom]
    gaps: np.ndarray  # float64[variable]: summed over a component, the most by which a better world could win there

    @property
    def gap(self) -> float:
        return float(self.gaps.sum())

    @property
    def proved(self) -> bool:
        return not self.gaps.any()


class Standing:
    """Methods offer worlds and raise bounds. A component that has no world yet within the hard clauses costs inf."""

    def __init__(self, network: Network, weights: np.ndarray, mentions: Mentions, world: np.ndarray | None) -> None:
        self.network, self.weights, self.mentions = network, levelled(network, weights), mentions
        self.component, self.count = network.components()
        self.of_atom, self.of_clause = self.component[network.var_of], self.component[network.clause_variable()]
        self.signed = clause_weights(network, self.weights)
        self.world = favourite_world(network, self.weights) if world is None else world.copy()
        self.cost, self.bound = self.costs(self.world), np.zeros(self.count)
        self.searched = np.zeros(self.count, bool)  # more search is unlikely to pay

    @cached_property
    def walker(self) -> WalkSat:
        from pymln.inference.solvers.walksat import WalkSat

        return WalkSat(self.network, self.weights)

    @property
    def size(self) -> int:
        """What one pass over the network looks at."""
        return len(self.network.clauses.lits) + self.network.n_atoms

    @property
    def open(self) -> np.ndarray:
        """bool[component]: it may have a better world."""
        return ~is_proved(self.cost, self.bound)

    @property
    def pending(self) -> np.ndarray:
        """bool[component]: it is worth searching."""
        return self.open & ~self.searched

    def with_clauses(self, kept: np.ndarray) -> tuple[Network, np.ndarray]:
        """The network and its weights, with only the clauses in this mask. No world costs more there."""
        network, is_soft = self.network, ~self.network.is_hard()
        smaller = network._replace(clauses=network.clauses.select(kept), origin=network.origin[kept[~is_soft]])
        return smaller, self.weights[np.append(np.ones(network.n_atoms, bool), kept[is_soft])]

    def clause_losses(self, world: np.ndarray) -> np.ndarray:
        return losses(self.signed, self.network.clauses.truth(world))

    def costs(self, world: np.ndarray, clause_losses: np.ndarray | None = None) -> np.ndarray:
        """Per component, of the atoms and the clauses."""
        lost = self.clause_losses(world) if clause_losses is None else clause_losses
        of_atoms = np.bincount(self.of_atom, losses(self.weights[: self.network.n_atoms], world), self.count)
        return of_atoms + np.bincount(self.of_clause, lost, self.count)

    def offer(self, world: np.ndarray, cost: np.ndarray | None = None) -> None:
        """Keep the components in which this world is better. `cost` is its `costs`, if they are at hand."""
        cost = self.costs(world) if cost is None else cost
        better = (cost < self.cost)[self.of_atom]
        self.world[better], self.cost = world[better], np.minimum(cost, self.cost)

    def merge(self, world: np.ndarray) -> None:
        """Keep the patches in which this world is better."""
        from pymln.inference.best_world.fusion import fuse_pair

        earlier = self.world.copy()
        self.offer(world)
        self.offer(fuse_pair(self.walker, earlier, world))

    def raise_bound(self, bound: np.ndarray | float) -> None:
        self.bound = np.maximum(self.bound, bound)

    @contextmanager
    def within(self, components: np.ndarray) -> Iterator[Standing]:
        """The standing of the components in this mask, alone. What it gains is kept."""
        if components.all():
            yield self
            return
        keep, atoms = components[self.component], components[self.of_atom]
        network, features = self.network.restrict(keep)
        part = Standing(network, self.weights[features], mentions_within(self.mentions, keep), self.world[atoms])
        part.bound, part.searched = self.bound[components], self.searched[components]
        try:
            yield part
        finally:
            self.cost = self.cost.copy()  # callers keep the old costs, to see what was gained
            self.world[atoms], self.cost[components], self.bound[components] = part.world, part.cost, part.bound
            self.searched[components] = part.searched

    def each(self, components: np.ndarray) -> Iterator[Standing]:
        """The components in this mask, one at a time."""
        chosen = np.flatnonzero(components)
        if len(chosen) > 2:  # halving keeps the cost of many components near that of one pass
            for half in np.array_split(chosen, 2):
                with self.within(np.isin(np.arange(self.count), half)) as part:
                    yield from part.each(np.ones(part.count, bool))
            return
        for number in chosen:
            with self.within(np.arange(self.count) == number) as part:
                yield part

    def best(self) -> Best:
        gaps, first_variable = np.zeros(self.network.n_vars), np.unique(self.component, return_index=True)[1]
        gaps[first_variable[self.open]] = self.cost[self.open] - self.bound[self.open]
        return Best(self.world, gaps)
