"""Elasticsearch: tokens as terms, vectors as `dense_vector`, payloads as binary doc values.

Only what every distribution has on the free licence is used: no scripts, no analysers, no delete-by-query.
"""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pybase64
from cachetools import LRUCache
from elasticsearch import BadRequestError, helpers

import mappings
from indexer.encoding.fields import Schema, Tokens
from indexer.engines.base import MAX_RESULTS, Blobs, Document, IndexLost, TopKeys, best
from indexer.engines.elastic_connection import Connection
from indexer.errors import Unavailable
from indexer.parallel import slices
from indexer.store.filters import Filter

RETRIES = 5  # of a bulk item that is answered 429, after 1, 2, 4... seconds
CLAUSES = 1000  # terms in one query: only 1,024 clauses are guaranteed, and the filter needs a few
CACHE_BYTES = 512 << 20  # of fetched payloads and vectors, which never change under their key
FETCHED = 200  # values in one request: 10 MB of payloads at most
MERGE_TIMEOUT = 3600  # seconds; erasing one document rewrites its whole segment, of up to 5 GB
EXPUNGE_ALL = {"merge.policy.expunge_deletes_allowed": 0}  # by default a segment may keep a tenth of deleted documents
CORRUPTION = re.compile(r"CorruptIndexException|corrupt_index_exception")  # in an explanation of a shard's state

_downloads = ThreadPoolExecutor(4)  # apart from the pool for arithmetic, since these mostly wait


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
        with self.explained():
            return [name.removeprefix(self.prefix) for name in self.quick.indices.get_alias(index=f"{self.prefix}*")]

    def create(self, name: str, schema: Schema) -> "ElasticIndex":
        body = mappings.index()
        body["settings"]["number_of_shards"] = os.environ.get("RESIGHT_ES_SHARDS", body["settings"]["number_of_shards"])
        properties = body["mappings"]["properties"]
        for field in schema.tokens:
            properties |= mappings.field("tokens", field)
        for field, (count, dimensions) in schema.vectors.items():
            properties |= mappings.field("vector" if count == 1 else "vectors", field, dimensions)
        for field in (*schema.vectors, *schema.blobs):  # vectors cannot be read back from their own field
            properties |= mappings.field("blob", field)
        # Writes name an alias and insist on one. Otherwise a write to an index that was lost would make a new one
        # with guessed mappings.
        with self.explained():
            try:
                self.client.indices.create(index=self.prefix + name, aliases={f"{self.prefix}{name}.write": {}}, **body)
            except BadRequestError as error:  # a node may have made it and then fallen silent, and the next was asked
                if error.error != "resource_already_exists_exception" or len(self.open(name, schema).keys()):
                    raise
        return ElasticIndex(self, self.prefix + name, schema)

    def open(self, name: str, schema: Schema) -> "ElasticIndex":
        index = ElasticIndex(self, self.prefix + name, schema)
        index.count()
        return index

    def drop(self, name: str) -> None:
        with self.explained():
            self.client.indices.delete(index=self.prefix + name, ignore_unavailable=True)

    def is_intact(self, name: str) -> bool:
        """False if the index is gone, or if Lucene has found a shard corrupt and no sound copy is in use. A shard that
        is merely away may come back, so that raises `Unavailable`."""
        index = self.prefix + name
        with self.explained():
            if name not in self.names():
                return False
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


