"""pymln: a fast Markov logic engine that reads Alchemy's files and flags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pymln.support.exports import on_first_use

if TYPE_CHECKING:
    from pymln.api.completion.knowledge_graph import KnowledgeGraph
    from pymln.api.database import Database
    from pymln.api.ground_model import GroundModel
    from pymln.api.mln import MLN
    from pymln.api.reporting.results import Marginals, World
    from pymln.logic.constants import constant, constant_text
    from pymln.support.errors import MLNError

__all__ = [
    "MLN",
    "Database",
    "GroundModel",
    "KnowledgeGraph",
    "MLNError",
    "Marginals",
    "World",
    "constant",
    "constant_text",
]

# Names load on first use, so that `import pymln` and `--help` stay quick.
_HOME = {
    "MLN": "api.mln",
    "Database": "api.database",
    "GroundModel": "api.ground_model",
    "KnowledgeGraph": "api.completion.knowledge_graph",
    "MLNError": "support.errors",
    "Marginals": "api.reporting.results",
    "World": "api.reporting.results",
    "constant": "logic.constants",
    "constant_text": "logic.constants",
}
__getattr__, __dir__ = on_first_use(__name__, _HOME)
