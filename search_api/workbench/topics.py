"""A collection's topics: finding, starting, renaming and changing them, from any number of servers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unicodedata import normalize

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.ids import content_id
from indexer.store.collection import Collection
from indexer.store.spelling import folded
from search_api.evaluation.runs import token
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.workbench.journal import Deleted, Journals, new_id
from search_api.workbench.topic import CHANGES, About, Described, Step, Stood, StoredTopic, Terms, Together

MAX_TOPICS = 2_000
MAX_KEPT = 10_000  # frames that one topic has judged or saved


def topic_id(name: str) -> str:
    """The id that a new topic of this name gets, unless a renamed one still has it."""
    return content_id(token(normalize("NFC", name)).encode())


def name_key(name: str) -> str:
    """Equal for names that a reader, a topics file or a TREC file would not tell apart."""
    return token(folded(name))


def check_size(topic: StoredTopic) -> None:
    """Refuse a topic that is past a limit."""
    if len(topic.examples) > MAX_EXAMPLES:
        raise TooLarge(f"a topic has at most {MAX_EXAMPLES} examples, and {topic.about.name!r} would have more")
    if len(topic.kept) > MAX_KEPT:
        raise TooLarge(f"a topic has at most {MAX_KEPT:,} judged or saved frames")


def check_can_stand(name: str, has_examples: bool) -> None:
    """Refuse a standing topic that nothing could be found for."""
    if not has_examples:
        raise BadInput(f"the topic {name!r} needs an example to stand: words alone cannot say where an object is")


class Topics:
    """The topics of one collection. It holds no state, so each call sees what other servers have stored."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self._journals = collection, Journals(collection, "topics", CHANGES)

    def find(self, id: str) -> StoredTopic | None:
        """None if there is no such topic."""
        topic = None
        for entry in self._journals.read(id):
            for change in entry.changes if isinstance(entry, Together) else [entry]:
                if isinstance(change, Deleted):
                    topic = None
                elif topic:
                    topic.apply(change)
                elif isinstance(change, Described):
                    topic = StoredTopic(id, change)
        return topic

    def get(self, id: str) -> StoredTopic:
        """A topic that must exist."""
        if not (topic := self.find(id)):
            raise self._journals.missing(id)
        return topic

    def named(self, reference: str) -> StoredTopic:
        """The topic with this id or name. Where no name is spelt exactly so, one may differ in case or accents."""
        if topic := self.find(reference):
            return topic
        alike = [topic for topic in self.all() if name_key(topic.about.name) == name_key(reference)]
        if not alike:
            raise NotFound(f"there is no topic with the name or id {reference[:100]!r}")
        return next((topic for topic in alike if topic.about.name == reference), alike[0])

    def all(self) -> list[StoredTopic]:
        """By name."""
        found = filter(None, map(self.find, self._journals.ids()))
        return sorted(found, key=lambda topic: (topic.about.name.casefold(), topic.about.name))

    def naming(self) -> AbstractContextManager:
        """Held, across servers, from looking at the names to giving one."""
        return self._collection.lock("topics")

    def check_room(self, more: int) -> None:
        """Refuse to go past the number of topics that a collection may hold."""
        if len(self._journals.ids()) + more > MAX_TOPICS and len(self.all()) + more > MAX_TOPICS:
            raise TooLarge(f"a collection holds at most {MAX_TOPICS:,} topics: delete some first")

    def create(self, described: Described, work: Sequence[Step] = ()) -> StoredTopic:
        """Start a topic under a name that is free."""
        with self.naming():
            self._check_free(described.name)
            self.check_room(1)
            return self.start(described, work)

    def start(self, described: Described, work: Sequence[Step]) -> StoredTopic:
        """Store a topic with its first work, all or nothing. The caller holds `naming`, and has checked the name."""
        usual = topic_id(described.name)
        topic = StoredTopic(new_id() if self.find(usual) else usual, described)
        for step in work:
            topic.apply(step)
        check_size(topic)
        with self._journals.locked(topic.id, create=True):
            self._store(topic.id, [described, *work])
        return topic

    def change(self, id: str, steps_for: Callable[[StoredTopic], Sequence[Step]]) -> StoredTopic:
        """Store the steps that `steps_for` makes of the topic as it is. Nobody else changes it meanwhile."""
        with self._journals.locked(id):
            topic = self.get(id)
            steps = steps_for(topic)
            for step in steps:
                topic.apply(step)
            check_size(topic)
            self._store(id, steps)
        return topic

    def describe(self, id: str, user: str, fields: Mapping[str, Any], seen: Mapping[str, Any]) -> StoredTopic:
        """Change some fields of the form. `seen` has the values from which the user started, where they are known."""

        def steps_for(topic: StoredTopic) -> list[Step]:
            stored = topic.about.model_dump()
            for name in fields.keys() & seen.keys():
                if stored[name] not in (seen[name], fields[name]):
                    raise BadInput(f"someone has changed the {name} meanwhile, to “{stored[name]}”")
            if fields.get("name", stored["name"]) != stored["name"]:
                self._check_free(fields["name"], but=id)
            return [Described.of(user, About(**stored | dict(fields)))]

        with self.naming():
            return self.change(id, steps_for)

    def stand(self, id: str, user: str, terms: Terms | None) -> StoredTopic:
        """Have each new file checked for a topic, or with None no longer. One that stands already keeps its start."""

        def steps_for(topic: StoredTopic) -> list[Step]:
            if terms == (Terms(**topic.standing.model_dump()) if topic.standing else None):
                return []
            if terms:
                check_can_stand(topic.about.name, bool(topic.examples))
            return [Stood(user=user, terms=terms)]

        return self.change(id, steps_for)

    def delete(self, id: str, user: str) -> None:
        """Take a topic out of use, and free its name."""
        with self._journals.locked(id):
            self.get(id)
            self._journals.append(id, Deleted(user=user))

    def _check_free(self, name: str, but: str = "") -> None:
        for topic in self.all():
            if topic.id != but and name_key(topic.about.name) == name_key(name):
                raise BadInput(f"there is a topic named {topic.about.name!r} already")

    def _store(self, id: str, steps: Sequence[Step]) -> None:
        if steps:
            entry = steps[0] if len(steps) == 1 else Together(user=steps[0].user, changes=list(steps))
            self._journals.append(id, entry)
