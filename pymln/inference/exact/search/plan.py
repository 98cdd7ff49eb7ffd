"""Deciding whether a search will end in time, and answering from its trace."""

from __future__ import annotations

from math import fsum, inf

import numpy as np

from pymln.grounding.networks.network import Network, Unsatisfiable, boolean_atoms
from pymln.inference.exact.search.branching import BYTES_PER_NODE, FINISHED, FULL, Search, advance
from pymln.inference.exact.search.circuit import Circuit, draw_events, share_out, weigh_nodes
from pymln.inference.exact.watching import Check, OverBudget, no_check

_WORK_PER_STEP, _WORK_PER_ITEM, _WORK_PER_PROBE = 3.0, 15.0, 50_000
_WORK_PER_LITERAL = 30  # of setting up
_STEPS_PER_NODE, _STEPS_PER_CALL = 300, 50_000_000
_PROBES = 200
_PROBING_SHARE, _TRYING_SHARE = 0.003, 0.02  # of the work allowed
_CACHE_GAIN = 1e3  # a search is tried briefly, unless the probes say that it needs this many times the work allowed
_OVERRUN = 1.3  # times the work allowed
_ALMOST_ONE = 1 - 1e-16


def plan_search(network: Network, most_work: float, memory: int, seed: int, certain: bool = False) -> SearchPlan | None:
    """With `certain`, only a search that ends while it is being tried will do, and not one that is forecast to."""
    if not network.n_hard or _WORK_PER_LITERAL * len(network.clauses.lits) > _PROBING_SHARE * most_work:
        return None
    forecast = _probe(network, _PROBING_SHARE * most_work, _CACHE_GAIN * most_work, seed)
    if forecast == inf:
        return None
    plan = SearchPlan(network, forecast, most_work, memory, seed)
    try:
        plan.search(_TRYING_SHARE * most_work, no_check)
    except OverBudget:
        fits = forecast <= most_work and _nodes_for(forecast) * BYTES_PER_NODE <= memory
        return plan if fits and not certain else None
    return plan


def _nodes_for(work: float) -> float:
    return work / _WORK_PER_STEP / _STEPS_PER_NODE


def _probe(network: Network, most_work: float, hopeless_work: float, seed: int) -> float:
    """The work of a search without a cache, or inf if that is hopeless or not one probe can be afforded."""
    search, probes, total = Search.with_room(network, network.n_features + 1, seed), 0, 0.0
    while probes < _PROBES:
        if advance(search, int((most_work - probes * _WORK_PER_PROBE) / _WORK_PER_STEP), True) != FINISHED:
            break
        probes, total = probes + 1, float(search.estimate[0]) * _WORK_PER_STEP
        if total > _PROBES * hopeless_work:
            return inf
        search.restart()
    return total / probes if probes and total / probes <= hopeless_work else inf


class SearchPlan:
    """An `ExactPlan`. It searches once, on one core, and keeps the trace."""

    def __init__(self, network: Network, forecast: float, most_work: float, memory: int, seed: int) -> None:
        self._network, self._most_work, self._memory, self._seed = network, most_work, memory, seed
        self._circuit: Circuit | None = None
        self.work = forecast

    def search(self, most_work: float, check: Check) -> Circuit:
        """Raises OverBudget if it needs more work or memory."""
        if self._circuit is None:
            nodes = min(_nodes_for(most_work) + self._network.n_features, self._memory // BYTES_PER_NODE)
            search, most_steps = Search.with_room(self._network, int(nodes) + 1, self._seed), most_work / _WORK_PER_STEP
            while (state := advance(search, int(min(search.steps + _STEPS_PER_CALL, most_steps)), False)) != FINISHED:
                if state == FULL or search.steps >= int(most_steps):
                    raise OverBudget
                check(min(search.steps * _WORK_PER_STEP / self.work, 1.0))
            self._circuit = search.trace()
            self.work = _WORK_PER_ITEM * len(self._circuit.items)
        return self._circuit

    def expectations(self, weights: np.ndarray, check: Check = no_check) -> tuple[np.ndarray, float]:
        network = self._network
        chance, log_z = self._event_chances(weights, False, check)
        true, false = chance[: 2 * network.n_atoms].reshape(-1, 2).T
        possible = np.add.reduceat((true > 0).astype(int) + (false > 0), network.var_start[:-1])
        total = np.add.reduceat(true + false, network.var_start[:-1])
        atoms = np.minimum(true / total[network.var_of], np.where(possible > 1, _ALMOST_ONE, 1.0)[network.var_of])
        start, lits = network.clauses
        can_hold = np.logical_or.reduceat(atoms[lits >> 1] != lits & 1, start[:-1])[: network.n_soft]
        broken = chance[2 * network.n_atoms :]
        holds = np.clip(1 - broken, 1 - _ALMOST_ONE, np.where(broken > 0, _ALMOST_ONE, 1.0))
        return np.append(atoms, holds * can_hold), log_z

    def best_world(self, weights: np.ndarray, check: Check = no_check) -> np.ndarray:
        return self._event_chances(weights, True, check)[0][: 2 * self._network.n_atoms : 2] > 0

    def draw(self, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        circuit, event_weight, weight, _ = self._weigh(weights, False, no_check)
        worlds, seed = np.zeros((count, self._network.n_atoms), bool), random.integers(2**64, size=1, dtype=np.uint64)
        draw_events(circuit, event_weight, weight, seed, np.empty(len(weight) + 1, np.int64), worlds)
        return worlds

    def _event_chances(self, weights: np.ndarray, maximise: bool, check: Check) -> tuple[np.ndarray, float]:
        circuit, event_weight, weight, log_z = self._weigh(weights, maximise, check)
        chance, flow = np.zeros(len(event_weight)), np.zeros(len(weight))
        flow[-1] = 1.0
        share_out(circuit, event_weight, maximise, weight, flow, chance)
        return chance, log_z

    def _weigh(
        self, weights: np.ndarray, maximise: bool, check: Check
    ) -> tuple[Circuit, np.ndarray, np.ndarray, float]:
        """The circuit, the log-weights of its events and of its nodes, and log Z."""
        check(0.0)
        circuit, network = self.search(_OVERRUN * self._most_work, check), self._network
        of_atoms, of_clauses = np.split(weights, [network.n_atoms])
        # Each variable's best value weighs 0, so that a huge weight does not swamp the small ones of others.
        or_false = np.where(boolean_atoms(network.var_start), np.maximum(of_atoms, 0), of_atoms)
        best = np.maximum.reduceat(or_false, network.var_start[:-1])
        of_literals = np.column_stack([of_atoms, np.zeros(network.n_atoms)]) - best[network.var_of, None]
        event_weight, weight = np.append(of_literals, -of_clauses), np.zeros(len(circuit.start) - 1)
        weigh_nodes(circuit, event_weight, maximise, weight)
        if weight[-1] == -inf:
            raise Unsatisfiable(network.origin)
        return circuit, event_weight, weight, fsum([weight[-1], *best.tolist(), *of_clauses.tolist()])
