"""Finding rules with two constants, such as: whoever was born in Lyon speaks French."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from pymln.structure.completion.confusions import poisson_gain
from pymln.structure.completion.graph import HEAD, TAIL, Graph, step_from

LEAST_SUPPORT = 2  # triples, for any rule that names an entity
_UNSEEN_FAILURES = 5
_MOST_PER_TRIPLE = 5


def likely_links(graph: Graph, relation: int, pairs: np.ndarray) -> np.ndarray:
    """Links, as in `Bodies`, whose partner is far more common under their condition than without it."""
    in_fan = graph.by_entity(graph.fan_back, len(graph.step))
    found = [_links_at(graph, in_fan, relation, pairs, end) for end in (HEAD, TAIL)]
    links, promise = map(np.concatenate, zip(*found))
    return links[np.argsort(-promise, kind="stable")[: _MOST_PER_TRIPLE * len(pairs)]]


def _links_at(
    graph: Graph, in_fan: csr_array, relation: int, pairs: np.ndarray, end: int
) -> tuple[np.ndarray, np.ndarray]:
    """Those with their condition on one end, and how promising each is."""
    entity, partner = pairs[:, end], pairs[:, 1 - end]
    of_partner = csr_array((np.ones(len(pairs), np.float32), (partner, entity)), (graph.n_entities,) * 2)
    popularity = np.bincount(partner, minlength=graph.n_entities)
    common = np.flatnonzero(popularity >= LEAST_SUPPORT)
    triples_in_fan = np.bincount(entity, minlength=graph.n_entities) @ in_fan
    support = (of_partner[common] @ in_fan).tocoo()
    kept = support.data >= LEAST_SUPPORT
    partner, fan, observed = common[support.row[kept]], support.col[kept], support.data[kept]
    step, anchor = graph.step[fan] ^ 1, graph.entity_of_fan()[fan]
    expected = triples_in_fan[fan] * popularity[partner] / len(pairs)
    precision = observed / (graph.fan_sizes()[fan] + _UNSEEN_FAILURES)
    promise = poisson_gain(observed, expected) * np.sqrt(precision)
    is_own_condition = (step == step_from(end, relation)) & (anchor == partner)
    kept = (observed > expected) & ~is_own_condition
    return np.column_stack([np.full(len(fan), end), step, anchor, partner])[kept], promise[kept]
