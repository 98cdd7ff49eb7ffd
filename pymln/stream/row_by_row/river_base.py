"""What river asks of a classifier, if river is installed.

scikit-learn rejects any heir of river's `Estimator`, for its `_more_tags`. So this inherits only the base below that,
which clones and measures memory, and is registered as a classifier.
"""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any

_river: Any = import_module("river.base") if find_spec("river") else None
_Base: Any = _river.Base if _river else object


class RiverClassifier(_Base):
    _multiclass = _supervised = True

    @property
    def _tags(self) -> set[str]:
        return set()

    def _unit_test_skips(self) -> set[str]:
        return set()

    def _get_params(self) -> dict[str, Any]:
        """river fails to clone a parameter that is an empty tuple."""
        given = super()._get_params()
        return given | {name: None for name, value in given.items() if isinstance(value, tuple) and not value}


if _river:
    _river.Classifier.register(RiverClassifier)
