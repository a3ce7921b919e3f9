"""Appearances as JSON, for programs, and as CSV, for spreadsheets."""

import orjson

from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import Findings
from search_api.values.spreadsheet import as_csv

COLUMNS = (
    *("topic", "source", "path", "start", "end", "seconds", "confidence"),
    *("time", "x", "y", "width", "height", "frame", "keyframes_only"),
)


def entry(appearance: Appearance) -> orjson.Fragment:
    """One appearance, already encoded as JSON."""
    return orjson.Fragment(orjson.dumps(appearance.as_json(), option=orjson.OPT_SERIALIZE_NUMPY))


def write_json(findings: Findings) -> bytes:
    """Everything, the tracks included."""
    return orjson.dumps({"appearances": list(map(entry, findings.appearances))}, option=orjson.OPT_APPEND_NEWLINE)


def write_csv(findings: Findings) -> bytes:
    """A row for each appearance, with its box at the time when it is seen best."""
    return as_csv(COLUMNS, map(_row, findings.appearances))


def _row(appearance: Appearance) -> tuple[object, ...]:
    seconds = None if appearance.start is None else appearance.seconds
    box = (round(float(value), 1) for value in appearance.box_at(appearance.time))
    return (
        *(appearance.topic, appearance.source, appearance.path),
        *(appearance.start, appearance.end, seconds, appearance.confidence),
        *(appearance.time, *box, appearance.frame, "yes" if appearance.keyframes_only else "no"),
    )
