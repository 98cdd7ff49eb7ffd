"""Soft evidence, rewritten as what grounding already knows.

It is Pearl's virtual evidence: a statement multiplies the weight of the worlds in which its atom is true. So the atom
becomes unknown, and its predicate P gets one more rule, `1. P(x) * T(x)`, where the real-valued table T holds the log
of each factor. T's name is one that no user can write.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from pymln.api.statements import Statements, codes_in
from pymln.logic.database import FALSE, TRUE, UNKNOWN, Database, Part, Table, has_soft_evidence
from pymln.logic.formulas import Apply, Atom, Var
from pymln.logic.model import LOG_FACTORS_PREFIX, Model, Predicate, Row, Rule
from pymln.support.errors import MLNError, Place, counted
from pymln.support.shell import log

MAX_BLOCK_ATOMS = 200_000_000  # in the blocks of one predicate that have soft evidence
_ROUNDING_PER_VALUE, _MOST_ROUNDING = 0.005, 0.02  # by which probabilities with two decimals can add up to over 1
_NOISE = 1e-12  # of floating-point sums
_NO_STATEMENTS = Database()


def with_soft_evidence(
    model: Model, database: Database, only_listed: Collection[str] = (), what_if: Database = _NO_STATEMENTS
) -> tuple[Model, Database]:
    """A model and a database without soft statements that mean the same.

    `what_if` follows the database. Its ordinary statements are observations, so they change no factor. The blocks of
    the predicates in `only_listed` get no values but those that the evidence lists.
    """
    if not has_soft_evidence(database, what_if, *model.evidence):
        return model, database + what_if
    fit = partial(Part.with_last_columns_fitted, arities=model.arities(), real_valued=model.real_valued())
    stated = [fit(part) for source in (*model.evidence, database) for part in source.parts]
    weighing = [*stated, *map(_only_soft, what_if.parts)]
    predicates, rules, added = dict(model.predicates), list(model.rules), []
    for name in dict.fromkeys(table.about for part in weighing for table in part.tables if table.is_soft):
        predicate = _checked(model, weighing, name)
        statements = Statements.about(name, weighing)
        current = _current(statements, n_stated=_count_statements(stated, name))
        if predicate.exclusive:
            kinds = (predicate.types[axis] for axis in predicate.exclusive)
            values = [_constants(model, [*stated, *map(fit, what_if.parts)], kind) for kind in kinds]
            rows, log_factors, other_values = _of_blocks(statements, current, predicate, values)
        else:
            rows, log_factors, other_values = *_of_atoms(statements, current), []
        if len(rows):
            hidden = Predicate(LOG_FACTORS_PREFIX + name, predicate.types, (), predicate.place)
            table = Table(hidden.name, statements.args[rows], np.full(len(rows), TRUE, np.int8), log_factors)
            tables = [table] if name in only_listed else [table, *other_values]
            added.append(Part(list(statements.constants.index), tables, "<soft evidence>"))
            predicates[hidden.name] = hidden
            rules.append(_rule(predicate, hidden, statements))
    model, database = without_factors(replace(model, predicates=predicates, rules=rules), database)
    return model, database + Database(added) + as_unknown(what_if)


def as_unknown(database: Database) -> Database:
    """With each soft atom merely unknown, which is enough to tell the constants and what is stated."""

    def of_table(table: Table) -> Table:
        if not table.is_soft or table.value is None:
            return table
        state = np.where(np.isnan(table.value), table.state, np.int8(UNKNOWN))
        return table._replace(predicate=table.about, state=state, value=None)

    return Database(part._replace(tables=list(map(of_table, part.tables))) for part in database.parts)


def without_factors(model: Model, database: Database) -> tuple[Model, Database]:
    """`as_unknown`, for the model's included evidence too."""
    return replace(model, evidence=list(map(as_unknown, model.evidence))), as_unknown(database)


def _only_soft(part: Part) -> Part:
    tables = [
        table.select(~np.isnan(table.value)) for table in part.tables if table.is_soft and table.value is not None
    ]
    return part._replace(tables=tables)


def _checked(model: Model, parts: Sequence[Part], name: str) -> Predicate:
    soft = [(part, table) for part in parts for table in part.tables if table.is_soft and table.about == name]
    place = soft[0][0].place(soft[0][1], 0)
    predicate = model.predicate(name, place)
    if predicate.is_function or name in model.real_valued():
        kind = "a function's table" if predicate.is_function else "real-valued"
        raise MLNError(f"{name} is {kind}, so it cannot have a probability", place)
    for part, table in soft:
        if table.args.shape[1] != len(predicate.types):
            message = f"{name} takes {counted(len(predicate.types), 'argument')}, not {table.args.shape[1]}"
            raise MLNError(message + ", besides the probability", part.place(table, 0))
    return predicate


def _count_statements(parts: Sequence[Part], name: str) -> int:
    return sum(len(table.state) for part in parts for table in part.tables if table.about == name)


