"""A whole learner in one file, to go on with other data."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pymln.stream.database_learner import IncrementalLearner, IncrementalState
from pymln.stream.model.knowledge import KnowledgeFile, knowledge_in
from pymln.stream.model.table_state import TableState
from pymln.stream.online.skip_rules import make_rule
from pymln.stream.options import FILE_OPTIONS, RULE_OPTIONS, StreamOptions
from pymln.stream.storage.archive import damaged, read_archive, write_archive
from pymln.stream.storage.consistency import restore_if_sound
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.table import Cells, Column
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike
from pymln.syntax.parsing import without_comments

Label = str | int | float | bool

_KIND = "learner"
_CHANGEABLE_OPTIONS = ("chunk", *RULE_OPTIONS, *FILE_OPTIONS)


@dataclass
class ClassifierPart:
    """What `StreamClassifier` has beside its learner."""

    labels: dict[str, Label]  # the user's own, by the text that stands for them
    has_feature_names: bool
    first_rows: list[list[Cells]]  # batches of columns, for as long as they make less than a chunk


@dataclass
class SavedTableLearner:
    columns: list[Column]
    options: StreamOptions
    knowledge: str  # the text of the --mln file, which need not exist any more
    state: TableState
    classifier: ClassifierPart | None = None


@dataclass
class SavedDatabaseLearner:
    model: str  # a digest of the .mln files
    query: list[str]
    options: StreamOptions
    state: IncrementalState


@dataclass
class SavedLearner:
    content: SavedTableLearner | SavedDatabaseLearner


def check_storable(knowledge: KnowledgeFile) -> None:
    """A saved learner stands alone, and loading one opens no other file."""
    if "#include" in without_comments(knowledge.text, str(knowledge.path)):
        message = "a saved learner cannot hold an #include; copy the included formulas into this file"
        raise MLNError(message, Place(str(knowledge.path)))


def save_learner(
    path: PathLike, learner: TableLearner | IncrementalLearner, part: ClassifierPart | None = None
) -> None:
    if not learner.state.weights.chunks:
        raise MLNError("there is no learner to save, as no row had a label")
    saved: SavedTableLearner | SavedDatabaseLearner
    if isinstance(learner, TableLearner):
        check_storable(learner.knowledge)
        options = replace(learner.options, mln=learner.options.mln and str(learner.options.mln))
        saved = SavedTableLearner(list(learner.columns), options, learner.knowledge.text, learner.state, part)
    else:
        saved = SavedDatabaseLearner(_model_digest(learner), learner.query, learner.options, learner.state)
    write_archive(path, _KIND, SavedLearner(saved))


def load_table_learner(path: PathLike, given: Mapping[str, Any]) -> tuple[TableLearner, ClassifierPart | None]:
    """`given` are the options of the new run."""
    saved = read_archive(path, _KIND, SavedLearner).content
    if not isinstance(saved, SavedTableLearner):
        raise MLNError("this learner is for databases; give the -i and -q that it was saved with", Place(str(path)))
    learner = TableLearner(saved.columns, replace(saved.options, mln=None))
    if saved.options.mln:
        learner.knowledge = knowledge_in(saved.knowledge, Path(saved.options.mln))
        check_storable(learner.knowledge)
    _continue(learner, saved, given, path)
    return learner, saved.classifier


def load_database_learner(path: PathLike, learner: IncrementalLearner, given: Mapping[str, Any]) -> None:
    """Puts the saved state into a new learner for the same model and query."""
    saved, place = read_archive(path, _KIND, SavedLearner).content, Place(str(path))
    if not isinstance(saved, SavedDatabaseLearner):
        raise MLNError("this learner is for tables, and does not go with -i", place)
    if (saved.model, saved.query) != (_model_digest(learner), learner.query):
        raise MLNError(f"this learner needs the same -i files as before, and -q {','.join(saved.query)}", place)
    saved.state.chunks = 0  # rows are named after this run's files
    _continue(learner, saved, given, path)


def _model_digest(learner: IncrementalLearner) -> str:
    return hashlib.sha256(repr([Path(file).read_bytes() for file in learner.model_files]).encode()).hexdigest()


def _continue(
    learner: Any, saved: SavedTableLearner | SavedDatabaseLearner, given: Mapping[str, Any], path: PathLike
) -> None:
    if not (restore_if_sound(learner, saved.state) and saved.state.weights.chunks):
        raise damaged(path, _KIND)
    for_any_file = {name: getattr(StreamOptions, name) for name in FILE_OPTIONS}
    options = replace(saved.options, **for_any_file | dict(given))
    changed = {name for name in given if getattr(options, name) != getattr(saved.options, name)}
    if fixed := changed.difference(_CHANGEABLE_OPTIONS):
        raise MLNError(f"--{min(fixed)} cannot be changed in a loaded learner; leave it out")
    if changed.intersection(RULE_OPTIONS):
        learner.state.rule = make_rule(options.selective, options.threshold)
    learner.options = options
