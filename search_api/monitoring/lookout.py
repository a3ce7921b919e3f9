"""A standing topic, prepared once so that checking a new file for it takes no pass of a network over its examples."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from indexer.features.networks import SEMANTIC_NETWORK
from indexer.features.networks.network import Network
from indexer.features.vectors import unit
from indexer.store.frames import global_networks
from search_api.appearances.appearance import Sought
from search_api.appearances.background import Backdrops, Background
from search_api.appearances.evidence import Evidence, leads_among, study, with_judgements
from search_api.appearances.target import Study, Target
from search_api.retrieval import settings
from search_api.retrieval.examples import Crop, Example, crop
from search_api.retrieval.fusion.examples import pooled
from search_api.retrieval.modes.hybrid import Description, HybridQuery
from search_api.retrieval.question import Feedback
from search_api.retrieval.scoring.evidence import Scored
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

# A confidence says how far a frame stands out from others, so a file is scored beside frames of other shots. Without
# them, one in forty pairs of a logo and a photograph that lacks it passes for a match. With these, none of 810 did.
OTHER_SHOTS, DRAWN = 48, 256  # and the random frames among which they are sought
FEWEST_SHOTS, HUNCH = (
    32,
    0.3,
)  # among fewer shots, an unverified frame has this confidence at most: a close look decides
RESCORED = 4  # frames whose keypoints are matched in full, besides all that look promising


class _Described(NamedTuple):
    example: Example
    cut: Crop
    description: Description

    @classmethod
    def of(cls, example: Example, cut: Crop, networks: list[Network]) -> "_Described":
        return cls(example, cut, Description.of(cut, networks, settings.DEFAULTS.parts.scales, threads=1))

    def query(self, snapshot: Snapshot) -> HybridQuery:
        """A station's logo in a whole picture would match all that the station sends, so it is painted out."""
        query = HybridQuery.of(snapshot, self.description)
        if clean := query.keypoints and query.keypoints.without_overlay(self.example, self.cut):
            again = _Described.of(self.example, clean, global_networks(snapshot.collection))
            return HybridQuery.of(snapshot, again.description)
        return query


@dataclass(frozen=True)
class Learnt:
    """What the networks make of a topic. It holds for as long as the topic and the collection's preset stay."""

    study: Study
    examples: list[_Described]
    words: np.ndarray | None  # the unit vector of its text

    @classmethod
    def of(cls, service: Service, topic: Sought, backdrops: Backdrops, background: Background | None) -> "Learnt":
        """This is the costly step. An empty collection has no background."""
        networks = global_networks(service.collection)
        examples = [_Described.of(example, crop(example), networks) for example in topic.examples]
        has_words = bool(topic.text.strip()) and SEMANTIC_NETWORK in networks
        words = unit(SEMANTIC_NETWORK.embed_text([topic.text], threads=1)[0]) if has_words else None
        leads, _ = with_judgements({}, topic.feedback)
        return cls(study(service, topic, backdrops, background, leads), examples, words)


@dataclass(frozen=True)
class Lookout:
    """A learnt topic in the terms of one generation of the collection."""

    target: Target
    queries: list[HybridQuery]

    @classmethod
    def of(cls, learnt: Learnt, snapshot: Snapshot, background: Background) -> "Lookout":
        """This is cheap, and is done again whenever the collection has outgrown a generation."""
        hurried = replace(snapshot, settings=snapshot.settings.but(rescored=RESCORED))
        queries = [example.query(hurried) for example in learnt.examples]
        if learnt.words is not None and SEMANTIC_NETWORK.name in snapshot.generation.spaces:
            queries = [query.with_words(learnt.words) for query in queries]
        return cls(learnt.study.against(background), queries)

    def evidence(self, name: str, pool: Pool, feedback: Feedback) -> Evidence:
        """What the finder takes, for the frames of a pool."""
        found = pooled([query.fit(pool)[0] for query in self.queries], "max")
        if len(np.unique(pool.shots)) < FEWEST_SHOTS:
            hunches = np.minimum(found.log_odds, logit(HUNCH))
            found = found._replace(log_odds=np.where(found.verified, found.log_odds, hunches))
        leads = leads_among(pool.snapshot.table, Scored(pool.rows, found))
        return Evidence(name, self.target, *with_judgements(leads, feedback))


def pool_around(snapshot: Snapshot, first_row: int) -> Pool:
    """The keyframes of one file, and one of each of some other shots. All topics share what it fetches."""
    drawn = Pool(snapshot, snapshot.table.sample(DRAWN), with_background=False)
    _, first_of_shot = np.unique(drawn.shots, return_index=True)
    others = drawn.rows[np.sort(first_of_shot)[:OTHER_SHOTS]]
    own = first_row + np.arange(len(snapshot.table.content(first_row).times))
    return Pool(snapshot, np.union1d(own, others), with_background=False)
