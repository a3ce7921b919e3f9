"""Video, through PyAV: its frames in order on one timeline, from the start or from any time."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from fractions import Fraction
from itertools import chain, dropwhile

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from indexer.errors import Unreadable
from indexer.media.containers import JOINABLE, footage, has_flag, main_stream, open_container, packets
from indexer.media.content import Content
from indexer.media.decoder import Decoder, frame_rate
from indexer.media.frames import Frame
from indexer.media.locations import Location
from indexer.media.picture import Picture
from indexer.media.skimming import SKIMMED_PIXELS
from indexer.media.survey import Survey
from indexer.media.timeline import Clock, Part, SeekPoint, SeekTable, timed, whole_milliseconds

MEDIA_TYPES = {"mov": "video/mp4", "matroska": "video/webm", "ogg": "video/ogg", "mpegts": "video/mp2t"}
LEADS = (0, 2, 20, 200)  # seconds to seek early, in turn: without an index, a seek lands past the key frame it needs
RUN_UP = 1 << 16  # bytes to read ahead of a seek point, in which the demuxer finds the start of a frame


class Video:
    """An open video, to be read once. Times are seconds from the start of playback, in whole milliseconds."""

    def __init__(self, path: Location, container: InputContainer, threads: int) -> None:
        self.path, self.container, self._threads = path, container, threads
        self._first_part = Part(0, path.stat().st_size, main_stream(path, container))
        self.stream = footage(container)[self._first_part.stream]
        if self.stream.codec_context is None:
            raise Unreadable("its video codec is not supported")
        self.rate: Fraction = frame_rate(self.stream)
        self.gap = 1 / float(self.rate)  # the usual time between frames
        self.duration = container.duration / av.time_base if container.duration else None  # as stated, if it is
        self.end = 0.0  # when the last frame read so far leaves the screen
        self._origin = (container.start_time or 0) / av.time_base
        self._may_jump = has_flag(container, av.format.Flags.ts_discont)
        self._is_raw = has_flag(container, av.format.Flags.no_timestamps)
        self._follows_stamps = not (self._may_jump or self._is_raw)  # whether FFmpeg's own seeking is safe, so far
        self._table = SeekTable()
        self._survey = Survey(path, container.format.name, self._origin)

    def capture_date(self) -> datetime | None:
        """When it was recorded, if the file says so."""
        tags = {name.lower(): value for name, value in self.container.metadata.items()}
        with suppress(KeyError, ValueError):
            date = datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags["creation_time"])
            if date.year > 1970:  # muxers write their epoch when they know no date
                return date.replace(tzinfo=None, microsecond=0)
        return None

    def timecode(self) -> str | None:
        """The SMPTE timecode of the first frame, such as 10:00:00:00, or 01:00:00;00 with dropped frames."""
        tables = [self.stream.metadata, self.container.metadata, *(each.metadata for each in self.container.streams)]
        tags = (tag for table in tables for tag in table.items())
        return next((value for name, value in tags if name.lower() == "timecode"), None)

    @property
    def can_skim(self) -> bool:
        """Whether passing over frames is worth it, and they can be found again by their timestamps, so far."""
        return self._follows_stamps and self.stream.width * self.stream.height >= SKIMMED_PIXELS

    def frames(self, skim: bool = False) -> Iterator[tuple[float, Frame]]:
        """Every frame from the start with its time, which always grows. To `skim` is to leave out dull B-frames."""
        clock = Clock(-self._origin, self._may_jump)
        for time, frame in timed(self._surveyed(skim), clock):
            shown = whole_milliseconds(time)
            self._follows_stamps = self._follows_stamps and shown == self._stated_time(frame)
            origin = frame.origin
            is_sound = _is_intra(frame) and not frame.decoded.is_corrupt  # damage is patched from earlier frames
            if origin and origin.is_keyframe and origin.position is not None and is_sound:
                self._table.offer(SeekPoint(time, clock.shift, origin.part, origin.position, origin.size, origin.dts))
            self.end = max(round(time + frame.duration, 3), shown)
            yield shown, frame

    def damage(self) -> str:
        """Once all frames are read: what was left out, if anything."""
        is_stated = not (self._may_jump or self._is_raw)  # theirs is only an estimate
        return self._survey.damage(self.duration if is_stated else None)

    def seek_table(self) -> str:
        """Once all frames are read: what `frames_from` needs to find them again. Empty if the timestamps will do."""
        return "" if self._follows_stamps else self._table.text()

    def frames_from(self, time: float, content: Content | None) -> Iterator[tuple[float, Frame]]:
        """Every frame from some point that is not after `time`, with the times that `frames` gives them."""
        if content and content.seek_table:
            table = SeekTable.parse(content.seek_table)
            point = table.before(time)
            clock = Clock(point.shift if point else -self._origin, self._may_jump)
            for exact, frame in timed(self._replayed(table, point), clock, point.time if point else None):
                yield whole_milliseconds(exact), frame
        elif self._trusts_stamps(content) and (found := self._sought(time)):
            yield from found
        else:
            with opened(self.path, self._threads) as anew:
                yield from anew.frames()

    def _stated_time(self, frame: Frame) -> float | None:
        return None if frame.stamp is None else whole_milliseconds(frame.stamp - self._origin)

    def _trusts_stamps(self, content: Content | None) -> bool:
        """A clock that may jump is believed only if it spans as long a time as the frames were found to last."""
        if self._is_raw:
            return False
        if not self._may_jump:
            return True
        return bool(content and self.duration and abs(content.end - self.duration) < 1)

    def _sought(self, time: float) -> Iterator[tuple[float, Frame]] | None:
        """The frames from the key frame before `time` by FFmpeg's own seeking, or None if that fails."""
        for lead in LEADS:
            with suppress(av.FFmpegError):
                target = (self._origin + time + 0.000999 - lead) / self.stream.time_base  # type: ignore[operator]
                self.container.seek(math.floor(target), stream=self.stream)
                wanted = dropwhile(lambda packet: not packet.is_keyframe, _packets_of(self.stream))
                frames = _decoded(Decoder(self.stream, 0, self._threads), wanted)
                frames = dropwhile(lambda frame: frame.decoded.pict_type == PictureType.B, frames)  # they lack a past
                first = next(frames, None)
                if first and (start := self._stated_time(first)) is not None and 0 <= start <= time:
                    clock = Clock(-self._origin, self._may_jump)
                    exact = timed(chain([first], frames), clock, first.stamp - self._origin)  # type: ignore[operator]
                    return ((whole_milliseconds(each), frame) for each, frame in exact)
        return None

    @contextmanager
    def _stream_of(self, part: Part) -> Iterator[VideoStream]:
        with ExitStack() as stack:
            container = self.container
            if part != self._first_part:
                container = stack.enter_context(open_container(self.path, part.start, part.end, container.format.name))
            if not (stream := footage(container).get(part.stream)):
                raise Unreadable(f"the picture stream at byte {part.start} cannot be found")
            yield stream

    def _surveyed(self, skim: bool) -> Iterator[Frame]:
        """The frames of all parts, which are found on the way."""
        part: Part | None = self._first_part
        while part:
            with self._stream_of(part) as stream:
                decoder = Decoder(stream, len(self._table.parts), self._threads)
                for frame in _decoded(decoder, self._survey.packets(stream, part)):
                    yield frame
                    decoder.skims = skim and self.can_skim
            self._survey.broken += decoder.broken
            following = self._survey.following
            self._table.parts.append(part._replace(end=following.start) if following else part)
            part = following

    def _replayed(self, table: SeekTable, point: SeekPoint | None) -> Iterator[Frame]:
        """The frames that `_surveyed` gave, from a seek point or else from the start."""
        for number in range(point.part if point else 0, len(table.parts)):
            with self._stream_of(table.parts[number]) as stream:
                decoder = Decoder(stream, number, self._threads)
                if point and number == point.part:
                    frames = _decoded(decoder, _packets_from(stream, point))
                    yield from dropwhile(lambda frame: not _is_intra(frame), frames)
                else:
                    yield from _decoded(decoder, _packets_of(stream))


