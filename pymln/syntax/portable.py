"""Respelling a learned formula so that it means the same here, and Alchemy too reads it rightly."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pymln.logic.clauses import Clause, Literal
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
    negation,
)
from pymln.logic.variables import internal_variable

_STRICT_OPPOSITE = {"greaterThanEq": "lessThan", "lessThanEq": "greaterThan"}
_DUAL = {"^": "v", "v": "^"}
_MIRRORED = {"lessThan": "greaterThan", "greaterThan": "lessThan"}


def portable(formula: Formula, slots: Collection[str], positive: bool = True) -> Formula:
    """Negations go inwards, as they would for the clause form: Alchemy stops at one that starts another's scope."""
    if isinstance(formula, Atom):
        return _literal(formula, slots, positive)
    if isinstance(formula, Quantified):
        return Quantified(formula.existential == positive, formula.variables, portable(formula.body, slots, positive))
    op, parts = formula.op, formula.parts
    if op == "!":
        return portable(parts[0], slots, not positive)
    if op == "=>" and not positive:
        op, parts = "v", (negation(parts[0]), parts[1])
    elif op == "<=>" and not positive:
        op, parts = "^", (Compound("=>", parts), Compound("=>", parts[::-1]))
    return Compound(op if positive else _DUAL[op], tuple(portable(part, slots, positive) for part in parts))


def _literal(atom: Atom, slots: Collection[str], positive: bool) -> Formula:
    """Alchemy reads `>=` as `>`, and stops at a comparison that starts with a constant."""
    if atom.predicate in _STRICT_OPPOSITE:
        atom, positive = Atom(_STRICT_OPPOSITE[atom.predicate], atom.args), not positive
    if atom.predicate in _MIRRORED:
        first = atom.args[0]
        if isinstance(first, Const) or (isinstance(first, Var) and first.name in slots):
            atom = Atom(_MIRRORED[atom.predicate], atom.args[::-1])
    return atom if positive else negation(atom)


def portable_clause(clause: Clause) -> Clause:
    """`P(f(x))` as `!isReturnValueOff(y, x) v P(y)`, and comparisons last.

    Alchemy misreads a function under a negation, and must meet a variable in a predicate before it is compared.
    """
    results: dict[Apply, Var] = {}

    def flat(args: tuple[Term, ...]) -> Iterator[Term]:
        for term in args:
            if isinstance(term, Apply):
                term = Apply(term.function, tuple(flat(term.args)))
                if term.function not in BUILTIN_FUNCTIONS:
                    term = results.setdefault(term, Var(internal_variable(str(len(results)))))
            yield term

    literals = [x if x.predicate in REAL_COMPARISONS else x._replace(args=tuple(flat(x.args))) for x in clause]
    tables = (Literal(FUNCTION_TABLE_PREFIX + call.function, (y, *call.args), False) for call, y in results.items())
    return (*tables, *sorted(literals, key=lambda literal: literal.predicate in BUILTIN_PREDICATES))
