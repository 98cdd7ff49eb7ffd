"""Learned files and checkpoints of release 0.1.0 mean what they did there."""

import shutil
from pathlib import Path

import pytest

from pymln import MLN, Database

SAVED = Path(__file__).parent / "saved_v0_1_0"


def test_inference():
    expected = {
        atom: float(chance) for atom, chance in map(str.split, (SAVED / "test.result").read_text().splitlines())
    }
    mln = MLN.load(SAVED / "learned.mln")
    for same in (mln, MLN.parse(str(mln))):
        assert dict(same.infer(Database.load(SAVED / "test.db"), "Topic,Good")) == pytest.approx(expected, abs=1e-6)


def clause_weights(path):
    """As Alchemy reads them, without the comments."""
    lines = Path(path).read_text().splitlines()
    return MLN.parse("\n".join(line for line in lines if not line.startswith("//"))).weights()


def test_learning_again(write):
    MLN.load(SAVED / "learned.mln").learn(Database.load(SAVED / "later.db"), "Topic,Good").save("now.mln")
    assert clause_weights("now.mln") == pytest.approx(clause_weights(SAVED / "relearned.mln"), abs=1e-3)


def test_a_stream_that_started_from_a_learned_file_resumes(pymln):
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    run = pymln(
        "stream -i learned.mln -q Topic,Good later.db train.db --checkpoint stream.checkpoint --save-model now.mln"
    )
    assert "Resuming after chunk 1" in run.err
    assert clause_weights("now.mln") == pytest.approx(clause_weights("streamed.mln"), abs=1e-2)
