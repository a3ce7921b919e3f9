"""`cnn`: global and region vectors, by kNN."""

from search_api.retrieval.examples import Example, crop
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.network import SCALES, NetworkQuery, embed
from search_api.retrieval.snapshot import Snapshot


class Cnn(Mode):
    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        return NetworkQuery.of(snapshot, embed(crop(example).pixels, SCALES, threads))
