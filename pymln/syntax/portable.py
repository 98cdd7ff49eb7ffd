"""Respelling a learned formula so that it means the same here, and Alchemy too reads it rightly."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pymln.logic.clauses import Clause, Literal
from pymln.logic.formulas import (
    BUILTIN_FUNCTIONS,
    COMPARISONS,
    FUNCTION_TABLE_PREFIX,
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

_STRICT_OPPOSITE = {"greaterThanEq": "lessThan", "lessThanEq": "greaterThan"}
_MIRRORED = {"lessThan": "greaterThan", "greaterThan": "lessThan"}


def portable(formula: Formula, slots: Collection[str]) -> Formula:
    """Alchemy stops at `!!` and at a comparison that starts with a constant, and reads `>=` as `>`."""
    if isinstance(formula, Quantified):
        return Quantified(formula.existential, formula.variables, portable(formula.body, slots))
    if isinstance(formula, Compound):
        parts = tuple(portable(part, slots) for part in formula.parts)
        if formula.op == "!" and isinstance(parts[0], Compound) and parts[0].op == "!":
            return parts[0].parts[0]
        return Compound(formula.op, parts)
    if formula.predicate in _STRICT_OPPOSITE:
        return negation(portable(Atom(_STRICT_OPPOSITE[formula.predicate], formula.args), slots))
    if formula.predicate in COMPARISONS:
        first = formula.args[0]
        if isinstance(first, Const) or (isinstance(first, Var) and first.name in slots):
            return Atom(_MIRRORED[formula.predicate], formula.args[::-1])
    return formula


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
                    term = results.setdefault(term, Var(f" {len(results)}"))
            yield term

    literals = [literal._replace(args=tuple(flat(literal.args))) for literal in clause]
    tables = (Literal(FUNCTION_TABLE_PREFIX + call.function, (y, *call.args), False) for call, y in results.items())
    return (*tables, *sorted(literals, key=lambda literal: literal.predicate in COMPARISONS))
