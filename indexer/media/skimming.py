"""Which frames of a video need not be decoded to find its shots and keyframes.

Up to half the frames of most videos are B-frames, which lie between two others and are drawn from those. Where no frame
is drawn from such a one in turn, a decoder can pass over it.
"""

from bisect import bisect_left, bisect_right, insort

import av

LONGEST_PASS = 0.25  # seconds between the two frames that are decoded around those that are not
SKIMMED_PIXELS = 900_000  # from 720p on. Smaller frames cost little to decode
SURPRISE = 2.0  # a frame that takes this many times the bytes of the one before shows something new


class Skimmer:
    """Judges packets in the order of decoding, by their times and sizes alone, so that any two readings agree."""

    def __init__(self, tick: float) -> None:
        self._tick = tick  # seconds in a unit of the timestamps
        self._span = 0, 0  # the timestamps of the latest two frames that lay ahead of all before them
        self._size = 0  # the bytes of the second of those
        self._is_steady = False  # whether that one is near the first, and much like it
        self._offered: list[int] = []  # the timestamps of the frames that the decoder may pass over, in order

    def may_pass_over(self, packet: av.Packet) -> bool:
        """Whether the packet's frame is of no interest, in case no other frame needs it."""
        if packet.pts is None:
            return False
        first, last = self._span
        if packet.pts > last:
            is_near = (packet.pts - last) * self._tick <= LONGEST_PASS
            self._is_steady = is_near and not packet.is_keyframe and packet.size < SURPRISE * self._size
            self._span, self._size = (last, packet.pts), packet.size
            return False
        if is_dull := self._is_steady and first < packet.pts < last and packet.size < self._size:
            insort(self._offered, packet.pts)
        return is_dull

    def passed_over_before(self, pts: int | None) -> int:
        """As a frame leaves the decoder: how many did not, since the one before."""
        if pts is None:
            return 0
        count = bisect_left(self._offered, pts)
        del self._offered[: bisect_right(self._offered, pts)]
        return count
