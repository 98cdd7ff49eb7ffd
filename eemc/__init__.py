"""EEMC: label the nodes of a graph with embeddings, balanced classifiers and Markov logic."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eemc.classifier import EEMCClassifier
    from eemc.embedding import DeepWalk, ProNE
    from eemc.graph import Graph
    from eemc.graph_reader import read_graph
    from eemc.label_reader import read_labels
    from eemc.oversampling import MidpointOversampler

__all__ = ["DeepWalk", "EEMCClassifier", "Graph", "MidpointOversampler", "ProNE", "read_graph", "read_labels"]

# Imported on first use: scikit-learn and Numba take a second to load.
_MODULES = {
    "DeepWalk": "embedding",
    "EEMCClassifier": "classifier",
    "Graph": "graph",
    "MidpointOversampler": "oversampling",
    "ProNE": "embedding",
    "read_graph": "graph_reader",
    "read_labels": "label_reader",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'eemc' has no attribute {name!r}")
    return getattr(import_module(f"eemc.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
