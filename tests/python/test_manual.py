"""The examples of the manual's pages on Python and on pipelines, taken from the pages and run."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import urllib3

from tests.helpers import photo, save

DOCS = Path(__file__).parents[2] / "docs"
_, *PARTS = re.split(r"^## (.*)\n", (DOCS / "pipeline.md").read_text(), flags=re.M)
RECIPES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


@pytest.fixture(scope="module")
def site(resight, tmp_path_factory):
    """What the pages take for granted, already indexed."""
    root = tmp_path_factory.mktemp("site")
    save(root / "footage" / "monday.jpg", photo("coffee"))
    save(root / "footage" / "tuesday.jpg", photo("coffee", (200, 134)))
    save(root / "sign.jpg", photo("coffee"), quality=60)
    resight("index", root / "footage", "-c", root / "resight-data")
    return root


@pytest.fixture
def follow(site, resight, tmp_path, monkeypatch, capsys):
    """Does what a page's blocks say, in a folder of its own. Gives what each command and each Python block printed."""
    shutil.copytree(site / "resight-data", tmp_path / "resight-data")
    for name in "footage", "sign.jpg":
        (tmp_path / name).symlink_to(site / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RESIGHT_COLLECTION", raising=False)

    def follow(text):
        printed, names = [], {}
        for language, code in BLOCK.findall(text):
            if language == "python":
                exec(code, names)
                printed.append(capsys.readouterr().out)
            elif language == "csv":
                Path("files.csv").write_text(code)
            else:
                printed += [resight(*shlex.split(line, comments=True)[1:]).stdout for line in code.splitlines()]
        return printed

    return follow


def test_every_recipe_has_a_test():
    tested = re.findall(r'RECIPES\["(.*?)"\]', Path(__file__).read_text())
    assert set(RECIPES) <= set(tested)


def test_the_page_on_python(follow):
    first, *_, table = follow((DOCS / "python.md").read_text())
    assert "monday.jpg None None [1" in first and re.search(r"sign +monday.jpg", table)


def test_the_recipe_for_python(follow):
    (table,) = follow(RECIPES["Search from Python"])
    assert re.search(r"monday.jpg +(0\.9|1\.0)", table)


def test_the_recipe_for_metadata(follow):
    _, filtered, recent, changed = follow(RECIPES["Search within your own fields"])
    (hit,) = json.loads(filtered)["hits"]
    assert hit["metadata"] == {"channel": "One", "year": 2024}
    assert "channel: Two" in recent and changed == "tuesday.jpg Two\n"


def test_the_recipe_for_s3(follow, bucket, site):
    bucket.put("news/evening.jpg", site / "footage" / "monday.jpg")
    first, second = follow(RECIPES["Index a bucket"].replace("s3://archive", bucket.url))
    assert first.startswith("1 files indexed") and "unchanged=1" in second and second.endswith("evening.jpg\n")


def test_the_recipe_for_watching(follow, site, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    recipe = RECIPES["Be told when it appears in new footage"].replace("8080", str(port))
    (_, commands), (_, program) = BLOCK.findall(recipe)
    export, stand, start, watch = commands.splitlines()
    secret = subprocess.check_output(f"{export}; printenv RESIGHT_WEBHOOK_SECRET", shell=True, text=True)
    monkeypatch.setenv("RESIGHT_WEBHOOK_SECRET", secret.strip())
    follow(f"```sh\n{stand}\n```")
    Path(start.split()[1]).write_text(program)
    save(Path("deliveries/new.png"), photo("coffee"))

    with subprocess.Popen([sys.executable, start.split()[1]], stdout=subprocess.PIPE, text=True) as receiver:
        try:
            assert receiver.stdout.readline() == "listening\n"
            headers = {"webhook-id": "1", "webhook-timestamp": f"{time.time():.0f}", "webhook-signature": "v1,AAAA"}
            assert urllib3.request("POST", f"http://127.0.0.1:{port}/", headers=headers, body=b"{}").status == 401
            follow(f"```sh\n{watch} --once --settle 0\n```")
        finally:
            receiver.kill()
        assert receiver.stdout.read().split()[:3] == ["Acme", "new.png", "None"]
    assert json.loads(Path("alerts.jsonl").read_text())["path"] == "new.png"


def test_the_recipe_for_elasticsearch(follow, elasticsearch):
    _, found = follow(RECIPES["Search on Elasticsearch"].replace("http://localhost:9200", elasticsearch))
    assert json.loads(found)["hits"][0]["path"] == "monday.jpg"
    assert json.loads(Path("resight-data/published.json").read_text())["engine"] == elasticsearch
