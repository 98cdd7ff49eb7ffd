"""Compiled kernels on disk, in a package of their own and a fresh process each time."""

import subprocess
import sys

import pytest

KERNEL = "from pymln.support.jit import kernel\nfrom toy.sizes import STEP\n@kernel\ndef step(x): return x + STEP"
PROGRAM = "from toy.kernels import step; print(step(1), sum(step.stats.cache_hits.values()))"


@pytest.fixture
def run(write, tmp_path, monkeypatch):
    """Gives the kernel's answer, and whether it came from the cache."""
    write({"toy/__init__.py": "", "toy/sizes.py": "STEP = 1", "toy/kernels.py": KERNEL})
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def run_program():
        done = subprocess.run([sys.executable, "-B", "-c", PROGRAM], capture_output=True, text=True, check=True)
        answer, hits = map(int, done.stdout.split())
        return answer, bool(hits)

    return run_program


def test_editing_an_imported_constant_compiles_again(run, write):
    assert [run(), run()] == [(2, False), (2, True)]
    write({"toy/sizes.py": "STEP = 5"})
    assert run() == (6, False)


def flip_a_bit(content):
    middle = len(content) // 4
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(("suffix", "damage"), [("nbi", lambda content: content[:40]), ("nbc", flip_a_bit)])
def test_a_damaged_file_is_replaced(run, tmp_path, suffix, damage):
    run()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(2, False), (2, True)]
