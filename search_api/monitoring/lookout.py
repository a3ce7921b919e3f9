"""A standing topic, prepared once so that checking a new file for it takes no pass of a network over its examples."""

from dataclasses import dataclass, replace

import numpy as np

from indexer.features.networks import SEMANTIC_NETWORK
from indexer.features.vectors import unit
from indexer.store.frames import global_networks
from search_api.appearances.appearance import Sought
from search_api.appearances.background import Backdrops, Background
from search_api.appearances.evidence import Evidence, leads_among, study, with_judgements
from search_api.appearances.target import Study, Target
from search_api.retrieval import settings
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.fusion.examples import pooled
from search_api.retrieval.modes.hybrid import Description, HybridQuery
from search_api.retrieval.question import Feedback
from search_api.retrieval.scoring.evidence import Scored
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

BACKGROUND_FRAMES = 32  # that are scored beside a new file's, to show how each topic scores where it is absent
RESCORED = 4  # frames of a file whose keypoints are matched in full, besides all that look promising


def for_checking(snapshot: Snapshot) -> Snapshot:
    """The same edition, with the settings under which a file is scored for many topics."""
    return replace(snapshot, settings=snapshot.settings.but(background=BACKGROUND_FRAMES, rescored=RESCORED))


@dataclass(frozen=True)
class Learnt:
    """What the networks make of a topic. It holds for as long as the topic and the collection's preset stay."""

    study: Study
    examples: list[tuple[Example, Description]]
    words: np.ndarray | None  # the unit vector of its text

    @classmethod
    def of(cls, service: Service, topic: Sought, backdrops: Backdrops, background: Background | None) -> "Learnt":
        """This takes a second or two."""
        networks, scales = global_networks(service.collection), settings.DEFAULTS.parts.scales
        described = [(example, Description.of(crop(example), networks, scales, 1)) for example in topic.examples]
        has_words = bool(topic.text.strip()) and SEMANTIC_NETWORK in networks
        words = unit(SEMANTIC_NETWORK.embed_text([topic.text], threads=1)[0]) if has_words else None
        leads, _ = with_judgements({}, topic.feedback)
        return cls(study(service, topic, backdrops, background, leads), described, words)


@dataclass(frozen=True)
class Lookout:
    """A learnt topic in the terms of one generation of the collection."""

    target: Target
    queries: list[HybridQuery]

    @classmethod
    def of(cls, learnt: Learnt, snapshot: Snapshot, background: Background) -> "Lookout":
        """This takes a few hundredths of a second."""
        queries = [HybridQuery.of(snapshot, description) for _, description in learnt.examples]
        if learnt.words is not None and SEMANTIC_NETWORK.name in snapshot.generation.spaces:
            queries = [query.with_words(learnt.words) for query in queries]
        return cls(learnt.study.against(background), queries)

    def evidence(self, name: str, pool: Pool, feedback: Feedback) -> Evidence:
        """What the finder takes, for the frames that a pool lists."""
        found = pooled([query.fit(pool)[0] for query in self.queries], "max")
        scored = Scored(pool.rows[: pool.listed], found.select(slice(pool.listed)))
        return Evidence(name, self.target, *with_judgements(leads_among(pool.snapshot.table, scored), feedback))
