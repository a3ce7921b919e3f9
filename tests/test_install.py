"""Where `scripts/install.sh` takes torch from. The programs that it calls are stand-ins, which note each call."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STAND_IN = """#!/bin/sh
echo "${0##*/} $*" >> calls
case "$*" in
*"$FAILING"*) exit 1 ;;
"-m venv"*) mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
create*) mkdir -p .venv/conda/bin && cp "$0" .venv/conda/bin/python ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    (programs := tmp_path / "programs").mkdir()
    for name in "cp", "grep", "mkdir", "rm", "touch":
        (programs / name).symlink_to(shutil.which(name))
    shutil.copy(ROOT / "constraints.txt", tmp_path)

    def install(*present, failing="nothing at all", torch="", status=0):
        for name, text in {"uname": "#!/bin/sh\necho Linux", **dict.fromkeys(("python3", *present), STAND_IN)}.items():
            (programs / name).write_text(text)
            (programs / name).chmod(0o755)
        (tmp_path / "calls").write_text("")
        environment = {"PATH": str(programs), "FAILING": failing, "TORCH": torch}
        command = ["/bin/sh", ROOT / "scripts" / "install.sh", "demo"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return (tmp_path / "calls").read_text()

    return install


@pytest.mark.parametrize(
    ("present", "failing", "expected"),
    [
        (["nvidia-smi", "micromamba"], "nothing at all", []),
        (["micromamba"], "nothing at all", ["conda-forge"]),
        (["nvidia-smi", "conda"], "-L", ["conda-forge"]),  # a driver without a GPU
        ([], "nothing at all", ["--torch-backend"]),
        (["mamba"], "create", ["conda-forge", "--torch-backend"]),
        ([], "--torch-backend", ["--torch-backend"]),
    ],
)
def test_the_gpus_libraries_come_only_beside_a_gpu_or_as_a_last_resort(install, tmp_path, present, failing, expected):
    calls = install(*present, failing=failing)
    assert [place for place in ("conda-forge", "--torch-backend") if place in calls] == expected
    *_, last = calls.splitlines()
    constraints = (tmp_path / last.partition("--constraint ")[2].split()[0]).read_text()
    assert last.endswith("--editable .[demo]") and "numpy==" in constraints
    assert ("\ntorch==" in constraints) == (expected != ["conda-forge"])


def test_a_choice_that_fails_is_not_replaced_and_the_next_run_starts_again(install):
    assert "--editable" not in install(failing="--torch-backend", torch="cpu", status=1)
    assert "-m venv" in install(torch="pypi")
    assert "-m venv" not in install()
