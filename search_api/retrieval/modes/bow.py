"""`bow`: fine tokens in the engine, then signatures and geometry on the payloads."""

from typing import Annotated

from pydantic import Field

from search_api.retrieval.examples import Example, crop
from search_api.retrieval.local import LocalQuery
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.modes.cnn import Cnn
from search_api.retrieval.snapshot import Snapshot


class Bow(Mode):
    rescored: Annotated[int, Field(ge=1)] | None = None  # frames; by default 100, and all that look promising

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """An example without keypoints is answered through its vectors."""
        keypoints = crop(example).keypoints()
        if not len(keypoints):
            return Cnn().query(snapshot, example, threads)
        return LocalQuery.of(snapshot, keypoints, rescored=self.rescored)
