"""Video containers, opened so that FFmpeg sees the bytes of one file and nothing else, not even its name."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from indexer.errors import NotMedia, Unavailable, Unreadable
from indexer.media.locations import Location
from indexer.media.stills import jpeg

JOINABLE = ("mpegts", "mpeg")  # can be cut and joined at any byte, and their streams may come and go
SUSTAINED = 12  # packets in a row from one stream, more than a muxer lets pass between two of another's
# Text art, drawings, icons and tables, which FFmpeg would read as video
NOT_PICTURES = ("tty", "bin", "xbin", "adf", "idf", "svg_pipe", "xpm_pipe", "xbm_pipe", "ico", "fits")
EASILY_MISTAKEN = ("vc1", "m4v", "h261", "h263", "mpegvideo", "cavsvideo")  # raw streams, which any bytes may resemble
NO_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image | Disposition.dependent


class _Window(io.RawIOBase):
    """A range of a file's bytes, as a file. A failure to read is raised once, and remembered."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._start, self._size, self._position = file, start, end - start, 0
        self.failure: Unavailable | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        size = min(size, self._size - self._position)
        if size <= 0 or self.failure:  # PyAV holds one exception, and would print any further ones
            return b""
        try:
            self._file.seek(self._start + self._position)
            data = self._file.read(size)
        except OSError as error:
            self.failure = Unavailable(error.strerror)
            raise self.failure from error
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            return -1  # FFmpeg's sign of failure
        self._position = position
        return position


@contextmanager
def open_container(
    path: Location, start: int = 0, end: int | None = None, format: str | None = None
) -> Iterator[InputContainer]:
    """The container in the bytes from `start` to `end`, in any format of FFmpeg's.

    No protocol is allowed, so a playlist or the like cannot make FFmpeg open another file or a URL.
    Bytes that cannot be fetched are `Unavailable`, and never pass for damage or for the end of the file.
    """
    with path.open("rb") as file:
        window = _Window(file, start, file.seek(0, os.SEEK_END) if end is None else end)
        try:
            with _container(window, format or _jpeg_format(file)) as container:
                yield container
        finally:
            if window.failure:
                raise window.failure


def _jpeg_format(file: IO[bytes]) -> str | None:
    """FFmpeg would take a stream of JPEGs for a still image."""
    return "mjpeg" if _Window(file, 0, len(jpeg.START)).read(len(jpeg.START)) == jpeg.START else None


def _container(window: _Window, format: str | None) -> InputContainer:
    options = {"protocol_whitelist": "none"}
    try:
        container = av.open(window, "r", format, container_options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        raise NotMedia("not a photograph or video in a known format, or damaged") from error
    # By default PyAV invents the timestamps that are missing, and in the wrong order.
    container.flags &= ~av.container.Flags.gen_pts.value  # type: ignore[operator]
    return container


def has_flag(container: InputContainer, flag: av.format.Flags) -> bool:
    """Whether the container's format has that property."""
    return bool(container.format.flags & flag.value)  # type: ignore[operator]


def footage(container: InputContainer) -> dict[int, VideoStream]:
    """The streams of moving pictures, by the number under which a `Part` knows them."""
    by_id = container.format.name in JOINABLE
    streams = [stream for stream in container.streams.video if not stream.disposition & NO_FOOTAGE]
    return {stream.id if by_id else stream.index: stream for stream in streams}


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """The packets of all streams from here on, without the empty ones, which would drain a decoder."""
    for packet in container.demux():
        if packet.size:
            yield packet
        elif packet.pts is None and packet.dts is None and packet.pos is None:
            return  # PyAV's own mark of the end. Going on fails if a stream appeared late


def main_stream(path: Location, container: InputContainer) -> int:
    """The number of the stream that a player would show first. Refuses what is not video."""
    format, streams = container.format.name, footage(container)
    is_mistaken = format in EASILY_MISTAKEN and not any(stream.format for stream in streams.values())
    if format in NOT_PICTURES or is_mistaken:
        raise NotMedia("not a photograph or video in a known format")
    if format.endswith("_pipe"):
        raise Unreadable(f"a still image ({format.removesuffix('_pipe').upper()}) that is damaged or not supported")
    if not streams:
        raise NotMedia("it has sound but no picture" if container.streams.audio else "it has no picture")
    best = container.streams.best("video")
    number = next((number for number, stream in streams.items() if best and stream.index == best.index), min(streams))
    if format in JOINABLE and len(streams) > 1 and (earlier := successor(path, format, 0, None, number)):
        return earlier[1]
    return number


def successor(path: Location, format: str, start: int, end: int | None, silent: int) -> tuple[int, int] | None:
    """The position and number of a stream that carries the picture from `start` on, while the stream `silent` has none.

    The bytes are opened anew, because PyAV hides the streams that first appear after a file's beginning.
    """
    counts: Counter[int] = Counter()
    first: dict[int, int] = {}
    with suppress(NotMedia, av.FFmpegError), open_container(path, start, end, format) as container:
        streams = {number: each for number, each in footage(container).items() if each.codec_context}
        for packet in packets(container) if streams.keys() - {silent} else ():
            if (number := packet.stream.id) in streams:
                counts[number] += 1
                first.setdefault(number, start + (packet.pos or 0))
                if counts[silent] > 2:  # fewer may be the remains of its last frames
                    return None
                if counts[number] >= SUSTAINED:
                    return first[number], number
    return None
