"""What a feedback method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer.encoding.generation import REGION, WHOLE
from indexer.features.vectors import REGIONS
from search_api.retrieval.mode import Query
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.global_vectors import GlobalViews
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.vectors import stored_vectors
from search_api.retrieval.snapshot import Snapshot
from search_api.values.regions import Box


@dataclass(frozen=True)
class TrainingSet:
    """Vectors of the examples and the judged frames, in that order. A region is where the object seemed to be."""

    snapshot: Snapshot
    labels: np.ndarray  # (n,) bool
    whole: np.ndarray  # (n, d)
    regions: np.ndarray  # (n, e)
    background: np.ndarray  # (m, d): global vectors of frames that are very probably not relevant
    confirmed: list[tuple[int, np.ndarray]]  # the relevant rows, least expected first, with their boxes as fractions
    global_vectors: dict[str, tuple[np.ndarray, np.ndarray]]  # by network: the judged and the background, with labels

    @classmethod
    def of(cls, pool: Pool, evidence: Evidence, relevant: np.ndarray, queries: Sequence[Query]) -> "TrainingSet":
        """`pool` lists the judged frames, of which the bool `relevant` marks those that are."""
        places = np.arange(pool.listed)
        boxes = np.where(np.isnan(evidence.boxes[places]), REGIONS[0], evidence.boxes[places])
        regions = stored_vectors(pool.part(places), REGION)[places, [_closest_region(box) for box in boxes]]
        whole = stored_vectors(pool, WHOLE)[:, 0]
        lowest_first = pool.listed + np.argsort(evidence.scores[pool.listed :])
        usual = lowest_first[: int(pool.snapshot.settings.feedback.usual_share * len(lowest_first))]
        seen = [vectors for query in queries if (vectors := query.vectors())]
        surprising = sorted(np.flatnonzero(relevant), key=lambda place: evidence.scores[place])
        return cls(
            pool.snapshot,
            np.concatenate([np.ones(len(seen), bool), relevant]),
            np.vstack([*(each.whole for each in seen), whole[places]]),
            np.vstack([*(each.region for each in seen), regions]),
            whole[usual],
            [(int(pool.rows[place]), boxes[place]) for place in surprising],
            _global_vectors(pool, relevant, usual) if relevant.any() else {},
        )


def _global_vectors(pool: Pool, relevant: np.ndarray, usual: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    places, labels = np.append(np.arange(pool.listed), usual), np.append(relevant, np.zeros(len(usual)))
    found = {}
    for network, space in pool.snapshot.generation.spaces.items():
        views = GlobalViews.of(pool, network)
        typical = views.directions(np.flatnonzero(relevant), space.mean).sum(axis=0)  # to choose among a frame's tiles
        found[network] = views.directions(places, typical), labels
    return found


def _closest_region(box: np.ndarray) -> int:
    return int(np.argmax([Box(*region).overlap(Box(*box.tolist())) for region in REGIONS.tolist()]))
