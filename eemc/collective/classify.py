"""Collective classification: learn the formulas' weights on the known nodes, then infer the others' labels."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from scipy.special import logit

import pymln
from eemc.blas import serial_blas
from eemc.collective.facts import GraphFacts
from eemc.collective.formulas import PRIOR_STDDEV, declarations, model_text
from eemc.collective.signals import compute_signals
from eemc.pipeline import Pipeline
from eemc.scoring.scorer import Scorer
from eemc.scoring.thresholds import EXACTLY_ONE, Prediction
from eemc.task import Task
from pymln.support.errors import MLNError, Place, suggestion
from pymln.support.files import PathLike

_ATOMS_PER_BLOCK = 250_000  # without the user's formulas, nodes are independent, and blocks bound the memory
_LEAST_MARGIN, _MOST_LOG_ODDS = 0.01, 30.0
# Formulas are told apart by their text, so this one's variables are unlike those that a user would write.
_MARGIN_FORMULA = "Label(eemc_node,eemc_label) * Score(eemc_node,eemc_label)"


class Collective:
    """`rules` is a file of the user's formulas."""

    def __init__(self, task: Task, rules: PathLike | None = None) -> None:
        self.task, self.rules = task, [] if rules is None else [rules]
        self.mln = pymln.MLN.parse(model_text(task)).including(*self.rules)
        if rules is not None:
            self._check_names(rules)

    def classify(self, pipeline: Pipeline, scorer: Scorer) -> tuple[Prediction, pymln.MLN]:
        """The unknown nodes' labels, and the learned network."""
        with serial_blas():
            return self._classify(pipeline, scorer)

    def _classify(self, pipeline: Pipeline, scorer: Scorer) -> tuple[Prediction, pymln.MLN]:
        task, signals = self.task, compute_signals(self.task, scorer)
        facts = GraphFacts(task, signals, relational=bool(self.rules))
        options: dict[str, Any] = {} if pipeline.seed is None else {"seed": pipeline.seed}
        examples = facts.about_examples()
        learned = self._learn(facts, examples, options) if len(signals.examples) else self.mln

        def probabilities(evidence: pymln.Database, nodes: np.ndarray) -> np.ndarray:
            if not len(nodes):
                return np.empty((0, len(task.classes)))
            return facts.label_values(learned.infer(evidence, query=["Label"], **options), nodes)

        size = len(task.unknown) + 1 if facts.relational else _ATOMS_PER_BLOCK // len(task.classes)
        blocks = [slice(first, first + size) for first in range(0, max(len(task.unknown), 1), size)]
        found = np.vstack([probabilities(facts.about_unknown(block), task.unknown[block]) for block in blocks])
        decision = EXACTLY_ONE
        if not task.single:
            out_of_fold = _log_odds(probabilities(examples, facts.example_nodes))
            decision = pipeline.decide(task, out_of_fold, task.members[signals.examples])
        labels = decision.labels(_log_odds(found))
        if len(labels) and np.inf in self.mln.weights().values():
            if task.single:
                margins = np.log(found.clip(np.exp(-_MOST_LOG_ODDS)))
            else:
                margins = _log_odds(found) - decision.thresholds
                margins[labels] = margins[labels].clip(_LEAST_MARGIN)  # a node's likeliest label may have fallen short
            labels = self._nearest_allowed(facts, margins, options)
        return Prediction(found, labels), learned

    def _check_names(self, rules: PathLike) -> None:
        """To the engine a misspelt label is just a new constant, and its formula would silently do nothing."""
        for kind, values in (("label", self.task.classes), ("node", self.task.graph.nodes)):
            constants = dict.fromkeys(map(pymln.constant, values))
            for name in self.mln.constants(kind):
                if name not in constants:
                    hint = suggestion(pymln.constant_text(name), list(constants)[:10_000])
                    raise MLNError(f"there is no {kind} {name}{hint}", Place(os.fspath(rules)))

    def _learn(self, facts: GraphFacts, examples: pymln.Database, options: dict[str, Any]) -> pymln.MLN:
        # The user's file can bring in other nodes, whose labels must count as unknown rather than false.
        others = not set(map(pymln.constant_text, self.mln.constants("node"))).issubset(
            facts.nodes[facts.example_nodes]
        )
        training = examples + facts.example_labels(with_false=others)
        return self.mln.learn(
            training, query=["Label"], prior_stddev=PRIOR_STDDEV, unit_clauses=False, with_em=others, **options
        )

    def _nearest_allowed(self, facts: GraphFacts, margins: np.ndarray, options: dict[str, Any]) -> np.ndarray:
        """Thresholds can break a hard formula; the best world under the margins and those formulas alone cannot."""
        whole = pymln.MLN.parse(f"{declarations(self.task)}1 {_MARGIN_FORMULA}").including(*self.rules)
        soft = [text for text, weight in whole.weights().items() if weight != np.inf and text != _MARGIN_FORMULA]
        constraints = whole.without(*soft)
        world = constraints.map(facts.with_scores(margins), query=["Label"], **options)
        return facts.label_values(world, self.task.unknown) > 0


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
