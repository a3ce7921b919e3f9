"""What each step of `hybrid` contributes: mAP when it alone is left out.

python -m benchmarks.steps DATA
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.common import indexed, options, print_markdown
from benchmarks.scale.recall import scored, searched
from indexer.features.sift import Keypoints
from indexer.parallel import each
from search_api.evaluation.topics import read_topics
from search_api.retrieval import quantising
from search_api.retrieval.examples import crop
from search_api.retrieval.modes import hybrid
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.modes.cnn import NetworkQuery
from search_api.retrieval.modes.hybrid import Hybrid, HybridQuery
from search_api.retrieval.scoring import matching
from search_api.service.core import Service

Seen = tuple[Keypoints, Keypoints, NetworkQuery]  # the object, the object at half the size, and its vectors


def without_parts(network: NetworkQuery) -> NetworkQuery:
    return replace(network, parts=replace(network.parts, shares=0 * network.parts.shares))


CHANGES: dict[str, Callable[..., Seen]] = {
    "the object at half the size": lambda full, half, network: (full, half.select(np.zeros(0, int)), network),
    "the global vector": lambda full, half, network: (full, half, replace(network, whole=0 * network.whole)),
    "parts, and so the expansion": lambda full, half, network: (full, half, without_parts(network)),
}
SETTINGS = {
    "nothing": nullcontext(),
    "keypoints": patch.object(hybrid, "LOCAL_WEIGHT", 0),
    "all but a keypoint's nearest prototype": patch.object(quantising, "PROBES", 1),
    "the negative": patch.object(quantising, "NEGATIVE_KEYPOINTS", 0),
    "the affine refit": patch.object(matching, "FULL", matching.FULL._replace(refits=False)),
    "the expansion": patch.object(hybrid, "EXPANSION", 0),
}


def main() -> None:
    given = options(__doc__).parse_args()
    scores: dict[str, list[float]] = {step: [] for step in (*SETTINGS, *CHANGES)}
    for name in given.sets:
        snapshot, topics = Service(indexed(given, name)).snapshot(), read_topics(given.data / name / "topics.csv")
        cuts = [crop(topic.examples()[0]) for topic in topics]
        keypoints = each(lambda cut: (cut.keypoints(), cut.halved().keypoints()), cuts)
        networks = [query.network for query in Hybrid().queries(snapshot, [topic.examples()[0] for topic in topics])]
        for step, own in scores.items():
            found = []
            with SETTINGS.get(step, nullcontext()):
                for topic, sizes, network in zip(topics, keypoints, networks, strict=True):
                    *sizes, network = CHANGES.get(step, lambda *same: same)(*sizes, network)
                    query = HybridQuery(*(KeypointQuery.of(snapshot, size) for size in sizes), network)
                    found.append(searched(snapshot, topic, query))
            own.append(scored(given, name, snapshot, topics, found))
    print_markdown(["left out", *given.sets], [[step, *own] for step, own in scores.items()])


if __name__ == "__main__":
    main()
