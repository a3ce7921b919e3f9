"""The sound that goes with a stretch of video frames."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from indexer.media.containers import JOINABLE, open_container, packets
from indexer.media.content import Content
from indexer.media.frames import Frame
from indexer.media.timeline import SeekTable

SAMPLE_RATE, LAYOUT, SAMPLE_FORMAT = 48_000, "stereo", "fltp"
RUN_UP_SECONDS = 0.5  # of sound that is decoded and thrown away, since a decoder needs a moment to settle
MUX_BYTES = 4 << 20  # how far from its picture a broadcast stream may carry the sound: a second at 32 Mbit/s
JITTER = 0.02  # seconds by which a timestamp may be off while the sound runs on without a break


def has_sound(path: Path) -> bool:
    """Whether the file has a sound track that can be decoded."""
    with open_container(path) as container:
        return _sound_stream(container) is not None


def sound_from(path: Path, content: Content, frame: Frame, count: int) -> np.ndarray:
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
        _fill(samples, _pieces(container, stream, frame.stamp), place or 0)
    return samples


def _sound_stream(container: InputContainer) -> AudioStream | None:
    return next((each for each in container.streams.audio if each.codec_context and each.sample_rate), None)


def _fill(samples: np.ndarray, pieces: Iterator[tuple[int, int, np.ndarray]], place: int) -> None:
    """Ahead of `place` the clock may be another. Whatever that puts in is overwritten by what belongs there."""
    count, reached = samples.shape[1], None
    for position, start, piece in pieces:
        is_past = position >= place
        if is_past and reached is not None and start < reached - SAMPLE_RATE * RUN_UP_SECONDS:
            return  # the clock has been set back
        if is_past and start >= count and (reached is not None or position >= place + MUX_BYTES or not place):
            return
        first, after = max(0, start), min(count, start + piece.shape[1])
        if first < after:
            samples[:, first:after] = piece[:, first - start : after - start]
            reached = after if is_past else None


def _pieces(container: InputContainer, stream: AudioStream, stamp: float) -> Iterator[tuple[int, int, np.ndarray]]:
    """Decoded sound: the byte that it was read at, its first sample counted from `stamp`, and its samples."""
    resampler, setup = av.AudioResampler(SAMPLE_FORMAT, LAYOUT, SAMPLE_RATE), None
    position, following = 0, None
    for packet in chain(packets(container), [None]):
        if packet is not None and (packet.stream_index != stream.index or not packet.size):
            continue
        position = packet.pos if packet is not None and packet.pos is not None else position
        with suppress(av.FFmpegError):
            for decoded in stream.decode(packet):
                if decoded.pts is not None:
                    stated = round((float(decoded.pts * stream.time_base) - stamp) * SAMPLE_RATE)  # type: ignore[operator]
                    if following is None or abs(stated - following) > JITTER * SAMPLE_RATE:
                        following = stated
                if following is None:
                    continue
                if setup != (setup := (decoded.format.name, decoded.layout.name, decoded.sample_rate)):
                    resampler = av.AudioResampler(SAMPLE_FORMAT, LAYOUT, SAMPLE_RATE)
                decoded.pts = None
                for piece in resampler.resample(decoded):
                    yield position, following, piece.to_ndarray()
                    following += piece.samples