class ElasticIndex:
    """One index of a cluster. `base.Index` says what each method does."""

    def __init__(self, cluster: Cluster, name: str, schema: Schema) -> None:
        self.cluster, self.client, self.name, self.schema = cluster, cluster.client, name, schema
        self.cache: LRUCache[tuple[str, int], bytes] = LRUCache(CACHE_BYTES, getsizeof=len)
        self.cache_lock = threading.Lock()

    def put(self, documents: Iterable[Document]) -> None:
        self._bulk({"_id": document.key, "_source": self._source(document)} for document in documents)

    def delete(self, keys: np.ndarray) -> None:
        self._bulk({"_op_type": "delete", "_id": key} for key in keys.tolist())

    def expunge(self) -> None:
        """Erase deleted documents from Lucene's files, where they would stay until a merge came by.

        Elasticsearch keeps what was written in the last 30 seconds for its replicas, so that waits for a later merge.
        """
        with self.cluster.explained(self.name):
            self.client.indices.put_settings(index=self.name, settings=EXPUNGE_ALL)
            self.client.indices.flush(index=self.name)
            merging = self.client.options(request_timeout=MERGE_TIMEOUT, retry_on_timeout=False)
            merging.indices.forcemerge(index=self.name, only_expunge_deletes=True)
            self.client.indices.refresh(index=self.name)

    def count(self) -> int:
        with self.cluster.explained(self.name):
            response = self.cluster.quick.count(index=self.name)
        self.cluster.check_whole(response)
        return response["count"]

    def keys(self) -> np.ndarray:
        with self.cluster.explained(self.name):  # a writer that was killed may have left documents unseen
            self.client.indices.refresh(index=self.name)
        keys: list[int] = []
        while hits := self._search(MAX_RESULTS, sort="key", search_after=[keys[-1] if keys else -1]):
            keys += [hit["fields"]["key"][0] for hit in hits]
        return np.array(keys, np.int64)

    def top_by_tokens(self, field: str, ids: np.ndarray, weights: np.ndarray, count: int, where: Filter) -> TopKeys:
        """A longer query is sent in parts. Their scores add up, exactly so for frames that each part returns."""
        totals: dict[int, float] = {}
        for part in slices(len(ids), CLAUSES, CLAUSES):
            pairs = zip(ids[part].tolist(), weights[part].tolist(), strict=True)
            terms = [{"term": {field: {"value": _term(token), "boost": weight}}} for token, weight in pairs]
            matches = {"bool": {"should": terms, "minimum_should_match": 1, "filter": _clauses(where)}}
            scaled = {"function_score": {"query": matches, "field_value_factor": {"field": f"{field}_scale"}}}
            for hit in self._search(count if len(ids) <= CLAUSES else min(MAX_RESULTS, 3 * count), query=scaled):
                key = hit["fields"]["key"][0]
                totals[key] = totals.get(key, 0) + hit["_score"]
        return best(np.array(list(totals), np.int64), np.array(list(totals.values())), count)

    def top_by_vector(self, field: str, vector: np.ndarray, count: int, where: Filter) -> TopKeys:
        knn = {
            "field": field if self.schema.vectors[field][0] == 1 else f"{field}.vector",
            "query_vector": vector.tolist(),
            "k": count,
            "num_candidates": min(MAX_RESULTS, max(100, count)),
            "filter": _clauses(where),  # inside `knn`, so that it applies before the search
        }
        hits = self._search(count, knn=knn)
        scores = np.array([hit["_score"] for hit in hits])
        products = np.where(scores >= 1, scores - 1, 1 - 1 / scores)  # undoes how scores are made positive
        return best(np.array([hit["fields"]["key"][0] for hit in hits], np.int64), products, count)

    def fetch(self, field: str, keys: np.ndarray) -> list[Blobs]:
        listed, blob = keys.tolist(), f"{field}_blob"
        with self.cache_lock:
            held = {key: self.cache[field, key] for key in listed if (field, key) in self.cache}

        def gather(places: list[int]) -> Blobs:
            if wanted := [listed[place] for place in places if listed[place] not in held]:
                hits = self._search(len(wanted), blob, query={"bool": {"filter": {"terms": {"key": wanted}}}})
                fetched = {hit["fields"]["key"][0]: _decoded(hit["fields"].get(blob, [""])[0]) for hit in hits}
                held.update(fetched)
                with self.cache_lock:
                    self.cache.update({(field, key): value for key, value in fetched.items()})
            places = [place for place in places if listed[place] in held]
            return Blobs.of([held[listed[place]] for place in places], places)

        order = sorted(range(len(listed)), key=lambda place: listed[place] in held)  # so that requests are full
        found = _downloads.map(gather, [order[part] for part in slices(len(order), FETCHED, FETCHED)])
        return [blobs for blobs in found if len(blobs.places)]

    def _source(self, document: Document) -> dict[str, Any]:
        source = {"key": document.key, **document.facts._asdict()}
        for name, value in document.fields.items():
            if isinstance(value, Tokens):
                source |= {name: [_term(token) for token in value.ids.tolist()], f"{name}_scale": value.scale}
                continue
            source[f"{name}_blob"] = pybase64.b64encode_as_string(bytes(value))
            if isinstance(value, np.ndarray):
                vectors = [vector.tobytes().hex() for vector in value]
                source[name] = vectors[0] if len(vectors) == 1 else [{"vector": vector} for vector in vectors]
        return source

    def _bulk(self, actions: Iterator[dict[str, Any]]) -> None:
        self.cache.clear()
        with self.cluster.explained(self.name):
            for _, item in helpers.streaming_bulk(
                self.client,
                actions,
                chunk_size=200,
                max_retries=RETRIES,
                initial_backoff=1,
                raise_on_error=False,  # else a 429 on an item is not retried
                yield_ok=False,
                index=f"{self.name}.write",
                require_alias=True,
            ):
                (result,) = item.values()
                if "error" in result:  # deleting an unknown key is none
                    if result["status"] == 404:
                        raise IndexLost(f"{self.name} at {self.cluster.url}")
                    raise self.cluster.refusal(result["status"], str(result["error"]))
            self.client.indices.refresh(index=self.name)

    def _search(self, size: int, *fields: str, **body: Any) -> list[dict[str, Any]]:
        body |= {
            "index": self.name,
            "size": size,
            "stored_fields": "_none_",
            "docvalue_fields": ["key", *fields],
            "track_total_hits": False,
            "allow_partial_search_results": False,
            "filter_path": "hits.hits._score,hits.hits.fields",
        }
        with self.cluster.explained(self.name):
            response = self.cluster.read(lambda client: client.search(**body))
        return response.get("hits", {}).get("hits", [])


def _decoded(text: str) -> bytes:
    """Doc values come without their padding."""
    return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)


def _term(token: int) -> str:
    return f"t{token}"


def _clauses(where: Filter) -> list[dict[str, Any]]:
    dates = {name: value for name, value in (("gte", where.since), ("lte", where.until)) if value is not None}
    clauses = (
        (where.sources, {"terms": {"source": where.sources}}),
        (where.path_prefix, {"prefix": {"path": where.path_prefix}}),
        (where.kind, {"term": {"kind": where.kind}}),
        (dates, {"range": {"date": dates}}),
    )
    return [clause for wanted, clause in clauses if wanted]
