"""Scoring a result against the truth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymln.grounding.evidence import Facts
from pymln.grounding.relations.indexing import Relation
from pymln.logic.database import FALSE, TRUE, UNKNOWN
from pymln.support.shell import log

_LEAST_CHANCE = 1e-6


class Score(NamedTuple):
    """Over a predicate's atoms in the result. The two areas are nan unless some atoms are true and some false."""

    average_precision: float
    roc_area: float
    log_likelihood: float  # the mean, over atoms, of the log of the probability given to the true value
    atoms: int
    true_atoms: int


def score_of(predicate: str, truth: Facts, atoms: Sequence[Relation], chance: np.ndarray) -> Score:
    """All three numbers are nan if the truth has no true atom of the predicate, as it was probably left out."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    rows = np.concatenate([truth.relation.find(each.columns, each.count) for each in atoms])
    state = np.append(truth.state, FALSE)[rows]
    actual, chance = state[state != UNKNOWN] == TRUE, chance[state != UNKNOWN]
    if not (truth.state == TRUE).any():
        log.warning(f"the truth has no true atom of {predicate}, so {predicate} gets no score")
        return Score(np.nan, np.nan, np.nan, len(actual), 0)
    if not actual.any():
        log.warning(f"no true atom of {predicate} is in the result, so its score counts only false ones")
    mixed = 0 < actual.sum() < len(actual)
    precision, roc = (float(f(actual, chance)) if mixed else np.nan for f in (average_precision_score, roc_auc_score))
    fit = np.log(np.maximum(np.where(actual, chance, 1 - chance), _LEAST_CHANCE)).mean() if len(actual) else np.nan
    return Score(precision, roc, float(fit), len(actual), int(actual.sum()))
