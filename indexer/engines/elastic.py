"""Elasticsearch as an engine: making, finding and dropping the indexes of a collection.

Only what every distribution has on the free licence is used: no scripts, no analysers, no delete-by-query.
"""

import os
import re
from typing import Any

from elasticsearch import BadRequestError

from indexer.encoding.fields import Schema
from indexer.engines.elastic_connection import Connection
from indexer.engines.elastic_index import ElasticIndex
from indexer.engines.elastic_layout import VECTORS, definitions, write_alias
from indexer.errors import Unavailable

CORRUPTION = re.compile(r"CorruptIndexException|corrupt_index_exception")  # in an explanation of a shard's state


class Cluster(Connection):
    """The indexes whose names start with `prefix`. `base.Engine` says what each method does."""

    def __init__(self, url: str, prefix: str) -> None:
        super().__init__(url)
        self.prefix = prefix

    def check(self) -> None:
        """Raises `Unavailable` unless the server answers, and is an Elasticsearch."""
        with self.explained():  # not `ping`, which some distributions do not answer
            self.quick.cluster.health()

    def names(self) -> list[str]:
        """Those of which only one half is left are among them, so that they get dropped."""
        return sorted({index.removeprefix(self.prefix).removesuffix(VECTORS) for index in self._listed()})

    def create(self, name: str, schema: Schema) -> ElasticIndex:
        """An index is there once its main half is, so that comes last."""
        self.drop(name)  # what is left of one whose other half was lost
        for suffix, definition in reversed(definitions(schema).items()):
            self._create(self.prefix + name + suffix, definition)
        return ElasticIndex(self, self.prefix + name, schema)

    def open(self, name: str, schema: Schema) -> ElasticIndex:
        index = ElasticIndex(self, self.prefix + name, schema)
        index.count()
        return index

    def drop(self, name: str) -> None:
        with self.explained():
            halves = [self.prefix + name, self.prefix + name + VECTORS]
            self.client.indices.delete(index=halves, ignore_unavailable=True)

    def is_intact(self, name: str) -> bool:
        """False if the index is gone, or if Lucene has found a shard corrupt and no sound copy is in use. A shard that
        is merely away may come back, so that raises `Unavailable`."""
        main, listed = self.prefix + name, self._listed()
        if main not in listed:
            return False
        with self.explained():
            mapping = self.client.indices.get_mapping(index=main)[main]["mappings"]
            halves = [main, main + VECTORS] if mapping.get("_meta", {}).get("has_vectors") else [main]
            return all(half in listed and self._is_sound(half) for half in halves)

    def _listed(self) -> list[str]:
        with self.explained():
            return list(self.quick.indices.get_alias(index=f"{self.prefix}*"))

    def _create(self, index: str, definition: dict[str, Any]) -> None:
        if shards := os.environ.get("RESIGHT_ES_SHARDS"):
            definition["settings"]["number_of_shards"] = shards
        with self.explained():
            try:
                self.client.indices.create(index=index, aliases={write_alias(index): {}}, **definition)
            except BadRequestError as error:  # a node may have made it and then fallen silent, and the next was asked
                if error.error != "resource_already_exists_exception":
                    raise

    def _is_sound(self, index: str) -> bool:
        shards = self.client.cluster.health(index=index, level="shards")["indices"][index]["shards"]
        away = [int(number) for number, shard in shards.items() if not shard["primary_active"]]
        for shard in away:
            explanation = self.client.cluster.allocation_explain(index=index, shard=shard, primary=True)
            if CORRUPTION.search(str(explanation.body)):
                return False
        if away:
            raise Unavailable(
                f"{len(away)} of the {len(shards)} shards of {index} are away at {self.url}: "
                "run this again when all nodes are back, or `resight rebuild` if their data is gone for good"
            )
        self.check_whole(self.client.count(index=index))
        return True
