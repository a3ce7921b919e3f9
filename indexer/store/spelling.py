"""Names, numbers and dates as people type them."""

import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta

from indexer.store.records import EPOCH

INVISIBLE = re.compile("[\x00\u00ad\u200b-\u200f\u2060\ufeff]")
DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)")
LEADING_ZERO = re.compile(r"\+|-?0[0-9]")  # as in 007 or +44, which are codes rather than amounts
ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
DAY_LENGTH = len("2024-12-31")


def folded(text: str) -> str:
    """Without what people overlook: letter case, the form of accents, invisible characters and doubled spaces."""
    visible = INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(visible.casefold().split())


def number_in(text: str) -> int | float | None:
    """The number that a text spells in digits, with a point for decimals. None if it is anything else."""
    if not DECIMAL.fullmatch(text) or math.isinf(float(text)):
        return None
    return float(text) if "." in text else int(text)


def seconds_in(text: str, default: time) -> int | None:
    """An ISO 8601 moment in seconds since 1970, or None if the text is none. A day alone takes the `default` time."""
    try:
        if len(text) <= DAY_LENGTH:
            moment = datetime.combine(date.fromisoformat(text), default)
        else:
            moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    since_epoch = moment.replace(tzinfo=None, microsecond=0) - EPOCH
    offset = moment.utcoffset()
    return int(since_epoch.total_seconds() - (offset.total_seconds() if offset else 0))


def utc_text(seconds: float) -> str:
    """A moment in seconds since 1970, as ISO 8601 to the second."""
    return f"{(EPOCH + timedelta(seconds=int(seconds))).isoformat()}Z"
