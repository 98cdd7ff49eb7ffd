"""Guards: tests of one argument that every true atom passes, such as Student(x) for AdvisedBy(x, y).

The search then looks only at the atoms that pass, so that a formula is not spent on telling professors from students.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from math import log

import numpy as np

from pymln.structure.implications import Implication, Literal
from pymln.structure.vocabulary import Vocabulary
from pymln.structure.worlds import Worlds


def find_guards(vocabulary: Vocabulary, predicate: str, hidden: Collection[str], most: int) -> list[Literal]:
    """At most one for each argument. A positive test is preferred, as it says what kind of thing the argument is."""
    worlds = vocabulary.worlds
    if worlds.model.predicates[predicate].exclusive or len(worlds.types(predicate)) < 2:
        return []
    guards = []
    for axis, kind in enumerate(worlds.types(predicate)):
        constants = np.unique(worlds.true[predicate].columns[axis])
        tests = [test for test in _tests(vocabulary, kind, axis, hidden) if _is_guard(vocabulary, test, constants)]
        if tests:
            guards.append(min(tests, key=lambda test: (not test.positive, worlds.holding(test).count)))
    return guards[: max(most, 0)]


def _is_guard(vocabulary: Vocabulary, test: Literal, constants: np.ndarray) -> bool:
    """Whether all these constants pass the test, and hardly by chance."""
    passing = vocabulary.worlds.holding(test)
    if not len(constants) or not _all_pass(vocabulary.worlds, test, constants):
        return False
    return len(constants) * log(passing.sizes[0] / passing.count) > vocabulary.price_in_body(test)


def with_guards(worlds: Worlds, implication: Implication, guards: Sequence[Literal]) -> Implication:
    """Led by those that do not follow from its body."""
    needed = [guard for guard in guards if not any(_entails(worlds, literal, guard) for literal in implication.body)]
    return implication._replace(body=(*needed, *implication.body))


def _entails(worlds: Worlds, literal: Literal, guard: Literal) -> bool:
    if guard.args[0] not in literal.args:
        return False
    constants = worlds.holding(literal).columns[literal.args.index(guard.args[0])]
    return _all_pass(worlds, guard, constants)


def _all_pass(worlds: Worlds, test: Literal, constants: np.ndarray) -> bool:
    return bool((worlds.holding(test).find([constants], len(constants)) >= 0).all())


def _tests(vocabulary: Vocabulary, kind: str, axis: int, hidden: Collection[str]) -> Iterator[Literal]:
    for name in vocabulary.worlds.true:
        if vocabulary.worlds.types(name) == (kind,) and name not in hidden:
            yield from (Literal(name, (axis,)), Literal(name, (axis,), positive=False))
