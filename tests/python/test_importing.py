"""`import resight` in a user's script, with the user's other files around it."""

import os
import subprocess
import sys

import pytest

import resight

HOME = resight._neighbours.HOME
MINE = "raise SystemExit('the user`s own module was run')"
CHILD = """
import resight
from indexer.media.isolation import Worker
from indexer.store.removals import upwards
worker = Worker()
print(*worker.stream(upwards, "a/b"))
worker.close()
"""


@pytest.fixture
def run(tmp_path):
    def run(script, code, *neighbours):
        for name in neighbours:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(MINE)
        (tmp_path / script).write_text(code)
        environment = os.environ | {"PYTHONPATH": str(HOME)}
        return subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_importing_loads_no_library(run):
    listing = "import sys; before = set(sys.modules); import resight; print(*set(sys.modules) - before)"
    loaded = {name.partition(".")[0] for name in run("script.py", listing).stdout.split()}
    assert loaded - sys.stdlib_module_names == {"resight", "search_api", "indexer"}


def test_a_script_named_indexer_a_cli_and_folders_of_data_do_no_harm_even_to_decoders(run):
    done = run("indexer.py", CHILD, "cli.py", "mappings/mine.json", "search_api/notes.txt")
    assert (done.stderr, done.stdout.split()[:2]) == ("", ["a/b", "a"])


@pytest.mark.parametrize("name", ["indexer.py", "indexer/__init__.py", "mappings.py", "search_api.py"])
def test_a_module_that_hides_one_of_ours_is_named(run, name, tmp_path):
    said = run("script.py", "import resight", name).stderr.splitlines()[-1]
    assert said.startswith(f"ImportError: {tmp_path / name.removesuffix('/__init__.py')} hides") and "rename it" in said
