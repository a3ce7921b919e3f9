"""Why a frame matches an example: the pairs of keypoints that geometry confirms."""

from dataclasses import dataclass

import numpy as np

from indexer.encoding.generation import PAYLOAD
from indexer.engines.base import Blobs
from indexer.media.content import Content
from indexer.store.frames import load_keypoints
from search_api.retrieval import matching
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.local import LocalQuery
from search_api.retrieval.snapshot import Snapshot


@dataclass(frozen=True)
class Match:
    example: list[float]  # x and y in pixels of each original
    frame: list[float]


@dataclass(frozen=True)
class Explanation:
    matches: list[Match]  # heaviest first; none unless geometry could place the object
    verified: bool


def explain(snapshot: Snapshot, example: Example, frame: str, content: Content) -> Explanation:
    lexicon, ours, theirs = (
        snapshot.generation.lexicon,
        crop(example).keypoints(),
        load_keypoints(snapshot.collection, frame),
    )
    payload = lexicon.fields(theirs)[PAYLOAD]
    assert isinstance(payload, bytes)
    query = LocalQuery.of(snapshot, ours, budget=0)
    result, _, negative = query.choose(matching.match(query.probes, [Blobs.of([payload])], 1, matching.FULL))
    points = matching.inliers(query.probes, negative[0], payload)
    (placed,), (verified,) = query.verdicts(result, negative)
    rows, columns = example.window
    extents = np.array([columns.stop - columns.start, rows.stop - rows.start, content.width, content.height])
    points = points * extents / (ours.width, ours.height, theirs.width, theirs.height) + (
        columns.start,
        rows.start,
        0,
        0,
    )
    return Explanation([Match(row[:2], row[2:]) for row in points.round(1).tolist()] if placed else [], bool(verified))
