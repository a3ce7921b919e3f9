"""Writing to and searching one index in Elasticsearch. `elastic_layout` says what it holds."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from cachetools import LRUCache
from elasticsearch import helpers

from indexer.encoding.fields import Schema
from indexer.engines import elastic_merging
from indexer.engines.base import MAX_RESULTS, Blobs, Document, IndexLost, TopKeys, best
from indexer.engines.elastic_connection import Connection
from indexer.engines.elastic_filter import filter_clauses
from indexer.engines.elastic_layout import VECTORS, blob_field, main_source, vector_source, write_alias
from indexer.environment import whole_number
from indexer.errors import Unavailable
from indexer.parallel import slices
from indexer.store.filters import EVERYTHING, Filter

RETRIES = 5  # of a bulk item that is answered 429, after 1, 2, 4... seconds
WRITTEN = 200  # documents in one request: about 15 MB
CLAUSES = 1000  # terms in one query: only 1,024 clauses are guaranteed, and the filter needs a few
DOWNLOADS = 4  # requests that share a fetch, so that one is read while the next is written
LEAST_FETCHED, MOST_FETCHED = 100, 400  # frames in one of them, which is 20 MB at most
CANDIDATES = 2  # that HNSW keeps for each result: one misses more of the nearest frames, and four gain no mAP
CACHE_MB = 512  # of fetched blobs, which never change under their key
# A write that brings so many frames, and this share of the index, ends by compacting it. Smaller ones would pay much
# for little, and are left to Elasticsearch's own merges.
COMPACTED_FRAMES, COMPACTED_SHARE = 5000, 0.25

Values = tuple[bytes, ...]  # of the fields that were fetched together, for one frame

_downloads = ThreadPoolExecutor(DOWNLOADS)  # apart from the pool for arithmetic, since these mostly wait


class ElasticIndex:
    """`base.Index` says what each method does.

    A frame enters the main half last and leaves it first. So whenever a writer is killed, each frame that the index
    lists is whole. At worst the vectors of one batch are left over, which no search shows and `expunge` erases.
    """

    def __init__(self, connection: Connection, name: str, schema: Schema) -> None:
        self.connection, self.client, self.name, self.schema = connection, connection.client, name, schema
        self.halves = [name, name + VECTORS] if schema.vectors else [name]
        self._cache: LRUCache[tuple[tuple[str, ...], int], Values] = LRUCache(_cache_bytes(), getsizeof=_size)
        self._cache_lock = threading.Lock()

    def put(self, documents: Iterable[Document]) -> None:
        def write(half: str, batch: list[Document], source: Callable[[Document], dict[str, Any]]) -> None:
            self._bulk(half, [{"_id": document.key, "_source": source(document)} for document in batch])

        stream, written = iter(documents), 0
        while batch := list(islice(stream, WRITTEN)):
            if written == WRITTEN:  # ends a segment, since compacting would leave an only one as it is
                self._refresh()
            if self.schema.vectors:
                write(self.name + VECTORS, batch, vector_source)
            write(self.name, batch, main_source)
            written += len(batch)
        self._refresh()
        if written >= COMPACTED_FRAMES and written >= COMPACTED_SHARE * (frames := self.count()):
            for half in self.halves:
                with suppress(Unavailable), self.connection.explained(half):  # the write itself has succeeded
                    elastic_merging.compact(self.client, half, frames)

    def delete(self, keys: np.ndarray) -> None:
        for batch in slices(len(keys), WRITTEN, WRITTEN):
            for half in self.halves:
                self._delete(half, keys[batch])
        self._refresh()

    def expunge(self) -> None:
        self._refresh()
        for half in self.halves[1:]:
            if self._count(half) > self._count(self.name):
                self._delete(half, np.setdiff1d(self._keys(half), self._keys(self.name)))
                self._refresh()
        for half in self.halves:
            with self.connection.explained(half):
                elastic_merging.expunge(self.client, half)

    def count(self) -> int:
        """Both halves are asked, so that the loss of either comes to light."""
        counts = [self._count(half) for half in self.halves]
        return counts[0]

    def keys(self) -> np.ndarray:
        self._refresh()  # a writer that was killed may have left documents unseen
        return self._keys(self.name)

    def top_by_tokens(self, field: str, ids: np.ndarray, weights: np.ndarray, count: int, where: Filter) -> TopKeys:
        """A longer query is sent in parts. Their scores add up, exactly so for frames that each part returns.

        Lucene adds up a plain disjunction term by term, which is by far its quickest way for so many. It would go frame
        by frame if the query held the filter, or if it were free to skip frames and leave them uncounted.
        """
        size = count if len(ids) <= CLAUSES else min(MAX_RESULTS, 3 * count)
        options: dict[str, Any] = {"track_total_hits": True}
        if clauses := filter_clauses(where):
            options["post_filter"] = {"bool": {"filter": clauses}}  # applied to each frame before the best are chosen
        totals: dict[int, float] = {}
        for part in slices(len(ids), CLAUSES, CLAUSES):
            weighted = dict(zip(map(str, ids[part].tolist()), weights[part].tolist(), strict=True))
            query = {"sparse_vector": {"field": field, "query_vector": weighted, "prune": False}}
            for key, score in self._ranked(self.name, size, query=query, **options).items():
                totals[key] = totals.get(key, 0) + score
        return best(np.array(list(totals), np.int64), np.array(list(totals.values())), count)

    def top_by_vector(self, field: str, vector: np.ndarray, count: int, where: Filter) -> TopKeys:
        candidates = CANDIDATES * count if where == EVERYTHING else count  # a filter widens the walk by itself
        knn = {
            "field": field if self.schema.vectors[field][0] == 1 else f"{field}.vector",
            "query_vector": vector.tolist(),
            "k": count,
            "num_candidates": min(MAX_RESULTS, max(100, candidates)),
            "filter": filter_clauses(where),  # inside `knn`, so that it applies before the search
        }
        ranked = self._ranked(self.name + VECTORS, count, knn=knn)
        scores = np.array(list(ranked.values()))
        products = np.where(scores >= 1, scores - 1, 1 - 1 / scores)  # undoes how scores are made positive
        return best(np.array(list(ranked), np.int64), products, count)

    def fetch(self, field: str, keys: np.ndarray) -> list[Blobs]:
        return self.fetch_together([field], keys)[field]

    def fetch_together(self, fields: Sequence[str], keys: np.ndarray) -> dict[str, list[Blobs]]:
        names, listed = tuple(fields), keys.tolist()
        places = {key: place for place, key in enumerate(listed)}
        with self._cache_lock:
            cached = {key: self._cache[names, key] for key in listed if (names, key) in self._cache}
        wanted = [key for key in listed if key not in cached]
        share = min(MOST_FETCHED, max(LEAST_FETCHED, math.ceil(len(wanted) / DOWNLOADS)))

        def by_field(frames: dict[int, Values]) -> list[Blobs]:
            own_places = [places[key] for key in frames]
            return [Blobs.of(values, own_places) for values in zip(*frames.values(), strict=True)]

        def download(part: slice) -> list[Blobs]:
            return by_field(self._download(names, wanted[part]))

        downloads = _downloads.map(download, slices(len(wanted), share, share))
        answers = [answer for answer in (by_field(cached), *downloads) if answer]
        return {field: [answer[number] for answer in answers] for number, field in enumerate(names)}

    def _download(self, fields: tuple[str, ...], keys: list[int]) -> dict[int, Values]:
        """Stored fields come through CBOR as the bytes that they are. JSON and doc values would both make them text."""
        stored = [blob_field(field) for field in fields]
        hits = self._search(
            self.name,
            size=len(keys),
            query={"bool": {"filter": {"terms": {"key": keys}}}},
            stored_fields=stored,
            filter_path="hits.hits._id,hits.hits.fields",
        )
        columns = [[hit["fields"][name][0] for hit in hits] for name in stored]
        found = dict(zip([int(hit["_id"]) for hit in hits], zip(*columns, strict=True), strict=True))
        with self._cache_lock, suppress(ValueError):  # a frame is larger than the whole cache
            for key, values in found.items():
                self._cache[fields, key] = values
        return found

    def _count(self, half: str) -> int:
        with self.connection.explained(half):
            response = self.connection.quick.count(index=half)
        self.connection.check_whole(response)
        return response["count"]

    def _keys(self, half: str) -> np.ndarray:
        keys: list[int] = []
        while page := self._ranked(half, MAX_RESULTS, sort="key", search_after=[keys[-1] if keys else -1]):
            keys += page
        return np.array(keys, np.int64)

    def _delete(self, half: str, keys: np.ndarray) -> None:
        self._bulk(half, ({"_op_type": "delete", "_id": key} for key in keys.tolist()))

    def _bulk(self, half: str, actions: Iterable[dict[str, Any]]) -> None:
        with self._cache_lock:
            self._cache.clear()
        with self.connection.explained(half):
            for _, item in helpers.streaming_bulk(
                self.client,
                actions,
                max_retries=RETRIES,
                initial_backoff=1,
                raise_on_error=False,  # else a 429 on an item is not retried
                yield_ok=False,
                index=write_alias(half),
                require_alias=True,
            ):
                (result,) = item.values()
                if "error" in result:  # deleting an unknown key is none
                    if result["status"] == 404:
                        raise IndexLost(f"{half} at {self.connection.url}")
                    raise self.connection.refusal(result["status"], str(result["error"]))

    def _refresh(self) -> None:
        with self.connection.explained(self.name):
            self.client.indices.refresh(index=self.halves)

    def _ranked(self, half: str, size: int, **body: Any) -> dict[int, float]:
        """The score of each key that a search finds, in its order. No stored field is opened, not even the id."""
        only_keys = {"stored_fields": "_none_", "docvalue_fields": ["key"]}
        hits = self._search(half, size=size, filter_path="hits.hits._score,hits.hits.fields", **only_keys, **body)
        return {hit["fields"]["key"][0]: hit["_score"] for hit in hits}

    def _search(self, half: str, filter_path: str, **body: Any) -> list[dict[str, Any]]:
        with self.connection.explained(half):
            response = self.connection.search(half, {"track_total_hits": False} | body, filter_path)
        return response.get("hits", {}).get("hits", [])


def _size(values: Values) -> int:
    """Bytes, with about what Python needs to keep them."""
    return 400 + sum(map(len, values))


def _cache_bytes() -> int:
    chosen = whole_number("RESIGHT_ES_CACHE_MB")
    return (CACHE_MB if chosen is None else chosen) << 20
