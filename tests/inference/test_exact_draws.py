"""Every exact method draws worlds as often as brute force says."""

import numpy as np
import pytest
from small_networks import brute_force, possible_features, random_network

from pymln.inference.exact.search.plan import SearchPlan
from pymln.inference.exact.wide.cutset import CutsetPlan
from pymln.inference.exact.wide.factors import Factors
from pymln.inference.exact.wide.nodes import arrange
from pymln.inference.exact.wide.segments import Segment, in_segments

COUNT = 2000


def plans(network, random):
    *_, factors = Factors.ways_to_write(network, 1e10)
    order = random.permutation(len(factors.cards))
    nodes = arrange(factors, order, cutset := order[:2].tolist())
    yield CutsetPlan(factors, nodes, [Segment.whole(nodes)], cutset)
    yield CutsetPlan(factors, *in_segments(arrange(factors, order)), [])
    yield SearchPlan(network, 1e6, 1e10, 10**9, 0)


@pytest.mark.parametrize("seed", range(8))
def test_draws_match_brute_force(seed):
    network, weights = random_network(seed, n_soft=20, n_hard=1 + seed % 5, spread=400 if seed == 7 else 1.5)
    features, random = possible_features(network), np.random.default_rng(seed)
    chances = brute_force(features, weights)[0]
    for plan in plans(network, random):
        drawn = np.array(list(map(network.features, plan.draw(weights, COUNT, random))))
        assert {row.tobytes() for row in drawn} <= {row.tobytes() for row in features.astype(float)}
        assert (abs(drawn.mean(axis=0) - chances) < 4.5 * np.sqrt(abs(chances * (1 - chances)) / COUNT) + 2e-3).all()
