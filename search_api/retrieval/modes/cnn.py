"""`cnn`: global and region vectors, by kNN. Its settings select the thesis's variants."""

from typing import Annotated, Literal

from pydantic import Field

from indexer.features.masking import Masking
from indexer.progress import Progress
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.modes.thesis import Joining, Variant
from search_api.retrieval.network import SCALES, NetworkQuery, embed
from search_api.retrieval.snapshot import Snapshot


class Cnn(Mode):
    network: Literal["dinov2", "resnet50"] = "dinov2"
    vectors: Joining | None = None  # by default DINOv2's global and grid vectors, or another network's global ones
    masking: Masking = "square"
    padding: Annotated[float, Field(ge=0, le=2, multiple_of=0.05)] = 0.25
    scene: bool = False  # the example's global vector is of its whole image, as in the thesis, and not of the object
    shortlist: Annotated[int, Field(ge=1, le=1000)] = 100  # frames that `rerank` reorders
    knn: Literal["approximate", "exact"] = "approximate"

    def is_built(self, snapshot: Snapshot) -> bool:
        variant = self._variant(snapshot)
        return not variant or not variant.unbuilt()

    def build(self, snapshot: Snapshot, progress: Progress) -> None:
        for part in variant.unbuilt() if (variant := self._variant(snapshot)) else ():
            part.build(progress)

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        if variant := self._variant(snapshot):
            return variant.query(example, self.scene, self.shortlist, self.knn == "exact", threads)
        cut = crop(example)
        return NetworkQuery.of(snapshot, cut, embed(cut.pixels, SCALES, threads), self.knn == "exact")

    def _variant(self, snapshot: Snapshot) -> Variant | None:
        if not self.vectors and self.network == "dinov2":
            return None
        return Variant(snapshot, self.vectors or "global", self.network, self.masking, self.padding)
