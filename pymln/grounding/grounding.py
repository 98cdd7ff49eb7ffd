"""The result of grounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.conditioning import condition
from pymln.grounding.contradictions import HardClauses
from pymln.grounding.network import Counts, Network, Unsatisfiable
from pymln.grounding.scope import Scope
from pymln.support.errors import MLNError


@dataclass(frozen=True)
class Grounding:
    """A world's true groundings, by parameter, are `constant() + counts.totals(its features)`."""

    scope: Scope
    network: Network
    counts: Counts
    constant: Callable[[], np.ndarray]  # costs a second pass of the joins, the first time
    atoms: Atoms
    hard_statement: np.ndarray  # per hard clause, the parameter that stands for its statement

    def contradiction(self, problem: Unsatisfiable) -> MLNError:
        hard = HardClauses(self.network.clauses.select(self.network.is_hard()), self.hard_statement)
        return hard.contradiction(problem, self.atoms, self.scope.parameters)

    def given(self, literals: np.ndarray, scope: Scope) -> Grounding:
        """With these literals true, as they are in `scope`. Raises Unsatisfiable on a conflict."""
        network, literal_of, transfer, offset = condition(self.network, literals)
        constant, dropped = self.constant, self.counts.totals(offset)
        return replace(
            self,
            scope=scope,
            network=network._replace(origin=np.arange(network.n_hard)),
            counts=transfer.times(self.counts),
            constant=cache(lambda: constant() + dropped),
            atoms=self.atoms.renumbered(literal_of, network.var_start),
            hard_statement=self.hard_statement[network.origin],
        )