def _is_intra(frame: Frame) -> bool:
    return frame.decoded.key_frame and frame.decoded.pict_type not in (PictureType.P, PictureType.B)


def _decoded(decoder: Decoder, wanted: Iterable[av.Packet]) -> Iterator[Frame]:
    for packet in wanted:
        yield from decoder.decode(packet)
    yield from decoder.drain()


def _packets_of(stream: VideoStream) -> Iterator[av.Packet]:
    with suppress(av.FFmpegError):  # indexing got no further either
        for packet in packets(stream.container):  # type: ignore[arg-type]
            if packet.stream_index == stream.index:
                yield packet


def _packets_from(stream: VideoStream, point: SeekPoint) -> Iterator[av.Packet]:
    """The stream's packets from that of the seek point on. Those before it are passed over without decoding."""
    container: InputContainer = stream.container  # type: ignore[assignment]
    for _ in _seeks(container, stream, point):
        remaining = _packets_of(stream)
        for packet in remaining:
            if packet.pos == point.position and packet.size == point.size:
                return chain([packet], remaining)
            if packet.pos is not None and packet.pos > point.position + RUN_UP:
                break
    raise Unreadable(f"the frame at {point.time:.3f} s is no longer where it was indexed")


def _seeks(container: InputContainer, stream: VideoStream, point: SeekPoint) -> Iterator[None]:
    """Moves the container to one place after another, each further ahead of the seek point."""
    if container.format.name in JOINABLE or has_flag(container, av.format.Flags.no_timestamps):
        for position in (point.position - RUN_UP, point.position - 64 * RUN_UP, 0):
            container.seek(max(0, position), unsupported_byte_offset=True)
            yield
        return
    for lead in LEADS if point.dts is not None else ():
        with suppress(av.FFmpegError):
            container.seek(point.dts - round(lead / stream.time_base), stream=stream)  # type: ignore[operator]
            yield
    with suppress(av.FFmpegError):
        container.seek(stream.start_time or 0, stream=stream)
    yield


