"""From the effects of clauses on one predicate to its distinct conditionals, without visiting every atom.

Effects that leave an argument free sort the constants of each other argument into kinds. All the false atoms whose
constants are of the same kinds, a cell, are then alike, except the few that an effect names in full.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Counts
from pymln.grounding.relations.indexing import Lookup, Relation, flat_index, offsets, owners
from pymln.grounding.size import Account
from pymln.learning.conditionals import Conditionals, add_digests, by_digest, distinct_variables
from pymln.learning.generative.log_odds import HARD, Effects
from pymln.logic.model import Predicate

_CANCELLED = 1e-13  # of the sizes of a sum's terms: what is left below this is rounding
_NO_PARAMETER = HARD - 1  # sets what is hashed of an atom apart from what is hashed of an effect
_BYTES_PER_ATOM, _BYTES_PER_ENTRY = 100, 70


class Predicted(NamedTuple):
    """The atoms of a predicate that pseudo-likelihood scores."""

    predicate: Predicate
    true: Relation
    listed: Relation | None  # None: all of them, or all those of the blocks that have a true atom
    weight: float  # of one atom


class _Variables(NamedTuple):
    """Atoms listed one by one. Those of a variable are adjacent."""

    columns: Sequence[np.ndarray]
    observed: np.ndarray  # bool[atom]
    variable: np.ndarray  # int32[atom]
    weight: np.ndarray  # float64[variable]


def conditionals_of(atoms: Predicted, effects: Iterable[Effects], n_parameters: int, account: Account) -> Conditionals:
    shape = atoms.true.sizes
    full, partial = _by_axes(atoms, effects, n_parameters)
    kinds = [_kinds(axis, size, partial) for axis, size in enumerate(shape)]
    has_cells = atoms.listed is None and not atoms.predicate.exclusive
    variables, target = _singled_out(atoms, full) if has_cells else _listed(atoms, full, account)
    kind_columns = [0 if kind is None else kind[column] for kind, column in zip(kinds, variables.columns)]
    count = len(variables.variable)
    digests = np.zeros(count + 1, np.int64)  # the last is for effects on atoms that are not predicted
    add_digests(digests, target, [full.parameter, full.value.view(np.int64)])
    add_digests(digests, np.arange(count), [_NO_PARAMETER, variables.observed, *kind_columns])
    chosen, weight = distinct_variables(variables.variable, digests[:-1], variables.weight)
    kept = np.append(chosen[variables.variable], False)
    columns, observed = [column[kept[:-1]] for column in variables.columns], variables.observed[kept[:-1]]
    sizes = np.bincount(variables.variable, minlength=len(chosen))[chosen]
    if has_cells:
        examples, members = _cells(atoms, kinds, variables, account)
        columns, observed = list(map(np.append, columns, examples)), np.append(observed, np.zeros(len(members), bool))
        sizes, weight = np.ones(len(observed), np.int64), np.append(weight, members)
    own = np.flatnonzero(kept[target])
    entries = [((np.cumsum(kept) - 1)[target[own]], full.parameter[own], full.value[own])]
    entries += [_spread(each, atoms, columns, len(observed), account) for each in partial]
    atom, parameter, value = map(np.concatenate, zip(*entries))
    rows, value = _added_up([atom, parameter - HARD], [len(observed), n_parameters - HARD], value)
    counts = Counts(atom[rows], parameter[rows], value, (len(observed), n_parameters))
    if not atoms.predicate.exclusive:  # a Boolean's first row, "false", has no atom
        counts, sizes = counts._replace(feature=2 * counts.feature + 1), 2 * sizes
        observed = np.column_stack([~observed, observed]).ravel()
    return _allowed(sizes, counts, observed, atoms.weight * weight)


def _by_axes(atoms: Predicted, effects: Iterable[Effects], n_parameters: int) -> tuple[Effects, list[Effects]]:
    """The effects that name whole atoms, and the others, which are added up as many atoms will take each."""
    shape, name, nothing = atoms.true.sizes, atoms.predicate.name, np.empty(0, np.int32)
    every_axis = tuple(range(len(shape)))
    groups = defaultdict(list, {every_axis: [Effects(name, every_axis, [nothing] * len(shape), nothing, np.empty(0))]})
    for each in effects:
        groups[each.axes].append(each)
    joined = []
    for axes, group in groups.items():
        columns = [np.concatenate(parts, dtype=np.int32) for parts in zip(*(each.columns for each in group))]
        parameter = np.concatenate([each.parameter for each in group], dtype=np.int32)
        value = np.concatenate([each.value for each in group])
        if axes != every_axis:
            sizes = [*(shape[axis] for axis in axes), n_parameters - HARD]
            rows, value = _added_up([*columns, parameter - HARD], sizes, value)
            columns, parameter = [column[rows] for column in columns], parameter[rows]
        joined.append(Effects(name, axes, columns, parameter, value))
    return joined[0], joined[1:]


def _added_up(columns: Sequence[np.ndarray], sizes: Sequence[int], value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of each set of equal rows whose values do not cancel, and their sums."""
    same = Lookup(columns, sizes, len(value)).same
    total = np.bincount(same, value).astype(np.float64, copy=False)
    rows = np.flatnonzero(np.abs(total) > _CANCELLED * np.bincount(same, np.abs(value)))
    return rows, total[rows]


