"""A real Elasticsearch that refuses, stops, or asks who is calling."""

import json
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from wsgiref.simple_server import make_server

import numpy as np
import pytest
from elasticsearch import Elasticsearch, TransportError

from indexer.encoding.fields import Schema
from indexer.engines import elastic, elastic_connection, elastic_index, elastic_merging
from indexer.engines.base import Document
from indexer.errors import Unavailable
from indexer.pipeline import publish
from indexer.store.collection import Collection
from indexer.store.filters import Facts
from scripts.elasticsearch_server import Node
from tests.helpers import photo, save

SCHEMA = Schema((), {}, ("b",))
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


@pytest.fixture(scope="module")
def settling(elasticsearch):
    """An index that the first test makes and the last one uses, since only writes of 30 s ago can be expunged."""
    cluster = elastic.Cluster(elasticsearch, "resight-expunged-")
    index = cluster.create("a", SCHEMA)
    index.put(Document(key, Facts("s", "p", "photo", 0), {"b": b"x"}) for key in range(50))
    yield index
    cluster.drop("a")


@pytest.mark.usefixtures("settling")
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
    monkeypatch.setattr(elastic_index, "RETRIES", 0)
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


def test_a_node_that_is_silent_goes_unnoticed(elasticsearch, monkeypatch):
    monkeypatch.setattr(elastic_connection, "PROBE_TIMEOUT", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:  # the system accepts for it, and nobody answers
        cluster = elastic.Cluster(f"http://127.0.0.1:{silent.getsockname()[1]},{elasticsearch}", "resight-silent-")
        index = cluster.create("a", SCHEMA)
        assert [(index.count(), len(index.keys())) for _ in range(3)] == [(0, 0)] * 3
        cluster.drop("a")
        with silent.accept()[0] as asked:
            assert asked.recv(6) == b"HEAD /"  # and so no request waited there for its own, long timeout


def test_a_shard_that_is_away_is_not_taken_for_damage(elasticsearch):
    cluster, nowhere = elastic.Cluster(elasticsearch, "resight-away-"), "index.routing.allocation.require._name"
    cluster.client.indices.create(index="resight-away-a", settings={nowhere: "gone"}, wait_for_active_shards=0)
    try:
        with pytest.raises(Unavailable, match="shards of resight-away-a are away"):
            cluster.is_intact("a")
        cluster.client.indices.put_settings(index="resight-away-a", settings={nowhere: None})
        cluster.client.cluster.health(index="resight-away-a", wait_for_status="yellow")
        assert cluster.is_intact("a")
    finally:
        cluster.drop("a")
    assert not cluster.is_intact("a")


@contextmanager
def answering(status, body, product="Elasticsearch"):
    """A cluster on a server that has one answer to everything."""

    def site(environ, start):
        start(f"{status} -", [("Content-Type", "application/json"), ("X-Elastic-Product", product)])
        return [json.dumps(body).encode()]

    with make_server("127.0.0.1", 0, site) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield elastic.Cluster(f"http://127.0.0.1:{server.server_port}", "")
        finally:
            server.shutdown()


@pytest.mark.parametrize("status", [200, 406, 404])
def test_another_product_is_named_as_the_cause(status):
    with answering(status, {}, product="") as cluster, pytest.raises(Unavailable, match="OpenSearch included"):
        cluster.check()


@pytest.mark.parametrize("failed", [0, 1])
def test_a_count_of_only_some_shards_is_refused(failed):
    answer = {"count": 5, "_shards": {"total": 3, "successful": 2, "skipped": 0, "failed": failed}}
    with answering(200, answer) as cluster, pytest.raises(Unavailable, match="only 2 of the index's 3 shards"):
        cluster.open("a", SCHEMA)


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


def make_key(node, rights):
    """The small distribution lacks an analyser that its own index of keys needs, so it gets one made without that."""
    client, version = node.client, node.release.version
    client.indices.create(
        index="keys",
        aliases={".security": {}},
        settings={"index.format": 6, "analysis": {"analyzer": {"email": {"type": "standard"}}}},
        mappings={"_meta": {"security-version": version, "managed_index_mappings_version": 0}, "dynamic": False},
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
    key = make_key(secured, rights)
    monkeypatch.setenv("RESIGHT_ES_API_KEY", key)
    resight("rebuild", "-c", folder)
    assert search(query, "-c", folder) == hits and hits[0]["path"] == "brick.png"
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert key.encode() not in stored and PASSWORD.encode() not in stored
    monkeypatch.delenv("RESIGHT_ES_CA")
    assert "RESIGHT_ES_CA" in resight("search", query, "-c", folder, status=1).stderr


def test_a_corrupt_shard_is_damage(secured, signed_in):
    cluster = elastic.Cluster(secured.url, "resight-corrupt-")
    index, indices = cluster.create("a", SCHEMA), cluster.client.indices
    index.put([Document(1, Facts("s", "p", "photo", 0), {"b": b"x"})])
    folder = indices.get_settings(index=index.name)[index.name]["settings"]["index"]["uuid"]
    indices.close(index=index.name)
    for path in secured.folder.glob(f"data/indices/{folder}/0/index/*.cfs"):
        path.write_bytes(bytes(path.stat().st_size))
    indices.open(index=index.name, wait_for_active_shards=0)
    try:
        for _ in range(100):  # it is away at first, while the node reads its files
            with suppress(Unavailable):
                assert not cluster.is_intact("a")
                return
            time.sleep(0.2)
        cluster.is_intact("a")
        pytest.fail("the damage was found too late")
    finally:
        cluster.drop("a")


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
    assert len(elastic.Cluster(secured.url, f"resight-{Collection(folder).id}-").names()) == 1


def test_deleted_documents_are_expunged(settling):
    deadline = time.monotonic() + elastic_merging.HISTORY_SECONDS
    while elastic_merging.keeps_history(settling.client, settling.name):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    settling.delete(np.array([7, 8, 9]))
    settling.expunge()
    documents = settling.client.indices.stats(index=settling.name)["_all"]["primaries"]["docs"]
    assert documents["count"] == 47 and documents["deleted"] <= 3  # what is left says only "7 is deleted"
