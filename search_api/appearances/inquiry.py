"""The appearances of all topics in one file."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple

from indexer.ids import frame_id
from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.media.photos import read_photo
from indexer.media.picture import Picture
from indexer.media.video import read_frame
from indexer.parallel import each
from indexer.store.collection import Collection
from search_api.appearances.appearance import TrackPoint
from search_api.appearances.evidence import Evidence
from search_api.appearances.footage import follower_for, walk
from search_api.appearances.identity import chance
from search_api.appearances.probing import LARGEST, further_instances, probe
from search_api.appearances.screening import Lead, keyframe_after, keyframe_before
from search_api.appearances.trail import Trail
from search_api.appearances.verdict import joined, judge
from search_api.values.regions import Box

Shot = tuple[float, float]
Leads = Sequence[tuple[Evidence, Sequence[Lead]]]  # each topic with its leads in the file, in order of time


class Finding(NamedTuple):
    """An appearance without the name of its file, which copies do not share."""

    topic: str
    start: float | None
    end: float | None
    confidence: float
    track: tuple[TrackPoint, ...]
    time: float | None
    keyframes_only: bool = False


def by_shot(content: Content, leads: Leads) -> Mapping[Shot, Leads]:
    """For each shot with a lead, the topics that have leads in it."""
    shots: dict[Shot, list[tuple[Evidence, Sequence[Lead]]]] = defaultdict(list)
    for topic, own in leads:
        for shot, members in groupby(own, lambda lead: content.shot(lead.time)):
            shots[shot].append((topic, list(members)))
    return shots


@dataclass(frozen=True)
class Inquiry:
    """One content, and the least confidence that is of interest."""

    collection: Collection
    content: Content
    least: float
    tick: Callable[[float], None]  # is told the seconds of footage done, and raises if the answer is no longer wanted

    def in_original(self, path: Location, leads: Leads) -> list[Finding]:
        """By looking closely."""
        if self.content.fps is None:
            return list(self._in_photograph(read_photo(path, LARGEST), leads))
        shots = by_shot(self.content, leads)
        return [found for own in each(lambda shot: self._in_shot(path, shot, shots[shot]), shots) for found in own]

    def in_keyframes(self, leads: Leads) -> list[Finding]:
        """From the index and the thumbnails alone."""
        if self.content.fps is None:
            return [found._replace(keyframes_only=True) for found in self._in_photograph(self._thumbnail(0), leads)]
        return [found for topic, own in leads for found in self._from_leads(topic, own, self._thumbnail)]

    def reader(self, path: Location) -> Callable[[float], Picture]:
        """Reads single frames of the video, and keeps the last few."""

        @lru_cache(4)
        def read(time: float) -> Picture:
            self.tick(0)
            return read_frame(path, time, LARGEST, self.content)

        return read

    def _thumbnail(self, time: float) -> Picture:
        keyframe = keyframe_before(self.content, time + 0.0005)
        stored = read_photo(self.collection.thumbnail(frame_id(self.content.id, keyframe)))
        return Picture(stored.pixels, *self.content.size(time))

    def _in_photograph(self, picture: Picture, leads: Leads) -> Iterator[Finding]:
        for topic, (lead, *_) in leads:
            self.tick(0)
            find = probe(topic.target, picture, lead)
            confidence = max(lead.confidence, chance(find.likeness, find.fit, lead.familiarity))
            if confidence >= self.least:
                for box in (find.box, *further_instances(topic.target, picture, find)):
                    yield Finding(topic.name, None, None, confidence, (TrackPoint(None, box),), None)

    def _in_shot(self, path: Location, shot: Shot, leads: Leads) -> list[Finding]:
        read = self.reader(path)
        followers = [follower_for(topic.target, self.content, own, read, self.least) for topic, own in leads]
        walk(path, self.content, shot, [follower for follower in followers if follower], self.tick)
        findings: list[Finding] = []
        for (topic, own), follower in zip(leads, followers, strict=True):
            refused = topic.refused.get(self.content.id, ())
            judged = joined(judge(follower.trails, own, refused)) if follower else []
            findings += map(partial(self._from_trail, topic.name), judged)
            likely = [trail for trail, confidence in judged if confidence >= 0.5]
            is_unexplained = not likely and not any(shot[0] <= time < shot[1] for time in refused)
            certain = [lead for lead in own if lead.is_judged or (lead.is_placed and is_unexplained)]
            missed = [lead for lead in certain if not any(trail.step_at(lead.time) for trail in likely)]
            findings += [found._replace(keyframes_only=False) for found in self._from_leads(topic, missed, read)]
        return findings

    def _from_trail(self, topic: str, judged: tuple[Trail, float]) -> Finding:
        trail, confidence = judged
        track = trail.track(Box(0, 0, *self.content.size(trail.start)))
        return Finding(topic, trail.start, trail.end, confidence, track, trail.best_time)

    def _from_leads(self, topic: Evidence, leads: Sequence[Lead], read: Callable[[float], Picture]) -> list[Finding]:
        """Runs of keyframes that show the object, each of which stands for all the time until the next."""
        runs: list[Finding] = []
        for lead in leads:
            self.tick(0)
            find = probe(topic.target, read(lead.time), lead)
            confidence = find.confidence(lead, lead.familiarity)
            if confidence < min(self.least, 0.5):
                continue
            start, end = self.content.shot(lead.time)
            until = min(end, keyframe_after(self.content, lead.time))
            found = Finding(
                topic.name, lead.time, until, confidence, (TrackPoint(lead.time, find.box),), lead.time, True
            )
            if runs and runs[-1].end == lead.time > start and (runs[-1].confidence >= 0.5) == (confidence >= 0.5):
                run = runs.pop()
                surer = max(run, found, key=lambda own: own.confidence)
                found = surer._replace(start=run.start, end=until, track=run.track + found.track)
            runs.append(found)
        return runs
