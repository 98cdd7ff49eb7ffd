"""From the proposals of each predicate's search to one weighted model.

Where no formula links two unknown atoms, pseudo-likelihood is the likelihood itself. Where some do, its weights can
predict badly once all those atoms are hidden. So collective proposals are tried by inference on the training data, and
are weakened or dropped as predicts best. The user's own links have to stay, and are learned discriminatively.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile
from math import nan, prod
from operator import itemgetter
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
from pymln.structure.task import Proposal, Task
from pymln.structure.weights import Pruning, loss_of

_MOST_ATOMS_TO_INFER = 300_000
_SHARES = (1.0, 0.75, 0.5)  # of the way from the weights without links to those with them
# A draft's cost is its error with all the predicted atoms hidden, as a share of that without links, plus:
_WORTH_WHEN_KNOWN = 0.5  # times its loss with all the other atoms known, likewise
_COST_OF_FORMULA = 0.01  # for each formula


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
            return draft if draft.is_whole else self._relearned(draft)
        collective = [each for each in proposals if self._is_collective(each.implication)]
        alone = self._pruned([], [each for each in proposals if each not in collective], unlinked=task.predicted)
        linked = self._pruned(alone.proposals, _in_both_signs(collective), centre=alone.theta) if collective else alone
        if not alone.is_whole or any(links(rule, task.predicted) for rule in task.model.rules):
            return self._relearned(linked)
        return self._best_when_hidden(alone, linked) if len(linked.proposals) > len(alone.proposals) else alone

    def _best_when_hidden(self, alone: Draft, linked: Draft) -> Draft:
        """Of `alone`, some steps from there to `linked`, and `linked` without the formulas that its links replace."""
        if self._count_atoms() > _MOST_ATOMS_TO_INFER:
            return linked
        start = np.append(alone.theta, np.zeros(len(linked.theta) - len(alone.theta)))
        error = _HiddenError(self._learner(linked))
        error_alone = error(start)

        def cost(draft: Draft, hidden_error: float) -> float:
            length = _COST_OF_FORMULA * len(draft.proposals)
            return hidden_error / max(error_alone, 1.0) + _WORTH_WHEN_KNOWN * draft.loss / alone.loss + length

        trials = [(cost(alone, error_alone), alone)]
        for share in takewhile(lambda _: time.monotonic() < self._deadline, _SHARES):
            loss = linked.loss + (alone.loss - linked.loss) * (1 - share) ** 2
            blend = linked._replace(theta=start + share * (linked.theta - start), loss=loss)
            trials.append((cost(blend, error(blend.theta)), blend))
        short = self._pruned([], linked.proposals)
        if len(short.proposals) < len(linked.proposals) and time.monotonic() < self._deadline:
            trials.append((cost(short, _HiddenError(self._learner(short))(short.theta)), short))
        return min(trials, key=itemgetter(0))[1]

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

    def _relearned(self, draft: Draft) -> Draft:
        return draft._replace(theta=self._learner(draft).fit()[1].theta)

    def _learner(self, draft: Draft) -> Learner:
        """It starts from the draft's weights."""
        task = self._task
        options = LearningOptions(
            generative=task.each_alone,
            prior=task.options.prior,
            prior_stddev=task.options.prior_stddev,
            unit_clauses=False,
            equal_predicates=False,
            seed=task.options.seed,
        )
        return Learner(self._model(draft), task.databases, task.predicted, options.until(self._deadline), task.extras)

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


class _HiddenError:
    """For some weights: the summed squared error of the training atoms' probabilities, given only the evidence."""

    def __init__(self, learner: Learner) -> None:
        self._objective = learner.objective()

    def __call__(self, theta: np.ndarray) -> float:
        return sum(self._objective.ask(self._of_part, theta[self._objective.parameters]))

    @staticmethod
    def _of_part(part: Likelihood, theta: np.ndarray) -> float:
        chance = part.free.marginals(theta, np.ones(part.network.n_features))
        return float(((chance - (part.observed == TRUE)) ** 2).sum())
