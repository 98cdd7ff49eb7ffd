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
    """At most one for each argument: the narrowest, if it is unlikely that all true atoms pass it by chance."""
    worlds = vocabulary.worlds
    if worlds.model.predicates[predicate].exclusive or len(worlds.types(predicate)) < 2:
        return []
    guards = []
    for axis, kind in enumerate(worlds.types(predicate)):
        constants = np.unique(worlds.true[predicate].columns[axis])
        margins = {}
        for test in _tests(vocabulary, kind, axis, hidden):
            if len(constants) and _all_pass(worlds, test, constants):
                surprise = len(constants) * log(worlds.size(kind) / worlds.holding(test).count)
                margins[test] = surprise - vocabulary.price_in_body(test)
        if max(margins.values(), default=0) > 0:
            guards.append(max(margins, key=margins.__getitem__))
    return guards[: max(most, 0)]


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
