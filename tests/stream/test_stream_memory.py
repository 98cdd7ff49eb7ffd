"""Neighbours, trees, bins and drift tests against independent implementations."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency, entropy
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

from pymln.stream.features.forest import Forest, Planting
from pymln.stream.features.knn import NEIGHBOUR_COUNTS, neighbour_shares
from pymln.stream.features.random_tree import Sample, grow_tree
from pymln.stream.features.recent_rows import FOREST_ROWS, Memory
from pymln.stream.features.scales import fit_scale
from pymln.stream.online.skip_rules import AutoRule, ChunkScore, DistanceRule, homogeneity


def test_neighbours_agree_with_scikit_learn():
    rng = np.random.default_rng(1)
    points = np.vstack([rng.normal(size=(2, 340)), rng.integers(3, size=340)]).astype(np.float32)
    labels, weights = rng.integers(4, size=300), np.array([1.0, 4.0, 0.5])
    embedded = np.column_stack([points[0], 2 * points[1], 0.5 * np.eye(3)[points[2].astype(int)]])
    found = neighbour_shares(points[:, :300], labels, points[:, 300:].copy(), np.array([0, 0, 1], bool), weights, 4)
    for count, shares in zip(NEIGHBOUR_COUNTS, found):
        assert shares == pytest.approx(
            KNeighborsClassifier(count).fit(embedded[:300], labels).predict_proba(embedded[300:])
        )


def ring(rows, seed):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.normal(size=(2, rows)), rng.integers(4, size=rows)]).astype(np.float32)
    labels = np.where(points[2] == 1, 2, np.hypot(*points[:2]) > 1).astype(np.int32)
    return Sample(points, labels, np.array([0, 0, 1], bool), np.arange(3), 3)


def test_each_node_of_a_tree_holds_the_rows_that_follow_its_path():
    sample = ring(300, 2)
    tree = grow_tree(sample, np.random.default_rng(0))
    sums = tree.sums(np.eye(3)[sample.labels])
    for node in range(len(tree.attribute)):
        inside = np.ones(300, bool)
        for above, passed in tree.path(node):
            compare = np.equal if tree.attribute[above] == 2 else np.less_equal
            inside &= compare(sample.points[tree.attribute[above]], tree.threshold[above]) == passed
        assert np.bincount(sample.labels[inside], minlength=3).tolist() == tree.counts[node].tolist()
    assert len(sums) > 20 and np.array_equal(sums, tree.counts)


def test_a_renewed_forest_agrees_with_scikit_learns_and_counts_new_rows():
    sample, asked, rng, forest = ring(2000, 3), ring(300, 4), np.random.default_rng(0), Forest.empty()
    for _ in range(3):
        forest = forest.renewed(Planting(40, 1000, 2000), sample, 300, rng)
    shares = forest.shares(asked.points, asked.nominal, 3)
    peer = ExtraTreesClassifier(40, max_features=None, random_state=0).fit(sample.points.T, sample.labels)
    assert len(forest.sizes) == 40 and np.abs(shares - peer.predict_proba(asked.points.T)).mean() < 0.03
    forest.count(asked.points, np.full(300, 3, np.int32), asked.nominal, 4)
    assert forest.shares(asked.points, asked.nominal, 4)[:, 3].min() > 0


def test_memory_is_bounded_and_finds_the_relevant_attribute():
    rng, memory = np.random.default_rng(3), Memory.empty(5)
    for _ in range(5):
        points = rng.normal(size=(5, 4000)).astype(np.float32)
        memory.add(points, (points[3] > 0).astype(np.int32), np.zeros(5, bool), 2)
    assert (memory.points.shape, memory.labels.shape) == ((5, FOREST_ROWS), (FOREST_ROWS,))
    assert memory.most_relevant(1).tolist() == [3]


def test_bins_are_deciles_and_scores_are_bounded():
    values = np.random.default_rng(4).normal(size=1000)
    scale = fit_scale(values)
    assert np.bincount(scale.bins(values).astype(int)).tolist() == [0] + [100] * 10
    assert scale.scores(np.array([values.mean() + values.std(), 1e99])) == pytest.approx([1, 32], abs=0.01)
    assert fit_scale(np.array([2.0, 2.0, np.nan])) is None
    assert fit_scale(np.array([0.0] * 99 + [5.0])).bins(np.array([0, 5.0])).tolist() == [1, 2]


def test_homogeneity_agrees_with_scipy():
    expected = chi2_contingency([[30, 50, 0], [45, 40, 6]]).pvalue
    assert homogeneity(np.array([30, 50]), np.array([45, 40, 6, 0])) == pytest.approx(expected)


@pytest.mark.parametrize(("margin", "learns"), [(0.99, True), (1.01, False)])
def test_the_kl_rule_fires_at_its_threshold(margin, learns):
    chunks = np.array([[50, 50], [70, 30], [38, 62]])
    pairs = [(chunks[at] + 0.5, chunks[:at].sum(axis=0) + 0.5) for at in (1, 2)]
    before, after = (entropy(p, q) + entropy(q, p) for p, q in pairs)
    rule = DistanceRule(margin * abs(before - after) / before)
    assert [rule.should_learn({"a": counts}, None) for counts in chunks] == [True, True, learns]


@pytest.mark.parametrize("change", ["none", "data", "loss", "improving"])
def test_the_auto_rule_skips_only_while_nothing_moves(change):
    rule, counts, losses = AutoRule(), np.array([250, 250]), np.tile([0.2, 0.8], 250)
    decisions = [rule.should_learn({"a": counts}, ChunkScore(losses, 0, 0)) for _ in range(15)]
    assert decisions == [True] * 8 + [False] * 4 + [True] + [False] * 2  # the fifth is a trial
    moved = {"a": counts + (change == "data") * np.array([100, -100])}
    score = ChunkScore(losses + 0.3 * (change == "loss"), *[40 * (change == "improving")] * 2)
    assert rule.should_learn(moved, score) == (change != "none")
