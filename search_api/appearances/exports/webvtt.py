"""Appearances as WebVTT captions, which a player shows while the object is on screen."""

from html import escape

from indexer.store.metadata import as_lines
from search_api.appearances.exports.findings import Findings, file_of, one_line, span


def write_webvtt(findings: Findings) -> bytes:
    """A cue for each appearance in video, in order of time. If there are several videos, each cue names its own.

    A note before it, which players do not show, has the video's own fields."""
    names_files = _videos(findings) > 1
    blocks = ["WEBVTT"]
    for number, appearance in enumerate(sorted(findings.in_video, key=span), 1):
        start, end = (round(1000 * time) for time in span(appearance))
        timing = f"{_timestamp(start)} --> {_timestamp(max(end, start + 1))}"
        lines = [str(number), timing, _text(f"{appearance.topic} ({appearance.confidence:.0%})")]
        if names_files:
            lines.append(_text(file_of(appearance)))
        if appearance.metadata:
            blocks.append("\n".join(["NOTE", *map(_text, as_lines(appearance.metadata))]))
        blocks.append("\n".join(lines))
    return ("\n\n".join(blocks) + "\n").encode()


def webvtt_notes(findings: Findings) -> list[str]:
    """What a user should know about the file."""
    if (videos := _videos(findings)) > 1:
        return [f"the cues are of {videos:,} videos, and each names its own: for captions to play, find in one video"]
    return []


def _videos(findings: Findings) -> int:
    return len(set(map(file_of, findings.in_video)))


def _timestamp(milliseconds: int) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:03}"


def _text(text: str) -> str:
    """Escaping `>` also disarms `-->`, which would start a cue."""
    return escape(one_line(text), quote=False)