@contextmanager
def opened(path: Location, threads: int = 1) -> Iterator[Video]:
    """The video in a file. Any failure to read or decode inside the block becomes `Unreadable`."""
    try:
        with open_container(path) as container:
            yield Video(path, container, threads)
    except av.FFmpegError as error:
        raise Unreadable(error.strerror) from error


def frames_between(
    path: Location, content: Content | None, start: float, end: float, threads: int = 1
) -> Iterator[tuple[float, Frame]]:
    """The frame that is on screen at `start`, and every later one before `end`, each with its time.

    `content` is the file's record, which says how to seek in it. A frame costs only its decoding until its `picture`
    is asked for.
    """
    with opened(path, threads) as video, closing(video.frames_from(start, content)) as frames:  # type: ignore[type-var]
        on_screen = next(frames, None)
        if not on_screen:
            raise Unreadable("no frame can be decoded")
        for time, frame in frames:
            if time > start:
                yield on_screen
                if time >= end:
                    return
            on_screen = time, frame
        yield on_screen


def read_frame(path: Location, time: float, longest: int | None = None, content: Content | None = None) -> Picture:
    """The frame that is on screen at `time`. Without the file's record, a broadcast stream is read from its start."""
    ((_, frame),) = frames_between(path, content, time, time, threads=0)
    return frame.picture(longest)


def media_type(path: Location) -> str:
    """For HTTP, from the container and not from the name."""
    with opened(path) as video:
        return MEDIA_TYPES.get(video.container.format.name.partition(",")[0], "application/octet-stream")
