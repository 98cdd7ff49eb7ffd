"""A clause's literal on the table of its predicate. A wide one is an existential: a disjunction of many atoms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import AtomTable
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Argument
from pymln.logic.clauses import Literal


class PlacedLiteral(NamedTuple):
    """A literal with its predicate's atoms, and its arguments as a join knows them."""

    literal: Literal
    table: AtomTable
    args: tuple[Argument, ...]


def outer_axes(wide: PlacedLiteral) -> tuple[int, ...]:
    return tuple(at for at, arg in enumerate(wide.args) if arg not in wide.literal.some)


def on_diagonal(wide: PlacedLiteral, atoms: Relation) -> Relation:
    """Those that agree wherever an existential repeats one of its variables."""
    agrees = np.ones(atoms.count, bool)
    for at, arg in enumerate(wide.args):
        if arg in wide.literal.some:
            agrees &= atoms.columns[at] == atoms.columns[wide.args.index(arg)]
    return atoms.select(agrees)


def tally_of(wide: PlacedLiteral, atoms: Relation) -> tuple[Relation, tuple[Argument, ...], np.ndarray]:
    """Where an existential has some of these atoms: rows of its outer arguments, those arguments, and how many."""
    atoms, outer = on_diagonal(wide, atoms), outer_axes(wide)
    tally = np.bincount(atoms.lookup(outer).same, minlength=atoms.count)
    return atoms.projected(outer), tuple(wide.args[at] for at in outer), tally[tally > 0]
