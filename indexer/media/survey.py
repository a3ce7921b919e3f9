"""The first pass over a video's packets: where the picture moves to another stream, and what is left out."""

from collections import defaultdict
from collections.abc import Iterator

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from indexer.media.containers import JOINABLE, SUSTAINED, footage, packets, successor
from indexer.media.locations import Location
from indexer.media.timeline import Part

# Bytes between two packets of the picture that are searched for another stream. Sound and padding leave such holes all
# the time, so between these bounds only a hole twice as large as any before is searched.
SMALLEST_HOLE, LARGEST_HOLE = SUSTAINED * 188, 4 << 20


class Survey:
    """Hands out the packets of one part after another, and takes note of all that is not among them."""

    def __init__(self, path: Location, format: str, origin: float) -> None:
        self.following: Part | None = None  # the part after the one that was last read to its end
        self.broken = 0  # frames that did not decode
        self._path, self._format, self._origin = path, format, origin
        self._reached = 0.0  # the latest time in any stream
        self._is_cut_short = False
        self._usual_hole = SMALLEST_HOLE
        self._followed: set[int] = set()
        self._seen: set[int] = set()
        self._alongside: set[int] = set()  # the streams that ran at the same time as the one that was followed

    def packets(self, stream: VideoStream, part: Part) -> Iterator[av.Packet]:
        """The stream's packets, up to where another stream takes over."""
        self.following = None
        self._followed.add(part.stream)
        numbers = {each.index: number for number, each in footage(stream.container).items()}  # type: ignore[arg-type]
        others: dict[int, list[int]] = defaultdict(list)  # the first few positions of each
        position = filled = 0  # of the stream's latest packet that has a position, and where its data has got to
        for packet in self._all_packets(stream):
            if packet.stream_index == stream.index:
                if packet.pos is not None:
                    if self._is_taken_over(part, position, filled, packet.pos):
                        break
                    position = filled = packet.pos
                filled += packet.size
                yield packet
            elif packet.stream_index in numbers:
                positions = others[numbers[packet.stream_index]]
                if len(positions) < SUSTAINED and packet.pos is not None:
                    positions.append(packet.pos)
        else:
            self._is_taken_over(part, position, filled, part.end - part.start)
        self._seen |= {number for number, positions in others.items() if len(positions) > 1}
        self._alongside |= {
            number for number, positions in others.items() if len(positions) == SUSTAINED and positions[-1] < position
        }

    def damage(self, duration: float | None) -> str:
        """What was left out, given the duration that the file states."""
        losses = []
        stated = (duration or 0) - max(0, self._origin)  # some containers count from 0, not from their start
        if self._reached < 0.95 * stated - 1:
            losses.append(f"it breaks off after {self._reached:.1f} of {stated:.1f} s")
        elif self._is_cut_short:
            losses.append(f"it cannot be read beyond {self._reached:.1f} s")
        elif self.broken:
            losses.append(f"{self.broken} of its frames cannot be decoded")
        for number in sorted(self._alongside | (self._seen - self._followed)):
            selector = f"i:{number}" if self._format in JOINABLE else number
            remedy = f"`ffmpeg -i FILE -map 0:{selector} -c copy NEW.mkv` makes it a file of its own"
            losses.append(f"it holds another programme or picture stream, which is left out ({remedy})")
        return "; ".join(losses)

    def _all_packets(self, stream: VideoStream) -> Iterator[av.Packet]:
        container: InputContainer = stream.container  # type: ignore[assignment]
        read = 0  # bytes
        try:
            for packet in packets(container):
                read = max(read, (read if packet.pos is None else packet.pos) + packet.size)
                if (stamp := packet.pts or packet.dts) and (tick := packet.time_base):
                    ends = (stamp + (packet.duration or 0)) * tick.numerator / tick.denominator
                    self._reached = max(self._reached, ends - self._origin)
                yield packet
        except av.FFmpegError:  # which some demuxers also raise at a sound file's trailer
            self._is_cut_short = read < 0.98 * (container.size or 0)

    def _is_taken_over(self, part: Part, position: int, filled: int, resumed: int) -> bool:
        """Whether another stream has the picture between this one's packets at `position` and `resumed`."""
        hole = resumed - filled
        is_last = resumed == part.end - part.start
        if self._format not in JOINABLE or hole < (SMALLEST_HOLE if is_last else self._usual_hole):
            return False
        found = successor(self._path, self._format, part.start + position + 1, part.start + resumed, part.stream)
        if found:
            self.following = Part(found[0], part.end, found[1])
        else:
            self._usual_hole = min(2 * hole, LARGEST_HOLE)
        return found is not None
