"""SMPTE timecode: a label HH:MM:SS:FF for each frame.

OpenTimelineIO has such labels only for the rates of broadcasting, while files come at any rate.
"""

import re
from dataclasses import dataclass
from fractions import Fraction

LABEL = re.compile(r"(\d{1,2}):([0-5]\d):([0-5]\d)([:;.,])(\d{2,3})")  # any separator but `:` marks drop-frame
NTSC = Fraction(1000, 1001)  # 29.97 frames a second is 30 times this
RATE_TOLERANCE = 2e-4  # relative. It takes 29.97 for 30000/1001, and is a fifth of the way from there to 30


@dataclass(frozen=True)
class Timebase:
    """A frame rate, and how its frames are labelled."""

    rate: Fraction
    drop_frame: bool = False  # labels are skipped at most minutes, so that those of an NTSC rate keep up with a clock

    @classmethod
    def of(cls, rate: Fraction, tag: str | None) -> tuple["Timebase", int]:
        """A file's timebase and the number of its first frame, from its rate and its timecode tag, if that is sound."""
        plain = cls(_exact(rate))
        parts = LABEL.fullmatch((tag or "").strip())
        if not parts or int(parts[5]) >= plain.nominal:
            return plain, 0
        timebase = cls(plain.rate, parts[4] != ":" and plain.can_drop)
        return timebase, timebase.number(*map(int, parts.group(1, 2, 3, 5)))

    @property
    def nominal(self) -> int:
        """How many labels a second has."""
        return max(1, round(self.rate))

    @property
    def can_drop(self) -> bool:
        """Whether drop-frame labels are defined for this rate."""
        return self.nominal % 30 == 0 and self.rate == self.nominal * NTSC

    @property
    def _dropped(self) -> int:
        """The labels that are skipped at the start of each minute but every tenth."""
        return self.nominal // 15 if self.drop_frame else 0

    def number(self, hours: int, minutes: int, seconds: int, frames: int) -> int:
        """The frame with this label, counted from 00:00:00:00."""
        minutes += 60 * hours
        return (60 * minutes + seconds) * self.nominal + frames - self._dropped * (minutes - minutes // 10)

    def parts(self, number: int) -> tuple[int, int, int, int]:
        """The hours, minutes, seconds and frames of a frame's label."""
        short_minute = 60 * self.nominal - self._dropped
        tens, rest = divmod(number, 10 * short_minute + self._dropped)
        short_minutes = 9 * tens + max(0, rest - self._dropped) // short_minute
        seconds, frames = divmod(number + self._dropped * short_minutes, self.nominal)
        return seconds // 3600, seconds // 60 % 60, seconds % 60, frames

    def label(self, number: int) -> str:
        """Such as 01:00:00:00, or 01:00:00;00 in drop-frame."""
        hours, minutes, seconds, frames = self.parts(number)
        return f"{hours:02}:{minutes:02}:{seconds:02}{';' if self.drop_frame else ':'}{frames:02}"

    def __str__(self) -> str:
        return f"{float(self.rate):.5g} fps"


def _exact(rate: Fraction) -> Fraction:
    """The whole or NTSC rate that a rounded one stands for."""
    whole = Fraction(max(1, round(rate)))
    return next((near for near in (whole, whole * NTSC) if abs(rate / near - 1) < RATE_TOLERANCE), rate)
