"""A clip of an appearance: an MP4 with H.264 and AAC, which plays anywhere, whatever the original is."""

import re
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path, PurePosixPath
from unicodedata import category, normalize

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace

from indexer.errors import ResightError, Unavailable
from indexer.media.frames import Frame
from indexer.media.locations import Location
from indexer.media.picture import fitted, resized
from indexer.media.video import frames_between
from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import Findings, Footage, span
from search_api.appearances.exports.sound import LAYOUT, SAMPLE_FORMAT, SAMPLE_RATE, has_sound, sound_from

LONGEST = 1920  # pixels; a clip is for watching, and the edit lists lead to the original
ENCODER = {"crf": "20", "preset": "veryfast"}
TICK = Fraction(1, 90_000)  # seconds; it divides the frame time of the usual rates
BT709 = 1  # the colours of a clip, in the numbering of ITU-T H.273
SOUND_SECONDS = 30.0  # of sound that is held at once
CLOCK_JUMP = 0.05  # seconds by which a file's clock may drift from ours before the sound is looked up anew
NAME_BYTES = 80  # of the topic and of the video's name, so that a file's name stays within 255


def named_clips(findings: Findings) -> Iterator[tuple[str, Appearance]]:
    """Each appearance in video, with a file name that no other has."""
    digits = max(3, len(str(len(findings.in_video))))
    for number, appearance in enumerate(findings.in_video, 1):
        yield f"{number:0{digits}}-{clip_name(appearance)}", appearance


def clip_name(appearance: Appearance) -> str:
    """The topic, the video and the start, in characters that any file system and shell takes."""
    minutes, seconds = divmod(int(span(appearance)[0]), 60)
    words = _safe(appearance.topic), _safe(PurePosixPath(appearance.path).stem), f"{minutes}m{seconds:02}s"
    return "-".join(filter(None, words)) + ".mp4"


def _safe(text: str) -> str:
    letters = "".join(each if category(each)[0] in "LMN" else "_" for each in normalize("NFC", text))
    return re.sub("_+", "_", letters).strip("_").encode()[:NAME_BYTES].decode(errors="ignore")


def write_clip(footage: Footage, appearance: Appearance, path: Path) -> None:
    """The frames from its start to its end, as the index times and shows them. A failure leaves `path` as it was."""
    if not footage.original:
        raise Unavailable(f"the original of {appearance.path} cannot be read, so no clip can be cut from it")
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with av.open(str(draft.absolute()), "w", "mp4", options={"movflags": "+faststart"}) as output:
            _encode(footage, footage.original, *span(appearance), output)
        draft.replace(path)
    except av.FFmpegError as error:
        raise ResightError(f"the clip {path.name} cannot be written: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def _encode(footage: Footage, original: Location, start: float, end: float, output: OutputContainer) -> None:
    with closing(frames_between(original, footage.content, start, end, threads=0)) as frames:  # type: ignore[type-var]
        start, frame = next(frames)
        pictures = _PictureTrack(output, frame.size, footage.timebase.rate)
        sound = _SoundTrack(output, original, footage, frame) if has_sound(original) else None
        for following, next_frame in chain(frames, [(max(end, start + 0.001), None)]):
            pictures.add(frame, following - start)
            if sound:
                sound.reach(following - start, next_frame)
            frame = next_frame or frame
    for stream in output.streams:
        pictures.mux(stream.encode(None))  # type: ignore[attr-defined]


class _PictureTrack:
    """Every frame keeps its own time, so that footage of an uneven rate plays as it did."""

    def __init__(self, output: OutputContainer, size: tuple[int, int], rate: Fraction) -> None:
        self._output, self._rate = output, rate
        self._size = fitted(*size, LONGEST)
        self._stream = output.add_stream("libx264", rate.limit_denominator(1001), options=ENCODER)
        self._stream.width, self._stream.height = (side + side % 2 for side in self._size)  # as 4:2:0 demands
        self._stream.pix_fmt = "yuv420p"
        codec = self._stream.codec_context
        codec.time_base = self._stream.time_base = TICK
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.max_b_frames = 0  # so that packets come in the order of showing, and the last one's length counts
        self._lengths: dict[int, int] = {}  # in ticks, of the frames that are still in the encoder
        self._reached = 0

    def add(self, frame: Frame, end: float) -> None:
        """Show `frame` until this time of the clip."""
        picture = av.VideoFrame.from_ndarray(self._pixels(frame), "rgb24")
        picture = picture.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG)
        picture.pts, picture.time_base = self._reached, TICK
        self._reached = max(self._ticks(end), picture.pts + 1)
        self._lengths[picture.pts] = self._reached - picture.pts
        self.mux(self._stream.encode(picture))

    def mux(self, packets: list[av.Packet]) -> None:
        """Write what an encoder has given."""
        for packet in packets:
            if packet.stream.type == "video":
                packet.duration = self._lengths.pop(packet.pts or 0)
            self._output.mux(packet)

    def _ticks(self, time: float) -> int:
        """Our times are whole milliseconds. One that stands for a frame of the even rate gets that frame's time."""
        even = round(time * self._rate) / self._rate
        return round((even if abs(even - time) < 0.0015 else time) / TICK)

    def _pixels(self, frame: Frame) -> np.ndarray:
        pixels = resized(frame.picture(max(self._size)).pixels, self._size)
        return np.pad(pixels, ((0, self._size[1] % 2), (0, self._size[0] % 2), (0, 0)), "edge")


class _SoundTrack:
    """Follows the pictures, in stretches through which the file's own clock runs evenly."""

    def __init__(self, output: OutputContainer, original: Location, footage: Footage, first: Frame) -> None:
        self._output, self._original, self._content = output, original, footage.content
        self._stream = output.add_stream("aac", SAMPLE_RATE, layout=LAYOUT)
        self._first, self._start = first, 0.0  # of the stretch that is not written yet

    def reach(self, time: float, frame: Frame | None) -> None:
        """At this time of the clip `frame` is shown, or else the clip ends."""
        if frame and not self._breaks(time - self._start, frame):
            return
        written = round(self._start * SAMPLE_RATE)
        samples = sound_from(self._original, self._content, self._first, round(time * SAMPLE_RATE) - written)
        sound = av.AudioFrame.from_ndarray(samples, SAMPLE_FORMAT, LAYOUT)
        sound.sample_rate, sound.pts, sound.time_base = SAMPLE_RATE, written, Fraction(1, SAMPLE_RATE)
        self._output.mux(self._stream.encode(sound))
        self._first, self._start = frame or self._first, time

    def _breaks(self, elapsed: float, frame: Frame) -> bool:
        if frame.stamp is None or self._first.stamp is None:
            return elapsed >= SOUND_SECONDS or frame.stamp is not None
        return elapsed >= SOUND_SECONDS or abs(frame.stamp - self._first.stamp - elapsed) > CLOCK_JUMP
