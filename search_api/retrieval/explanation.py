"""Why a frame matches an example: the pairs of keypoints that geometry confirms."""

from dataclasses import dataclass

import numpy as np

from indexer.store.frames import load_keypoints
from indexer.store.records import Content
from indexer.vocabulary.generation import PAYLOAD
from search_api.retrieval import matching
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.local import LocalQuery, verdicts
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
    tried = [matching.inliers(probes, payload) for probes in query.probes]
    result, _, negative = query.choose(np.stack([result for result, _ in tried]))
    points = tried[negative[0]][1]
    (placed,), (verified,) = verdicts(result, negative)
    rows, columns = example.window
    extents = np.array([columns.stop - columns.start, rows.stop - rows.start, content.width, content.height])
    points = points * extents / (ours.width, ours.height, theirs.width, theirs.height) + (
        columns.start,
        rows.start,
        0,
        0,
    )
    return Explanation([Match(row[:2], row[2:]) for row in points.round(1).tolist()] if placed else [], bool(verified))
