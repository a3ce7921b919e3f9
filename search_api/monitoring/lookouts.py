"""The prepared topics that a process keeps from one file to the next."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from indexer.errors import ResightError
from indexer.parallel import each
from indexer.store.presets import preset
from search_api.appearances.background import Backdrops, Background, backdrops_of
from search_api.appearances.evidence import TEACHING_FRAMES, Evidence
from search_api.monitoring.lookout import Learnt, Lookout, pool_around
from search_api.monitoring.running import Teller
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service
from search_api.workbench.asking import as_sought, feedback_of, usable_examples
from search_api.workbench.topic import StoredTopic


class _Kept(NamedTuple):
    recipe: tuple  # all that the learning depended on
    examples: set[str]  # those that could be read then
    learnt: Learnt


class Lookouts:
    """Each is learnt again only when its topic changes, and outlasts an example whose disk goes offline."""

    def __init__(self, service: Service, teller: Teller, stop: threading.Event) -> None:
        self._service, self._teller, self._stop = service, teller, stop
        self._kept: dict[str, _Kept] = {}  # by the topic's id
        self._fitted: dict[str, Lookout] = {}
        self._sampled: tuple[str, Background] | None = None  # with the generation that it belongs to

    def __contains__(self, topic: StoredTopic) -> bool:
        return topic.id in self._kept

    def learn(self, topics: Sequence[StoredTopic]) -> bool:
        """Keep just these topics ready, and tell whether any was learnt now. The operator is told of one that fails."""
        recipes = {topic.id: self._recipe(topic) for topic in topics}
        self._kept = {id: kept for id, kept in self._kept.items() if kept.recipe == recipes.get(id)}
        usable = {topic.id: self._usable(topic) for topic in topics if not self._is_whole(topic)}
        wanted = [topic for topic in topics if topic.id in usable and self._would_gain(topic, usable[topic.id])]
        if not wanted:
            return False
        backdrops = backdrops_of(self._service.collection, self._service.table())
        needs_background = any(topic.judged(True) for topic in wanted)
        background = self._service.consistently(self._background, None) if needs_background else None
        results = each(lambda topic: self._learnt(topic, backdrops, background), wanted)
        for topic, learnt in zip(wanted, results, strict=True):
            if learnt:
                self._kept[topic.id] = _Kept(recipes[topic.id], usable[topic.id], learnt)
                self._fitted = {}  # all of them, so that they hold on to one snapshot and not to many
        if any(results):
            self._teller.say(f"standing topics that are ready: {len(self._kept):,} of {len(topics):,}")
        return any(results)

    def evidence(self, snapshot: Snapshot, first_row: int, topics: Sequence[StoredTopic]) -> list[Evidence]:
        """What the index says of one file, for topics that are learnt. Each is named by its topic's id."""
        background, pool = self._background(snapshot), pool_around(snapshot, first_row)

        def of(topic: StoredTopic) -> Evidence:
            if topic.id not in self._fitted:
                self._fitted[topic.id] = Lookout.of(self._kept[topic.id].learnt, snapshot, background)
            return self._fitted[topic.id].evidence(topic.id, pool, feedback_of(topic))

        return each(of, topics)

    def _recipe(self, topic: StoredTopic) -> tuple:
        teaching = feedback_of(topic).relevant[:TEACHING_FRAMES]
        return list(topic.examples), topic.about.text, teaching, preset(self._service.collection)

    def _usable(self, topic: StoredTopic) -> set[str]:
        return {example.id for example in usable_examples(self._service, topic)}

    def _is_whole(self, topic: StoredTopic) -> bool:
        return topic in self and self._kept[topic.id].examples == topic.examples.keys()

    def _would_gain(self, topic: StoredTopic, usable: set[str]) -> bool:
        return topic not in self or bool(usable - self._kept[topic.id].examples)

    def _learnt(self, topic: StoredTopic, backdrops: Backdrops, background: Background | None) -> Learnt | None:
        if self._stop.is_set():
            return None
        try:
            return Learnt.of(self._service, as_sought(self._service, topic), backdrops, background)
        except (ResightError, OSError) as error:
            self._teller.say_once(f"new files wait for the standing topic {topic.about.name!r}: {error}")
            return None

    def _background(self, snapshot: Snapshot) -> Background:
        if not self._sampled or self._sampled[0] != snapshot.published.generation:
            self._sampled = snapshot.published.generation, Background.of(snapshot.collection, snapshot.table)
            self._fitted = {}
        return self._sampled[1]
