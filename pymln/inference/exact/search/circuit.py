"""The trace of an exhaustive search, as a circuit (Huang and Darwiche, "The language of search", 2007).

A node is a choice between branches. A branch is some events (see `propagation.py`) and some earlier nodes, which share
no variable. So one pass up gives Z or the best weight, and one pass down the probability of each event.
"""

from __future__ import annotations

from math import exp, inf, log1p
from typing import NamedTuple

import numpy as np

from pymln.support.jit import kernel
from pymln.support.rng import random_fraction

END_OF_BRANCH = -1
FIRST_EVENT = -2  # event e is the item FIRST_EVENT - e
_TINY = 1e-300  # only what is impossible gets probability 0


class Circuit(NamedTuple):
    start: np.ndarray  # int64[node + 1], into `items`. A node without items is impossible
    items: np.ndarray  # int32: nodes, events and ends of branches


@kernel
def weigh_nodes(circuit: Circuit, event_weight: np.ndarray, maximise: bool, weight: np.ndarray) -> None:
    """Write each node's log Z, or its highest log-weight."""
    for node in range(len(weight)):
        total, branch = -inf, 0.0
        for item in circuit.items[circuit.start[node] : circuit.start[node + 1]]:
            if item == END_OF_BRANCH:
                total, branch = max(total, branch) + (0.0 if maximise else log1p(exp(-abs(total - branch)))), 0.0
            else:
                branch += weight[item] if item >= 0 else event_weight[FIRST_EVENT - item]
        weight[node] = total


@kernel
def share_out(
    circuit: Circuit, event_weight: np.ndarray, maximise: bool, weight: np.ndarray, flow: np.ndarray, chance: np.ndarray
) -> None:
    """Pass each node's probability, `flow`, to its branches, or all to its first best one. Add up chance[event]."""
    for node in range(len(weight) - 1, -1, -1):
        if flow[node] == 0:
            continue
        first, branch = circuit.start[node], 0.0
        for position in range(circuit.start[node], circuit.start[node + 1]):
            item = circuit.items[position]
            if item != END_OF_BRANCH:
                branch += weight[item] if item >= 0 else event_weight[FIRST_EVENT - item]
                continue
            if not maximise or branch == weight[node]:
                share = max(flow[node] * exp(branch - weight[node]), _TINY)
                for part in circuit.items[first:position]:
                    if part >= 0:
                        flow[part] += share
                    else:
                        chance[FIRST_EVENT - part] += share
                if maximise:
                    break
            first, branch = position + 1, 0.0


@kernel
def draw_events(
    circuit: Circuit,
    event_weight: np.ndarray,
    weight: np.ndarray,
    seed: np.ndarray,
    pending: np.ndarray,
    worlds: np.ndarray,
) -> None:
    """Set the true atoms in each row of `worlds`, going down by random branches. `pending` is scratch, per node."""
    for world in worlds:
        pending[0], size = len(weight) - 1, 1
        while size:
            size -= 1
            node, fraction = pending[size], random_fraction(seed)
            first, branch, chosen_first, chosen_end = circuit.start[node], 0.0, 0, 0
            for position in range(circuit.start[node], circuit.start[node + 1]):
                item = circuit.items[position]
                if item != END_OF_BRANCH:
                    branch += weight[item] if item >= 0 else event_weight[FIRST_EVENT - item]
                    continue
                if branch > -inf and fraction >= 0:
                    chosen_first, chosen_end = first, position
                first, branch, fraction = position + 1, 0.0, fraction - exp(branch - weight[node])
            for item in circuit.items[chosen_first:chosen_end]:
                event = FIRST_EVENT - item
                if item >= 0:
                    pending[size] = item
                    size += 1
                elif event < 2 * len(world) and not event & 1:
                    world[event >> 1] = True
