"""Engines hold a search index and answer token and vector queries. `base.Index` is all that the rest knows of them."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from indexer.errors import BadInput
from indexer.store.collection import EMBEDDED, Collection

if TYPE_CHECKING:
    from indexer.engines.base import Engine


def check_engine(engine: str) -> str:
    """The engine's name as the collection keeps it, once it is known to answer."""
    if engine == EMBEDDED:
        return engine
    try:
        url = urlsplit(engine)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.query
    except ValueError:
        valid = False
    if "@" in engine:
        raise BadInput("the engine's URL is stored in the collection, so give the password in RESIGHT_ES_PASSWORD")
    if not valid:
        raise BadInput(f"an engine is {EMBEDDED!r} or a URL such as http://localhost:9200, not {engine!r}")
    from indexer.engines.elastic import Cluster

    Cluster(engine.rstrip("/"), "").check()
    return engine.rstrip("/")


def open_engine(collection: Collection, engine: str) -> "Engine":
    if engine == EMBEDDED:
        from indexer.engines.embedded.index import Folder

        return Folder(collection.folder / "index")
    from indexer.engines.elastic import Cluster

    return Cluster(engine, f"resight-{collection.id}-")
