"""Giving the inner parts of deep whole formulas predicates of their own, so that their clauses stay few.

`EXIST y (P(x, y) ^ Q(y))` becomes `EXIST y D(x, y)`, with the hard definition `D(x, y) <=> P(x, y) ^ Q(y).` The other
atoms decide each derived one, so no world is added or lost, and every probability stays as it is.
Source: Tseitin, "On the complexity of derivation in propositional calculus", 1968.
"""

from __future__ import annotations

from dataclasses import replace
from math import nan

from pymln.logic.formulas import Atom, Compound, Formula, Quantified, Var, free_variables, negation
from pymln.logic.model import DERIVED_PREFIX, Model, Predicate, Rule
from pymln.logic.whole import as_clause, is_junction, is_shallow


def with_derived_predicates(model: Model) -> Model:
    """A model that means the same, in which every rule has a clause form."""
    if not any(rule.is_deep for rule in model.rules):
        return model
    derived = replace(model, predicates=dict(model.predicates), rules=[])
    for rule in model.rules:
        if rule.is_deep:
            rule = replace(rule, flat=_Namer(derived, rule).flattened(rule.formula), memo={})
        derived.rules.append(rule)
    return derived


def without_derived_predicates(model: Model) -> Model:
    """The inverse of `with_derived_predicates`."""
    predicates = {name: predicate for name, predicate in model.predicates.items() if not predicate.is_derived}
    own_rules = (rule for rule in model.rules if not rule.is_definition)
    rules = [replace(rule, flat=None, memo={}) if rule.flat else rule for rule in own_rules]
    return replace(model, predicates=predicates, rules=rules)


class _Namer:
    """Adds to a model the predicates and definitions that one rule needs."""

    def __init__(self, model: Model, rule: Rule) -> None:
        self._model, self._rule = model, rule

    def flattened(self, formula: Formula) -> Formula:
        """An equivalent formula that is shallow."""
        if isinstance(formula, Atom) or is_shallow(formula):
            return formula
        if isinstance(formula, Quantified):
            return replace(formula, body=self._named(self.flattened(formula.body)))
        outer = replace(formula, parts=tuple(map(self.flattened, formula.parts)))
        return outer if is_shallow(outer) else replace(outer, parts=tuple(map(self._as_literal, outer.parts)))

    def _as_literal(self, formula: Formula) -> Formula:
        is_literal = len(as_clause(formula) or ()) == 1
        return formula if is_literal else self._named(formula)

    def _as_gate(self, formula: Formula) -> Formula:
        """One conjunction or disjunction of literals, which is what samplers know how to keep defined."""
        if not isinstance(formula, Compound) or is_junction(formula):
            return formula
        if formula.op == "!":
            return negation(self._as_gate(formula.parts[0]))
        parts = tuple(map(self._as_literal, formula.parts))
        if formula.op == "<=>":
            return Compound("^", tuple(self._named(Compound("=>", each)) for each in (parts, parts[::-1])))
        return Compound(formula.op, parts)

    def _named(self, formula: Formula) -> Atom:
        rule, variables, gate = self._rule, free_variables(formula), self._as_gate(formula)
        name = f"{DERIVED_PREFIX}{len(self._model.predicates)}"
        self._model.predicates[name] = Predicate(name, tuple(rule.types[each] for each in variables), (), rule.place)
        atom, row = Atom(name, tuple(map(Var, variables))), rule.rows[0]._replace(constants=(), weight=nan)
        self._model.rules.append(Rule(Compound("<=>", (atom, gate)), rule.types, [row], hard=True))
        return atom
