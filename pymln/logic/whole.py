"""A formula whose weight is not divided, as a sum of conjunctions that counts just its true groundings.

Truth is 0 or 1, so `A ^ B` is the product AB and `!A` is 1 - A. Multiplied out, a formula is a constant plus signed
conjunctions of literals, and each of those is the negation of a clause. `EXIST y P(x, y)` is 1 less the negation of one
wide literal. A formula that has other quantifiers, or too many terms, needs the help of `subformulas.py` first.
"""

from __future__ import annotations

from itertools import chain, product
from math import prod
from typing import NamedTuple

from pymln.logic.formulas import BUILTIN_PREDICATES, Apply, Atom, Compound, Formula, Literal, Quantified

MOST_TERMS = 256


class Summand(NamedTuple):
    """It counts `sign` where the clause is false, and so always if that is empty."""

    sign: int
    clause: tuple[Literal, ...]


_ONE = Summand(1, ())


def as_clause(formula: Formula, positive: bool = True) -> list[Literal] | None:
    """The literals of the formula, or of its negation, if that is a disjunction without a quantifier."""
    if isinstance(formula, Atom):
        return [Literal(formula.predicate, formula.args, positive)]
    if isinstance(formula, Quantified) or formula.op == "<=>":
        return None
    if formula.op == "!":
        return as_clause(formula.parts[0], not positive)
    if (formula.op == "^") == positive:
        return None
    literals = []
    for part, sign in zip(formula.parts, formula.signs):
        if (own := as_clause(part, sign == positive)) is None:
            return None
        literals += own
    return literals


def is_junction(formula: Formula) -> bool:
    """Whether it is a clause or a conjunction of literals. Alchemy does not divide the weight of those either."""
    return bool(as_clause(formula) or as_clause(formula, positive=False))


def as_wide_clause(formula: Quantified) -> list[Literal] | None:
    """The literals of an EXIST, or of a negated FORALL, if its body is a disjunction of plain ones."""
    literals = as_clause(formula.body, formula.existential)
    if literals is None or not all(map(_is_plain, literals)):
        return None
    return [x._replace(some=frozenset(x.variables).intersection(formula.variables)) for x in literals]


def _is_plain(literal: Literal) -> bool:
    return literal.predicate not in BUILTIN_PREDICATES and not any(isinstance(arg, Apply) for arg in literal.args)


def most_terms(formula: Formula) -> int:
    """A bound on the summands and on the clauses, both of the formula and of its negation."""
    if isinstance(formula, Compound):
        return len(formula.parts) * prod(map(most_terms, formula.parts))
    return 1 if isinstance(formula, Atom) else 2


def is_shallow(formula: Formula) -> bool:
    """Whether `summands` can take it as it is."""
    return is_junction(formula) or (most_terms(formula) <= MOST_TERMS and _has_only_wide_quantifiers(formula))


def _has_only_wide_quantifiers(formula: Formula) -> bool:
    if isinstance(formula, Compound):
        return all(map(_has_only_wide_quantifiers, formula.parts))
    return isinstance(formula, Atom) or as_wide_clause(formula) is not None


def summands(formula: Formula, positive: bool = True) -> list[Summand]:
    """They add up to the truth of a shallow formula, or of its negation."""
    if isinstance(formula, Atom):
        return [Summand(1, (Literal(formula.predicate, formula.args, not positive),))]
    if isinstance(formula, Quantified):
        all_false = [Summand(1, tuple(as_wide_clause(formula) or ()))]
        return _complement(all_false) if formula.existential == positive else all_false
    if formula.op == "!":
        return summands(formula.parts[0], not positive)
    if formula.op == "<=>":
        left, right = formula.parts
        differ = [each for sign in (True, False) for each in _product(summands(left, sign), summands(right, not sign))]
        return _complement(differ) if positive else differ
    is_conjunction = formula.op == "^"
    all_hold = _product(*(summands(part, sign == is_conjunction) for part, sign in zip(formula.parts, formula.signs)))
    return all_hold if is_conjunction == positive else _complement(all_hold)


def _complement(terms: list[Summand]) -> list[Summand]:
    negated = [Summand(-sign, clause) for sign, clause in terms]
    return negated[1:] if terms[0] == _ONE else [_ONE, *negated]


def _product(*factors: list[Summand]) -> list[Summand]:
    terms = []
    for choice in product(*factors):
        signs, clauses = zip(*choice)
        terms.append(Summand(prod(signs), tuple(dict.fromkeys(chain(*clauses)))))
    return terms
