"""Compiled kernels are kept on disk for exactly as long as all that went into them stays the same."""

import importlib
import sys

import pytest
from numba.core import config

CALLEE = """
from typing import NamedTuple
from indexer.kernels import kernel
UNUSED, STEP = 0, 1
class Pair(NamedTuple):
    first: int
    second: int
@kernel
def inner(value):
    return value + STEP + 10
"""
CALLER = """
import callee
from callee import inner
from indexer.kernels import kernel
@kernel
def outer(pair):
    return inner(pair.first) * callee.FACTOR
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the two modules anew. Gives the kernel's result, and whether it came from the disk."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "caller.py").write_text(CALLER)

    def run(old="", new=""):
        (tmp_path / "callee.py").write_text((CALLEE + "FACTOR = 2\n").replace(old, new))
        importlib.invalidate_caches()
        caller = importlib.import_module("caller")
        result = caller.outer(caller.callee.Pair(100, 200))
        del sys.modules["caller"], sys.modules["callee"]
        return result, bool(caller.outer.stats.cache_hits)

    return run


def test_a_change_in_another_file_recompiles_only_what_it_affects(run):
    assert run() == (222, False)
    assert run("UNUSED, STEP = 0, 1", "# a comment\nUNUSED, STEP = 5, 1") == (222, True)
    assert run("+ 10", "+ 20") == (242, False)
    assert run("0, 1", "0, 2") == (224, False)
    assert run("FACTOR = 2", "FACTOR = 3") == (333, False)
    assert run("first: int\n    second: int", "second: int\n    first: int") == (422, False)


def test_a_damaged_cache_is_replaced(run, tmp_path):
    run()
    for path in tmp_path.glob("__pycache__/*.nbi"):
        path.write_bytes(path.read_bytes()[:40])
    assert [run(), run()] == [(222, False), (222, True)]


def test_kernels_run_where_nothing_can_be_written(run, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert [run(), run()] == [(222, False), (222, False)]
