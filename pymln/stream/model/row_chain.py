"""Letting consecutive rows share their class, as strongly as has worked best so far."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from pymln.api.ground_model import GroundModel
from pymln.grounding.evidence import Evidence
from pymln.logic.parameters import Parameters
from pymln.stream.model.row_facts import RowFacts
from pymln.stream.results import log_losses
from pymln.syntax.mln_reader import parse_model

CHAIN_WEIGHTS = (0.0, 0.5, 1.0, 2.0, 3.0, 4.0)
_LEAST_PROBABILITY = 1e-300
_ERRORS_PER_NAT = 0.2


def chain_lines(target: str, weight: float) -> list[str]:
    return ["Next(row, row)", f"{weight} Next(o, p) ^ {target}(o, c) => {target}(p, c)"]


class Chain:
    """The chain formula, grounded once for all chunks of one size. The other formulas enter as weights on atoms."""

    def __init__(self, rows: int, classes: int) -> None:
        facts, names = RowFacts(rows), list(map(str, range(classes)))
        facts.add_succession("Next")
        model = parse_model("\n".join(["Class(row, class!)", "Class(+r, +c)", *chain_lines("Class", 1)]))
        evidence = Evidence(model.with_constants({"row": facts.rows, "class": names}), facts.database())
        parameters = Parameters(evidence.model, evidence.constants, learning=True)
        self._of_atoms, self._of_chain = parameters.spans[0].indexes, parameters.values(0.0)
        self._model = GroundModel.predicting(["Class"], evidence, parameters)

    def marginals(self, alone: np.ndarray, weight: float) -> np.ndarray:
        theta = weight * self._of_chain
        theta[self._of_atoms] = np.log(np.maximum(alone, _LEAST_PROBABILITY)).ravel()
        return self._model.at(theta).infer().array("Class")


_chain = lru_cache(maxsize=2)(Chain)


def linked(alone: np.ndarray, weight: float) -> np.ndarray:
    """float64[row, class]: the marginals once the chain formula joins those that gave the marginals `alone`."""
    return alone if weight == 0 or min(alone.shape) < 2 else _chain(*alone.shape).marginals(alone, weight)


def chain_losses(alone: np.ndarray, labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Errors and some log loss, for each of CHAIN_WEIGHTS. On noise, a strong chain errs less but is far too sure."""
    losses = []
    for weight in CHAIN_WEIGHTS:
        chances, truth = linked(alone, weight)[known], labels[known]
        losses.append(np.sum(chances.argmax(axis=1) != truth) + _ERRORS_PER_NAT * log_losses(chances, truth).sum())
    return np.array(losses)
