"""What each step of `hybrid` contributes: mAP when it alone is left out. Also what words add on `logos`.

python -m benchmarks.steps DATA
"""

from dataclasses import replace

import numpy as np

from benchmarks.common import indexed, options, print_markdown
from benchmarks.queries import hybrid_queries, precisions, searched
from indexer.features.networks import SEMANTIC_NETWORK
from indexer.features.vectors import unit
from indexer.parallel import each
from search_api.retrieval.modes.hybrid import HybridQuery
from search_api.retrieval.settings import DEFAULTS
from search_api.service.core import Service

LEFT_OUT = {
    "nothing": {},
    "keypoints": {"keypoint_weight": 0},
    "the preference for upright matches": {"turned_share": 1},
    "the negative": {"negative_keypoints": 0},
    "parts and their expansion": {"part_weight": 0, "view_weight": 0},
    "the semantic network": {"semantic_weight": 0},
    "the query's own trust in it, for a weight of 5": {"trust_slope": 0, "plain_slope": 0},
    "query expansion": {"rounds": 0},
}


def main() -> None:
    given = options(__doc__).parse_args()
    snapshots = {name: Service(indexed(given, name)).snapshot() for name in given.sets}

    def score(name: str, queries: list[HybridQuery], topics: list) -> float:
        found = each(lambda query: searched(query.snapshot, query), queries)
        return float(np.mean(precisions(given, name, snapshots[name], topics, found)))

    rows = []
    for step, changes in LEFT_OUT.items():
        rows.append([step])
        for name, snapshot in snapshots.items():
            topics, queries = hybrid_queries(replace(snapshot, settings=DEFAULTS.but(**changes)), given.data / name)
            rows[-1].append(score(name, queries, topics))
    print_markdown(["left out", *given.sets], rows)

    if "logos" in snapshots:
        (topics, queries), rows = hybrid_queries(snapshots["logos"], given.data / "logos"), []
        for form in ("{}", "{} logo"):
            words = unit(SEMANTIC_NETWORK.embed_text([form.format(topic.id.partition("_")[0]) for topic in topics]))
            alone = [HybridQuery(snapshots["logos"]).with_words(vector) for vector in words]
            both = [query.with_words(vector) for query, vector in zip(queries, words, strict=True)]
            rows.append([form.format("BRAND"), *(score("logos", own, topics) for own in (alone, queries, both))])
        print_markdown(["words", "alone", "the example alone", "both"], rows)


if __name__ == "__main__":
    main()
