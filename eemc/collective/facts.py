"""A task and its signals as evidence for the formulas."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

import pymln
from eemc.collective.signals import SIGNALS, Signals
from eemc.task import Task
from pymln.support.errors import MLNError

_DECIMALS = 4


class GraphFacts:
    """Builds databases. `relational` ones name the nodes and hold `Edge` and `Known`, for the user's formulas."""

    def __init__(self, task: Task, signals: Signals, relational: bool, bins: int | None = None) -> None:
        self.task, self.signals, self.relational = task, signals, relational
        self.labels = _distinct_names(task.classes, "labels")
        self.nodes = _distinct_names(task.graph.nodes, "nodes") if relational else np.arange(len(task.graph.nodes))
        self.example_nodes = task.known[signals.examples]
        self._bin_edges = None
        if bins:
            # Equally wide, because equally full bins would put all the likely labels into the last one.
            lowest, highest = np.quantile(signals.training, [0.001, 0.999], axis=(1, 2))
            self._bin_edges = np.linspace(lowest, highest, bins + 1)[1:-1].T

    def about_examples(self) -> pymln.Database:
        """The examples' out-of-fold signals and the edges among them, without their `Label` atoms."""
        tables = self._signal_tables(self.example_nodes, self.signals.training)
        if self.relational:
            tables |= self._relations(self.example_nodes, self.signals.examples)
        return pymln.Database.from_tables(tables)

    def example_labels(self, with_false: bool = False) -> pymln.Database:
        return pymln.Database.from_tables(self._label_tables(self.signals.examples, with_false))

    def about_unknown(self, block: slice = slice(None)) -> pymln.Database:
        """Signals for a block of the unknown nodes; if relational, also the whole graph and every known label."""
        tables = self._signal_tables(self.task.unknown[block], self.signals.unknown[:, block])
        return pymln.Database.from_tables(tables | (self._whole_graph() if self.relational else {}))

    def with_scores(self, scores: np.ndarray) -> pymln.Database:
        """The whole graph and every known label, with these values of `Score` for the unknown nodes."""
        return pymln.Database.from_tables(self._signal_tables(self.task.unknown, scores[None]) | self._whole_graph())

    def label_values(self, result: pymln.Marginals | pymln.World, nodes: np.ndarray) -> np.ndarray:
        """A result's `Label` atoms as float64[node, label]."""
        axes = []
        for kind, names in (("node", self.nodes[nodes]), ("label", self.labels)):
            index = {pymln.constant_text(name): at for at, name in enumerate(result.constants(kind))}
            axes.append([index[str(name)] for name in names.tolist()])
        return result.array("Label")[np.ix_(*axes)]

    def _whole_graph(self) -> dict[str, Any]:
        examples = np.arange(len(self.task.known))
        return self._relations(np.arange(len(self.nodes)), examples) | self._label_tables(examples, with_false=True)

    def _signal_tables(self, nodes: np.ndarray, values: np.ndarray) -> dict[str, Any]:
        atoms = np.repeat(self.nodes[nodes], len(self.labels)), np.tile(self.labels, len(nodes))
        if self._bin_edges is None:
            last = [signal.astype(np.float64).round(_DECIMALS) for signal in values]
        else:
            last = [np.digitize(signal, edges) for signal, edges in zip(values, self._bin_edges)]
        return {name: _table(*atoms, column.ravel()) for name, column in zip(SIGNALS, last)}

    def _relations(self, nodes: np.ndarray, examples: np.ndarray) -> dict[str, Any]:
        edges = sparse.coo_array(self.task.graph.without_loops()[nodes][:, nodes])
        return {
            "Edge": _table(self.nodes[nodes[edges.row]], self.nodes[nodes[edges.col]]),
            "Known": self._label_tables(examples, with_false=False)["Label"],
        }

    def _label_tables(self, examples: np.ndarray, with_false: bool) -> dict[str, Any]:
        tables = {}
        for key in ("Label", "!Label") if with_false else ("Label",):
            rows, labels = np.nonzero(self.task.members[examples] == (key == "Label"))
            tables[key] = _table(self.nodes[self.task.known[examples[rows]]], self.labels[labels])
        return tables


def _table(*columns: np.ndarray) -> dict[int, np.ndarray]:
    return dict(enumerate(columns))


def _distinct_names(values: Sequence[Hashable], kind: str) -> np.ndarray:
    names = [pymln.constant_text(pymln.constant(value)) for value in values]
    if len(set(names)) < len(names):
        last = {name: index for index, name in enumerate(names)}
        first = next(index for index, name in enumerate(names) if last[name] != index)
        raise MLNError(f"the {kind} {values[first]!r} and {values[last[names[first]]]!r} would be the same constant")
    return np.array(names, object)
