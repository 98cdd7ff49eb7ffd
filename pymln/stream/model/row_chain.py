"""Letting consecutive rows share their class, as strongly as has worked best so far."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from pymln.grounding.evidence import Evidence
from pymln.grounding.grounder import ground_open
from pymln.inference.exact.elimination import Exact
from pymln.inference.options import DEFAULT_WIDTH
from pymln.logic.parameters import Parameters
from pymln.stream.model.row_facts import RowFacts
from pymln.syntax.mln_reader import parse_model

CHAIN_WEIGHTS = (0.0, 0.5, 1.0, 2.0, 3.0, 4.0)
_LEAST_PROBABILITY = 1e-300


def chain_lines(target: str, weight: float) -> list[str]:
    return ["Next(row, row)", f"{weight} Next(o, p) ^ {target}(o, c) => {target}(p, c)"]


class Chain:
    """The chain formula, grounded once for all chunks of one size. The other formulas enter as weights on atoms."""

    def __init__(self, rows: int, classes: int) -> None:
        model = parse_model("\n".join(["Class(row, class!)", *chain_lines("Class", 1)]))
        facts = RowFacts(rows)
        facts.add_succession("Next")
        evidence = Evidence(model.with_constants({"class": map(str, range(classes))}), facts.database())
        grounding = ground_open(evidence, Parameters(model, evidence.constants), ["Class"])
        self._links = grounding.counts.weights(np.ones(1))
        self._atoms = (
            grounding.atoms.tables["Class"].codes.reshape(-1, classes)[evidence.domains["row"].numbers_of(facts.rows)]
            >> 1
        )
        self._solver = Exact(grounding.network, DEFAULT_WIDTH)

    def marginals(self, alone: np.ndarray, weight: float) -> np.ndarray:
        weights = weight * self._links
        weights[self._atoms] += np.log(np.maximum(alone, _LEAST_PROBABILITY))
        return self._solver.expectations(weights)[0][self._atoms]


_chain = lru_cache(maxsize=2)(Chain)


def linked(alone: np.ndarray, weight: float) -> np.ndarray:
    """float64[row, class]: the marginals once the chain formula joins those that gave the marginals `alone`."""
    return alone if weight == 0 or min(alone.shape) < 2 else _chain(*alone.shape).marginals(alone, weight)
