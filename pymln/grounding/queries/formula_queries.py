"""Grounding the formulas of a query into a circuit, for all the bindings of their variables at once.

A term without a value makes its formula undefined, up to the nearest quantifier, which leaves that binding out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.clauses.builtins import Builtins
from pymln.grounding.clauses.comparisons import Comparison
from pymln.grounding.clauses.factors import RealAtom
from pymln.grounding.clauses.missing_values import undefined_error
from pymln.grounding.evidence import NOT_AN_INTEGER
from pymln.grounding.networks.network import ALWAYS, NEVER, Clauses
from pymln.grounding.queries.circuits import Draft
from pymln.grounding.relations.indexing import Relation, offsets
from pymln.grounding.relations.join import Argument, Frame
from pymln.logic.formulas import (
    BUILTIN_FUNCTIONS,
    BUILTIN_PREDICATES,
    FUNCTION_TABLE_PREFIX,
    REAL_COMPARISONS,
    Apply,
    Atom,
    Compound,
    Const,
    Formula,
    Quantified,
    Term,
    Var,
    numeric_atoms,
)
from pymln.logic.query import AskedFormula
from pymln.logic.variables import internal_variable
from pymln.support.errors import MLNError

MAX_MENTIONS = 10_000_000  # of ground atoms, in all the formulas of a query
_DEPTH_PER_LEVEL = 2  # an equivalence takes two layers of gates


class _Ground(NamedTuple):
    """Per binding."""

    literals: np.ndarray  # of the draft
    is_defined: np.ndarray


class _Guard(NamedTuple):
    """Only bindings that make the arguments a row of the relation can decide a quantifier."""

    relation: Relation
    args: tuple[Argument, ...]

    def known(self, frame: Frame) -> tuple[int, ...]:
        return tuple(axis for axis, arg in enumerate(self.args) if isinstance(arg, int) or arg in frame.columns)


class FormulaGrounder:
    def __init__(self, asked: AskedFormula, atoms: Atoms, closed: set[str], draft: Draft) -> None:
        self._asked, self._atoms, self._closed, self._draft = asked, atoms, closed, draft
        self._evidence = atoms.evidence
        self._domain_of = {name: self._evidence.domains[kind] for name, kind in asked.types.items()}
        self._builtins = Builtins(self._domain_of, asked.place)

    def ground(self, bindings: Frame) -> _Ground:
        return self._formula(self._asked.formula, bindings, depth=0)

    def _check_room(self, rows: int) -> None:
        if self._draft.n_mentions + rows > MAX_MENTIONS:
            hint = "give it constants, or let a closed predicate limit each quantifier, as in EXIST y Link(x, y) ^ ..."
            raise MLNError(f"this query would mention over {MAX_MENTIONS:,} ground atoms; {hint}", self._asked.place)

    def _formula(self, formula: Formula, frame: Frame, depth: int) -> _Ground:
        if not frame.size:
            return _Ground(np.empty(0, np.int32), np.empty(0, bool))
        if isinstance(formula, Atom):
            return self._atom(formula, frame)
        if isinstance(formula, Quantified):
            return self._quantified(formula, frame, depth)
        parts = [self._formula(part, frame, depth + _DEPTH_PER_LEVEL) for part in formula.parts]
        is_defined = np.all([part.is_defined for part in parts], axis=0)
        return _Ground(self._connected(formula.op, [part.literals for part in parts], depth), is_defined)

    def _connected(self, connective: str, parts: list[np.ndarray], depth: int) -> np.ndarray:
        if connective == "v":
            start = len(parts) * np.arange(len(parts[0]) + 1)
            return self._draft.any_of(Clauses(start, np.column_stack(parts).ravel()), depth)
        if connective == "!":
            return parts[0] ^ 1
        if connective == "^":
            return self._connected("v", [part ^ 1 for part in parts], depth) ^ 1
        if connective == "=>":
            return self._connected("v", [parts[0] ^ 1, parts[1]], depth)
        return self._connected("^", [self._connected("=>", each, depth + 1) for each in (parts, parts[::-1])], depth)

    def _quantified(self, formula: Quantified, frame: Frame, depth: int) -> _Ground:
        """`FORALL x F` is `!EXIST x !F`."""
        inner, outer_row = self._with_variables(formula, frame)
        literals, is_defined = self._formula(formula.body, inner, depth + _DEPTH_PER_LEVEL)
        sign, start = int(not formula.existential), offsets(np.bincount(outer_row[is_defined], minlength=frame.size))
        gates = self._draft.any_of(Clauses(start, literals[is_defined] ^ sign), depth)
        return _Ground(gates ^ sign, np.ones(frame.size, bool))

    def _with_variables(self, formula: Quantified, frame: Frame) -> tuple[Frame, np.ndarray]:
        """The bindings that may decide a quantifier, and for each the row that it extends."""
        outer_row, guards = np.arange(frame.size), list(self._guards(formula.body, formula.existential))
        while unbound := [name for name in formula.variables if name not in frame.columns]:
            useful = [guard for guard in guards if not set(unbound).isdisjoint(guard.args)]
            if useful:
                frame, rows = self._through(max(useful, key=lambda guard: len(guard.known(frame))), frame)
            else:
                frame, rows = self._every_constant(unbound, frame)
            outer_row = outer_row[rows]
        return frame, outer_row

    def _guards(self, formula: Formula, value: bool) -> Iterator[_Guard]:
        """Closed predicates and thresholds that hold wherever the formula has this value."""
        match formula:
            case Atom(name, args) if value and name in self._closed and _are_plain(args):
                yield _Guard(self._evidence.facts(name).relation, self._plain_arguments(name, args))
            case Atom(name, sides) if name in REAL_COMPARISONS and all(
                _are_plain(a.args) for a in numeric_atoms(*sides)
            ):
                comparison = self._comparison(formula, self._plain_arguments)
                if (exceptions := comparison.exceptions(self._evidence)) and exceptions.usual != value:
                    yield _Guard(exceptions.table.listed, comparison.variables)
            case Compound("!", (part,)):
                yield from self._guards(part, not value)
            case Compound("=>", (left, right)) if not value:
                yield from (*self._guards(left, True), *self._guards(right, False))
            case Compound(connective, parts) if connective == ("^" if value else "v"):
                for part in parts:
                    yield from self._guards(part, value)

    def _plain_arguments(self, predicate: str, args: Sequence[Term]) -> tuple[Argument, ...]:
        """Variables and constants, as a join knows them."""
        domains = (self._evidence.domains[kind] for kind in self._evidence.model.predicates[predicate].types)
        named = ((arg, domain) for arg, domain in zip(args, domains) if not isinstance(arg, Apply))
        return tuple(arg.name if isinstance(arg, Var) else domain.index[arg.name] for arg, domain in named)

    def _through(self, guard: _Guard, frame: Frame) -> tuple[Frame, np.ndarray]:
        """Bind the guard's other variables by its rows."""
        relation, known = guard.relation, guard.known(frame)
        first, lengths, order = relation.ranges(known, frame.of([guard.args[axis] for axis in known]), frame.size)
        self._check_room(int(lengths.sum()))
        rows = np.repeat(np.arange(frame.size), lengths)
        listed = np.arange(len(rows)) + (first - offsets(lengths)[:-1])[rows]
        listed, frame = listed if order is None else order[listed], frame.take(rows)
        for arg, column in zip(guard.args, relation.columns):
            if isinstance(arg, str) and arg not in frame.columns:
                frame.columns[arg] = column[listed]
        return frame, rows

    def _every_constant(self, variables: list[str], frame: Frame) -> tuple[Frame, np.ndarray]:
        sizes = [len(self._domain_of[name]) for name in variables]
        self._check_room(frame.size * prod(sizes))
        rows, columns = np.arange(frame.size * prod(sizes)), {}
        for name, size in zip(variables[::-1], sizes[::-1]):
            rows, columns[name] = np.divmod(rows, size)
        return Frame(len(rows), frame.take(rows).columns | columns), rows

    def _atom(self, atom: Atom, frame: Frame) -> _Ground:
        self._check_room(frame.size)
        if atom.predicate in REAL_COMPARISONS:
            return self._compared(atom, frame)
        if atom.predicate in BUILTIN_PREDICATES:
            args = tuple(self._without_functions(arg, frame) for arg in atom.args)
            true, false = (self._builtins.has_truth(value, atom.predicate, args, frame) for value in (True, False))
            return _Ground(self._draft.leaves(np.where(true, ALWAYS, NEVER)), true | false)
        predicate = self._evidence.model.predicates[atom.predicate]
        columns, is_defined = self._arguments(atom.args, predicate.types, frame)
        if predicate.is_function:
            is_listed = self._evidence.facts(predicate.name).relation.find(columns, frame.size) >= 0
            literals = np.where(is_listed, ALWAYS, NEVER)
        else:
            literals = self._atoms.tables[predicate.name].literals(columns, frame.size)
        return _Ground(self._draft.leaves(np.where(is_defined, literals, NEVER)), is_defined)

    def _comparison(self, atom: Atom, arguments: Callable[[str, Sequence[Term]], tuple[Argument, ...]]) -> Comparison:
        atoms: dict[Term, RealAtom] = {
            each: RealAtom.of(self._evidence, each.function, arguments(each.function, each.args), f"compared {at}")
            for at, each in enumerate(dict.fromkeys(numeric_atoms(*atom.args)))
        }
        return Comparison(atom.predicate, atom.args, atoms)

    def _compared(self, atom: Atom, frame: Frame) -> _Ground:
        computed, is_defined = Frame(frame.size, {}), np.ones(frame.size, bool)

        def as_columns(predicate: str, args: Sequence[Term]) -> tuple[Argument, ...]:
            columns, has_values = self._arguments(args, self._evidence.model.predicates[predicate].types, frame)
            names = tuple(internal_variable(str(len(computed.columns) + axis)) for axis in range(len(columns)))
            computed.columns.update(zip(names, columns))
            is_defined[~has_values] = False
            return names

        comparison = self._comparison(atom, as_columns)
        if (fails := comparison.is_undefined(computed) & is_defined).any():
            raise undefined_error(comparison, self._evidence, computed.where(fails), self._asked.place)
        return _Ground(self._draft.leaves(np.where(comparison.truth(computed), ALWAYS, NEVER)), is_defined)

    def _arguments(
        self, args: Sequence[Term], types: Sequence[str], frame: Frame
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Where one of them has no value, it is given the first constant."""
        columns = [self._numbers(arg, kind, frame) for arg, kind in zip(args, types)]
        is_defined = np.all([np.ones(frame.size, bool), *(column >= 0 for column in columns)], axis=0)
        return [np.maximum(column, 0) for column in columns], is_defined

    def _numbers(self, term: Term, kind: str, frame: Frame) -> np.ndarray:
        """Negative where the term has no value of this type."""
        domain = self._evidence.domains[kind]
        if isinstance(term, Const):
            return np.full(frame.size, domain.index[term.name])
        return self._builtins.constant_numbers(self._without_functions(term, frame), domain, frame)

    def _without_functions(self, term: Term, frame: Frame) -> Term:
        """A declared function's result becomes a new variable of the frame."""
        if not isinstance(term, Apply):
            return term
        if term.function in BUILTIN_FUNCTIONS:
            return Apply(term.function, tuple(self._without_functions(arg, frame) for arg in term.args))
        table = self._evidence.model.predicates[FUNCTION_TABLE_PREFIX + term.function]
        relation = self._evidence.facts(table.name).relation
        columns, is_defined = self._arguments(term.args, table.types[1:], frame)
        rows = relation.lookup(tuple(range(1, len(table.types)))).find(columns, frame.size)
        result = internal_variable(f"result {len(self._domain_of)}")
        self._domain_of[result] = self._evidence.domains[table.types[0]]
        values = np.append(relation.columns[0].astype(np.int64), NOT_AN_INTEGER)
        frame.columns[result] = values[np.where(is_defined, rows, -1)]
        return Var(result)


def _are_plain(args: Sequence[Term]) -> bool:
    return not any(isinstance(arg, Apply) for arg in args)
