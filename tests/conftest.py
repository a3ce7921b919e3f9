import json
import logging
import os
import shutil
import socket
from datetime import UTC, datetime

import pytest
from hypothesis import settings
from PIL import ExifTags, Image
from typer.testing import CliRunner

import cli
from indexer.encoding.generation import fit_lexicon
from indexer.features.sift import detect
from scripts import elasticsearch_server
from search_api.http.access import Access
from search_api.http.app import create_app
from search_api.retrieval import settings as ranking
from search_api.service.core import Service
from tests.buckets import bucket, s3_server  # noqa: F401
from tests.helpers import film, pan, photo, save

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    """In CI a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")  # which only the main process has
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def no_logged_error(caplog):
    """A test that means to provoke one checks it, and then clears `caplog`."""
    yield
    errors = [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not errors


@pytest.fixture
def tune(monkeypatch):
    """Changes settings of the ranking for the collections that are opened afterwards."""
    return lambda **changes: monkeypatch.setattr(ranking, "DEFAULTS", ranking.DEFAULTS.but(**changes))


@pytest.fixture(scope="session")
def resight():
    """Runs the command in this process and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(cli.app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        return result

    return run


@pytest.fixture(scope="session")
def search(resight):
    return lambda *arguments: json.loads(resight("search", *arguments, "--json").stdout)["hits"]


@pytest.fixture(scope="session")
def elasticsearch():
    with elasticsearch_server.running() as url:
        yield url


@pytest.fixture(scope="session", params=["embedded", "elasticsearch"])
def engine(request):
    """What `--engine` takes."""
    return "embedded" if request.param == "embedded" else request.getfixturevalue("elasticsearch")


@pytest.fixture
def closed_port():
    """A loopback port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """Two sources: `photos`, and `films` with one film of three shots, of 2 s each."""
    root = tmp_path_factory.mktemp("media")
    for path in (
        "people/astronaut",
        "people/camera",
        "things/coffee",
        "things/coins",
        "motorcycle_left",
        "brick",
        "ihc",
    ):
        save(root / "photos" / f"{path}.png", photo(path.rpartition("/")[2]))
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2015:06:01 18:30:00"
    save(root / "photos" / "things" / "motor bike.jpg", photo("motorcycle_right"), exif=exif, quality=92)
    film(root / "films" / "three.mp4", pan("chelsea", 20) + pan("page", 20) + pan("hubble_deep_field", 20))
    for path in root.rglob("*.*"):
        os.utime(path, (0, datetime(2020, 3, 4, 5, 6, 7, tzinfo=UTC).timestamp()))
    return root


@pytest.fixture(scope="session")
def copy_collection(resight, media, tmp_path_factory):
    """Gives collections of `media`, which is extracted only once."""
    first = tmp_path_factory.mktemp("first") / "collection"
    resight("index", media / "photos", media / "films", "-c", first)

    def copy(engine="embedded"):
        folder = shutil.copytree(first, tmp_path_factory.mktemp("copy") / "collection")
        if engine != "embedded":
            resight("index", media / "photos", "-c", folder, "--engine", engine)
        return folder

    return copy


@pytest.fixture(scope="session")
def embedded_collection(copy_collection):
    """Shared: keep its files as they are. `copied` gives one that may be changed."""
    return copy_collection()


@pytest.fixture(scope="session")
def collection(engine, copy_collection):
    """Shared, on each engine in turn."""
    return copy_collection(engine)


@pytest.fixture
def copied(engine, copy_collection):
    return copy_collection(engine)


@pytest.fixture(scope="session")
def make_client():
    def make(folder, access=None):
        app = create_app(Service(folder), access or Access())
        app.extensions["resight"].warm.set()
        return app.test_client()

    return make


@pytest.fixture(scope="session")
def client(make_client, copy_collection):
    """On the embedded engine."""
    return make_client(copy_collection())


@pytest.fixture(scope="session")
def frames():
    """The keypoints of five photographs."""
    return [detect(photo(name)) for name in ("astronaut", "coffee", "brick", "motorcycle_left", "motorcycle_right")]


@pytest.fixture(scope="session")
def lexicon(frames):
    return fit_lexicon(frames)
