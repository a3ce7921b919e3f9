"""A real Elasticsearch that refuses, stops, or asks who is calling."""

import json
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from elasticsearch import Elasticsearch, TransportError

from indexer.engines import elastic
from indexer.pipeline import publish
from indexer.store.collection import Collection
from scripts.elasticsearch_server import VERSION, Node
from tests.helpers import photo, save

PASSWORD = "correct-horse-battery"
EVERYTHING = {
    "cluster": ["all"],
    "indices": [{"names": ["*"], "privileges": ["all"], "allow_restricted_indices": True}],
}


@pytest.fixture
def block(elasticsearch):
    """Sets or lifts what a full disk sets. Elasticsearch then answers 429 to each write."""
    client = Elasticsearch(elasticsearch)

    def block(folder, on):
        settings = {"index.blocks.read_only_allow_delete": on}
        client.indices.put_settings(index=f"resight-{Collection(folder).id}-*", settings=settings)

    return block


def test_429_is_waited_out(resight, search, copy_collection, elasticsearch, block, tmp_path, monkeypatch):
    folder, new, pauses = copy_collection(elasticsearch), save(tmp_path / "new.png", photo("rocket")), []
    block(folder, True)

    def pause(seconds):
        if threading.current_thread() is threading.main_thread():
            pauses.append(seconds)
            block(folder, False)

    monkeypatch.setattr(time, "sleep", pause)
    resight("index", new, "-c", folder)
    assert pauses == [1] and search(new, "-c", folder)[0]["path"] == "new.png"


def test_a_read_only_index_is_explained_and_loses_nothing(
    resight, search, copy_collection, elasticsearch, block, tmp_path, monkeypatch
):
    folder, new = copy_collection(elasticsearch), save(tmp_path / "new.png", photo("rocket"))
    monkeypatch.setattr(elastic, "RETRIES", 0)
    block(folder, True)
    assert "read-only" in resight("index", new, "-c", folder, status=1).stderr
    assert len(search(new, "-c", folder)) == 11 and "not all are searchable" in resight("status", "-c", folder).stdout
    block(folder, False)
    assert "1 unchanged" in resight("index", new, "-c", folder).stdout
    assert search(new, "-c", folder)[0]["path"] == "new.png"


def test_a_node_that_is_down_goes_unnoticed(resight, search, copy_collection, elasticsearch, closed_port, media):
    folder = copy_collection(f"http://127.0.0.1:{closed_port},{elasticsearch}")
    for _ in range(6):  # the client starts at a random node
        resight("index", media / "films", "-c", folder)
    assert search(media / "photos/brick.png", "-c", folder)[0]["path"] == "brick.png"


@pytest.fixture(scope="module")
def secured():
    """A server of its own, with TLS and a password."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        tls = {"enabled": "true", "key": "key.pem", "certificate": "certificate.pem"}
        settings = {f"xpack.security.http.ssl.{name}": value for name, value in tls.items()}
        node = Node(Path(folder), settings | {"xpack.security.enabled": "true"}, heap="512m")
        node.url, node.certificate = node.url.replace("http", "https"), node.home / "config" / "certificate.pem"
        make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            [*make.split(), "-keyout", "key.pem", "-out", node.certificate],
            cwd=node.home / "config",
            check=True,
            capture_output=True,
        )
        user = [node.home / "bin" / "elasticsearch-users", "useradd", "analyst", "-p", PASSWORD, "-r", "everything"]
        (node.home / "config" / "roles.yml").write_text(json.dumps({"everything": EVERYTHING}))
        subprocess.run(user, env=node.environment, check=True, capture_output=True)
        node.client = Elasticsearch(
            node.url, ca_certs=node.certificate, basic_auth=("analyst", PASSWORD), request_timeout=120
        )
        try:
            start(node)
            yield node
        finally:
            node.stop()


def start(node):
    def answers():
        try:
            return (
                node.client.options(ignore_status=(401, 503)).cluster.health(wait_for_status="yellow").meta.status
                == 200
            )
        except TransportError:
            return False

    node.start()
    node.wait(answers)


def make_key(client, rights):
    """The small distribution lacks an analyser that its own index of keys needs, so it gets one made without that."""
    client.indices.create(
        index="keys",
        aliases={".security": {}},
        settings={"index.format": 6, "analysis": {"analyzer": {"email": {"type": "standard"}}}},
        mappings={"_meta": {"security-version": VERSION, "managed_index_mappings_version": 0}, "dynamic": False},
    )
    return client.security.create_api_key(name="test", role_descriptors=rights)["encoded"]


@pytest.fixture
def signed_in(secured, monkeypatch):
    for name, value in (("CA", secured.certificate), ("USER", "analyst"), ("PASSWORD", PASSWORD)):
        monkeypatch.setenv(f"RESIGHT_ES_{name}", str(value))


def test_tls_with_a_password_or_a_key(resight, search, copy_collection, secured, signed_in, media, monkeypatch):
    folder, query = copy_collection(secured.url), media / "photos/brick.png"
    hits = search(query, "-c", folder)
    monkeypatch.setenv("RESIGHT_ES_PASSWORD", "wrong-but-secret")
    refusal = resight("search", query, "-c", folder, status=1).stderr
    assert "401" in refusal and "RESIGHT_ES_API_KEY" in refusal and "wrong-but-secret" not in refusal
    monkeypatch.delenv("RESIGHT_ES_PASSWORD")
    rights = {
        "resight": {
            "cluster": ["monitor"],
            "indices": [{"names": ["resight-*"], "privileges": ["all"]}],
        }
    }
    key = make_key(secured.client, rights)
    monkeypatch.setenv("RESIGHT_ES_API_KEY", key)
    resight("rebuild", "-c", folder)
    assert search(query, "-c", folder) == hits and hits[0]["path"] == "brick.png"
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert key.encode() not in stored and PASSWORD.encode() not in stored
    monkeypatch.delenv("RESIGHT_ES_CA")
    assert "RESIGHT_ES_CA" in resight("search", query, "-c", folder, status=1).stderr


def test_a_server_that_stops_in_mid_run_loses_nothing(
    resight, search, copy_collection, secured, signed_in, media, make_client, monkeypatch
):
    folder, query, real = copy_collection(secured.url), media / "photos/brick.png", publish.synchronise
    hits, client = search(query, "-c", folder), make_client(folder)
    assert client.get("/api/health").status_code == 200
    with monkeypatch.context() as patch:
        patch.setattr(publish, "synchronise", lambda *arguments: (secured.stop(), real(*arguments)))
        assert "cannot reach Elasticsearch" in resight("rebuild", "-c", folder, status=1).stderr
    assert client.get("/api/health").status_code == 503
    start(secured)
    assert search(query, "-c", folder) == hits and client.get("/api/health").status_code == 200
    resight("rebuild", "-c", folder)
    assert search(query, "-c", folder) == hits
    assert len(secured.client.indices.get_alias(index=f"resight-{Collection(folder).id}-*")) == 1
