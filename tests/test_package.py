"""What is shipped: the wheel, and docs that name everything."""

import json
import re
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import typer

import cli
from scripts.resight_server import serving
from search_api.retrieval.modes import MODES, PRESETS

ROOT = Path(cli.__file__).parent
DOCS = "\n".join(path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")))


def test_the_wheel_works_outside_the_checkout(media, tmp_path):
    """It is built from the files that the Dockerfile copies. Its environment borrows only the libraries of this one."""

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (source := tmp_path / "source").mkdir()
    for line in re.findall(r"^COPY (.*) \S+$", (ROOT / "docker" / "Dockerfile").read_text(), re.M):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", source)
    venv.create(tmp_path / "env")
    python, program = tmp_path / "env/bin/python", tmp_path / "env/bin/resight"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    for package in ("indexer", "mappings", "resight", "search_api"):
        shipped = [
            {p.relative_to(top) for p in top.rglob("*.*") if "__pycache__" not in p.parts}
            for top in (ROOT / package, packages / package)
        ]
        assert shipped[0] == shipped[1]
    assert run(python, "-c", "import resight, indexer; print(indexer.__file__)").startswith(str(packages))

    run(program, "index", media / "photos" / "people")
    assert (
        json.loads(run(program, "search", media / "photos/people/camera.png", "--json"))["hits"][0]["path"]
        == "camera.png"
    )
    with serving(tmp_path / "resight-data", [program], cwd=tmp_path) as server:
        status, page = server.request("GET", "/")
        linked = re.findall(r'(?:src|href)="(/[^"]+)"', page.decode())
        assert status == 200 and linked and {server.request("GET", path)[0] for path in linked} == {200}


def test_the_docs_name_every_command_option_route_mode_and_variable(client):
    def words(command):
        yield from (max(option.opts, key=len) for option in command.params if option.opts[0].startswith("-"))
        for name, below in getattr(command, "commands", {}).items():
            yield from (name, *words(below))

    routes = [re.sub(r"\{\w+\}", "{}", path) for path in client.get("/api/openapi.json").json["paths"]]
    code = "".join(path.read_text() for top in ("indexer", "search_api") for path in (ROOT / top).rglob("*.py"))
    settings = [f"`{name}`" for mode in MODES.values() for name in mode.model_fields]
    expected = [
        *words(typer.main.get_command(cli.app)),
        *routes,
        *MODES,
        *PRESETS,
        *settings,
        *re.findall(r"RESIGHT_[A-Z_]+[A-Z]", code),
    ]
    documented = re.sub(r"\{\w+\}", "{}", DOCS)
    assert " ".join(sorted(name for name in set(expected) if name not in documented)) == ""


def test_links_in_the_docs_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
