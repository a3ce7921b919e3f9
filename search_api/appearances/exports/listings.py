"""Appearances as JSON, for programs, and as CSV, for spreadsheets."""

import orjson

from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import Findings
from search_api.values.spreadsheet import as_csv_with_fields

COLUMNS = (
    *("topic", "source", "path", "start", "end", "seconds", "confidence"),
    *("time", "x", "y", "width", "height", "frame", "keyframes_only", "added"),
)


def entry(appearance: Appearance) -> orjson.Fragment:
    """One appearance, already encoded as JSON."""
    return orjson.Fragment(orjson.dumps(appearance.as_json(), option=orjson.OPT_SERIALIZE_NUMPY))


def write_json(findings: Findings) -> bytes:
    """Everything, the tracks included."""
    return orjson.dumps({"appearances": list(map(entry, findings.appearances))}, option=orjson.OPT_APPEND_NEWLINE)


def write_csv(findings: Findings) -> bytes:
    """A row for each appearance, with its box at the time when it is seen best, and its file's own fields."""
    return as_csv_with_fields(COLUMNS, ((_row(each), each.metadata) for each in findings.appearances))


def _row(appearance: Appearance) -> tuple[object, ...]:
    seconds = None if appearance.start is None else appearance.seconds
    box = (round(float(value), 1) for value in appearance.box_at(appearance.time))
    return (
        *(appearance.topic, appearance.source, appearance.path),
        *(appearance.start, appearance.end, seconds, appearance.confidence),
        *(appearance.time, *box, appearance.frame, "yes" if appearance.keyframes_only else "no"),
        appearance.added,
    )
