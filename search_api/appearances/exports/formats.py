"""The table of formats, by the suffix of their files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from indexer.errors import BadInput
from search_api.appearances.exports.edl import edl_notes, write_edl
from search_api.appearances.exports.findings import Findings, counted, file_of
from search_api.appearances.exports.listings import write_csv, write_json
from search_api.appearances.exports.otio import write_otio
from search_api.appearances.exports.report import write_report
from search_api.appearances.exports.webvtt import webvtt_notes, write_webvtt


@dataclass(frozen=True)
class Format:
    """One way to write findings to a file."""

    media_type: str
    write: Callable[[Findings], bytes]
    caveats: Sequence[Callable[[Findings], list[str]]] = ()

    def notes(self, findings: Findings) -> list[str]:
        """What this format cannot hold of these findings, in a line each."""
        return [note for caveat in self.caveats for note in caveat(findings)]


def _photographs(findings: Findings) -> list[str]:
    count = len(findings.appearances) - len(findings.in_video)
    return [f"this format holds only video, and leaves out {counted(count, 'appearance')} in photographs"] * (count > 0)


def _timecodes(findings: Findings) -> list[str]:
    unread = dict.fromkeys(file_of(each) for each in findings.in_video if not findings.footage(each.content).original)
    return [f"the timecode of {file} is counted from 00:00:00:00, since its original cannot be read" for file in unread]


FORMATS = {
    "json": Format("application/json", write_json),
    "csv": Format("text/csv", write_csv),
    "vtt": Format("text/vtt", write_webvtt, (_photographs, webvtt_notes)),
    "edl": Format("text/plain", write_edl, (_photographs, _timecodes, edl_notes)),
    "otio": Format("application/json", write_otio, (_photographs, _timecodes)),
    "html": Format("text/html", write_report),
}


def format_of(path: Path) -> Format:
    """The format that a file's suffix names, in any letter case."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        *others, last = (f".{known}" for known in FORMATS)
        raise BadInput(f"{path.name} names no format: end it in {', '.join(others)} or {last}")
    return FORMATS[suffix]
