"""Stream mining: predict each chunk with the model so far, then learn from it. Names load on first use."""

from pymln.support.exports import on_first_use

_HOMES = {
    "ChunkResult": "results",
    "IncrementalLearner": "database_learner",
    "StreamClassifier": "classifier",
    "stream_table": "feeding.table_feed",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
