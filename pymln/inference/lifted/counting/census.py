"""Choosing how to sum over a crowd, and how far down from its heaviest choices to go."""

from __future__ import annotations

from contextlib import suppress
from operator import itemgetter

import numpy as np

from pymln.inference.lifted.allowance import Allowance, Unliftable
from pymln.inference.lifted.arrays import TRACE
from pymln.inference.lifted.counting import lattice
from pymln.inference.lifted.counting.cells import Cells, cells_of
from pymln.inference.lifted.counting.crowd import Census, Crowd
from pymln.inference.lifted.counting.fields import Fields

DEPTH = 26.0  # in log-weight
_RARE, _RAREST = 1e-5, 1e-300  # chances of a row


def census_of(crowd: Crowd, depth: float, allowance: Allowance, for_rare_rows: Allowance | None) -> Census:
    """A rare row may owe its chance to choices below `depth`. It is resolved only within the second allowance."""
    n_rows, cells = len(crowd.team_of), cells_of(crowd)
    if cells is None:
        return Census.of_nothing(n_rows)
    census = _summed(cells, depth, allowance)
    if for_rare_rows and census.total > 0 and len(cells.team_of) > len(cells.sizes):
        rarest = (np.abs(census.singles) / cells.room[cells.cell_of]).min() / census.total
        if rarest < _RARE:
            with suppress(Unliftable):
                census = _summed(cells, depth - float(np.log(max(rarest, _RAREST))), for_rare_rows)
    singles, pairs = np.zeros_like(crowd.log_weight), np.zeros_like(crowd.coupling)
    singles[cells.rows], pairs[np.ix_(cells.rows, cells.rows)] = census.singles, census.pairs
    if (crowd.sign > 0).all():  # what was skipped is still possible
        is_possible = np.isin(np.arange(n_rows), cells.rows)
        singles += TRACE * census.total * is_possible
        pairs += TRACE * census.total * (np.outer(is_possible, is_possible) & (crowd.coupling > -np.inf))
    return census._replace(singles=singles, pairs=pairs)


def _summed(cells: Cells, depth: float, allowance: Allowance) -> Census:
    """By the method that looks cheaper, and by the other if that gives up."""
    methods = [(lattice.log_work(cells), lambda: lattice.Lattice(cells, allowance).census(depth))]
    with suppress(Unliftable):
        fields = Fields(cells, allowance)
        methods.append((fields.log_work(), lambda: fields.census(depth)))
    for log_work, method in sorted(methods, key=itemgetter(0)):
        if log_work < np.log1p(allowance.left):
            with suppress(Unliftable):
                return method()
    raise Unliftable("there are too many cells")
