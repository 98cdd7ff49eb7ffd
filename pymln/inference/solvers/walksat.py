"""MaxWalkSAT: repair one unmet clause at a time, component by component, keeping the best world seen."""

from __future__ import annotations

from math import exp

import numpy as np

from pymln.grounding.indexing import bucket
from pymln.grounding.network import Network
from pymln.grounding.occurrences import occurrences
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_NOISE = 0.15
_MOST_CANDIDATES = 16
_WORK_PER_CALL = 50_000_000


class WalkSat:
    """The cost of a world is the weight that it loses; a hard clause outweighs all soft ones together."""

    def __init__(self, network: Network, weights: np.ndarray) -> None:
        self.network, self.index = network, occurrences(network)
        self.hard_weight = 1 + float(np.abs(weights).sum())
        self.weights = np.append(weights, np.full(len(network.origin), self.hard_weight))
        component, self.count = network.components()
        self._members = (*bucket(component, self.count), *bucket(component[network.clause_variable()], self.count))
        used = np.abs(weights[weights != 0])
        self.temperature = 0.1 * float(np.median(used)) if len(used) else 1.0

    def improve(self, world: np.ndarray, seed: np.ndarray, work_per_literal: int, most_flips: int) -> np.ndarray:
        """Walk on from a world, and return the best one met."""
        network, items = self.network, self.network.clauses.size + self.network.n_vars
        current, best = world.astype(np.int8), world.astype(np.int8)
        scratch = [np.empty(size, np.int64) for size in (network.clauses.size, items, items, *[network.n_vars] * 3)]
        limits = (self.hard_weight, self.temperature, work_per_literal, most_flips)
        done = 0
        while done < self.count:
            done = _walk(*self.index, *self._members, self.weights, seed, *limits, done, current, best, *scratch)
        return best.astype(bool)


@helper
def _mark(item: int, unmet: bool, pending: np.ndarray, slot: np.ndarray, count: int) -> int:
    """Keep pending[:count] the list of unmet items, and return its new length."""
    if unmet and slot[item] < 0:
        pending[count], slot[item] = item, count
        return count + 1
    if not unmet and slot[item] >= 0:
        last = pending[count - 1]
        pending[slot[item]], slot[last] = last, slot[item]
        slot[item] = -1
        return count - 1
    return count


@helper
def set_value(
    old: int,
    new: int,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    weights: np.ndarray,
    world: np.ndarray,
    support: np.ndarray,
) -> float:
    """Make atom `old` false and atom `new` true, where -1 is no atom. Returns the gain in weight."""
    gain, n_atoms = 0.0, len(world)
    for gained in (2 * old + 1, 2 * new):
        if gained >= 0:
            world[gained >> 1] = 1 - (gained & 1)
            gain += -weights[gained >> 1] if gained & 1 else weights[gained >> 1]
            for entry in range(occurs_start[gained], occurs_start[gained + 1]):
                gain += weights[n_atoms + occurs[entry]] * (support[occurs[entry]] == 0)
                support[occurs[entry]] += 1
            for entry in range(occurs_start[gained ^ 1], occurs_start[(gained ^ 1) + 1]):
                support[occurs[entry]] -= 1
                gain -= weights[n_atoms + occurs[entry]] * (support[occurs[entry]] == 0)
    return gain


