"""The checkpoint format: files written by release 0.1.0 still resume."""

import re
import shutil
from dataclasses import dataclass, fields
from pathlib import Path

import pytest

from pymln.stream import checkpoint
from pymln.stream.checkpoint import STORED, Progress, StoredClass, load_checkpoint, save_checkpoint

FIXTURES = Path(__file__).parent / "checkpoints_v1"
RUNS = {  # the options, and the chunks that the checkpoint has done
    "auto": ("table.csv --chunk 30 --selective auto", 9),
    "kl": ("table.csv --chunk 30 --model plain --selective kl --threshold 0.9", 9),
    "databases": ("-i model.mln -q Topic 1.db 2.db 3.db 4.db", 2),
}
OUTPUTS = {"--predictions": "p.csv", "--report": "r.json", "--save-model": "m.mln"}
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def take_outputs():
    """The text between the outputs' numbers, and the numbers. The files are removed."""
    pieces = NUMBER.split("".join(Path(name).read_text() for name in OUTPUTS.values()))
    for name in OUTPUTS.values():
        Path(name).unlink()
    return pieces[::2], [float(number) for number in pieces[1::2]]


@pytest.mark.parametrize("name", RUNS)
def test_a_version_1_checkpoint_resumes_to_the_outputs_of_an_unbroken_run(name, pymln):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    options, done = RUNS[name]
    command = " ".join(["stream", options, *map(" ".join, OUTPUTS.items())])
    unbroken = pymln(command)
    text, numbers = take_outputs()
    resumed = pymln(f"{command} --checkpoint {name}.checkpoint")
    assert (resumed.code, resumed.out) == (0, unbroken.out)
    assert f"Resuming after chunk {done}." in resumed.err
    assert take_outputs() == (text, pytest.approx(numbers, abs=1e-3))  # another processor may have written the file


@pytest.mark.parametrize("name", STORED)
def test_the_format_names_every_field_of_a_stored_class(name):
    kind, own_name = STORED[name]
    assert sorted(own_name.values()) == sorted(part.name for part in fields(kind))


def test_a_renamed_class_reads_and_writes_the_same_names(tmp_path, monkeypatch):
    @dataclass
    class Renamed:
        size: int
        marked: int
        wrong: int
        used: int

    old = load_checkpoint(FIXTURES / "kl.checkpoint").tallies
    with monkeypatch.context() as patch:
        names = {"rows": "size", "scored": "marked", "errors": "wrong", "learned": "used"}
        patch.setitem(STORED, "Tally", StoredClass(Renamed, names))
        patch.setitem(checkpoint._STORED_NAME, Renamed, "Tally")
        new = load_checkpoint(FIXTURES / "kl.checkpoint").tallies
        save_checkpoint(tmp_path / "again", Progress("", tallies=new))
    assert [tally.wrong for tally in new] == [tally.errors for tally in old]
    assert load_checkpoint(tmp_path / "again").tallies == old
