"""Video, through PyAV: frames in presentation order, rotated, mirrored and stretched as a player shows them."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from indexer.errors import NotMedia, Unreadable
from indexer.media.hdr import HLG, PQ, tone_map
from indexer.media.picture import Picture, check_pixels, fitted

# Only containers that hold their own pictures. Playlists and the like would make FFmpeg open other files and URLs.
CONTAINERS = "mov,matroska,avi,flv,asf,mpeg,mpegts,mpegvideo,m4v,h264,hevc,ogg,mxf,dv,rm,nut,ivf,yuv4mpegpipe,wtv"
MEDIA_TYPES = {"mov": "video/mp4", "matroska": "video/webm", "ogg": "video/ogg", "mpegts": "video/mp2t"}
LONGEST_GAP = 10.0  # seconds; in a broadcast stream a longer jump is a reset of the clock, as FFmpeg too assumes


class Video:
    """The main picture stream of an open file. Times are seconds from the start of playback."""

    def __init__(self, container: InputContainer, threads: int) -> None:
        streams = [each for each in container.streams.video if not each.disposition & each.disposition.attached_pic]
        if not streams:
            raise NotMedia("it has sound but no picture" if container.streams.audio else "it has no picture")
        self.container = container
        best = container.streams.best("video")
        self.stream = next((each for each in streams if best and each.index == best.index), streams[0])
        if self.stream.codec_context is None:
            raise Unreadable("its video codec is not supported")
        check_pixels(self.stream.width, self.stream.height)
        self.stream.thread_type, self.stream.thread_count = "AUTO", threads
        self.origin = (container.start_time or 0) / av.time_base
        self.gap = 1 / float(self.stream.guessed_rate or 25)  # the usual time between frames
        self.duration = container.duration / av.time_base if container.duration else None  # as stated, if it is
        self.end = 0.0  # when the last frame read so far leaves the screen
        self._reached, self._broken = 0.0, 0  # the latest time in any stream, and the packets that did not decode
        self._scaler = VideoReformatter()

    def capture_date(self) -> datetime | None:
        tags = {name.lower(): value for name, value in self.container.metadata.items()}
        with suppress(KeyError, ValueError):
            date = datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags["creation_time"])
            if date.year > 1970:  # muxers write their epoch when they know no date
                return date.replace(tzinfo=None, microsecond=0)
        return None

    def frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Every frame from here on with its time, which always grows."""
        last, shift = -self.gap, -self.origin
        jumps = bool(self.container.format.flags & av.format.Flags.ts_discont.value)  # type: ignore[operator]
        for frame in self._decoded():
            time = last + self.gap if frame.time is None else frame.time + shift
            if last >= 0 and jumps and not -1 < time - last < LONGEST_GAP:
                shift, time = shift + last + self.gap - time, last + self.gap
            last = max(time, last + 0.001, 0.0)
            self.end = round(last + (float((frame.duration or 0) * (frame.time_base or 0)) or self.gap), 3)
            yield round(last, 3), frame

    def damage(self) -> str:
        """Once all frames are read: what was missing, if anything."""
        stated = (self.duration or 0) - max(0, self.origin)  # some containers count from 0, not from their start
        if self._reached < 0.95 * stated - 1:
            return f"it breaks off after {self._reached:.1f} of {stated:.1f} s"
        return f"{self._broken} of its frames cannot be decoded" if self._broken else ""

    def frame_at(self, time: float) -> av.VideoFrame | None:
        """The frame that is on screen at `time`, by seeking; None where timestamps or the index do not allow it."""
        with suppress(av.FFmpegError):
            for lead in (0, 2, 20):  # streams without an index seek past the key frame that is needed
                self.container.seek(round((self.origin + time - lead) * av.time_base))
                shown, shown_at = None, -math.inf
                for frame in self._decoded():
                    if frame.time is None or frame.time - self.origin <= shown_at:
                        return None
                    if frame.time - self.origin > time + 0.0006:  # times are rounded to milliseconds
                        break
                    shown, shown_at = frame, frame.time - self.origin
                if shown and time - shown_at < LONGEST_GAP:
                    return shown
        return None

    def picture(self, frame: av.VideoFrame, longest: int | None) -> Picture:
        """The frame as shown, reduced until its longer side is at most `longest`."""
        width, height = max(1, round(frame.width * (self.stream.sample_aspect_ratio or 1))), frame.height
        check_pixels(width, height)
        size = fitted(width, height, longest)
        hdr = frame.color_trc in (PQ, HLG)
        scaled = self._scaler.reformat(frame, *size, "rgb48le" if hdr else "rgb24", interpolation="BICUBIC", threads=1)
        pixels = tone_map(scaled.to_ndarray(), frame.color_trc) if hdr else scaled.to_ndarray()
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))  # (x, y) is shown at (ax + cy, bx + dy)
            if abs(b) > abs(a):
                pixels, width, height, a, d = pixels.swapaxes(0, 1), height, width, c, b
            pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return Picture(np.ascontiguousarray(pixels), width, height)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        started = False  # a recording often starts between key frames, which is no damage
        for packet in self.container.demux():
            if (stamp := packet.pts or packet.dts) and packet.time_base:
                ends = float((stamp + (packet.duration or 0)) * packet.time_base) - self.origin
                self._reached = max(self._reached, ends)
            if packet.stream.index == self.stream.index:
                try:
                    for frame in self.stream.decode(packet):
                        started = True
                        yield frame
                except av.InvalidDataError:  # a player goes on at the next good frame, too
                    self._broken += started


@contextmanager
def opened(path: Path, threads: int = 1) -> Iterator[Video]:
    """Any failure to read or decode inside the block becomes `Unreadable`."""
    try:
        try:
            options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
            container = av.open(f"file:{path}", container_options=options, metadata_errors="replace")
        except (av.InvalidDataError, av.ArgumentError, av.EOFError) as error:
            raise NotMedia("not a photograph or video in a known format, or damaged") from error
        with container:
            yield Video(container, threads)
    except av.FFmpegError as error:
        raise Unreadable(error.strerror) from error


def read_frame(path: Path, time: float, longest: int | None = None) -> Picture:
    """The frame that is on screen at `time`."""
    with opened(path, threads=0) as video:
        if frame := video.frame_at(time):
            return video.picture(frame, longest)
    with opened(path, threads=0) as video:
        for shown, later in video.frames():
            if shown > time and frame:
                break
            frame = later
        if not frame:
            raise Unreadable("no frame can be decoded")
        return video.picture(frame, longest)


def media_type(path: Path) -> str:
    """For HTTP, from the container and not from the name."""
    with opened(path) as video:
        return MEDIA_TYPES.get(video.container.format.name.partition(",")[0], "application/octet-stream")
