"""Literals in families, so that one join tries them all.

A literal meets the rest of a formula only in its shared variables. Its other arguments are constants, or variables of
its own, which are counted out. Literals whose shared variables have the same types form a family: one relation, with a
column that says which member a row is from.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import Relation
from pymln.logic.model import Predicate
from pymln.structure.implications import Literal
from pymln.structure.vocabulary import Vocabulary

_MOST_SHARED, _MOST_SHARED_IF_WIDE, _WIDE = 3, 2, 5  # variables of a literal; and the arguments of a wide predicate


class _Rows(NamedTuple):
    """Those of some members, in which the shared variables are numbered from 0, and their own ones follow."""

    members: list[Literal]
    member: np.ndarray  # int32[row]
    shared: list[np.ndarray]  # int32[row] for each shared variable


class Family:
    """If it `is_hidden`, its predicates are among those that are predicted."""

    def __init__(self, vocabulary: Vocabulary, types: tuple[str, ...], is_hidden: bool, parts: Sequence[_Rows]) -> None:
        self.types, self.is_hidden = types, is_hidden
        self.members = [member for part in parts for member in part.members]
        self.prices = np.array([vocabulary.price_in_body(member) for member in self.members])
        self.is_plain = np.array([member.positive and not member.constants for member in self.members])
        first = np.cumsum([0, *(len(part.members) for part in parts)]).tolist()
        member = np.concatenate([part.member + at for part, at in zip(parts, first)], dtype=np.int32)
        columns = [member, *(np.concatenate(each) for each in zip(*(part.shared for part in parts)))]
        rows = Relation(columns, [len(self.members), *map(vocabulary.worlds.size, types)], len(member))
        lookup = rows.lookup(tuple(range(len(columns))))
        is_first = lookup.same == np.arange(rows.count)
        self.relation = rows.select(is_first)  # the member, and then the shared variables
        self.weight = None if is_first.all() else np.bincount(lookup.same, minlength=rows.count)[is_first] * 1.0

    def literal(self, member: int, variables: Sequence[int], first_free: int) -> Literal:
        """With these shared variables. Its own are numbered from `first_free` on."""
        literal = self.members[member]
        own = range(first_free, first_free + len(literal.args))
        return literal.replaced(dict(enumerate([*variables, *own])))


def families(vocabulary: Vocabulary, hidden: Collection[str]) -> list[Family]:
    parts: defaultdict[tuple[tuple[str, ...], bool], list[_Rows]] = defaultdict(list)
    for name, atoms in vocabulary.worlds.true.items():
        predicate = vocabulary.worlds.model.predicates[name]
        for axes in _shared_axes(vocabulary, predicate, name in hidden) if atoms.count else ():
            types = tuple(predicate.types[axis] for axis in axes)
            parts[types, name in hidden] += _rows(vocabulary, predicate, axes, name in hidden)
    return [Family(vocabulary, types, is_hidden, rows) for (types, is_hidden), rows in parts.items() if rows]


def _shared_axes(vocabulary: Vocabulary, predicate: Predicate, is_hidden: bool) -> Iterator[tuple[int, ...]]:
    """The arguments that may be shared, in each order that sorts their types. Labels alone link nothing."""
    arity = len(predicate.types)
    most = _MOST_SHARED if arity < _WIDE else _MOST_SHARED_IF_WIDE
    for axes in (each for size in range(1, min(arity, most) + 1) for each in permutations(range(arity), size)):
        types = [predicate.types[axis] for axis in axes]
        if types == sorted(types) and not vocabulary.labels.issuperset(types):
            yield axes
    if arity > most:
        yield tuple(sorted(range(arity), key=predicate.types.__getitem__))


def _rows(vocabulary: Vocabulary, predicate: Predicate, axes: tuple[int, ...], is_hidden: bool) -> Iterator[_Rows]:
    """A hidden literal has no variable of its own, as that would link every atom to every other."""
    worlds = vocabulary.worlds
    others = [axis for axis in range(len(predicate.types)) if axis not in axes]
    general = Literal(predicate.name, tuple(map([*axes, *others].index, range(len(predicate.types)))))
    can_be_named = [axis for axis in others if vocabulary.nameable.get(predicate.types[axis])]
    for named in [(), *combinations(can_be_named, 1)]:
        own = set(others) - set(named)
        if (is_hidden and own) or (not named and predicate.exclusive and own == set(predicate.exclusive)):
            continue
        if named:
            yield _rows_by_constant(vocabulary, general, axes, *named)
            continue
        for literal in [general, general.negated()] if len(general.args) == 1 and not is_hidden else [general]:
            atoms = worlds.holding(literal)
            yield _Rows([literal], np.zeros(atoms.count, np.int32), [atoms.columns[axis] for axis in axes])


def _rows_by_constant(vocabulary: Vocabulary, general: Literal, axes: tuple[int, ...], named: int) -> _Rows:
    worlds = vocabulary.worlds
    kind, atoms = worlds.types(general.predicate)[named], worlds.true[general.predicate]
    names = vocabulary.nameable[kind]
    member_of_name = np.full(len(worlds.names[kind]), -1, np.int32)
    member_of_name[worlds.names[kind].numbers_of(names)] = np.arange(len(names))
    member = member_of_name[worlds.name_of[kind][atoms.columns[named]]]
    members = [general.with_argument(named, name) for name in names]
    return _Rows(members, member[member >= 0], [atoms.columns[axis][member >= 0] for axis in axes])
