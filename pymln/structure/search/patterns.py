"""The shapes of the bodies that are tried. Each slot of a pattern stands for any literal of a family.

No part of a path such as R(x,z) ^ S(z,w) ^ Q(w,y) says anything of T(x,y), so all short paths from the head are listed.
Other bodies grow from those that look good, a literal at a time.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count, permutations, product
from typing import NamedTuple

from pymln.structure.implications import Implication
from pymln.structure.search.families import Family

LONGEST_PATH = 3
_MOST_PATHS = 400  # of each length, whether they have ended or not


class Slot(NamedTuple):
    family: Family
    variables: tuple[int, ...]


class Pattern(NamedTuple):
    stem: Implication
    slots: tuple[Slot, ...]

    def types(self, of_stem: Mapping[int, str]) -> dict[int, str]:
        return {**of_stem, **{v: kind for slot in self.slots for v, kind in zip(slot.variables, slot.family.types)}}

    @property
    def is_short(self) -> bool:
        """Whether it is a path of one literal, or of two that lead from one argument of the head to another."""
        ends = [set(slot.variables).intersection(self.stem.head.variables) for slot in self.slots]
        return not self.stem.body and (len(ends) == 1 or (len(ends) == 2 and all(ends) and ends[0] != ends[1]))

    def body_variables(self) -> set[int]:
        return set().union(*(each.variables for each in self.stem.body), *(each.variables for each in self.slots))


def paths(
    stem: Implication, head_types: Mapping[int, str], families: Sequence[Family], labels: Collection[str], longest: int
) -> Iterator[Pattern]:
    """Each literal takes up the variables that the one before brought. The last brings none."""
    unfinished: list[tuple[Pattern, set[int]]] = [(Pattern(stem, ()), set())]
    seen = set()
    for length in range(1, longest + 1):
        longer = []
        for path, loose in unfinished:
            types = path.types(head_types)
            known = {variable: types[variable] for variable in (*head_types, *loose)}
            for slot in _slots(families, known, first_new=max(types) + 1 if length < longest else None):
                new = set(slot.variables) - known.keys()
                if set(slot.variables).issuperset(loose) and _is_anchored(slot, known, labels):
                    longer.append((Pattern(stem, (*path.slots, slot)), new))
        longer.sort(key=lambda each: len(each[0].types(head_types)))
        unfinished = [(path, loose) for path, loose in longer if loose][:_MOST_PATHS]
        for path in [path for path, loose in longer if not loose][:_MOST_PATHS]:
            if (shape := _shape(path, len(head_types))) not in seen:
                seen.add(shape)
                yield path


def tested_links(found: Sequence[Pattern]) -> Iterator[Pattern]:
    """From paths: a literal on two of the head's variables, with a test of each, as in P(x) ^ R(x,y) ^ Q(y)."""
    single = [path for path in found if len(path.slots) == 1]
    tests = {slot.variables: slot for path in single for slot in path.slots if not slot.family.is_hidden}
    for stem, (link,) in single:
        ends = [(variable,) for variable in link.variables]
        if len(ends) == 2 and all(end in tests for end in ends):
            yield Pattern(stem, (link, *(tests[end] for end in ends)))


def extensions(stem: Implication, types: Mapping[int, str], families: Sequence[Family]) -> Iterator[Pattern]:
    """One more literal, on variables that the stem has."""
    placements = {(slot.family, frozenset(slot.variables)): slot for slot in _slots(families, types, None)}
    return (Pattern(stem, (slot,)) for slot in placements.values())


def _slots(families: Sequence[Family], known: Mapping[int, str], first_new: int | None) -> Iterator[Slot]:
    """With distinct variables. Those of one type come in order, since a family has its literals in every order."""
    for family in families:
        choices = [[variable for variable in known if known[variable] == kind] for kind in family.types]
        if first_new is not None:
            choices = [[*old, first_new + place] for place, old in enumerate(choices)]
        for variables in product(*choices):
            neighbours = zip(variables, variables[1:], family.types, family.types[1:])
            if all(left < right for left, right, kind, next_kind in neighbours if kind == next_kind):
                yield Slot(family, variables)


def _is_anchored(slot: Slot, known: Mapping[int, str], labels: Collection[str]) -> bool:
    """Whether it has a known variable that is no label. Through a label, a path would reach nearly everything."""
    return any(variable in known and known[variable] not in labels for variable in slot.variables)


def _shape(path: Pattern, arity: int) -> frozenset:
    """The same for a path and its reverse."""
    spellings = set()
    for slots in permutations(path.slots):
        own = dict.fromkeys(variable for slot in slots for variable in slot.variables if variable >= arity)
        numbers = dict(zip(own, count(arity)))
        spellings.add(tuple((slot.family, frozenset(numbers.get(v, v) for v in slot.variables)) for slot in slots))
    return frozenset(spellings)
