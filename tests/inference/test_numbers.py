"""Very large weights and very small probabilities."""

from math import exp

import pytest

from pymln import MLN


@pytest.mark.parametrize("sampler", [None, "gibbs", "tempering"])
def test_a_small_weight_counts_between_two_huge_ones(sampler):
    # Q and R are false in every world that matters, and there the huge weights on P cancel.
    mln = MLN.parse("P\nQ\nR\n0.5 P\n1e8 P v Q\n1e8 !P v R\n-3e8 Q\n-3e8 R")
    result = mln.infer(query="P", exact_width=0, sampler=sampler)
    assert result["P"] == pytest.approx(1 / (1 + exp(-0.5)), abs=1e-3)


def test_a_block_of_large_weights_is_within_its_error():
    result = MLN.parse("K(k!)\n-50000.5 K(A)\n-50000.123 K(B)\n-50001 K(C)").infer(query="K", exact_width=0)
    truth = 1 / (1 + exp(0.377) + exp(-0.5))
    assert result["K(A)"] == pytest.approx(truth, abs=3 * result.stderr("K(A)"))
    assert result.stderr("K(A)") < 1e-4


@pytest.mark.parametrize("width", [None, 0])
def test_rare_atoms_keep_their_order(width):
    result = MLN.parse("P\nQ\nR\n-20 P\n-30 Q\n0.1 P v Q v R").infer(query="P,Q", exact_width=width)
    assert result["P"] / result["Q"] == pytest.approx(exp(10), rel=0.01)


def test_a_result_file_rounds_nothing_uncertain_to_zero_or_one(tmp_path):
    mln = MLN.parse("P\nQ\nR\nS\nT\n-30 P\n20 Q\n900 R\nS.\n-900 T")
    mln.infer(query="P,Q,R,S,!T ^ S,T ^ P").save(path := tmp_path / "out")
    written = dict(line.rsplit(" ", 1) for line in path.read_text().splitlines())
    almost = "0.9999999999999999"
    assert 0 < float(written.pop("T")) < 1e-250 and 0 < float(written.pop("T ^ P")) < 1e-15
    assert written == {"!T ^ S": almost, "P": "9.35762e-14", "Q": "0.9999999979", "R": almost, "S": "1"}
