"""What a method says about the wanted features of a subproblem."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.subproblem import Subproblem


class Findings(NamedTuple):
    """The arrays have an entry for each wanted feature, in order."""

    mean: np.ndarray
    error: np.ndarray  # the standard error; where `doubted`, it also covers the disagreement
    doubted: np.ndarray  # bool: chains or methods disagree here or nearby, so the mean may be far off
    troubled: np.ndarray  # bool: a dearer method should have a go at this feature's component
    steps: int = 0
    work: float = 0.0

    @staticmethod
    def none(task: Subproblem) -> Findings:
        size = int(task.wanted.sum())
        return Findings(np.zeros(size), np.zeros(size), np.zeros(size, bool), np.ones(size, bool))

    @staticmethod
    def settled(mean: np.ndarray, error: np.ndarray) -> Findings:
        return Findings(mean, error, np.zeros(len(mean), bool), np.zeros(len(mean), bool))

    def taking(self, rows: np.ndarray, other: Findings) -> Findings:
        """These findings, whose arrays are changed in place, with `other` for some of their entries."""
        self.mean[rows], self.error[rows] = other.mean, other.error
        self.doubted[rows], self.troubled[rows] = other.doubted, other.troubled
        return self._replace(steps=max(self.steps, other.steps), work=self.work + other.work)


def rows_of(part: Subproblem, whole: Subproblem) -> np.ndarray:
    """Where the wanted features of a part are among those of the whole. Both number them in the same network."""
    return np.searchsorted(whole.features[whole.wanted], part.features[part.wanted])


def component_of_rows(task: Subproblem, component: np.ndarray) -> np.ndarray:
    """From the component of each variable to that of each wanted feature."""
    return component[task.network.feature_variable()[task.wanted]]


def troubled_part(task: Subproblem, findings: Findings) -> Subproblem:
    component = task.network.components()[0]
    return task.only(np.isin(component, component_of_rows(task, component)[findings.troubled]))