@kernel
def _walk(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    comp_start: np.ndarray,
    variables: np.ndarray,
    clause_start: np.ndarray,
    clauses: np.ndarray,
    weights: np.ndarray,
    seed: np.ndarray,
    hard_weight: float,
    temperature: float,
    work_per_literal: int,
    most_flips: int,
    comp: int,
    world: np.ndarray,
    best: np.ndarray,
    support: np.ndarray,
    pending: np.ndarray,
    slot: np.ndarray,
    value: np.ndarray,
    favourite: np.ndarray,
    moved: np.ndarray,
) -> int:
    """Items are clauses, then variables: one is unmet unless it has the value that its own weights favour.

    A variable's value is its true atom, or -1. Returns the first component not yet done.
    """
    n_atoms, n_clauses, spent = len(var_of), len(support), 0
    while comp < len(comp_start) - 1 and spent < _WORK_PER_CALL:
        count = work = 0
        for index in range(clause_start[comp], clause_start[comp + 1]):
            clause, true = clauses[index], 0
            for position in range(start[clause], start[clause + 1]):
                true += world[lits[position] >> 1] != lits[position] & 1
            support[clause], slot[clause], weight = true, -1, weights[n_atoms + clause]
            count = _mark(clause, weight < 0 if true else weight > 0, pending, slot, count)
            work += work_per_literal * (start[clause + 1] - start[clause])
        for index in range(comp_start[comp], comp_start[comp + 1]):
            variable = variables[index]
            first, last = var_start[variable], var_start[variable + 1]
            value[variable], favourite[variable], slot[n_clauses + variable] = -1, first, -1
            for atom in range(first, last):
                value[variable] = atom if world[atom] else value[variable]
                favourite[variable] = atom if weights[atom] > weights[favourite[variable]] else favourite[variable]
            if last - first == 1 and weights[first] <= 0:
                favourite[variable] = -1
            unmet = value[variable] != favourite[variable] and (last - first > 1 or weights[first] != 0)
            count = _mark(n_clauses + variable, unmet, pending, slot, count)
        spent += min(work, _WORK_PER_CALL)
        ahead, trail = 0.0, 0  # the gain over the best world, and how many variables have moved since
        for _ in range(most_flips):
            if not count or work < 0:
                break
            work -= 8
            item = pending[random_below(seed, count)]
            forced = item < n_clauses and weights[n_atoms + item] == hard_weight
            length = start[item + 1] - start[item] if item < n_clauses else 1
            offset, noisy = random_below(seed, length), random_fraction(seed) < _NOISE
            chosen, target, most, tried = -1, -1, -np.inf, 0
            for turn in range(length):
                variable, lowest, span = item - n_clauses, -1, 1  # try the values lowest:lowest + span
                if item < n_clauses:
                    literal = lits[start[item] + (offset + turn) % length] ^ (weights[n_atoms + item] < 0)
                    variable, lowest = as_int(var_of[literal >> 1]), as_int(literal >> 1)
                    if world[lowest] != literal & 1:
                        continue
                    if literal & 1:
                        span = var_start[variable + 1] - var_start[variable]
                        lowest = var_start[variable] if span > 1 else -1
                else:
                    lowest = favourite[variable]
                old, shift = value[variable], random_below(seed, span)
                for option in range(span):
                    new = lowest + (shift + option) % span
                    if new == old or tried >= _MOST_CANDIDATES or (noisy and tried and most < 0):
                        continue
                    gain, tried = 0.0, tried + 1
                    for back in range(2):
                        leaving, entering = (new, old) if back else (old, new)
                        change = set_value(leaving, entering, occurs_start, occurs, weights, world, support)
                        gain = gain if back else change
                        work -= 2 * (occurs_start[2 * leaving + 2] - occurs_start[2 * max(leaving, 0)]) + 8
                    if gain > most:
                        chosen, target, most = variable, new, gain
                if tried >= _MOST_CANDIDATES:
                    break
            # A hard clause is always repaired; a soft one seldom at a loss, which keeps the walk near good worlds.
            if chosen < 0 or not (forced or most >= 0 or random_fraction(seed) < exp(most / temperature)):
                continue
            old, value[chosen] = value[chosen], target
            ahead += set_value(old, target, occurs_start, occurs, weights, world, support)
            for atom in (old, target):
                for entry in range(occurs_start[2 * atom] if atom >= 0 else 0, occurs_start[2 * atom + 2]):
                    clause, weight = as_int(occurs[entry]), weights[n_atoms + occurs[entry]]
                    count = _mark(clause, weight < 0 if support[clause] else weight > 0, pending, slot, count)
            matters = var_start[chosen + 1] - var_start[chosen] > 1 or weights[var_start[chosen]] != 0
            count = _mark(n_clauses + chosen, matters and target != favourite[chosen], pending, slot, count)
            size = comp_start[comp + 1] - comp_start[comp]
            moved[min(trail, size - 1)], trail = chosen, trail + 1
            if ahead > 1e-13 * hard_weight:
                for index in range(min(trail, size)):
                    variable = moved[index] if trail <= size else variables[comp_start[comp] + index]
                    for atom in range(var_start[variable], var_start[variable + 1]):
                        best[atom] = world[atom]
                ahead, trail = 0.0, 0
        comp += 1
    return comp
