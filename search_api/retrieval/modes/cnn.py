"""`cnn`: the patch network's vectors and parts. Its settings select the thesis's variants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from indexer.encoding.generation import PARTS, REGION, WHOLE
from indexer.features.masking import Masking
from indexer.features.networks import NETWORKS, PATCH_NETWORK
from indexer.features.networks.dinov2 import PATCH
from indexer.features.networks.network import Embedding
from indexer.features.vectors import unit
from indexer.media.picture import resized
from indexer.parallel import each
from indexer.pipeline.side_indexes.base import SideIndex
from indexer.pipeline.side_indexes.thesis import GlobalVectors, LocalVectors
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.fusion.weighing import Fusion
from search_api.retrieval.mode import ExampleVectors, Mode, Query, Scorer
from search_api.retrieval.modes.thesis import Joining, Variant
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.measurements import Measurements, present
from search_api.retrieval.scoring.parts import PartQuery
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.vectors import similarities
from search_api.retrieval.shortlist.vectors import nearest
from search_api.retrieval.snapshot import Snapshot


def embed(pixels: np.ndarray, scales: Sequence[int], threads: int) -> list[Embedding]:
    """The object at each scale, given in patches."""
    adapter = PATCH_NETWORK.adapter
    return adapter.run([adapter.fit(pixels, patches) for patches in scales], threads)


def embed_exactly(pixels: np.ndarray, scales: Sequence[int], threads: int) -> list[Embedding]:
    """As `embed`, but stretched a little to exactly so many patches. Whenever their number changes, OpenVINO plans all
    its work anew, which for a small image takes over half as long as the work itself."""
    height, width = pixels.shape[:2]
    grids = [grid_of(patches, width / height) for patches in scales]
    images = [resized(pixels, (columns * PATCH, rows * PATCH)) for rows, columns in grids]
    return PATCH_NETWORK.adapter.run(images, threads)


def grid_of(patches: int, aspect: float) -> tuple[int, int]:
    """The rows and columns that make exactly so many patches, and come nearest to a width over height of `aspect`."""
    grids = [(rows, patches // rows) for rows in range(1, patches + 1) if patches % rows == 0]
    return min(grids, key=lambda grid: abs(math.log(grid[1] / grid[0] / aspect)))


@dataclass(frozen=True)
class PatchQuery(Query):
    """An example as the patch network sees it."""

    snapshot: Snapshot
    whole: np.ndarray  # (d,) unit: the class token at the first scale
    region: np.ndarray  # (e,) unit and whitened: the mean patch of all scales
    parts: PartQuery
    exact: bool = False

    @classmethod
    def of(
        cls, snapshot: Snapshot, seen: Sequence[Embedding], inside: np.ndarray | None, exact: bool = False
    ) -> "PatchQuery":
        """From the object at each scale, and its bool mask if it has one."""
        generation, patches = snapshot.generation, [own.patches for own in seen]
        regions = generation.whitening(np.stack([own.mean(axis=(0, 1)) for own in patches]))
        parts = PartQuery.of(patches, inside, generation.part_whitening, snapshot.settings.parts)
        return cls(snapshot, unit(seen[0].whole), unit(regions.mean(axis=0)), parts, exact)

    def vectors(self) -> ExampleVectors:
        """Its class token and its region."""
        return ExampleVectors(self.whole, self.region)

    def by_regions(self, depth: int, where: Filter) -> np.ndarray:
        """The keys of the frames that have a region most like the object."""
        return nearest(self.snapshot, self.snapshot.index, REGION, self.region, depth, where, self.exact)

    def by_class_token(self, depth: int, where: Filter) -> np.ndarray:
        """The keys of the frames that are most like the object as a whole."""
        return nearest(self.snapshot, self.snapshot.index, WHOLE, self.whole, depth, where, self.exact)

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """As many in each of those two ways."""
        return np.union1d(*each(lambda way: way(depth, where), (self.by_class_token, self.by_regions)))

    def measure(self, pool: Pool) -> Measurements:
        """The likeness of the parts, and the cosine of the class token."""
        pool.fetch_together([PARTS, WHOLE])
        class_token = similarities(pool, WHOLE, self.whole[None])[0][:, 0]
        return Measurements(parts=self.parts.compare(pool.fetch(PARTS), len(pool)), class_token=class_token)

    def fit(self, pool: Pool) -> tuple[Evidence, Scorer]:
        """The standard scores of those two, and of the query's expansion."""
        fusion = Fusion.fit(pool, measured := self.measure(pool))

        def evidence(own: Measurements) -> Evidence:
            return Evidence.of(fusion(own), boxes=present(own.parts).boxes)

        return evidence(measured), lambda more: evidence(self.measure(more))


class Cnn(Mode):
    """A network alone."""

    network: Literal["dinov2", "resnet50"] = "dinov2"
    vectors: Joining | None = None  # by default DINOv2's global and grid vectors, or another network's global ones
    masking: Masking = "square"
    padding: Annotated[float, Field(ge=0, le=2, multiple_of=0.05)] = 0.25
    scene: bool = False  # the example's global vector is of its whole image, as in the thesis, and not of the object
    shortlist: Annotated[int, Field(ge=1, le=1000)] = 100  # frames that `rerank` reorders
    knn: Literal["approximate", "exact"] = "approximate"

    def side_indexes(self, snapshot: Snapshot) -> Sequence[SideIndex]:
        """Those of the thesis's variant, if one is chosen."""
        variant = self._variant(snapshot)
        return variant.indexes() if variant else ()

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """By parts, or as the variant prescribes."""
        exact = self.knn == "exact"
        if variant := self._variant(snapshot):
            return variant.query(example, self.scene, self.shortlist, exact, threads)
        cut = crop(example)
        seen = embed(cut.pixels, snapshot.settings.parts.unaided_scales, threads)
        return PatchQuery.of(snapshot, seen, cut.inside, exact)

    def _variant(self, snapshot: Snapshot) -> Variant | None:
        network = NETWORKS[self.network]
        if not self.vectors and network == PATCH_NETWORK:
            return None
        whole, local = GlobalVectors(snapshot, network), LocalVectors(snapshot, network, self.masking, self.padding)
        return Variant(snapshot, self.vectors or "global", whole, local)
