"""Stream mining: predict each chunk with the model so far, then learn from it. Names load on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "ChunkResult": "results",
    "IncrementalLearner": "incremental",
    "StreamClassifier": "classifier",
    "stream_table": "table_learner",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
