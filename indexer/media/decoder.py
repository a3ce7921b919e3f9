"""From the packets of one picture stream to its frames, each with its own timestamp and shape."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from indexer.errors import Unreadable
from indexer.media.containers import JOINABLE, has_flag
from indexer.media.frames import Frame, Origin
from indexer.media.picture import MAX_PIXELS, check_pixels
from indexer.media.skimming import Skimmer

DEFAULT_RATE = Fraction(25)  # FFmpeg's own guess, for a stream that states none
LONGEST_DELAY = 64  # packets; no decoder gives nothing for so long, unless it cannot read them
MOST_REMEMBERED = 1200  # packets: two groups of pictures of 10 s at 60 frames a second
# How a packet begins in the codecs that follow one another in joined broadcast streams
SIGNATURES = {b"\0\0\1\xb3": "mpeg2video", b"\0\0\0\1\x09": "h264", b"\0\0\0\1\x46": "hevc"}


class _Sent(NamedTuple):
    pts: int | None
    duration: int | None
    origin: Origin


def frame_rate(stream: VideoStream) -> Fraction:
    """Frames a second. A raw stream has only the rate that its codec states."""
    if has_flag(stream.container, av.format.Flags.no_timestamps):  # type: ignore[arg-type]
        return stream.codec_context.framerate or DEFAULT_RATE
    return stream.guessed_rate or DEFAULT_RATE


class Decoder:
    """Decodes past damage, as a player does, and counts it in `broken`."""

    def __init__(self, stream: VideoStream, part: int, threads: int) -> None:
        if stream.codec_context is None:
            raise Unreadable("its video codec is not supported")
        check_pixels(stream.width, stream.height)
        self.broken = 0
        self.skims = False  # whether it passes over the frames that its `Skimmer` allows
        self._part, self._threads = part, threads
        self._codec = self._prepared(stream.codec_context)
        self._may_change = stream.container.format.name in JOINABLE and self._codec.name in SIGNATURES.values()
        self._is_raw = has_flag(stream.container, av.format.Flags.no_timestamps)  # type: ignore[arg-type]
        self._tick = stream.time_base or Fraction(1)
        self._gap = 1 / float(frame_rate(stream))
        self._aspect = stream.sample_aspect_ratio or Fraction(1)
        self._container_aspect_rules = stream.sample_aspect_ratio != self._codec.sample_aspect_ratio
        self._oriented_like: av.VideoFrame | None = None
        self._scaler = VideoReformatter()
        self._sent: dict[int, _Sent] = {}  # the packets whose frames may still come, by serial number
        self._skimmer = Skimmer(float(self._tick))
        self._serial = 0
        self._sequence_header = b""
        self._barren = 0  # packets since the last frame
        # While several threads decode a broadcast: the packets of its last two groups of pictures
        self._recent: list[av.Packet] | None = [] if self._may_change and threads != 1 else None

    def decode(self, packet: av.Packet) -> Iterator[Frame]:
        """The frames that are ready once the packet is decoded, in the order of display."""
        if self._may_change:
            yield from self._follow_codec(packet)
        if packet.is_corrupt and self._recent is not None:
            yield from self._go_on_in_one_thread(self._recent)
        self._codec.skip_frame = "NONREF" if self.skims and self._skimmer.may_pass_over(packet) else "DEFAULT"
        origin = Origin(self._part, packet.pos, packet.size, packet.dts, packet.is_keyframe)
        self._sent[self._serial] = _Sent(packet.pts, packet.duration, origin)
        self._sent.pop(self._serial - MOST_REMEMBERED, None)
        packet.pts = self._serial  # a decoder hands it on to the frame, which ties the two together
        self._serial += 1
        self._barren += not packet.is_discard
        self._remember(packet)
        yield from self._frames(packet)

    def drain(self) -> Iterator[Frame]:
        """The frames that are still held back at the end."""
        return self._frames(None)

    def _prepared(self, codec: VideoCodecContext) -> VideoCodecContext:
        if not codec.is_open:
            codec.thread_type, codec.thread_count = "AUTO", self._threads
            codec.options = {"max_pixels": str(MAX_PIXELS)}
        return codec

    def _follow_codec(self, packet: av.Packet) -> Iterator[Frame]:
        """Starts a new decoder for another codec. So too for MPEG-2 of another shape, or the last frame is dropped."""
        head = bytes(memoryview(packet)[:8])
        name = SIGNATURES.get(head[:5]) or SIGNATURES.get(head[:4])
        is_reshaped = False
        if name == "mpeg2video":
            is_reshaped, self._sequence_header = self._sequence_header not in (b"", head), head
        if name and (name != self._codec.name or is_reshaped):
            yield from self.drain()
            self._codec = self._prepared(av.CodecContext.create(name, "r"))  # type: ignore[arg-type]
            if self._recent:
                self._recent.clear()

    def _remember(self, packet: av.Packet) -> None:
        if self._recent is None:
            return
        if packet.is_keyframe:
            starts = [number for number, earlier in enumerate(self._recent) if earlier.is_keyframe]
            del self._recent[: starts[-1] if starts else None]
        self._recent.append(packet)
        del self._recent[:-MOST_REMEMBERED]

    def _go_on_in_one_thread(self, recent: list[av.Packet]) -> Iterator[Frame]:
        """Threads race to patch a damaged frame, so that it would look different each time it is read."""
        self._threads, self._recent = 1, None
        extradata = self._codec.extradata
        self._codec = self._prepared(av.CodecContext.create(self._codec.name, "r"))  # type: ignore[arg-type]
        self._codec.extradata = extradata
        for packet in recent:
            yield from self._frames(packet)

    def _frames(self, packet: av.Packet | None) -> Iterator[Frame]:
        started = self._oriented_like is not None  # a recording often starts between key frames, which is no damage
        try:
            frames = self._codec.decode(packet)
        except av.MemoryError:
            raise
        except av.FFmpegError:
            self.broken += started
            self._barren = 0
            return
        if started and self._barren > LONGEST_DELAY:  # some decoders pass over what they cannot read in silence
            self.broken, self._barren = self.broken + self._barren, 0
        for decoded in frames:
            self._barren = 0
            if not self._may_change or decoded.pts in self._sent:  # or else it was given before, and is decoded anew
                yield self._described(decoded)

    def _described(self, decoded: av.VideoFrame) -> Frame:
        # The shape changes only at key frames. In between, the decoder may already have seen the next one's header.
        if decoded.key_frame or self._oriented_like is None:
            self._oriented_like = decoded
            if not self._container_aspect_rules:
                self._aspect = self._codec.sample_aspect_ratio or Fraction(1)
        elif decoded.rotation:
            self._oriented_like = decoded
        pts, ticks, origin = self._sent.pop(-1 if decoded.pts is None else decoded.pts, (None, None, None))
        duration = self._seconds(max(0, ticks or 0)) or self._gap
        if self._is_raw:
            stamp = None
            if rate := self._codec.framerate:
                duration = max(duration, 1 / float(rate))  # a packet may hold only one of the frame's two fields
        else:
            stamp = self._seconds(decoded.dts if pts is None else pts)
        passed_over = self._skimmer.passed_over_before(pts)
        return Frame(decoded, stamp, duration, origin, self._aspect, self._oriented_like, self._scaler, passed_over)

    def _seconds(self, ticks: int | None) -> float | None:
        return None if ticks is None else ticks * self._tick.numerator / self._tick.denominator
