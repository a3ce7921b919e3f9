"""The exposure report: one HTML page that holds its own pictures and needs no script."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from indexer.store.metadata import as_lines
from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.exposure import Exposure, screen_share
from search_api.appearances.exports.findings import Findings, counted, file_of, span
from search_api.appearances.exports.stills import still
from search_api.service.sheet import clock

STILLS = 12  # of a topic in one video, and of its photographs
ALL_STILLS = 400  # which keeps a report small enough to mail


@dataclass(frozen=True)
class VideoPart:
    """One topic in one video."""

    file: str
    length: float  # seconds
    appearances: Sequence[Appearance]
    exposure: Exposure


@dataclass(frozen=True)
class TopicPart:
    """One topic, with its videos from the longest exposure down."""

    name: str
    videos: Sequence[VideoPart]
    photographs: Sequence[Appearance]
    exposure: Exposure


def write_report(findings: Findings) -> bytes:
    """For each topic and video: the appearances, the exposure, a timeline and stills."""
    topics = [_topic_part(findings, name) for name in findings.topics]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(clock=clock, counted=counted, file=file_of, percent=_percent, share=_best_share)
    environment.filters.update(fields=lambda appearance: " · ".join(as_lines(appearance.metadata)))
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    rough = sum(appearance.keyframes_only for appearance in findings.appearances)
    return template.render(topics=topics, stills=_stills(findings, topics), rough=rough).encode()


def _topic_part(findings: Findings, name: str) -> TopicPart:
    photographs, by_video = [], defaultdict(list)
    for appearance in findings.appearances:
        if appearance.topic == name and appearance.start is None:
            photographs.append(appearance)
        elif appearance.topic == name:
            by_video[file_of(appearance)].append(appearance)
    videos = []
    for file, shown in by_video.items():
        length = max(findings.content(shown[0].content).end, *(span(each)[1] for each in shown))
        videos.append(VideoPart(file, length, shown, Exposure.of(shown)))
    videos.sort(key=lambda video: -video.exposure.seconds)
    return TopicPart(name, videos, photographs, Exposure.total([video.exposure for video in videos]))


def _stills(findings: Findings, topics: Sequence[TopicPart]) -> dict[Appearance, str]:
    """JPEGs in base 64. Every part of the report gets its surest appearance before any gets a second."""
    parts = [video.appearances for topic in topics for video in topic.videos] + [topic.photographs for topic in topics]
    ranked = [sorted(part, key=lambda each: -each.confidence) for part in parts]
    chosen = [part[rank] for rank in range(STILLS) for part in ranked if rank < len(part)]
    pictures = ((appearance, still(findings, appearance)) for appearance in chosen[:ALL_STILLS])
    return {appearance: b64encode(picture).decode() for appearance, picture in pictures if picture}


def _best_share(appearance: Appearance) -> float:
    return screen_share([appearance], appearance.time)


def _percent(share: float) -> str:
    """With a second decimal for what is small, as a logo often is."""
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"
