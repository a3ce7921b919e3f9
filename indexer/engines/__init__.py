"""Engines hold a search index and answer token and vector queries. `base.Index` is all that the rest knows of them."""

from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from indexer.errors import BadInput
from indexer.store.collection import EMBEDDED, Collection

if TYPE_CHECKING:
    from indexer.engines.base import Engine

PORTS = {"http": 80, "https": 443}


def check_engine(engine: str) -> str:
    """The engine's name as the collection keeps it, once it is known to answer. Several nodes go by commas."""
    if engine == EMBEDDED:
        return engine
    if "@" in engine:
        raise BadInput("the engine's URL is stored in the collection, so give the password in RESIGHT_ES_PASSWORD")
    nodes = ",".join(_node(url.strip()) for url in engine.split(","))
    from indexer.engines.elastic import Cluster

    Cluster(nodes, "").check()
    return nodes


def _node(text: str) -> str:
    """With its port, on which the client insists."""
    with suppress(ValueError):
        url = urlsplit(text.rstrip("/"))
        if url.scheme in PORTS and url.hostname and not url.query:
            return (url if url.port else url._replace(netloc=f"{url.netloc}:{PORTS[url.scheme]}")).geturl()
    raise BadInput(f"an engine is {EMBEDDED!r} or a URL such as http://localhost:9200, not {text.partition('?')[0]!r}")


def open_engine(collection: Collection, engine: str) -> "Engine":
    """The collection's indexes on an engine."""
    if engine == EMBEDDED:
        from indexer.engines.embedded.index import Folder

        return Folder(collection.folder / "index")
    from indexer.engines.elastic import Cluster

    return Cluster(engine, f"resight-{collection.id}-")
