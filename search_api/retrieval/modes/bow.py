"""`bow`: fine tokens in the engine, then signatures and geometry on the payloads."""

from search_api.retrieval.examples import Example, crop
from search_api.retrieval.local import LocalQuery
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.modes.cnn import Cnn
from search_api.retrieval.snapshot import Snapshot


class Bow(Mode):
    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """An example without keypoints is answered through its vectors."""
        keypoints = crop(example).keypoints()
        return LocalQuery.of(snapshot, keypoints) if len(keypoints) else Cnn().query(snapshot, example, threads)
