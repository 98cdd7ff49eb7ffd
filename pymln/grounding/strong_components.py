"""Strongly connected components, callable from inside other kernels."""

from __future__ import annotations

import numpy as np

from pymln.support.jit import kernel


@kernel
def strong_components(head: np.ndarray, edges: np.ndarray, label: np.ndarray, work: np.ndarray) -> None:
    """Label each node with one node of its component, by Tarjan's method.

    A node's edges form a list: `head[node]` is its first or -1, and edges[e] is (target, next edge). `head` is used
    up, and `work` is int32[4, node].
    """
    count = len(head)
    for node in range(count):
        label[node], work[0, node] = -1, -1
    clock = waiting = 0  # work rows: entry time, earliest reachable, nodes awaiting a label, the search path
    for root in range(count):
        depth = 1 if work[0, root] < 0 else 0
        work[3, 0] = root
        while depth:
            node = work[3, depth - 1]
            if work[0, node] < 0:
                work[0, node] = work[1, node] = clock
                work[2, waiting] = node
                clock, waiting = clock + 1, waiting + 1
            edge = head[node]
            if edge < 0:
                depth -= 1
                while work[0, node] == work[1, node] and label[node] < 0:
                    waiting -= 1
                    label[work[2, waiting]] = node
            elif work[0, edges[edge, 0]] < 0:
                work[3, depth] = edges[edge, 0]
                depth += 1
            else:
                if label[edges[edge, 0]] < 0:
                    work[1, node] = min(work[1, node], work[1, edges[edge, 0]])
                head[node] = edges[edge, 1]
