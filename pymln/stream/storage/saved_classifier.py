"""A saved table learner as `StreamClassifier` needs it, whether a classifier or the command wrote the file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pymln.logic.constants import SHORTEST_INTEGER
from pymln.stream.features.attributes import Attribute
from pymln.stream.storage.saved_learner import ClassifierPart, Label, load_table_learner, save_learner
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.table import Cells
from pymln.support.files import PathLike

_TRUTH_VALUES = {"True": True, "False": False}


def save_classifier(
    path: PathLike, classifier: Any, learner: TableLearner, labels: Mapping[str, Any], first_rows: list[list[Cells]]
) -> None:
    plain = {text: label.item() if isinstance(label, np.generic) else label for text, label in labels.items()}
    if not all(isinstance(label, str | int | float) for label in plain.values()):
        raise TypeError("only classes that are text, numbers or truth values can be saved")
    save_learner(path, learner, ClassifierPart(plain, hasattr(classifier, "feature_names_in_"), first_rows))


def load_classifier(path: PathLike, classifier: Any) -> tuple[TableLearner, ClassifierPart]:
    """Sets the parameters of a new classifier, and what scikit-learn expects of a fitted one."""
    learner, part = load_table_learner(path, {})
    _put_target_last(learner)
    target = learner.columns[-1].name
    part = part or ClassifierPart(_labels_of(learner.schema.target), has_feature_names=True, first_rows=[])
    parameters = {name: getattr(learner.options, name) for name in classifier.get_params()}
    classifier.set_params(**parameters | {"target": target})
    classifier.classes_ = np.unique(np.array(list(part.labels.values())))
    classifier.n_features_in_ = len(learner.columns) - 1
    if part.has_feature_names:
        classifier.feature_names_in_ = np.array([column.name for column in learner.columns[:-1]], object)
    return learner, part


def _put_target_last(learner: TableLearner) -> None:
    target = learner.schema.target.columns[0]
    order = [*(index for index in range(len(learner.columns)) if index != target), target]
    new_index = {old: new for new, old in enumerate(order)}
    learner.columns = [learner.columns[old] for old in order]
    learner.options = replace(learner.options, target=None, decimal=".")
    for attribute in (*learner.schema.attributes, learner.schema.target):
        attribute.columns = [new_index[old] for old in attribute.columns]
        if attribute.spelling == ",":  # Python's numbers have a point
            attribute.spelling = "."


def _labels_of(target: Attribute) -> dict[str, Label]:
    """The command keeps only the text of its classes. They become integers or truth values if all of them are."""
    texts = list(target.values)
    if all(text in _TRUTH_VALUES for text in texts):
        return {text: _TRUTH_VALUES[text] for text in texts}
    if all(re.fullmatch(SHORTEST_INTEGER, text) for text in texts):
        return {text: int(text) for text in texts}
    return {text: text for text in texts}
