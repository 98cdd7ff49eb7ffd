"""A run's state in one file: a zip of arrays and of JSON that refers to them. Loading one runs no code.

Users keep these files, so the names in them never change. `STORED` ties those names to the code's classes and fields:
after renaming a field, edit the right-hand side. A new field needs a default, which older files then get.
"""

from __future__ import annotations

import json
import zipfile
import zlib
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from pymln.stream.database_learner import IncrementalState
from pymln.stream.features.attributes import Attribute
from pymln.stream.features.recent_rows import Memory
from pymln.stream.features.scales import Scale
from pymln.stream.features.schema import Schema
from pymln.stream.online.ensemble import Weights
from pymln.stream.online.skip_rules import AutoRule, DistanceRule
from pymln.stream.outputs import Tally
from pymln.stream.table_learner import TableState
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, atomic_write

VERSION = 1


@dataclass
class Progress:
    """What a checkpoint holds."""

    settings: str  # a digest of all that shapes the results, apart from the data
    data: str = ""  # a digest of the chunks done
    tallies: list[Tally] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    journal_bytes: int = 0
    state: Any = None  # made of the classes in STORED, dicts with text keys, lists, arrays and scalars


class StoredClass(NamedTuple):
    kind: type
    fields: dict[str, str]  # name in the file -> name in the code


STORED = {
    "Progress": StoredClass(
        Progress,
        {
            "settings": "settings",
            "data": "data",
            "tallies": "tallies",
            "classes": "classes",
            "journal_bytes": "journal_bytes",
            "state": "state",
        },
    ),
    "Tally": StoredClass(Tally, {"rows": "rows", "scored": "scored", "errors": "errors", "learned": "learned"}),
    "IncrementalState": StoredClass(
        IncrementalState, {"weights": "weights", "rule": "rule", "classes": "classes", "chunks": "chunks"}
    ),
    "TableState": StoredClass(
        TableState,
        {
            "weights": "weights",
            "rule": "rule",
            "schema": "schema",
            "scales": "scales",
            "memory": "memory",
            "ranking": "ranking",
            "chain_errors": "chain_errors",
            "chunks": "chunks",
            "rows": "rows",
        },
    ),
    "Schema": StoredClass(Schema, {"attributes": "attributes", "target": "target"}),
    "Attribute": StoredClass(
        Attribute,
        {
            "name": "name",
            "columns": "columns",
            "reading": "reading",
            "spelling": "spelling",
            "members": "members",
            "values": "values",
            "look_alikes": "look_alikes",
        },
    ),
    "Scale": StoredClass(Scale, {"mean": "mean", "deviation": "deviation", "edges": "edges"}),
    "Memory": StoredClass(
        Memory, {"points": "points", "levels": "levels", "labels": "labels", "relevance": "relevance"}
    ),
    "Weights": StoredClass(
        Weights,
        {
            "changes": "changes",
            "curvature": "curvature",
            "older": "older",
            "newer": "newer",
            "losses": "losses",
            "shapes": "shapes",
            "constants": "constants",
            "chunks": "chunks",
            "snapshots_taken": "snapshots_taken",
            "link_share": "link_share",
        },
    ),
    "AutoRule": StoredClass(
        AutoRule,
        {
            "learned_from": "learned_from",
            "chunks": "chunks",
            "rows": "rows",
            "loss": "loss",
            "rows_compared": "rows_compared",
            "loss_avoided": "loss_avoided",
            "errors_avoided": "errors_avoided",
            "rival": "rival",
            "settled_loss": "settled_loss",
            "excess_loss": "excess_loss",
            "excess_variance": "excess_variance",
        },
    ),
    "DistanceRule": StoredClass(DistanceRule, {"threshold": "threshold", "totals": "totals", "distances": "distances"}),
}
_STORED_NAME = {stored.kind: name for name, stored in STORED.items()}


def save_checkpoint(path: PathLike, progress: Progress) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if is_dataclass(value):
            name = _STORED_NAME[type(value)]
            return {name: {stored: encode(getattr(value, own)) for stored, own in STORED[name].fields.items()}}
        if isinstance(value, dict):
            return {"dict": {key: encode(item) for key, item in value.items()}}
        return list(map(encode, value)) if isinstance(value, list | tuple) else value

    text = json.dumps({"version": VERSION, "state": encode(progress)})
    with atomic_write(path, binary=True) as file:
        np.savez(file, pymln_checkpoint=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_checkpoint(path: PathLike) -> Progress:
    place = Place(str(path))

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return list(map(decode, value)) if isinstance(value, list) else value
        ((name, content),) = value.items()
        if name == "array":
            return arrays[content]
        parts = {key: decode(item) for key, item in content.items()}
        if name == "dict":
            return parts
        kind, own_name = STORED[name]
        return kind(**{own_name[stored]: part for stored, part in parts.items()})

    with open(path, "rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            content = json.loads(arrays["pymln_checkpoint"].tobytes())
            if content["version"] != VERSION:
                raise MLNError(f"this checkpoint has version {content['version']}; only {VERSION} can be read", place)
            return decode(content["state"])
        except (zipfile.BadZipFile, zlib.error, OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError):
            raise MLNError("this is not a pymln checkpoint, or it is damaged; choose another name", place) from None
