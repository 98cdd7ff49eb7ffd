"""Exact answers for a component that the quick order gave up, where they can be had for a given amount of work."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.exact.watching import Check, OverBudget, no_check
from pymln.inference.exact.wide.cutset import plan_cutset
from pymln.inference.exact.wide.factors import Factors
from pymln.inference.exact.wide.orders import search_order

__all__ = ["ExactPlan", "OverBudget", "plan_exact"]

_WORTH_SEARCHING = 3e8  # the work of elimination beyond which search may be cheaper
_PREPARING_SHARE, _ORDERING_SHARE = 0.1, 0.04  # of the work allowed
_LEAST_WORK_PER_CELL = 1.0


class ExactPlan(Protocol):
    """Structure only, so it serves any weights. Its methods raise Unsatisfiable if no world is possible.

    They call `check` with the share done, from the calling thread, a few times a second. It may raise, to cancel.
    Where the forecast comes from random probes, they raise OverBudget once the work or memory allowed is well exceeded.
    """

    work: float  # the forecast for `expectations`; `best_world` takes less

    def expectations(self, weights: np.ndarray, check: Check = no_check) -> tuple[np.ndarray, float]:
        """The probability of each feature, and log Z."""

    def best_world(self, weights: np.ndarray, check: Check = no_check) -> np.ndarray:
        """bool[atom]"""

    def draw(self, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """bool[count, atom]: independent worlds."""


def plan_exact(network: Network, most_work: float, memory: int, seed: int = 0) -> ExactPlan | None:
    """The cheapest way found to solve a connected network, or None if it needs more work or more bytes than these."""
    best: ExactPlan | None = None
    for factors in Factors.ways_to_write(network, _PREPARING_SHARE * most_work):
        limit = best.work if best else most_work
        order = search_order(factors, limit / _LEAST_WORK_PER_CELL, _ORDERING_SHARE * limit, seed)
        if order and order.cells * _LEAST_WORK_PER_CELL <= limit:
            best = plan_cutset(factors, order.variables, limit, memory) or best
    if network.n_hard and (not best or best.work > _WORTH_SEARCHING):
        from pymln.inference.exact.search.plan import plan_search

        return plan_search(network, best.work if best else most_work, memory, seed, certain=bool(best)) or best
    return best
