"""From the proposals of each predicate's search to one weighted model.

Where no formula links two unknown atoms, pseudo-likelihood is the likelihood itself. Where some do, its weights can
predict badly once all those atoms are hidden. So the model is then learned discriminatively, and the collective
proposals stay only if it predicts the training data about as well with everything hidden.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import nan, prod
from typing import NamedTuple

import numpy as np

from pymln.learning.learner import Learner
from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Prior
from pymln.learning.options import LearningOptions
from pymln.logic.database import TRUE
from pymln.logic.model import Model
from pymln.logic.parameters import Parameters
from pymln.structure.effects import explained, links
from pymln.structure.examples import Examples
from pymln.structure.implications import Implication
from pymln.structure.options import share_of_time
from pymln.structure.task import Proposal, Task
from pymln.structure.vocabulary import K
from pymln.structure.weights import Pruning, loss_of

_MOST_ATOMS_TO_INFER = 200_000
_ITERATIONS, _LEAST_GAIN = int(K("IT", 30)), 0.1  # of discriminative learning, which starts near its optimum
_TOLERANCE = 0.25  # of the share of the loss that links gain where all else is known: the error they may add where none is


class Draft(NamedTuple):
    """`theta` has the weights of the user's formulas, and then one for each proposal."""

    proposals: list[Proposal]
    theta: np.ndarray
    loss: float  # of each example, given all the rest of the data
    is_whole: bool  # whether the fit has seen all of the user's formulas


class Assembly:
    def __init__(self, task: Task, examples: Sequence[Examples], deadline: float) -> None:
        self._task, self._examples, self._deadline = task, examples, deadline

    def best_draft(self, proposals: list[Proposal]) -> Draft:
        task = self._task
        if task.each_alone:
            draft = self._pruned([], _in_both_signs(proposals))
            return draft if draft.is_whole else self._relearned(draft, deadline=self._deadline)[0]
        collective = [each for each in proposals if self._is_collective(each.implication)]
        alone = self._pruned([], [each for each in proposals if each not in collective], unlinked=task.predicted)
        needs_learner = not alone.is_whole or any(links(rule, task.predicted) for rule in task.model.rules)
        if not (collective or needs_learner):
            return alone
        linked = self._pruned(alone.proposals, _in_both_signs(collective), centre=alone.theta)
        if self._count_atoms() > _MOST_ATOMS_TO_INFER and alone.is_whole:
            return linked
        if len(linked.proposals) == len(alone.proposals):
            return self._relearned(linked, self._deadline)[0] if needs_learner else alone
        return self._better_when_hidden(alone, linked)

    def _better_when_hidden(self, alone: Draft, linked: Draft) -> Draft:
        allowance = 1 + _TOLERANCE * max(1 - linked.loss / alone.loss, 0)
        alone, learner = self._relearned(alone, share_of_time(self._deadline, 1 / 2))
        error_alone = _error_when_hidden(learner, alone)
        if time.monotonic() > self._deadline:
            return alone
        linked, learner = self._relearned(linked, self._deadline)
        error = _error_when_hidden(learner, linked)
        if K("SHOW", 0): print("gate", error, error_alone, allowance)
        return linked if error <= allowance * error_alone else alone

    def _is_collective(self, implication: Implication) -> bool:
        return any(literal.predicate in self._task.predicted for literal in implication.body)

    def _count_atoms(self) -> int:
        return sum(prod(each.shape(name)) for each in self._task.worlds.evidence for name in self._task.predicted)

    def _parameters(self, proposals: Sequence[Proposal]) -> Parameters:
        model = self._task.model
        first = 1 + max((rule.rows[-1].order for rule in model.rules), default=0)
        rules = [each.implication.as_rule(model, order) for order, each in enumerate(proposals, first)]
        return Parameters(replace(model, rules=model.rules + rules), self._task.constants, learning=True)

    def _pruned(
        self,
        settled: list[Proposal],
        open_to_doubt: list[Proposal],
        unlinked: Collection[str] = (),
        centre: np.ndarray | None = None,
    ) -> Draft:
        """`centre` is a prior mean for the user's and the settled weights."""
        task, proposals = self._task, settled + open_to_doubt
        parameters = self._parameters(proposals)
        parts = [explained(task.worlds, parameters, examples, unlinked) for examples in self._examples]
        prior = task.prior(parameters, proposals)
        if centre is not None:
            prior = Prior(np.append(centre, prior.mean[len(centre) :]), prior.precision)
        price = np.full(parameters.size, nan)
        price[len(price) - len(open_to_doubt) :] = [p.price if p.implication.body else nan for p in open_to_doubt]
        pruning = Pruning(parts, prior, price, task.options.min_weight)
        kept = [each for each, gone in zip(proposals, pruning.is_dropped[task.parameters.size :]) if not gone]
        is_whole = len(parts) == len(task.predicted) and all(part.is_whole for part in parts)
        return Draft(kept, pruning.theta[~pruning.is_dropped], loss_of(parts, pruning.theta), is_whole)

    def _relearned(self, draft: Draft, deadline: float) -> tuple[Draft, Learner]:
        """By the weight learner, from the draft's weights."""
        task = self._task
        options = LearningOptions(
            generative=task.each_alone,
            iterations=None if task.each_alone else _ITERATIONS,
            min_gain=None if task.each_alone else _LEAST_GAIN,
            prior=task.options.prior,
            prior_stddev=task.options.prior_stddev,
            unit_clauses=False,
            equal_predicates=False,
            seed=task.options.seed,
        )
        learner = Learner(self._model(draft), task.databases, task.predicted, options.until(deadline), task.extras)
        return draft._replace(theta=learner.fit()[1].theta), learner

    def _model(self, draft: Draft) -> Model:
        """With the constants that the proposals name."""
        constants: dict[str, list[str]] = {}
        for literal in (literal for each in draft.proposals for literal in each.implication.literals):
            for axis, name in literal.constants:
                constants.setdefault(self._task.worlds.types(literal.predicate)[axis], []).append(name)
        return self._parameters(draft.proposals).learned_model(draft.theta).with_constants(constants)


def _in_both_signs(proposals: Sequence[Proposal]) -> list[Proposal]:
    """A formula also acts on the atoms of its body, so the search's sign for its head may not be the best one."""
    opposites = [each._replace(implication=each.implication.opposite()) for each in proposals if each.implication.body]
    return [*proposals, *opposites]


def _error_when_hidden(learner: Learner, draft: Draft) -> float:
    """The summed squared error of the training atoms' probabilities, given only the evidence."""

    def of_part(part: Likelihood, theta: np.ndarray) -> float:
        chance = part.free.marginals(theta, np.ones(part.network.n_features))
        return float(((chance - (part.observed == TRUE)) ** 2).sum())

    objective = learner.objective()
    return sum(objective.ask(of_part, draft.theta[objective.parameters]))
