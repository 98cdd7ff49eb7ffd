import numpy as np
import pytest

from pymln.learning.sampled.lag import still_to_go

CHAINS = 40_000
MERGED = np.array([[500.0], [-80.0], [0.0]])  # what a merge adds to three counts


def counts(is_merged, random):
    return MERGED * is_merged + random.normal(0, 10, (3, CHAINS))


@pytest.mark.parametrize(("merging", "splitting"), [(0.06, 0.06), (0.1, 0.05), (0.01, 0.15)])
def test_chains_with_two_states_are_taken_to_their_stationary_mean(merging, splitting):
    random = np.random.default_rng(0)
    before = random.random(CHAINS) < 0.3
    after = before ^ (random.random(CHAINS) < np.where(before, splitting, merging))
    first, last = counts(before, random), counts(after, random)
    expected = MERGED[:, 0] * merging / (merging + splitting)
    assert abs(last[0].mean() - expected[0]) > 50
    assert (last + still_to_go(first, last)).mean(axis=1) == pytest.approx(expected, abs=30)


def test_chains_that_forget_their_start_have_nothing_to_go():
    random = np.random.default_rng(0)
    assert still_to_go(counts(False, random), counts(True, random)) is None


def test_frozen_chains_stay():
    frozen = MERGED * (np.arange(CHAINS) % 2)
    assert not still_to_go(frozen, frozen).any()
    assert still_to_go(0 * frozen, 0 * frozen) is None