def _kinds(axis: int, size: int, partial: Sequence[Effects]) -> np.ndarray | None:
    """For each constant of an argument, one on which the partial effects are the same. None if all are alike."""
    bearing = [(number, effects) for number, effects in enumerate(partial) if axis in effects.axes]
    if not bearing:
        return None
    digests = np.zeros(size, np.int64)
    for number, (_, axes, columns, parameter, value) in bearing:
        others = [column for other, column in zip(axes, columns) if other != axis]
        add_digests(digests, columns[axes.index(axis)], [number, parameter, value.view(np.int64), *others])
    return by_digest(digests).same


def _singled_out(atoms: Predicted, full: Effects) -> tuple[_Variables, np.ndarray]:
    """The Boolean atoms that are true or that an effect names, and which of them each effect names."""
    true = atoms.true
    columns = list(map(np.append, true.columns, full.columns))
    lookup = Lookup(columns, true.sizes, true.count + len(full.value))
    rows = lookup.representatives()
    number = np.empty(len(lookup.same), np.int32)
    number[rows] = variable = np.arange(len(rows), dtype=np.int32)
    number, observed = number[lookup.same], np.zeros(len(rows), bool)
    observed[number[: true.count]] = True
    return _Variables([c[rows] for c in columns], observed, variable, np.ones(len(rows))), number[true.count :]


def _listed(atoms: Predicted, full: Effects, account: Account) -> tuple[_Variables, np.ndarray]:
    """Every predicted atom, and which of them each effect names, or else their number."""
    predicate, true, listed, _ = atoms
    if listed is None:
        values = [true.sizes[axis] for axis in predicate.exclusive]
        account.spend_on_atoms(predicate, true.count * prod(values), _BYTES_PER_ATOM)
        grid = dict(
            zip(predicate.exclusive, np.tile(np.indices(values, np.int32).reshape(len(values), -1), true.count))
        )
        columns = [grid[a] if a in grid else np.repeat(column, prod(values)) for a, column in enumerate(true.columns)]
        listed = Relation(columns, true.sizes, true.count * prod(values))
    variable = np.arange(listed.count, dtype=np.int32)
    if predicate.exclusive:
        axes = predicate.block_axes
        block = true.lookup(axes).find([listed.columns[axis] for axis in axes], listed.count)
        order = np.argsort(block, kind="stable")[np.count_nonzero(block < 0) :]
        listed, variable = Relation([column[order] for column in listed.columns], true.sizes, len(order)), block[order]
    observed, target = true.find(listed.columns, listed.count) >= 0, listed.find(full.columns, len(full.value))
    variables = _Variables(listed.columns, observed, variable, np.bincount(variable).astype(np.float64))
    return variables, np.where(target < 0, listed.count, target)


def _cells(
    atoms: Predicted, kinds: Sequence[np.ndarray | None], taken: _Variables, account: Account
) -> tuple[list[np.ndarray], np.ndarray]:
    """An example of each cell's constants, and its number of atoms besides those `taken`."""
    examples, members, places = [], [], []
    for kind, size, column in zip(kinds, atoms.true.sizes, taken.columns):
        tally = np.array([size]) if kind is None else np.bincount(kind)
        examples.append(np.flatnonzero(tally))
        members.append(tally[examples[-1]].astype(np.float64))
        places.append(0 if kind is None else (np.cumsum(tally > 0) - 1)[kind[column]])
    grid = list(map(len, examples))
    account.spend_on_atoms(atoms.predicate, prod(grid), _BYTES_PER_ATOM)
    left = reduce(np.multiply.outer, members, np.ones(1)).ravel()
    left -= np.bincount(flat_index(places, grid, len(taken.variable)), minlength=len(left))
    cells = np.flatnonzero(left > 0)
    return [example[at] for example, at in zip(examples, np.unravel_index(cells, grid) if grid else ())], left[cells]


def _spread(
    effects: Effects, atoms: Predicted, columns: Sequence[np.ndarray], count: int, account: Account
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(atom, parameter, value): partial effects on these atoms."""
    named = Relation(effects.columns, [atoms.true.sizes[axis] for axis in effects.axes], len(effects.value), False)
    first, length, order = named.ranges(tuple(range(len(effects.axes))), [columns[a] for a in effects.axes], count)
    start = offsets(length)
    account.spend_on_atoms(atoms.predicate, count, _BYTES_PER_ENTRY * start[-1] / max(count, 1))
    atom = owners(start)
    rows = np.arange(start[-1]) + (first - start[:-1])[atom]
    rows = rows if order is None else order[rows]
    return atom, effects.parameter[rows], effects.value[rows]


def _allowed(sizes: np.ndarray, counts: Counts, observed: np.ndarray, weight: np.ndarray) -> Conditionals:
    """Without the values that would break a hard clause, and without the counts of those clauses."""
    row, parameter, value, (_, n_parameters) = counts
    variable, is_hard = owners(offsets(sizes)), parameter == HARD
    pull = np.bincount(row[is_hard], value[is_hard], len(observed))
    allowed = pull >= pull[observed][variable]
    kept, number = allowed[row] & ~is_hard, np.cumsum(allowed, dtype=np.int32) - np.int32(1)
    soft = Counts(number[row[kept]], parameter[kept], value[kept], (int(allowed.sum()), n_parameters))
    return Conditionals(offsets(np.bincount(variable[allowed], minlength=len(sizes))), soft, observed[allowed], weight)
