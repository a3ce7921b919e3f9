"""Why a frame matches an example: the pairs of keypoints that geometry confirms."""

from dataclasses import dataclass

from indexer.encoding.generation import PAYLOAD
from indexer.engines.base import Blobs
from indexer.store.frames import load_keypoints
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.scoring import matching
from search_api.retrieval.snapshot import Snapshot


@dataclass(frozen=True)
class Match:
    """One keypoint of the example, and its partner in the frame."""

    example: list[float]  # x and y in pixels of each original
    frame: list[float]


@dataclass(frozen=True)
class Explanation:
    """The matches between an example and a frame, and the verdict on them."""

    matches: list[Match]  # heaviest first; none unless geometry could place the object
    verified: bool


def explain(snapshot: Snapshot, example: Example, frame: str, size: tuple[int, int]) -> Explanation:
    """Match an example with one indexed frame, whose original has this width and height."""
    ours, theirs = crop(example).keypoints(), load_keypoints(snapshot.collection, frame)
    payload = snapshot.generation.lexicon.fields(theirs)[PAYLOAD]
    assert isinstance(payload, bytes)
    scorer, effort = KeypointQuery.of(snapshot, ours, with_tokens=False).scorer, snapshot.settings.keypoints.full
    best = scorer.best_form(scorer.match([Blobs.of([payload])], 1, effort))
    (placed,), (verified,) = scorer.verdicts(best)
    if not placed:
        return Explanation([], False)

    points = matching.inliers(scorer.probes, best.is_negative[0], payload, effort, snapshot.settings.geometry)
    rows, columns = example.window
    extent = columns.stop - columns.start, rows.stop - rows.start
    in_example = points[:, :2] * extent / (ours.width, ours.height) + (columns.start, rows.start)
    in_frame = points[:, 2:] * size / (theirs.width, theirs.height)
    return Explanation(list(map(Match, in_example.round(1).tolist(), in_frame.round(1).tolist())), bool(verified))
