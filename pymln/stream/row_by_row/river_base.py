"""What river asks of a classifier, if river is installed."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any

Classifier: Any = import_module("river.base").Classifier if find_spec("river") else object


class RiverClassifier(Classifier):
    """river's own base class gives cloning, `|` for pipelines, and the measure of memory."""

    _multiclass = True

    def _get_params(self) -> dict[str, Any]:
        """river fails to clone a parameter that is an empty tuple."""
        parameters = super()._get_params()
        return parameters | {name: None for name, value in parameters.items() if isinstance(value, tuple) and not value}