def _current(statements: Statements, n_stated: int) -> np.ndarray:
    """bool[row]: whether no later statement is about the same atom. Those after `n_stated` are meant to overrule."""
    last, chance = statements.last_alike(range(statements.args.shape[1])), statements.chance_of_true()
    if len(changed := last[(np.abs(chance - chance[last]) > _NOISE) & (last < n_stated)]):
        row, more = int(changed[0]), f" (and {len(changed) - 1} more)" * (len(changed) > 1)
        problem = f"{statements.atom(row)} has another probability earlier{more}"
        log.warning(f"{statements.place(row)}: {problem}; the later one counts")
    return last == np.arange(len(last))


def _of_atoms(statements: Statements, current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The soft statements that count, and their log-odds."""
    rows = np.flatnonzero(current & ~np.isnan(statements.chance))
    log_odds = np.log(statements.chance[rows]) - np.log1p(-statements.chance[rows])
    return rows, np.where(statements.state[rows] == FALSE, -log_odds, log_odds)


def _of_blocks(
    statements: Statements, current: np.ndarray, predicate: Predicate, values: Sequence[list[str]]
) -> tuple[np.ndarray, np.ndarray, list[Table]]:
    """The soft statements that count, their log-factors, and statements about the other values of their blocks.

    A factor is relative to the share of an unstated value, so that those need none.
    """
    is_soft, chance = ~np.isnan(statements.chance), statements.chance_of_true()
    is_true = current & ~is_soft & (statements.state == TRUE)
    last_soft = statements.last_alike(predicate.block_axes, current & is_soft)
    last_true = statements.last_alike(predicate.block_axes, is_true)
    stated = current & (statements.state != UNKNOWN) & (last_soft > last_true)  # a later true atom settles its block
    rows = np.flatnonzero(stated)
    last_rows, block = np.unique(last_soft[rows], return_inverse=True)
    total = np.bincount(block, np.where(is_soft, chance, is_true)[rows], len(last_rows))
    _refuse_sums_over_one(statements, last_rows, total, np.bincount(block, is_soft[rows], len(last_rows)))
    block_of_atom, atoms = _unstated(statements, predicate, values, rows, block, last_rows)
    left = np.where(total < 1 - _NOISE, 1 - total, 0.0)
    unstated = np.bincount(block_of_atom, minlength=len(last_rows))
    share = np.where((left > 0) & (unstated > 0), left / np.maximum(unstated, 1), 1.0)
    others = Table(predicate.name, atoms, np.where(left[block_of_atom] > 0, UNKNOWN, FALSE).astype(np.int8))
    rows, block = rows[is_soft[rows]], block[is_soft[rows]]
    return rows, np.log(chance[rows]) - np.log(share[block]), [others]


def _refuse_sums_over_one(statements: Statements, last_rows: np.ndarray, total: np.ndarray, count: np.ndarray) -> None:
    over = total - 1 + _NOISE >= np.minimum(_ROUNDING_PER_VALUE * count, _MOST_ROUNDING)
    if over.any():
        row = int(last_rows[over.argmax()])
        message = f"the probabilities of {statements.atom(row)} and the other values of its block add up to"
        raise MLNError(f"{message} {total[over.argmax()]:g}, which is more than 1", statements.place(row))


def _unstated(
    statements: Statements,
    predicate: Predicate,
    values: Sequence[list[str]],
    rows: np.ndarray,
    block: np.ndarray,
    examples: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The block and the arguments of each atom that is not among `rows`. `examples` has a row of each block."""
    shape = (len(examples), *map(len, values))
    if prod(shape) > MAX_BLOCK_ATOMS:
        problem = f"the blocks of {predicate.name} with soft evidence have {prod(shape):,} atoms"
        raise MLNError(f"{problem}; the limit is {MAX_BLOCK_ATOMS:,}", predicate.place)
    numbers = [np.array(statements.constants.add(names), np.int32) for names in values]
    places = []
    for axis, own in zip(predicate.exclusive, numbers):
        order = np.argsort(own)
        places.append(order[np.searchsorted(own, statements.args[rows, axis], sorter=order)])
    missing = np.ones(shape, bool)
    missing[block, *places] = False
    block_of_atom, *columns = np.nonzero(missing)
    atoms = statements.args[examples[block_of_atom]]
    for axis, own, column in zip(predicate.exclusive, numbers, columns):
        atoms[:, axis] = own[column]
    return block_of_atom, atoms


def _constants(model: Model, parts: Sequence[Part], kind: str) -> list[str]:
    """Those of a type. Tables that do not fit the model are left for `Evidence` to report."""
    names = dict(model.constants[kind])
    for part in parts:
        for table in (table for table in part.tables if table.about in model.predicates):
            for column, own in zip(table.args.T, model.predicates[table.about].types):
                if own == kind:
                    names.update(dict.fromkeys(map(part.names.__getitem__, codes_in(part, column).tolist())))
    return list(names)


def _rule(predicate: Predicate, log_factors: Predicate, statements: Statements) -> Rule:
    types = {f"a{index + 1}": kind for index, kind in enumerate(predicate.types)}
    args = tuple(map(Var, types))
    files = dict.fromkeys(part.file for part, table in statements.sources if table.is_soft)
    row = Row((), 1.0, Place(", ".join(files), text=log_factors.name), order=0)
    return Rule(Atom(predicate.name, args), types, [row], feature=Apply(log_factors.name, args), fixed=True)
