"""Recognising all-pairs clauses, such as `Smokes(x) => Smokes(y)`: two open literals with a variable of their own each.

For given values of the variables that they share, the clause has as many false groundings as the product of the
numbers of ways to make each literal false. Where a condition on both sides rules out a few pairs, as `x != y` or a
closed `Linked(x, y)` does, those are grounded with the opposite weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.clauses.literals import PlacedLiteral
from pymln.grounding.implicit.cases import only
from pymln.grounding.networks.network import NEVER
from pymln.grounding.networks.terms import Crowds
from pymln.grounding.relations.indexing import Lookup
from pymln.grounding.relations.join import Condition, Frame, Join, Test, equal


class AllPairs(NamedTuple):
    query: ClauseQuery
    own: tuple[set[str], set[str]]  # the variables of each open literal's side
    shared: list[str]
    exceptions: list[Test]  # the conditions on both sides

    def corrections(self) -> list[ClauseQuery]:
        """The groundings that the term counts though they are not there, each at its first exception."""
        usual = [each for each in self.query.conditions if each not in self.exceptions]
        return [
            only(self.query, [*usual, *self.exceptions[:at], _opposite(test)], scale=-self.query.scale)
            for at, test in enumerate(self.exceptions)
        ]

    def term(self, theta: np.ndarray) -> Crowds | None:
        """None if no unknown atom is in it."""
        query, frames = self.query, [self._side(own) for own in self.own]
        both = Frame.join(frames, self.shared)
        assert both.weight is not None
        sizes = [len(query.domain_of[name]) for name in self.shared]
        lookup = Lookup(both.of(self.shared), sizes, both.size)
        first = lookup.representatives()
        couple = np.searchsorted(first, lookup.same)
        crowd = (2 * couple + (np.arange(both.size) >= frames[0].size)).astype(np.int32)
        false = np.concatenate([_denial(placed, frame) for placed, frame in zip(query.open, frames)])
        is_unknown, is_negated = false >= 0, false & 1 == 1  # ALWAYS counts as the negation of a false atom
        base = np.bincount(crowd, both.weight * is_negated, 2 * len(first))
        weight = -query.scale * theta[query.parameters(both.take(first))]
        can_be_false = np.bincount(crowd, false != NEVER, 2 * len(first)).reshape(-1, 2).all(axis=1)
        matters = can_be_false & (weight != 0) & (np.bincount(couple, is_unknown) > 0)
        members = is_unknown & matters[couple]
        if not members.any():
            return None
        number = np.cumsum(np.repeat(matters, 2), dtype=np.int32) - 1
        share = np.where(is_negated, -both.weight, both.weight)
        return Crowds(
            false[members] >> 1, number[crowd[members]], share[members], base[np.repeat(matters, 2)], weight[matters]
        )

    def _side(self, own: set[str]) -> Frame:
        """All the bindings of one side's variables and the shared ones that its conditions allow."""
        query, names = self.query, own.union(self.shared)
        conditions = [each for each in query.conditions if names.issuperset(each.variables)]
        sizes = {name: len(domain) for name, domain in query.domain_of.items() if name in names}
        keep = [name for name in sizes if name in self.shared or any(name in each.args for each in query.open)]
        return Frame.join(list(Join(conditions, sizes, keep).frames()), keep)


def all_pairs_of(query: ClauseQuery) -> AllPairs | None:
    rule = query.rule
    if rule.hard or rule.feature or query.wide or len(query.open) != 2 or len(rule.rows) > 1:
        return None
    left, right = ({arg for arg in placed.args if isinstance(arg, str)} for placed in query.open)
    shared = (left & right).union(rule.slots)
    tests = (each for each in query.conditions if isinstance(each, Test))
    exceptions = [each for each in tests if _is_exception(each, left - shared, right - shared, shared)]
    ties = [set(each.variables) for each in query.conditions if each not in exceptions]
    own = _reached(left - shared, ties, shared)
    if own & right:  # they may still meet only at a key, as in Lives(x, town) ^ Lives(y, town)
        shared |= set(query.domain_of) - left - right
        own = _reached(left - shared, ties, shared)
    if not own or own & right or not right - shared:
        return None
    return AllPairs(query, (own, set(query.domain_of) - own - shared), sorted(shared), exceptions)


def _is_exception(condition: Test, left: set[str], right: set[str], shared: set[str]) -> bool:
    """Whether it is on both sides, and holds for all pairs but those of a list."""
    names = set(condition.variables)
    is_on_both = bool(names & left and names & right) and names <= left | right | shared
    return is_on_both and bool(condition.denies or condition.unequal)


def _opposite(exception: Test) -> Condition:
    return equal(*exception.unequal) if exception.unequal else exception.denies  # type: ignore[return-value]


def _reached(names: set[str], ties: list[set[str]], shared: set[str]) -> set[str]:
    """With all that conditions tie to them, other than through shared variables."""
    more = names.union(*(tie - shared for tie in ties if tie & names))
    return names if more == names else _reached(more, ties, shared)


def _denial(placed: PlacedLiteral, frame: Frame) -> np.ndarray:
    """Per row, the literal that holds if this one is false."""
    return placed.table.literals(frame.of(placed.args), frame.size) ^ np.int32(placed.literal.positive)
