"""What the classifier and the surrounding labels say about each node and label: the MLN's real-valued evidence.

Sums over neighbours are taken here, as sparse products, so the ground network has no clause per edge and label.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

from eemc.graph import Graph, row_shares
from eemc.scoring.logistic import fit_one_vs_rest
from eemc.scoring.scorer import Scorer
from eemc.task import Task


class Signal(NamedTuple):
    weight: float  # its weight before any example is seen
    meaning: str


SIGNALS = {
    "Score": Signal(0.5, "the classifier's log-odds"),
    "Vote": Signal(0.2, "how often labelled neighbours have the label"),
    "Nearby": Signal(0.2, "how often all neighbours have it, or are predicted to"),
    "TwoSteps": Signal(0.1, "how often labelled nodes two steps away have it"),
    "Spread": Signal(0.5, "how much of it arrives when known labels spread along edges"),
    "Reach": Signal(0.2, "how often random walks from the node meet it among known labels"),
    "Profile": Signal(0.0, "how well the neighbours' mix of all labels suits it"),
    "Rivals": Signal(0.0, "how many other labels the classifier expects for the node"),
    "Degree": Signal(0.0, "how well connected the node is"),
}

_FOLDS = 10  # hiding a fold thins out the labelled neighbours, so folds are small
_ENOUGH_EXAMPLES = 5_000  # to learn the weights from
_SPREAD_STEPS, _SPREAD_SHARE = 8, 0.8
_PROFILE_SCALE = 3
_LARGEST_SIGNAL = 20  # in standard deviations


class Signals(NamedTuple):
    """Standardised values as float32[signal, node, label]."""

    examples: np.ndarray  # of the task: those that `training` describes
    training: np.ndarray  # each made with its node's labels hidden, as an unknown node's are
    unknown: np.ndarray  # for the task's unknown nodes


def compute_signals(task: Task, scorer: Scorer) -> Signals:
    edges = _Edges(task.graph)
    folds = task.folds(_FOLDS, _ENOUGH_EXAMPLES, scorer.seed)
    jobs = [(task, task.unknown), *((rest, task.known[held]) for rest, held in folds)]
    unknown, *parts = scorer.map(lambda seen, nodes: _raw_signals(seen, scorer, edges, task.single, nodes), jobs)
    training = np.concatenate([unknown[:, :0], *parts], axis=1)
    for for_training, for_unknown in zip(training, unknown):
        size = for_training.size + for_unknown.size
        squares = np.square(for_training).sum(dtype=float) + np.square(for_unknown).sum(dtype=float)
        unit = max(np.sqrt(squares / max(size, 1)), 1e-4)
        for values in (for_training, for_unknown):
            np.clip(values / unit, -_LARGEST_SIGNAL, _LARGEST_SIGNAL, out=values)
    return Signals(np.concatenate([task.known[:0], *(held for _, held in folds)]), training, unknown)


class _Edges:
    """The adjacency without self-loops, normalised in the ways that the signals need."""

    def __init__(self, graph: Graph) -> None:
        adjacency = graph.without_loops()
        strength = adjacency.sum(axis=1) / (adjacency.data.mean() if adjacency.nnz else 1)
        self.mean = row_shares(adjacency).astype(np.float32)
        # Dividing by the root of both degrees lets many neighbours count for more, and a hub for less.
        self.balanced = sparse.csr_array(self.mean.multiply(self.mean.T).sqrt())
        self.log_degree = (np.log1p(strength) - np.log1p(strength).mean()).astype(np.float32)[:, None]


def _raw_signals(task: Task, scorer: Scorer, edges: _Edges, single: bool, nodes: np.ndarray) -> np.ndarray:
    prior = task.prior
    log_odds = scorer.fit(task).log_odds(scorer.vectors)
    predicted = softmax(log_odds, axis=1) if single else expit(log_odds)
    beliefs = predicted.copy()
    beliefs[task.known] = task.members
    seen = np.zeros((len(predicted), len(prior) + 1), np.float32)  # the last column counts labelled nodes
    seen[task.known] = np.column_stack([task.members, np.ones(len(task.known))])
    one_step = edges.balanced @ seen
    two_steps = edges.balanced @ one_step
    neighbours = edges.mean @ beliefs
    spread = neighbours
    reach = two_steps
    for _ in range(_SPREAD_STEPS):
        reach = one_step + _SPREAD_SHARE * (edges.balanced @ reach)
        spread = _SPREAD_SHARE * spread + (1 - _SPREAD_SHARE) * predicted
        spread[task.known] = task.members
        spread = edges.mean @ spread

    def log_lift(amounts: np.ndarray, totals: np.ndarray, doubt: np.ndarray | float) -> np.ndarray:
        """How much likelier than usual each label is, after adding `doubt` nodes' worth of the usual."""
        return np.log((amounts / prior + doubt) / (totals + doubt))

    profile = _PROFILE_SCALE * np.sqrt(neighbours)
    own = predicted[nodes]
    rivals = np.log(np.maximum(own.sum(axis=1, keepdims=True) - own, 0) + 1e-3)
    values = {
        "Score": log_odds[nodes] - log_odds.mean(axis=0),
        "Vote": one_step[nodes, :-1] - prior * one_step[nodes, -1:],
        "Nearby": edges.balanced[nodes] @ (beliefs - prior),
        "TwoSteps": log_lift(two_steps[nodes, :-1], two_steps[nodes, -1:], 0.2 * two_steps[:, -1].mean() + 1e-9),
        "Spread": log_lift(spread[nodes], edges.mean[nodes].sum(axis=1)[:, None], 0.05),
        "Reach": log_lift(
            reach[nodes, :-1], reach[nodes, -1:], 0.03 * reach[nodes, -1:] + 1e-3 * reach[:, -1].mean() + 1e-9
        ),
        "Profile": fit_one_vs_rest(profile[task.known], task.members).log_odds(profile[nodes]) - logit(prior),
        "Rivals": rivals - np.log(predicted.sum(axis=1).mean() + 1e-3),
        "Degree": np.broadcast_to(edges.log_degree[nodes], own.shape),
    }
    return np.stack([values[name] for name in SIGNALS], dtype=np.float32)
