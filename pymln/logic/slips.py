"""Spellings in a model that are legal, but most likely not what was meant."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping

from pymln.logic.constants import constant
from pymln.logic.formulas import Atom, Var, atoms_in, quantified_in, subterms
from pymln.logic.model import Model, Rule

_USUAL_VARIABLE = re.compile(r"[a-z][0-9]*")


def model_slips(model: Model, constants: Mapping[str, Container[str]], thorough: bool = False) -> list[str]:
    """Only if `thorough` is a variable such as `a` or `x1` suspected of standing for a constant."""
    in_rules = (slip for rule in model.rules for slip in _in_rule(rule, constants, thorough))
    return list(dict.fromkeys([*_in_types(model), *in_rules]))


def _in_types(model: Model) -> Iterator[str]:
    spellings = defaultdict(list)
    for kind in model.constants:
        spellings[kind.casefold()].append(kind)
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        places = (p.place for kind in reversed(alike) for p in model.predicates.values() if kind in p.types)
        where = f"{place}: " if (place := next(places, None)) else ""
        yield f"{where}the types {' and '.join(alike)} differ only in letter case, and share no constants"


def _in_rule(rule: Rule, constants: Mapping[str, Container[str]], thorough: bool) -> Iterator[str]:
    terms = [*(arg for atom in atoms_in(rule.formula) for arg in atom.args), *filter(None, [rule.feature])]
    uses = Counter(term.name for term in subterms(*terms) if isinstance(term, Var))
    declared = {*rule.slots, *quantified_in(rule.formula)}
    suspects_all = thorough and not isinstance(rule.formula, Atom)  # learning writes P(a1) for every predicate
    for name, count in uses.items():
        if name in declared:
            continue
        left, _, right = name.rpartition("-")
        if left in uses and (right.isdecimal() or right in uses):
            problem = f"{name} is a variable of its own, unrelated to {left}"
            yield f"{rule.place}: {problem}; to subtract, write {left} - {right}"
        kind = rule.types[name]
        is_suspect = count == 1 and name != kind and (suspects_all or not _USUAL_VARIABLE.fullmatch(name))
        if is_suspect and (meant := constant_spelt_like(name, constants[kind])):
            problem = f"{name} is a variable, used once, so it stands for every {kind}"
            yield f"{rule.place}: {problem}; did you mean {meant}?"


def constant_spelt_like(variable: str, constants: Container[str]) -> str | None:
    """It tries the likely spellings, so that the number of constants does not matter."""
    spellings = (variable[0].upper() + variable[1:], variable.title(), variable.upper(), constant(variable))
    return next((spelling for spelling in spellings if spelling in constants), None)
