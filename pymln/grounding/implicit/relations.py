"""From a transitive predicate to its implicit term: its separate relations, and what known links settle in them."""

from __future__ import annotations

from math import inf

import numpy as np

from pymln.grounding.implicit.transitive import Transitive
from pymln.grounding.networks.network import ALWAYS, NEVER, Clauses, connected
from pymln.grounding.networks.terms import NotImplicit, Triangles
from pymln.grounding.relations.indexing import Lookup


class Relations:
    """Those of one predicate, among `n_records` records. Raises NotImplicit."""

    def __init__(self, found: Transitive, n_records: int) -> None:
        ends, literals = found.ends, found.literals
        self._weight, self._n_records = found.weight, n_records
        self._relation, count = connected(n_records, ends[:, (literals != NEVER).any(axis=0)])
        inside = self._relation[ends[0]] == self._relation[ends[1]]
        self._ends, self._literals = ends.compress(inside, axis=1), literals.compress(inside, axis=1)
        owner, size = self._relation[self._ends[0]], np.bincount(self._relation)
        # A guard that all pairs of a relation pass changes nothing.
        self._is_guarded = found.is_guarded & (np.bincount(owner, minlength=count) < size * (size - 1) // 2)
        is_directed = np.bincount(owner, self._literals[0] != self._literals[1], count) > 0
        self._is_partition = (found.weight == inf) & ~self._is_guarded & ~is_directed
        self.consequences = Clauses.join([])  # hard clauses that must be simplified away before the term is made
        if found.weight == inf and (self._literals == ALWAYS).any():
            self._join_known_links()

    def _join_known_links(self) -> None:
        """In a partition, records that are known to be linked are one record, and their other links are equal."""
        ends, literals, n_records = self._ends, self._literals, self._n_records
        group, n_groups = connected(n_records, ends[:, (literals == ALWAYS).any(axis=0)])
        size, between = np.bincount(group), np.sort(group[ends], axis=0)
        same = Lookup(list(between), [n_groups] * 2, ends.shape[1]).same
        is_within, is_possible = between[0] == between[1], (literals != NEVER).all(axis=0)
        relation = np.empty(n_groups, np.int64)
        relation[group] = self._relation
        n_within = np.bincount(between[0, is_within], minlength=n_groups)
        if (is_within & ~is_possible).any() or (
            (n_within < size * (size - 1) // 2) & ~self._is_guarded[relation]
        ).any():
            raise NotImplicit
        in_partition, literal = self._is_partition[relation[between[0]]], literals[0]
        can_join = np.bincount(same, is_possible)[same] == size[between[0]] * size[between[1]]
        is_open = in_partition & (literal >= 0)
        twins = is_open & ~is_within & can_join & (literal != literal[same])
        both = np.array([literal[twins], literal[same[twins]]])
        self.consequences = Clauses.join(
            [
                Clauses.units(literal[is_open & is_within]),
                Clauses.units(literal[is_open & ~is_within & ~can_join] ^ 1),
                *(Clauses.of_columns(both ^ np.array([[sign], [1 - sign]])) for sign in (0, 1)),
            ]
        )
        leader = np.empty(n_groups, np.int64)
        leader[group] = np.arange(n_records)
        stays = ~in_partition | (leader[group[ends]] == ends).all(axis=0)
        self._ends, self._literals = ends.compress(stays, axis=1), literals.compress(stays, axis=1)

    def term(self) -> Triangles | None:
        """None if no relation has an unknown link."""
        ends, literals, relation = self._ends, self._literals, self._relation
        anchor = np.full(len(self._is_guarded), -1, np.int32)
        anchor[relation[ends[literals >= 0]]] = literals[literals >= 0] >> 1
        owner = relation[ends[0]]
        kept = (anchor[owner] >= 0) & (self._is_guarded[owner] | (literals != NEVER).any(axis=0))
        if not kept.any():
            return None
        ends = ends.compress(kept, axis=1)
        is_used = np.bincount(ends.ravel(), minlength=self._n_records) > 0
        relation = relation[is_used]
        return Triangles(
            (np.cumsum(is_used, dtype=np.int32) - 1)[ends],
            literals.compress(kept, axis=1),
            np.full(len(relation), self._weight),
            self._is_guarded[relation],
            anchor[relation],
        )


def check_links(triangles: Triangles, boolean: np.ndarray) -> None:
    """Other hard formulas may have made two links one atom. Raises NotImplicit if so."""
    forth, back = triangles.literals
    has_two = triangles.is_directed()[triangles.ends[0]]
    links = np.append(forth, back[has_two])
    atoms = links[links >= 0] >> 1
    if np.bincount(atoms).max() > 1 or not boolean[atoms].all():
        raise NotImplicit
