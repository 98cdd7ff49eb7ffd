"""Roof duality: a maximum flow bounds the cost of a network of pairs, and its cut settles some of the variables.

Each literal is a node, and a loss for a and b together is two arcs, from a to !b and from b to !a. Where the minimum
cut parts a variable's two literals, some best world agrees with it. If all pairs like to agree, it is one.
Sources: Hammer, Hansen and Simeone, "Roof duality, complementation and persistency in quadratic 0-1 optimization",
1984; Kolmogorov and Rother, "Minimizing nonsubmodular functions with graph cuts: a review", 2007.
"""

from __future__ import annotations

from math import frexp
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms
from pymln.inference.solvers.losses import ROUNDING, clause_weights, losses

_CAPACITY_BITS = 29  # SciPy counts in int32, and the capacities of two opposite arcs must fit together
_MOST_ROUNDS = 8


class Cut(NamedTuple):
    world: np.ndarray  # bool[atom]
    settled: np.ndarray  # bool[variable]: fixing all these as in `world` raises the least cost by at most `slack`
    bound: np.ndarray  # float64[component]
    slack: np.ndarray  # float64[component]: what the flow left unrouted


def pairwise_clauses(network: Network) -> np.ndarray:
    """bool[clause]: those of one or two literals, on variables of two values."""
    start, lits = network.clauses
    two_valued = (network.cards() == 2)[network.var_of]
    return (np.diff(start) <= 2) & two_valued[lits[start[:-1]] >> 1] & two_valued[lits[start[1:] - 1] >> 1]


def minimum_cut(network: Network, weights: np.ndarray, component: np.ndarray, count: int) -> Cut:
    """Every variable has two values, and every clause is pairwise. The weights are levelled."""
    # Node 2v + x says that variable v has the value x. A variable's last atom is its value 1.
    is_last = np.diff(network.var_of, append=network.n_vars) > 0
    node = 2 * network.var_of.astype(np.int64) + is_last
    alone, first, second, tables = _tables(network, weights, node)
    for axis, variable in ((2, first), (1, second)):  # move what one variable decides out of the pair's table
        least = tables.min(axis=axis, keepdims=True)
        tables -= least
        alone += np.bincount((2 * variable[:, None] + np.arange(2)).ravel(), least.ravel(), len(alone))
    certain = alone.reshape(-1, 2).min(axis=1)
    alone -= np.repeat(certain, 2)
    pair, x, y = np.nonzero(tables)
    a, b, both = 2 * first[pair] + x, 2 * second[pair] + y, tables[pair, x, y]
    costly = np.flatnonzero(alone)
    source, sink = np.full(len(costly), len(alone)), np.full(len(costly), len(alone) + 1)
    tails, heads = np.concatenate([a, b, source, costly]), np.concatenate([b ^ 1, a ^ 1, costly ^ 1, sink])
    share = _shares(tails[: 2 * len(both)], heads[: 2 * len(both)], len(alone))
    capacity = np.concatenate([both, both, alone[costly], alone[costly]]) * share[np.minimum(tails, heads)]
    used, bound = capacity > 0, np.bincount(component, certain, count)
    reached, bound, slack = _route(tails[used], heads[used], capacity[used], np.repeat(component, 2), bound)
    zero, one = np.where(share > 0, reached, ~reached[np.arange(len(alone)) ^ 1]).reshape(-1, 2).T
    return Cut(one[network.var_of] == is_last, zero != one, bound, slack)


def _shares(tails: np.ndarray, heads: np.ndarray, n_nodes: int) -> np.ndarray:
    """The share of each loss that a node's arcs carry: half, but where the graph is two mirror images, one does all."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    links = sparse.coo_array((np.ones(len(tails)), (tails, heads)), (n_nodes, n_nodes))
    image = connected_components(links, directed=False)[1]
    return (1 + np.sign(image - image[np.arange(n_nodes) ^ 1])) / 2


def _tables(
    network: Network, weights: np.ndarray, node: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The loss of each node; and for each linked pair of variables, its two ends and float64[2, 2] of losses."""
    (start, lits), own, n_nodes = network.clauses, weights[: network.n_atoms], 2 * network.n_vars
    alone = np.bincount(node, np.maximum(-own, 0), n_nodes)
    alone += np.bincount(node ^ 1, np.maximum(own, 0) * boolean_atoms(network.var_start), n_nodes)
    signed = clause_weights(network, weights, hard=2 * float(np.abs(weights).sum()) or 1.0)
    a, b = (node[lits[at] >> 1] ^ (lits[at] & 1) for at in (start[:-1], start[1:] - 1))
    keys, pair = np.unique((a >> 1) * network.n_vars + (b >> 1), return_inverse=True)
    tables, is_pair = np.zeros((len(keys), 2, 2)), a >> 1 != b >> 1
    for x, y in np.ndindex(2, 2):
        lost = losses(signed, (a & 1 == x) | (b & 1 == y))
        tables[:, x, y] = np.bincount(pair, lost * is_pair, len(keys))
        if x == y:  # a clause on one variable
            alone += np.bincount(a & ~1 | x, lost * ~is_pair, n_nodes)
    return alone, *np.divmod(keys, network.n_vars), tables


def _route(
    tails: np.ndarray, heads: np.ndarray, capacity: np.ndarray, component: np.ndarray, bound: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source's side of a minimum cut; and per component, `bound` plus the flow, and what the cut has beyond it.

    The source and the sink follow the nodes of `component`. SciPy takes small integers only, so each round routes what
    the last one rounded off, in a finer unit.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    source, sink, count = len(component), len(component) + 1, len(bound)
    residual = sparse.csr_array((capacity, (tails.astype(np.int32), heads.astype(np.int32))), (sink + 1, sink + 1))
    reached = np.arange(sink + 1) == source
    for turn in range(_MOST_ROUNDS + 1):
        arcs = residual.tocoo()
        cut = reached[arcs.row] & ~reached[arcs.col]
        slack = np.bincount(component[np.minimum(arcs.row, arcs.col)[cut]], arcs.data[cut], count)
        if turn == _MOST_ROUNDS or (turn and (slack <= bound * ROUNDING / 8).all()):
            break
        ceiling = 2 * slack.max() or capacity.min(initial=1.0)  # no arc can carry more than half of this
        unit = 2.0 ** (frexp(min(ceiling, residual.data.max(initial=0)))[1] - _CAPACITY_BITS)
        whole = residual.copy()
        whole.data = (np.minimum(residual.data, ceiling) / unit).astype(np.int32)
        flow = maximum_flow(whole, source, sink).flow
        reached[:] = False
        reached[breadth_first_order(whole - flow > 0, source, return_predecessors=False)] = True
        sent = slice(flow.indptr[source], flow.indptr[source + 1])
        bound = bound + np.bincount(component[flow.indices[sent]], flow.data[sent] * unit, count)
        residual = residual - flow * unit
    return reached[:source], bound, slack
