"""Models made from others by changing their formulas, which are named by the text that `MLN.weights` gives them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, compress, starmap

import numpy as np

from pymln.logic.formulas import Const, atoms_in, subterms
from pymln.logic.model import Learned, LeftOut, Model, Rule
from pymln.support.errors import MLNError, suggestion
from pymln.syntax.parsing import STRING, Snippet
from pymln.syntax.shapes import lone_formula, placed, split_constants, split_weight
from pymln.syntax.writer import Copy, copies_of, template_text, wording

_STRING_OR_BLANKS = re.compile(rf"({STRING})|\s+")
_MOST_COMPARED = 10_000  # formulas, for a suggestion


def without_formulas(model: Model, formulas: Iterable[str]) -> Model:
    """The model less every statement, or learned copy, that has one of these texts.

    The text of a learned `+` formula stands for all its copies.
    """
    copies = [list(copies_of(rule)) for rule in model.rules]
    texts = dict.fromkeys(copy.text for copy in chain.from_iterable(copies))
    templates = {rule: template_text(rule) for rule in model.rules if rule.axes}
    unwanted = set(find_formulas(model, formulas, texts | dict.fromkeys(templates.values())))
    unwanted.update(*(_texts_made(rule) for rule, text in templates.items() if text in unwanted))
    rules, named = [], set[str]()
    for rule, own in zip(model.rules, copies):
        removed = [copy for copy in own if copy.text in unwanted]
        if removed:
            named |= _constants_in(rule)
        if len(removed) < len(own):
            rules.append(less_copies(rule, removed))
        elif not own and templates[rule] not in unwanted and not _loses_all_its_copies(rule, texts, unwanted):
            rules.append(rule)
    return replace(_declaring(model, named), rules=rules)


def _loses_all_its_copies(template: Rule, texts: Collection[str], unwanted: set[str]) -> bool:
    """Of a `+` rule whose copies are rules of their own."""
    copies = {text for text in _texts_made(template) if text in texts}
    return bool(copies) and copies <= unwanted


def _texts_made(template: Rule) -> Iterator[str]:
    return starmap(wording(template).formula.format, template.copies(template.met()))


def find_formulas(
    model: Model, names: Iterable[str], texts: Collection[str], missing: str = "the model has no formula"
) -> list[str]:
    """For each name, the one of `texts` that it spells: with any spacing, or as a model's file might."""
    by_spelling = cache(lambda: {_unspaced(text): text for text in texts})
    found = []
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"expected the text of a formula, not {type(name).__name__}")
        text = name if name in texts else by_spelling().get(_unspaced(name))  # only spacing tells `P v Q` from `PvQ`
        if (text := text or _as_listed(model, name)) not in texts:
            raise MLNError(f"{missing} {name}{suggestion(name, list(texts)[:_MOST_COMPARED])}")
        found.append(text)
    return found


def _as_listed(model: Model, formula: str) -> str:
    """With the writer's parentheses and signs, as `!(x = y)` for `x != y`. A text with a weight names nothing."""
    snippet = Snippet("<formula>", 1, formula)
    if split_weight(formula)[0] or not (shape := lone_formula(model, snippet)):
        return formula
    return wording(placed(shape.rules[0], snippet)).formula.format(*split_constants(formula)[1])


def _unspaced(text: str) -> str:
    """Blanks inside a quoted constant are part of it."""
    return _STRING_OR_BLANKS.sub(r"\1", text)


def _constants_in(rule: Rule) -> set[str]:
    terms = [arg for atom in atoms_in(rule.formula) for arg in atom.args] + ([rule.feature] if rule.feature else [])
    return {term.name for term in subterms(*terms) if isinstance(term, Const)}.union(*rule.copies(rule.axes))


def _declaring(model: Model, names: Collection[str]) -> Model:
    """With these constants in type sets, so that a saved file has them even if no formula names them any more."""
    declared = dict(model.declared)
    for kind, constants in model.constants.items():
        declared[kind] = declared.get(kind, {}) | {name: None for name in constants if name in names}
    return replace(model, declared=declared)


def less_copies(rule: Rule, removed: Sequence[Copy]) -> Rule:
    """The rule without some of its copies. Only a learned `+` rule may lose them all."""
    if not removed:
        return rule
    gone = np.zeros(len(rule.has_copy(rule.axes)), bool)
    gone[[copy.number for copy in removed]] = True
    if rule.axes:
        return rule.leaving_out(LeftOut(rule.axes, gone.reshape(tuple(map(len, rule.axes)))))
    learned = rule.learned and Learned((), rule.learned.weights[:, ~gone])
    return replace(rule, rows=list(compress(rule.rows, ~gone)), learned=learned).without_constant_slots()
