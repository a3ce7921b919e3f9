"""Appearances as a CMX 3600 edit decision list, which plays them one after another."""

import math
from collections import Counter
from fractions import Fraction
from pathlib import PurePosixPath

from indexer.store.metadata import as_lines
from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import Findings, counted, file_of, one_line, span
from search_api.appearances.exports.timecode import NTSC, Timebase

# The rates at which editors read a list. For other footage, the first that shares its beat is taken.
RATES = (
    *(Fraction(25), Fraction(30), Fraction(24), 30 * NTSC, 24 * NTSC),
    *(Fraction(50), Fraction(60), Fraction(48), 60 * NTSC),
)
CLASSIC_EVENTS = 999  # what three digits can number
REEL = "AX"  # an auxiliary source: the editor finds the file by the clip's name


def write_edl(findings: Findings) -> bytes:
    """An event for each appearance in video. The record side starts at 01:00:00:00, as is usual."""
    record = _list_timebase(findings)
    position, drop_frame = record.number(1, 0, 0, 0), record.drop_frame
    lines = [f"TITLE: Resight appearances at {record}", _frame_code_mode(drop_frame), ""]
    for number, appearance in enumerate(findings.in_video, 1):
        footage = findings.footage(appearance.content)
        frames = footage.frames(*span(appearance))
        source = Timebase(record.rate, footage.timebase.drop_frame and record.can_drop)
        start, stop = _relabelled(frames, footage.timebase, source)
        if source.drop_frame != drop_frame:
            drop_frame = source.drop_frame
            lines.append(_frame_code_mode(drop_frame))
        labels = source.label(start), source.label(stop), record.label(position), record.label(position + stop - start)
        position += stop - start
        lines += [f"{number:03}  {REEL:<8} V     C        {' '.join(labels)}", *_comments(appearance)]
        if footage.timebase.rate != record.rate:
            own = footage.timebase
            lines.append(f"* SOURCE TIMECODE AT {own}: {own.label(frames.start)} {own.label(frames.stop)}")
        lines.append("")
    return "\r\n".join(lines).encode()


def edl_notes(findings: Findings) -> list[str]:
    """What a user should know about the file."""
    record, notes = _list_timebase(findings), []
    if others := sum(findings.footage(each.content).timebase.rate != record.rate for each in findings.in_video):
        notes.append(
            f"an EDL has one frame rate, here {record}, to which the timecode of {counted(others, 'event')} "
            "was converted; an .otio file keeps each video's own"
        )
    if len(findings.in_video) > CLASSIC_EVENTS:
        notes.append(f"the events are numbered past {CLASSIC_EVENTS}, which an older editor may refuse")
    return notes


def _list_timebase(findings: Findings) -> Timebase:
    """That of most events, if editors know its rate."""
    counts = Counter(findings.footage(each.content).timebase for each in findings.in_video)
    usual = max(counts, key=counts.__getitem__, default=Timebase(RATES[0]))
    if usual.rate in RATES:
        return usual
    in_step = (rate for rate in RATES if rate % usual.rate == 0 or usual.rate % rate == 0)
    return Timebase(next(in_step, RATES[0]))


def _relabelled(frames: range, own: Timebase, listed: Timebase) -> tuple[int, int]:
    """The in and out points at the list's rate: the same hours, minutes and seconds, with the frames scaled."""

    def scaled(number: int) -> Fraction:
        hours, minutes, seconds, frame = own.parts(number)
        return listed.number(hours, minutes, seconds, 0) + Fraction(frame * listed.nominal, own.nominal)

    start, stop = math.floor(scaled(frames.start)), math.ceil(scaled(frames.stop))
    whole_days = start - start % listed.number(24, 0, 0, 0)  # timecode starts again at midnight
    return start - whole_days, stop - whole_days


def _frame_code_mode(drop_frame: bool) -> str:
    return "FCM: DROP FRAME" if drop_frame else "FCM: NON-DROP FRAME"


def _comments(appearance: Appearance) -> list[str]:
    return [
        f"* FROM CLIP NAME: {one_line(PurePosixPath(appearance.path).name)}",
        f"* FROM CLIP: {one_line(file_of(appearance))}",
        f"* COMMENT: {one_line(appearance.topic)} ({appearance.confidence:.0%})",
        *(f"* METADATA: {one_line(line)}" for line in as_lines(appearance.metadata)),
    ]
