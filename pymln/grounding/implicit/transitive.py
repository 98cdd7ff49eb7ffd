"""Recognising transitivity: clauses in which two atoms of a predicate imply the third of their triangle.

The form only suggests it. What decides is a table, for each literal, of the pairs that its guards allow and of their
atoms. The records are ranked, and each way of ranking a clause's three variables reads one half of each table. The
relation is symmetric if all those halves are the same, and each corner of a triangle is the middle equally often. That
covers a symmetry formula, and one atom for each pair under three formulas. Otherwise it may still be directed.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.evidence import NOT_AN_INTEGER, Domain
from pymln.grounding.networks.network import NEVER
from pymln.logic.formulas import BUILTIN_PREDICATES, EQUALS, Var

_COMPARE = {
    EQUALS: operator.eq,
    "lessThan": operator.lt,
    "lessThanEq": operator.le,
    "greaterThan": operator.gt,
    "greaterThanEq": operator.ge,
}
Guards = frozenset[tuple[str, bool]]  # closed predicates that must hold of a pair, and whether of its reverse


class Side(NamedTuple):
    """One literal of the relation."""

    args: tuple[str, str]
    guards: Guards


class Form(NamedTuple):
    """A clause that may be about transitivity."""

    query: ClauseQuery
    predicate: str
    sides: tuple[Side, ...]  # two premises, and the conclusion
    middle: str  # the variable that the premises share
    rankings: list[dict[str, int]]  # of distinct constants for its variables, which its comparisons allow
    compares: bool  # the constants' values

    @property
    def domain(self) -> Domain:
        return self.query.domain_of[self.middle]


class Pairs(NamedTuple):
    """Sorted pairs of records, by rank, and the literal of each."""

    key: np.ndarray  # int64: first * number of records + second
    literal: np.ndarray

    def select(self, mask: np.ndarray) -> Pairs:
        return Pairs(self.key[mask], self.literal[mask])

    def possible(self) -> Pairs:
        return self.select(self.literal != NEVER)

    def equals(self, other: Pairs) -> bool:
        return self is other or all(map(np.array_equal, self, other))


class Transitive(NamedTuple):
    """What some forms say about all triples of distinct records, in the terms of `Triangles`."""

    ends: np.ndarray
    literals: np.ndarray
    weight: float
    is_guarded: bool


def form_of(query: ClauseQuery) -> Form | None:
    rule, names = query.rule, set(query.domain_of)
    is_plain = not (rule.slots or rule.feature or query.wide) and len(rule.rows) == 1
    if not is_plain or len(names) != 3 or len(query.open) != 3 or len(set(query.domain_of.values())) != 1:
        return None
    variables = [tuple(arg.name for arg in each.args if isinstance(arg, Var)) for each in query.clause]
    if any(len(each.args) != 2 or len(set(own)) != 2 for each, own in zip(query.clause, variables)):
        return None
    predicate = query.open[0].literal.predicate
    own, guards, comparisons = [], [], []
    for literal, (first, second) in zip(query.clause, variables):
        if literal.predicate == predicate:
            own.append((literal.positive, (first, second)))
        elif literal.predicate in _COMPARE:
            comparisons.append((literal, first, second))
        elif literal.positive or literal.predicate in BUILTIN_PREDICATES:
            return None
        else:
            guards.append((literal.predicate, (first, second)))
    own.sort()
    if [positive for positive, _ in own] != [False, False, True] or len({frozenset(args) for _, args in own}) != 3:
        return None
    if query.evidence.model.predicates[predicate].exclusive:
        return None
    sides = tuple(
        Side(args, frozenset((name, pair != args) for name, pair in guards if set(pair) == set(args)))
        for _, args in own
    )
    rankings = [
        rank
        for rank in (dict(zip(order, range(3))) for order in permutations(sorted(names)))
        if all(_COMPARE[each.predicate](rank[a], rank[b]) != each.positive for each, a, b in comparisons)
    ]
    (middle,) = names.difference(sides[2].args)
    return Form(query, predicate, sides, middle, rankings, any(each.predicate != EQUALS for each, *_ in comparisons))


def possible_links(atoms: Atoms, predicate: str, guards: Guards) -> np.ndarray:
    """int[2, link]: the pairs of distinct constants that the guards allow, and whose atoms may be true."""
    table = atoms.tables[predicate]
    return _allowed(atoms, np.array(table.columns(np.flatnonzero(table.codes != NEVER))), guards)


def premises(forms: Sequence[Form], atoms: Atoms) -> np.ndarray:
    """int[2, link]: all that can be a premise. Some may come twice."""
    guards = dict.fromkeys(side.guards for form in forms for side in form.sides[:2])
    return np.hstack([possible_links(atoms, forms[0].predicate, each) for each in guards])


def _allowed(atoms: Atoms, ends: np.ndarray, guards: Guards) -> np.ndarray:
    allowed = ends[0] != ends[1]
    for name, is_reversed in guards:
        allowed &= atoms.tables[name].listed.find(list(ends[::-1] if is_reversed else ends), len(allowed)) >= 0
    return ends.compress(allowed, axis=1)


def transitive(forms: Sequence[Form], atoms: Atoms, weights: Sequence[float], among: np.ndarray) -> Transitive | None:
    """None unless the forms, which are on one predicate, mean exactly that on the constants in the mask `among`."""
    rank = _rank(forms, atoms)
    if rank is None:
        return None
    tables = _Tables(forms, atoms, rank, among)
    return tables.symmetric(weights) or tables.directed(weights)


def _rank(forms: Sequence[Form], atoms: Atoms) -> np.ndarray | None:
    """Of each constant: by value if the forms compare values, and otherwise so that links lead upwards, if they can."""
    domain = forms[0].domain
    if any(form.compares for form in forms):
        values, rank = np.unique(domain.integers, return_inverse=True)
        return rank if len(values) == len(domain) and NOT_AN_INTEGER not in values else None
    if all(map(_is_chain, forms)):
        return np.arange(len(domain))
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = premises(forms, atoms)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(domain),) * 2)
    # These labels come in a topological order. If they did not, the tables would merely fail to match.
    return np.argsort(np.argsort(connected_components(graph, connection="strong")[1], kind="stable"))


def _is_chain(form: Form) -> bool:
    """Whether it is P(x, y) ^ P(y, z) => P(x, z), for all distinct constants."""
    first, last = form.sides[2].args
    leads_on = {side.args for side in form.sides[:2]} == {(first, form.middle), (form.middle, last)}
    return leads_on and len(form.rankings) == 6


class _Tables:
    def __init__(self, forms: Sequence[Form], atoms: Atoms, rank: np.ndarray, among: np.ndarray) -> None:
        self._forms, self._atoms, self._rank, self._size, self._among = forms, atoms, rank, len(rank), among
        self._whole = {guards: self._table(guards) for guards in {s.guards for form in forms for s in form.sides}}
        self._halves = {(g, up): self._half(pairs, up) for g, pairs in self._whole.items() for up in (False, True)}

    def _table(self, guards: Guards) -> Pairs:
        """Under guards, all the pairs that they allow. Otherwise those whose atoms may be true."""
        atoms, predicate = self._atoms, self._forms[0].predicate
        if guards:
            name, is_reversed = min(guards)
            ends = np.array(atoms.tables[name].listed.columns)
            ends = _allowed(atoms, ends[::-1] if is_reversed else ends, guards)
        else:
            ends = possible_links(atoms, predicate, guards)
        ends = ends.compress(self._among[ends].all(axis=0), axis=1)
        literal = atoms.tables[predicate].literals(list(ends), ends.shape[1])
        return self._sorted(self._rank[ends[0]], self._rank[ends[1]], literal)

    def _sorted(self, first: np.ndarray, second: np.ndarray, literal: np.ndarray) -> Pairs:
        key = first.astype(np.int64) * self._size + second
        order = np.argsort(key)
        return Pairs(key[order], literal[order])

    def _half(self, pairs: Pairs, leads_up: bool) -> Pairs:
        """Those whose first record has the lower rank, or the higher; either way with the lower one first."""
        first, second = np.divmod(pairs.key, self._size)
        if leads_up:
            return pairs.select(first < second)
        down = first > second
        return self._sorted(second[down], first[down], pairs.literal[down])

    def symmetric(self, weights: Sequence[float]) -> Transitive | None:
        possible = {key: pairs.possible() for key, pairs in self._halves.items()}
        by_middle, as_premise, as_conclusion = np.zeros(3), set(), set()
        for form, weight in zip(self._forms, weights):
            for rank in form.rankings:
                *given, needed = ((side.guards, rank[side.args[0]] < rank[side.args[1]]) for side in form.sides)
                if all(len(possible[key].key) for key in given) and (len(self._halves[needed].key) or not needed[0]):
                    by_middle[rank[form.middle]] += weight
                    as_premise.update(given)
                    as_conclusion.add(needed)
        if not (by_middle[0] > 0 and np.allclose(by_middle, by_middle[0], rtol=1e-12, atol=0)):
            return None
        conclusions = [(self._halves[key], bool(key[0])) for key in as_conclusion]
        if not _agree([possible[key] for key in as_premise], conclusions):
            return None
        pairs, is_guarded = conclusions[0]
        return self._found(pairs.key, [pairs.literal] * 2, by_middle[0] / 2, is_guarded)  # a wedge has two directions

    def directed(self, weights: Sequence[float]) -> Transitive | None:
        if not (all(map(_is_chain, self._forms)) and sum(weights) > 0):
            return None
        given = {side.guards for form in self._forms for side in form.sides[:2]}
        needed = list({form.sides[2].guards for form in self._forms})
        if not _agree([self._whole[g].possible() for g in given], [(self._whole[g], bool(g)) for g in needed]):
            return None
        up, down, is_guarded = self._halves[needed[0], True], self._halves[needed[0], False], bool(needed[0])
        if is_guarded and not np.array_equal(up.key, down.key):
            return None
        key = np.sort(np.append(up.key, down.key))
        key = key[np.diff(key, prepend=-1) > 0]
        literals = np.full((2, len(key)), NEVER, np.int32)
        for own, half in zip(literals, (up, down)):
            own[np.searchsorted(key, half.key)] = half.literal
        return self._found(key, list(literals), sum(weights), is_guarded)

    def _found(self, key: np.ndarray, literals: list[np.ndarray], weight: float, is_guarded: bool) -> Transitive:
        return Transitive(np.array(np.divmod(key, self._size), np.int32), np.array(literals), weight, is_guarded)


def _agree(given: list[Pairs], conclusions: list[tuple[Pairs, bool]]) -> bool:
    """Whether all premises and conclusions have the same links, and the conclusions are guarded alike."""
    table, is_guarded = conclusions[0]
    links = table.possible()
    return all(map(links.equals, given)) and all(table.equals(t) and g == is_guarded for t, g in conclusions)
