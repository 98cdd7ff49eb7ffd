"""The most probable world by cutting planes: ground only the clauses that some candidate world has broken."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from pymln.grounding.clause_query import Near
from pymln.grounding.grounder import Grounder
from pymln.grounding.network import Clauses
from pymln.grounding.normalise import merge
from pymln.grounding.scope import clause_queries
from pymln.inference.best_world.solve import Best, best_world, cost_of
from pymln.inference.options import Options
from pymln.inference.subproblem import mentions_within


class CuttingPlanes:
    """Alternate `solve` and `cut` until `done`.

    Leaving a clause out treats it as true, which can only flatter a world if its weight is positive. So a world that
    is best for the clauses so far, and breaks no other, is best for all. Clauses with a negative weight, and those on
    one atom, are grounded in full at the start.
    """

    def __init__(self, grounder: Grounder, theta: np.ndarray, options: Options) -> None:
        self.grounder, self.theta, self.options = grounder, theta, options
        queries = clause_queries(grounder.atoms, grounder.scope.spans)
        self.lazy = [query for query in queries if query.width > 1 and query.only_rewards(theta)]
        self.grounding = grounder.ground_as_is([query for query in queries if query not in self.lazy])
        self.weights = self.grounding.counts.weights(theta)
        self.mentions = cache(grounder.atoms.mentions)
        self.best = Best(np.zeros(self.grounding.network.n_atoms, bool), False)
        self.done = False
        self._first_cut = self.grounding.network.n_soft, self.grounding.network.n_hard
        self._changed = np.ones(self.grounding.network.n_vars, bool)
        self._proved = self._changed.copy()

    def solve(self) -> None:
        """Only the components that gained a clause."""
        network = self.grounding.network
        component, count = network.components()
        touched = np.zeros(count, bool)
        touched[component[self._changed]] = True
        keep, world = touched[component], self.best.world
        part, features = network.restrict(keep)
        atoms = keep[network.var_of]
        guess = None if self._changed.all() else world[atoms]
        found = best_world(part, self.weights[features], mentions_within(self.mentions, keep), self.options, guess)
        world[atoms], self._proved[keep] = found
        self.best = Best(world, bool(self._proved.all()))

    def cut(self) -> None:
        """Add the clauses that the world breaks. One that is there already came with all of its weight."""
        old, tables = self.grounding, self.grounder.atoms.tables
        near = Near({name: table.true_in(self.best.world) for name, table in tables.items()}, one_change=False)
        new = self.grounder.ground_as_is(self.lazy, near)
        parts, n_atoms = [], old.network.n_atoms
        for is_hard in (False, True):
            known, broken = (n.clauses.select(n.is_hard() == is_hard) for n in (old.network, new.network))
            earlier = known.select(np.arange(known.size) >= self._first_cut[is_hard])
            number = merge(Clauses.join([earlier, broken.select(np.ones(broken.size, bool))]))[1][earlier.size :]
            fresh = np.zeros(broken.size, bool)
            fresh[np.unique(number, return_index=True)[1]] = True
            fresh &= (number >= earlier.size) & ~broken.truth(self.best.world)
            parts.append((known, broken.select(fresh), fresh))
        (soft, more_soft, fresh_soft), (hard, more_hard, fresh_hard) = parts
        self.done = not (more_soft.size or more_hard.size)
        self.weights = np.append(self.weights, new.counts.weights(self.theta)[n_atoms:][fresh_soft])
        clauses = Clauses.join([soft, more_soft, hard, more_hard])
        network = old.network._replace(clauses=clauses, origin=np.arange(hard.size + more_hard.size))
        statements = np.append(old.hard_statement, new.hard_statement[fresh_hard])
        self.grounding = replace(old, network=network, hard_statement=statements)
        self._changed[:] = False
        self._changed[network.var_of[np.append(more_soft.lits, more_hard.lits) >> 1]] = True

    def cost(self) -> float:
        return cost_of(self.grounding.network, self.weights, self.best.world)
