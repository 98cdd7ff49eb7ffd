"""Which individuals are named, and which are only counted.

An individual is named if a formula mentions it, or if that turns facts on two individuals into facts on one. A whole
type is named where a clause would otherwise have three anonymous individuals. FIRST and SECOND stand in for the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod

import numpy as np

from pymln.grounding.reach.scope import Scope
from pymln.inference.lifted.allowance import Unliftable
from pymln.inference.lifted.gate import MOST_NAMED, telling_facts
from pymln.inference.lifted.theory.templates import Template

FIRST, SECOND = -1, -2  # in the place of a constant's number; they are never the same individual
Site = tuple[str, ...]  # the types of FIRST and SECOND, as far as they occur, in sorted order
_MOST_IN_NAMED_TYPE = 2000


class Cast:
    def __init__(self, scope: Scope, templates: Sequence[Template], more: Iterable[tuple[str, int]]) -> None:
        """`more` are further individuals to name, each with its type."""
        self._scope = scope
        self._is_named = {kind: np.zeros(len(domain), bool) for kind, domain in scope.evidence.domains.items()}
        for kind, number in (*more, *(constant for template in templates for constant in template.constants)):
            self._is_named[kind][number] = True
        predicates = [scope.evidence.model.predicates[name] for name in scope.knowledge]
        for kind in {predicate.types[axis] for predicate in predicates for axis in predicate.exclusive}:
            self._name_type(kind)
        for kinds in dict.fromkeys([*_types_bound_together(templates), *(each.types for each in predicates)]):
            while len(counted := [kind for kind in kinds if not self._is_named[kind].all()]) > 2:
                self._name_type(min(counted, key=lambda kind: len(self._is_named[kind])))
        self._name_linked_individuals()
        self.named = {kind: np.flatnonzero(mask).tolist() for kind, mask in self._is_named.items()}
        self.anonymous = {kind: np.flatnonzero(~mask) for kind, mask in self._is_named.items() if not mask.all()}
        if sum(map(len, self.named.values())) > MOST_NAMED and not self.anonymous:
            raise Unliftable("nobody is left to count")

    def _name_type(self, kind: str) -> None:
        if len(self._is_named[kind]) > _MOST_IN_NAMED_TYPE:
            raise Unliftable(f"every {kind} would have to be named")
        self._is_named[kind][:] = True

    def _name_linked_individuals(self) -> None:
        """Greedily, whoever has the most links to anonymous individuals."""
        for _ in range(MOST_NAMED + 1):
            degrees: dict[str, np.ndarray] = {}
            for kind, ends in self._ends_of_links():
                degrees[kind] = degrees.get(kind, 0) + np.bincount(ends, minlength=len(self._is_named[kind]))
            if not degrees:
                return
            kind = max(degrees, key=lambda kind: degrees[kind].max())
            self._is_named[kind][degrees[kind].argmax()] = True
        raise Unliftable("the evidence links too many individuals")

    def _ends_of_links(self) -> Iterator[tuple[str, np.ndarray]]:
        """The two ends of the facts about two anonymous individuals, each with its type."""
        for name, given in self._scope.knowledge.items():
            types = self._scope.evidence.model.predicates[name].types
            ends = [end for end in zip(types, telling_facts(given).columns) if not self._is_named[end[0]].all()]
            if len(ends) == 2:
                (kind, first), (other_kind, second) = ends
                is_link = ~self._is_named[kind][first] & ~self._is_named[other_kind][second]
                if kind == other_kind:
                    is_link &= first != second
                if is_link.any():
                    yield from ((kind, first[is_link]), (other_kind, second[is_link]))

    def _choices(self, kind: str) -> list[int]:
        return [*self.named[kind], FIRST] if kind in self.anonymous else self.named[kind]

    def n_placements(self, kinds: Iterable[str]) -> int:
        """About how many `placements` there are."""
        return prod(len(self._choices(kind)) for kind in kinds)

    def placements(self, kinds: Sequence[str]) -> Iterator[tuple[Site, tuple[int, ...]]]:
        """Every way to fill places of these types with named individuals and stand-ins."""
        for choice in product(*map(self._choices, kinds)):
            places = sorted((at for at, term in enumerate(choice) if term == FIRST), key=kinds.__getitem__)
            site = tuple(kinds[at] for at in places)
            if len(places) < 2:
                yield site, choice
                continue
            yield site, _with_second(choice, places[1])
            if site[0] == site[1]:
                yield site, _with_second(choice, places[0])
                yield site[:1], choice

    def terms(self, kinds: Sequence[str], columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Rows of constants of these types, with stand-ins where `placements` has them."""
        terms = [np.where(self._is_named[kind][column], column, FIRST) for kind, column in zip(kinds, columns)]
        places = sorted((at for at, kind in enumerate(kinds) if kind in self.anonymous), key=kinds.__getitem__)
        if len(places) == 2:
            first, second = places
            differ = (kinds[first] != kinds[second]) | (columns[first] != columns[second])
            terms[second][(terms[first] == FIRST) & (terms[second] == FIRST) & differ] = SECOND
        return terms

    def n_occurrences(self, site: Site) -> int:
        """The number of individuals, or of unordered pairs, that a site stands for."""
        sizes = [len(self.anonymous[kind]) for kind in site]
        if len(site) == 2 and site[0] == site[1]:
            return sizes[0] * (sizes[0] - 1) // 2
        return prod(sizes)


def _with_second(terms: tuple[int, ...], place: int) -> tuple[int, ...]:
    return (*terms[:place], SECOND, *terms[place + 1 :])


def _types_bound_together(templates: Iterable[Template]) -> Iterator[tuple[str, ...]]:
    for template in templates:
        for literal in template.literals:
            yield tuple(template.types[name] for name in (*template.free, *literal.some))
