"""`make test` installs nothing unasked. The programs here are stand-ins that only note how they were called."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "scripts" / "system_packages.sh"


@pytest.mark.parametrize(
    ("java", "ci", "status", "installs"),
    [
        ("21.0.2", "", 0, False),
        ("11.0.22", "", 1, False),
        ("1.8.0_402", "false", 1, False),
        ("11.0.22", "true", 1, True),
    ],
)
def test_an_old_java_is_refused_and_replaced_only_in_ci(tmp_path, java, ci, status, installs):
    stand_ins = {"java": f"echo 'openjdk version \"{java}\"' >&2", "apt-get": 'echo "apt-get $*"', "sudo": '"$@"'}
    for name, line in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("sed", "head", "id", "env"):
        (tmp_path / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(tmp_path), "CI": ci}
    result = subprocess.run(["/bin/sh", SCRIPT, "java"], env=environment, input="", capture_output=True, text=True)
    assert (result.returncode, "apt-get install" in result.stdout) == (status, installs)
    assert ("17 or later" in result.stderr) == bool(status)


@pytest.mark.parametrize(("version", "status"), [("25.0.1", 0), ("17.0.15", 1)])
def test_a_second_java_may_serve_for_elasticsearch_9(tmp_path, version, status):
    (tmp_path / "release").write_text(f'JAVA_VERSION="{version}"\n')
    for name in ("sed", "head", "id", "sort", "tail"):
        (tmp_path / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(tmp_path), "ES_JAVA_HOME": str(tmp_path)}
    result = subprocess.run(["/bin/sh", SCRIPT, "java21"], env=environment, input="", capture_output=True, text=True)
    assert (result.returncode, "ES_JAVA_HOME" in result.stderr) == (status, bool(status))
