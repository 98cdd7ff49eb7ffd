"""The model and evidence as files, for `pymln learnwts` and `pymln infer`."""

from __future__ import annotations

import shlex
from pathlib import Path

from eemc.collective.facts import GraphFacts
from eemc.collective.formulas import PRIOR_STDDEV, model_text
from eemc.collective.signals import compute_signals
from eemc.scoring.scorer import Scorer
from eemc.task import Task
from pymln.support.errors import MLNError
from pymln.support.files import atomic_write

FILES = ("model.mln", "train.db", "test.db")


def write_evidence(task: Task, scorer: Scorer, folder: Path, bins: int | None) -> list[str]:
    """Write FILES into `folder`; return the commands that learn from them and infer."""
    signals = compute_signals(task, scorer)
    if not len(signals.examples):
        raise MLNError("weights cannot be learned unless some label has two examples")
    facts = GraphFacts(task, signals, relational=True, bins=bins)
    model, train, test, learned, result = (str(folder / name) for name in (*FILES, "learned.mln", "labels.result"))
    # The files belong together, so the largest goes first: it is the one that a full disk or Ctrl-C would stop.
    facts.about_unknown().save(test)
    (facts.about_examples() + facts.example_labels()).save(train)
    with atomic_write(model) as stream:
        stream.write(model_text(task, binned=bins is not None))
    learn = ["-d", "-i", model, "-t", train, "-o", learned, "-ne", "Label", "-priorStdDev", f"{PRIOR_STDDEV:g}"]
    infer = ["-i", learned, "-e", test, "-r", result, "-q", "Label"]
    return [shlex.join(["pymln", "learnwts", *learn, "-noAddUnitClauses"]), shlex.join(["pymln", "infer", *infer])]
