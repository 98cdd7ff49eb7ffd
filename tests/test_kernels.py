"""Numba's cache misses edits to a callee in another file, unless the caller's file changes too."""

import hashlib
import importlib
import pkgutil
import sys
from pathlib import Path
from types import CodeType, ModuleType

import pytest
from numba.core.dispatcher import Dispatcher
from numba.extending import _Intrinsic

import eemc
import pymln


def names_in(code):
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def callee_modules(module):
    own = [v for v in vars(module).values() if isinstance(v, Dispatcher) and v.py_func.__module__ == module.__name__]
    for used in (vars(module).get(name) for kernel in own for name in names_in(kernel.py_func.__code__)):
        if isinstance(used, Dispatcher | _Intrinsic) and used.__module__ != module.__name__:
            yield sys.modules[used.__module__]
        elif isinstance(used, ModuleType) and used.__name__.startswith(("pymln", "eemc")):
            yield used


def expected_comments():
    for package in (pymln, eemc):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.endswith("__main__"):
                module = importlib.import_module(found.name)
                paths = sorted({Path(callee.__file__) for callee in callee_modules(module)})
                digests = [f"{p.name} {hashlib.sha256(p.read_text('utf-8').encode()).hexdigest()[:8]}" for p in paths]
                if digests:
                    yield Path(module.__file__), f"# Compiled with: {', '.join(digests)}"


@pytest.mark.parametrize(("path", "comment"), list(expected_comments()), ids=lambda value: getattr(value, "name", ""))
def test_a_caller_carries_the_digest_of_its_callees(path, comment):
    assert comment in path.read_text("utf-8").splitlines()


def test_the_engine_compiles_each_kernel_for_one_signature():
    links = [(node, (node + step) % 60) for node in range(60) for step in (1, 7, 20)]
    mln = pymln.MLN.parse("L(n, n)\nC(n, c!)\nc = {A, B, D}\n0.5 L(x, y) ^ C(x, c) => C(y, c)\nC(0, A) v C(1, A).")
    db = pymln.Database.from_tables({"L": links})
    mln.infer(db, "C", max_steps=20)
    mln.map(db, "C")
    engine = [m for name, m in list(sys.modules.items()) if name.startswith(("pymln.grounding", "pymln.inference"))]
    kernels = {v for module in engine for v in vars(module).values() if isinstance(v, Dispatcher)}
    called = [k for k in kernels if k.signatures and not k.targetoptions.get("no_cpython_wrapper")]
    assert len(called) > 10
    assert [k.__name__ for k in called if len(k.signatures) > 1] == []
