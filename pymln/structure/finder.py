"""Structure learning, from training databases to weighted implications."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pymln.logic.model import Model, Rule
from pymln.logic.parameters import with_unit_clauses
from pymln.structure.assembly import best_draft
from pymln.structure.deadline import Deadline
from pymln.structure.drafts import Drafter
from pymln.structure.effects import warn_of_broken_formulas
from pymln.structure.examples import Examples, Sampler
from pymln.structure.implications import Implication, general_head
from pymln.structure.regression import WIDE_SCALE
from pymln.structure.search.counting import BodyCounter
from pymln.structure.search.target import TargetSearch
from pymln.structure.task import Proposal, Task
from pymln.support.errors import counted
from pymln.support.shell import progress

_SAMPLE_SIZE, _LEAST_SAMPLE_SIZE = 100_000, 20_000  # for the final weights: of all the predicates, and of each
_SEARCH_SHARE = 0.7  # of a time limit


class Finding(NamedTuple):
    rule: Rule
    weight: float
    support: int  # the atoms of the head of which the body holds, and so does the head
    precision: float  # their share of all those of which the body holds
    is_estimate: bool  # from a sample
    is_base_rate: bool


class Findings(NamedTuple):
    given: Model  # the user's, with new weights
    found: list[Finding]
    is_cut_short: bool


def find_formulas(task: Task) -> Findings:
    warn_of_broken_formulas(task.worlds, task.parameters)
    deadline = Deadline(task.options.time_limit)
    proposals, examples = _search(task, deadline.share(_SEARCH_SHARE))
    draft = best_draft(Drafter(task, list(examples.values()), deadline), [*_base_rates(task), *proposals])
    weights = draft.theta[task.parameters.size :].tolist()
    found = [_finding(task, each.implication, weight, examples) for each, weight in zip(draft.proposals, weights)]
    given = _with_labels(task, task.parameters.learned_model(draft.theta))
    return Findings(given, found, deadline.has_passed() or deadline.has_cut_short)


def _search(task: Task, deadline: Deadline) -> tuple[list[Proposal], dict[str, Examples]]:
    """The proposals for all the predicates, and for each predicate the examples on which to weigh them."""
    targets = [name for name in task.predicted if task.worlds.types(name)]
    proposals, examples = [], {}
    with progress("finding formulas") as show:
        for done, name in enumerate(targets):
            search = TargetSearch(task, name, partial(_report, show, done / len(targets), name))
            own = search.run(deadline.share(1 / (len(targets) - done)))
            regions = [(), search.guards] if search.guards else [()]
            sampler = Sampler(task.worlds, name, max(_SAMPLE_SIZE // len(targets), _LEAST_SAMPLE_SIZE), task.rng)
            examples[name] = sampler.examples(regions, [each.implication for each in own])
            proposals += own
    return proposals, examples


def _report(show: Callable[[float, str], None], share_done: float, predicate: str, chosen: int) -> None:
    show(share_done, f"{counted(chosen, 'formula')} for {predicate}")


def _base_rates(task: Task) -> Iterator[Proposal]:
    """A unit clause for each predicted Boolean to which the user has given none."""
    model = task.model
    missing = {name for rule in with_unit_clauses(model).rules[len(model.rules) :] for name in rule.predicates()}
    for name in task.predicted:
        if name in missing and not model.predicates[name].exclusive:
            yield Proposal(Implication(general_head(model, name)), 0.0, WIDE_SCALE**-2)


def _finding(task: Task, implication: Implication, weight: float, examples: dict[str, Examples]) -> Finding:
    """An implication of negative weight is written as its negation: the conjunction of its body and the other head."""
    is_conjunction = weight < 0 and bool(implication.body)
    if is_conjunction:
        implication, weight = implication.opposite(), -weight
    head, rule = implication.head, implication.as_rule(task.model, as_conjunction=is_conjunction)
    if not head.args:
        support = task.worlds.true[head.predicate].count
        return Finding(rule, weight, support, support / len(task.databases), False, True)
    own = examples[head.predicate]
    is_covered = BodyCounter(task.worlds, own).column(implication) > 0
    stands_for = own.stands_for[is_covered]
    right = stands_for[own.outcomes.observed[is_covered] == head.positive].sum()
    precision = float(right / max(stands_for.sum(), 1))
    return Finding(rule, weight, round(right), precision, bool((stands_for > 1).any()), not implication.body)


def _with_labels(task: Task, model: Model) -> Model:
    """Declares the labels of the predicted predicates, since evidence for a query need not mention them."""
    kinds = {kind for name in task.predicted for kind in task.worlds.types(name)} & task.vocabulary.labels
    labels = {kind: task.constants[kind] for kind in model.constants if kind in kinds}
    declared = {kind: model.declared.get(kind, {}) | dict.fromkeys(names) for kind, names in labels.items()}
    return replace(model.with_constants(labels), declared=model.declared | declared)
