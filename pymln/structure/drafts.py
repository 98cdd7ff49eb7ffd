"""Models made of the user's formulas and some proposals: fitting their weights, and trying them by inference."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from math import inf, nan
from typing import NamedTuple

import numpy as np

from pymln.learning.learner import Learner
from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Prior
from pymln.learning.options import LearningOptions
from pymln.logic.database import TRUE
from pymln.logic.model import Model
from pymln.logic.parameters import Parameters
from pymln.structure.deadline import Deadline
from pymln.structure.effects import explained
from pymln.structure.examples import Examples
from pymln.structure.task import Proposal, Task, without_warnings
from pymln.structure.weights import Pruning, loss_of

_AGAINST_CONJUNCTION = 2  # a factor on its price


class Draft(NamedTuple):
    """`theta` has the weights of the user's formulas, and then one for each proposal."""

    proposals: list[Proposal]
    theta: np.ndarray
    loss: float  # of each example, given all the rest of the data
    is_whole: bool  # whether the fit has seen all of the user's formulas


class Drafter:
    def __init__(self, task: Task, examples: Sequence[Examples], deadline: Deadline) -> None:
        self.task, self._examples, self.deadline = task, examples, deadline

    def pruned(
        self,
        settled: list[Proposal],
        open_to_doubt: list[Proposal],
        unlinked: Collection[str] = (),
        centre: np.ndarray | None = None,
    ) -> Draft:
        """By pseudo-likelihood on the examples, without the formulas that link atoms of the `unlinked` predicates.

        `centre` is a prior mean for the weights of the user's formulas and of the settled proposals.
        """
        task, proposals = self.task, settled + open_to_doubt
        parameters = self._parameters(proposals)
        parts = [explained(task.worlds, parameters, examples, unlinked) for examples in self._examples]
        prior = task.prior(parameters, proposals)
        if centre is not None:
            prior = Prior(np.append(centre, prior.mean[len(centre) :]), prior.precision)
        price = np.full((2, parameters.size), nan)
        for index, each in enumerate(open_to_doubt, parameters.size - len(open_to_doubt)):
            if each.implication.body:
                price[:, index] = self._prices(each)
        pruning = Pruning(parts, prior, price, task.options.min_weight)
        kept = [each for each, gone in zip(proposals, pruning.is_dropped[task.parameters.size :]) if not gone]
        is_whole = len(parts) == len(task.predicted) and all(part.is_whole for part in parts)
        return Draft(kept, pruning.theta[~pruning.is_dropped], loss_of(parts, pruning.theta), is_whole)

    def _prices(self, proposal: Proposal) -> tuple[float, float]:
        """With a positive weight, and with a negative one, which makes it a conjunction.

        Where the body is to be predicted too, an implication that seldom holds speaks against its body, and only the
        conjunction can say that the two go together.
        """
        if not self.task.each_alone:
            return proposal.price, inf
        shortest = proposal.implication._replace(body=proposal.implication.body[:1])
        price = max(proposal.price, self.task.vocabulary.price(shortest))  # many say the same, so none is cheap
        return price, price * _AGAINST_CONJUNCTION

    def relearned(self, draft: Draft) -> Draft:
        """By the weight learner, on all the atoms."""
        with without_warnings():
            return draft._replace(theta=self._learner(draft).fit()[1].theta)

    def hidden_error(self, draft: Draft) -> Callable[[np.ndarray], float]:
        """For any weights of its formulas: the squared error of the training atoms, given only the evidence."""
        with without_warnings():
            objective = self._learner(draft).objective()
        return lambda theta: sum(objective.ask(_squared_error, theta[objective.parameters]))

    def _learner(self, draft: Draft) -> Learner:
        """It starts from the draft's weights."""
        task = self.task
        options = LearningOptions(
            generative=task.each_alone,
            prior=task.options.prior,
            prior_stddev=task.options.prior_stddev,
            unit_clauses=False,
            equal_predicates=False,
            seed=task.options.seed,
        )
        return Learner(self._model(draft), task.databases, task.predicted, options.until(self.deadline.at), task.extras)

    def _parameters(self, proposals: Sequence[Proposal]) -> Parameters:
        model = self.task.model
        first = 1 + max((rule.rows[-1].order for rule in model.rules), default=0)
        rules = [each.implication.as_rule(model, order) for order, each in enumerate(proposals, first)]
        return Parameters(replace(model, rules=model.rules + rules), self.task.constants, learning=True)

    def _model(self, draft: Draft) -> Model:
        """With the constants that the proposals name."""
        constants: dict[str, list[str]] = {}
        for literal in (literal for each in draft.proposals for literal in each.implication.literals):
            for axis, name in literal.constants:
                constants.setdefault(self.task.worlds.types(literal.predicate)[axis], []).append(name)
        return self._parameters(draft.proposals).learned_model(draft.theta).with_constants(constants)


def _squared_error(part: Likelihood, theta: np.ndarray) -> float:
    chance = part.free.marginals(theta, np.ones(part.network.n_features))
    return float(((chance - (part.observed == TRUE)) ** 2).sum())
