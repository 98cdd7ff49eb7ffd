"""The checkpoint format: files written by release 0.1.0 still resume."""

import re
import shutil
from pathlib import Path

import pytest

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
