"""What ships, and what start-up loads."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SLOW_TO_IMPORT = {"numba", "scipy", "sklearn", "pandas", "matplotlib", "networkx"}


def python(program, **how):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True, **how).stdout


@pytest.mark.parametrize(
    "program",
    [
        "import pymln; str(pymln.MLN.parse('P(t)\\n1 P(x)').check())",
        "from pymln.cli.main import main; main(['--help']); main(['--version'])",
        *(
            f"from pymln.cli.main import main\nwith suppress(SystemExit): main([{command!r}, '--help'])"
            for command in ("infer", "learnwts", "learnstruct", "check", "explain", "stream", "demo")
        ),
    ],
)
def test_nothing_slow_is_imported(program):
    modules = python(f"import sys; from contextlib import suppress\n{program}\nprint(*sys.modules)").splitlines()[-1]
    assert "pymln" in modules.split()
    assert SLOW_TO_IMPORT.isdisjoint(modules.split())


def test_every_package_is_shipped():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = {path.parent.relative_to(ROOT) for top in ("pymln", "eemc") for path in (ROOT / top).rglob("*.py")}
    assert set(settings["packages"]) == {".".join(folder.parts) for folder in folders} | settings["package-dir"].keys()


def test_kernels_work_with_nowhere_to_cache_them(tmp_path, monkeypatch):
    # A file in the place of each cache folder stops even root from writing there.
    shutil.copy(__file__, blocked := tmp_path / "__pycache__")
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(name, str(blocked))
    (tmp_path / "doubling.py").write_text("from pymln.support.jit import kernel\n@kernel\ndef twice(x): return 2 * x")
    program = "import logging, sys; logging.basicConfig(stream=sys.stdout, level='INFO'); import doubling"
    notice, answer = python(f"{program}; print(doubling.twice(21))", cwd=tmp_path).splitlines()
    assert "set NUMBA_CACHE_DIR" in notice
    assert answer == "42"


def test_no_hint_installs_pymln_by_name():
    """That name on PyPI is not this project."""
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("pymln/**/*.py"), *ROOT.glob("eemc/**/*.py")]
    by_name = re.compile(r"pymln\[|install\W+pymln")
    assert [path.name for path in [*pages, ROOT / "pyproject.toml"] if by_name.search(path.read_text("utf-8"))] == []
