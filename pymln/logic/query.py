"""What is asked, and which predicates are open."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pymln.logic.formulas import Const, Var
from pymln.logic.model import Model
from pymln.support.errors import MLNError, Place


class Pattern(NamedTuple):
    """The atoms of a predicate that match `args`; all of them if `args` is None."""

    predicate: str
    args: tuple[Var | Const, ...] | None = None
    positive: bool = True
    place: Place | None = None


class Query(NamedTuple):
    patterns: Sequence[Pattern]
    conjunctions: Sequence[Sequence[Pattern]] = ()

    def predicates(self) -> list[str]:
        return list(dict.fromkeys(pattern.predicate for pattern in self.patterns))


def open_predicates(
    model: Model, queried: Collection[str], stated: Collection[str], closed: Collection[str], opened: Collection[str]
) -> set[str]:
    """Queried predicates are open; then the user decides; then those without evidence are open."""
    for name in (*queried, *closed, *opened):
        model.predicate(name)
    for name in closed:
        if name in queried or name in opened:
            raise MLNError(f"{name} cannot be closed (-cw) and also {'queried' if name in queried else 'open (-ow)'}")
    for name in (*queried, *opened):
        if (predicate := model.predicates[name]).is_function:
            raise MLNError(f"{name} is a function's table, which the evidence must give", predicate.place)
    unstated = {p.name for p in model.predicates.values() if p.name not in stated and not p.is_function}
    return {*queried, *opened} | (unstated - set(closed))
