"""Models made from others by changing their formulas, which are named by the text that `MLN.weights` gives them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from pymln.logic.formulas import Const, atoms_in, subterms
from pymln.logic.model import Learned, Model, Rule
from pymln.support.errors import MLNError, suggestion
from pymln.syntax.parsing import STRING
from pymln.syntax.writer import copy_texts

_STRING_OR_BLANKS = re.compile(rf"({STRING})|\s+")
_MOST_COMPARED = 10_000  # formulas, for a suggestion


def without_formulas(model: Model, formulas: Iterable[str]) -> Model:
    """The model less every statement, or learned copy, that has one of these texts."""
    texts = [copy_texts(rule) for rule in model.rules]
    unwanted = set(find_formulas(formulas, dict.fromkeys(chain.from_iterable(texts))))
    rules, named = [], set[str]()
    for rule, own in zip(model.rules, texts):
        kept = [index for index, text in enumerate(own) if text not in unwanted]
        if len(kept) == len(own):
            rules.append(rule)
            continue
        named |= _constants_in(rule)
        if kept:
            rules.append(_only_copies(rule, kept))
    return replace(_declaring(model, named), rules=rules)


def find_formulas(names: Iterable[str], texts: Collection[str]) -> list[str]:
    """For each name, the one of `texts` that it spells with any spacing."""
    by_spelling = cache(lambda: {_unspaced(text): text for text in texts})
    found = []
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"expected the text of a formula, not {type(name).__name__}")
        text = name if name in texts else by_spelling().get(_unspaced(name))  # only spacing tells `P v Q` from `PvQ`
        if text is None:
            raise MLNError(f"the model has no formula {name}{suggestion(name, list(texts)[:_MOST_COMPARED])}")
        found.append(text)
    return found


def _unspaced(text: str) -> str:
    """Blanks inside a quoted constant are part of it."""
    return _STRING_OR_BLANKS.sub(r"\1", text)


def _copies(rule: Rule) -> list[tuple[str, ...]]:
    return list(rule.copies(rule.learned.axes if rule.learned else ()))


def _constants_in(rule: Rule) -> set[str]:
    terms = [arg for atom in atoms_in(rule.formula) for arg in atom.args] + ([rule.feature] if rule.feature else [])
    return {term.name for term in subterms(*terms) if isinstance(term, Const)}.union(*_copies(rule))


def _declaring(model: Model, names: Collection[str]) -> Model:
    """With these constants in type sets, so that a saved file has them even if no formula names them any more."""
    declared = dict(model.declared)
    for kind, constants in model.constants.items():
        declared[kind] = declared.get(kind, {}) | {name: None for name in constants if name in names}
    return replace(model, declared=declared)


def _only_copies(rule: Rule, kept: Sequence[int]) -> Rule:
    """Some of a learned `+` rule's copies are no longer every combination of constants, so each becomes a row."""
    rows = [rule.rows[0]._replace(constants=copy) for copy in _copies(rule)] if rule.plus else rule.rows
    learned = rule.learned
    if learned:
        learned = Learned((), learned.weights.reshape(len(learned.weights), -1)[:, kept])
    return replace(rule, rows=[rows[index] for index in kept], plus=False, learned=learned).without_constant_slots()
