"""All that is recognised in one network. Each kind is looked for when it is first asked for, and then remembered."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.constraints.colouring import Colouring, find_colouring
from pymln.inference.constraints.definitions import Definitions, find_definitions
from pymln.inference.constraints.graphs import Rows
from pymln.inference.constraints.one_to_one import OneToOne, find_one_to_one
from pymln.inference.constraints.parity import Parities, find_parities
from pymln.inference.constraints.shared_values import SharedValues, find_shared_values
from pymln.inference.constraints.transitivity import Relations, find_relations, implicit_relations
from pymln.inference.subproblem import Mentions


class Structure:
    """A property is None if the network has no such thing."""

    def __init__(self, network: Network, mentions: Mentions, weights: np.ndarray) -> None:
        self.network, self._mentions = network, mentions
        self._implicit = implicit_relations(network, weights) if network.triangles else None

    @cached_property
    def hard_relations(self) -> Relations | None:
        """Those of implicit triangles count even if they are soft, as their moves are cheap beside a sweep."""
        return (
            self._implicit if self.network.triangles else find_relations(self.network, self._mentions, hard_only=True)
        )

    @cached_property
    def loose_relations(self) -> Relations | None:
        """Transitive relations, hard or soft, provided that some are not partitions."""
        has_soft_triples = (np.diff(self.network.clauses.start[: self.network.n_soft + 1]) == 3).any()
        found = (
            find_relations(self.network, self._mentions, False)
            if has_soft_triples and not self.network.triangles
            else self.hard_relations
        )
        return None if found is None or found.links.is_partition.all() else found

    @cached_property
    def one_to_one(self) -> OneToOne | None:
        conflicts = self._conflicts_beyond(self.hard_relations)
        return find_one_to_one(self.network, conflicts) if len(conflicts.clause) else None

    @cached_property
    def colouring(self) -> Colouring | None:
        conflicts = self._conflicts_beyond(self.one_to_one)
        if self.one_to_one:  # what is left among its cells is not about colours
            is_cell = np.isin(conflicts.lits >> 1, self.one_to_one.matrix.atom)
            conflicts = conflicts.select(~(is_cell[0] & is_cell[1]))
        return find_colouring(self.network, conflicts)

    @cached_property
    def parities(self) -> Parities | None:
        return find_parities(self.network)

    @cached_property
    def definitions(self) -> Definitions | None:
        return find_definitions(self.network)

    @cached_property
    def shared_values(self) -> SharedValues | None:
        return find_shared_values(self.network)

    def _conflicts_beyond(self, found: Relations | OneToOne | None) -> Rows:
        """The hard clauses that forbid two atoms together, less those that are already accounted for."""
        pairs = Rows.of_length(self.network.clauses, 2, self.network.n_soft)
        conflicts = pairs.select(pairs.lits[0] & pairs.lits[1] & 1 == 1)
        return conflicts.select(~np.isin(conflicts.clause, found.kept, kind="table")) if found else conflicts
