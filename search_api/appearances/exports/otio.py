"""Appearances as an OpenTimelineIO timeline, in which each clip keeps its source's rate and timecode."""

from pathlib import PurePosixPath
from urllib.parse import quote

import opentimelineio as otio
import orjson
from opentimelineio.opentime import RationalTime, TimeRange

from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import Findings, file_of, span
from search_api.appearances.exports.listings import entry
from search_api.appearances.exports.timecode import Timebase


def write_otio(findings: Findings) -> bytes:
    """One track that plays the appearances in video one after another. A marker on each names its topic."""
    track = otio.schema.Track("Appearances", [_clip(findings, each) for each in findings.in_video])
    timeline = otio.schema.Timeline("Resight appearances", [track])
    if findings.in_video:  # editors take the timeline's rate from its start
        timebase = findings.footage(findings.in_video[0].content).timebase
        timeline.global_start_time = RationalTime(timebase.number(1, 0, 0, 0), float(timebase.rate))
    return otio.core.serialize_json_to_string(timeline, indent=1).encode()


def _clip(findings: Findings, appearance: Appearance) -> otio.schema.Clip:
    footage = findings.footage(appearance.content)
    timebase, frames = footage.timebase, footage.frames(*span(appearance))
    if footage.original and findings.show_places:
        address = footage.original.resolve().as_uri()
    else:
        address = quote(file_of(appearance))
    media = otio.schema.ExternalReference(address, _time_range(footage.frames(0, footage.content.end), timebase))
    facts = orjson.loads(orjson.dumps(entry(appearance)))  # as plain Python values
    facts |= {"timecode": timebase.label(frames.start), "drop_frame": timebase.drop_frame}
    shown = _time_range(frames, timebase)
    clip = otio.schema.Clip(PurePosixPath(appearance.path).name, media, shown, {"resight": facts})
    clip.markers.append(otio.schema.Marker(appearance.topic, shown, otio.schema.MarkerColor.GREEN))
    return clip


def _time_range(frames: range, timebase: Timebase) -> TimeRange:
    rate = float(timebase.rate)
    return TimeRange(RationalTime(frames.start, rate), RationalTime(len(frames), rate))
