"""The sound that goes with a stretch of video frames."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from indexer.media.containers import JOINABLE, open_container, packets
from indexer.media.content import Content
from indexer.media.frames import Frame
from indexer.media.locations import Location
from indexer.media.timeline import SeekTable

SAMPLE_RATE, LAYOUT, SAMPLE_FORMAT = 48_000, "stereo", "fltp"
RUN_UP_SECONDS = 0.5  # of sound that is decoded and thrown away, since a decoder needs a moment to settle
MUX_BYTES = 4 << 20  # how far from its picture a broadcast stream may carry the sound: a second at 32 Mbit/s
JITTER = 0.02  # seconds by which a timestamp may be off while the sound runs on without a break


class _Piece(NamedTuple):
    position: int  # the byte of the file that it was read at
    start: int  # its first sample, counted from the first that is wanted
    samples: np.ndarray


def has_sound(path: Location) -> bool:
    """Whether the file has a sound track that can be decoded."""
    with open_container(path) as container:
        return _sound_stream(container) is not None


def sound_from(path: Location, content: Content, frame: Frame, count: int) -> np.ndarray:
    """(2, count) float32 samples from the moment that `frame` is shown. What is missing or damaged is silence.

    The sound is found by the frame's own timestamp and place in the file, since a file's clock may jump or repeat.
    """
    samples = np.zeros((2, count), np.float32)
    if frame.stamp is None or frame.origin is None:
        return samples
    parts = SeekTable.parse(content.seek_table).parts if content.seek_table else []
    window = (parts[frame.origin.part].start, parts[frame.origin.part].end) if parts else (0, None)
    with suppress(av.FFmpegError), open_container(path, *window) as container:
        if not (stream := _sound_stream(container)):
            return samples
        place = frame.origin.position if container.format.name in JOINABLE else None
        if place is None:
            container.seek(max(0, round((frame.stamp - RUN_UP_SECONDS) * av.time_base)))
        else:
            container.seek(max(0, place - MUX_BYTES), unsupported_byte_offset=True)
        _fill(samples, _pieces(container, stream, frame.stamp), place)
    return samples


def _sound_stream(container: InputContainer) -> AudioStream | None:
    return next((each for each in container.streams.audio if each.codec_context and each.sample_rate), None)


def _fill(samples: np.ndarray, pieces: Iterator[_Piece], place: int | None) -> None:
    """`place` is the frame's byte in a broadcast stream. Before it there may be the end of another recording with a
    clock of its own, and whatever that puts in is overwritten by what belongs there."""
    count = samples.shape[1]
    reached = 0  # the samples that were filled from beyond `place`
    for piece in pieces:
        is_beyond = place is None or piece.position >= place
        is_own_clock = place is None or reached or piece.position >= place + MUX_BYTES
        is_set_back = reached and piece.start < reached - RUN_UP_SECONDS * SAMPLE_RATE
        if is_set_back or (is_own_clock and piece.start >= count):
            return
        first, after = max(0, piece.start), min(count, piece.start + piece.samples.shape[1])
        if first < after:
            samples[:, first:after] = piece.samples[:, first - piece.start : after - piece.start]
            reached = after if is_beyond else 0


def _pieces(container: InputContainer, stream: AudioStream, stamp: float) -> Iterator[_Piece]:
    """The sound in the clip's rate and layout, placed relative to the timestamp `stamp`."""
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}  # a broadcast may change its kind of sound
    following = None
    for position, decoded in _decoded(container, stream):
        if decoded.pts is not None:
            seconds = float(decoded.pts * stream.time_base) - stamp  # type: ignore[operator]
            if following is None or abs(seconds - following / SAMPLE_RATE) > JITTER:
                following = round(seconds * SAMPLE_RATE)
        if following is None:
            continue
        kind = decoded.format.name, decoded.layout.name, decoded.sample_rate
        if kind not in resamplers:
            resamplers[kind] = av.AudioResampler(SAMPLE_FORMAT, LAYOUT, SAMPLE_RATE)
        decoded.pts = None
        for converted in resamplers[kind].resample(decoded):
            yield _Piece(position, following, converted.to_ndarray())
            following += converted.samples


def _decoded(container: InputContainer, stream: AudioStream) -> Iterator[tuple[int, av.AudioFrame]]:
    """Each frame of sound with its byte in the file. Damaged packets are passed over."""
    position = 0
    for packet in packets(container):
        if packet.stream_index == stream.index and packet.size:
            position = position if packet.pos is None else packet.pos
            with suppress(av.FFmpegError):
                yield from ((position, frame) for frame in stream.decode(packet))
