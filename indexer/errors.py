"""The failures that Resight explains to its user. A message is one line: the cause, then any remedy."""

import errno


class ResightError(Exception):
    """The job failed. Exit status 1."""


class BadInput(ResightError):
    """The call was wrong. Exit status 2, HTTP 400."""


class NotFound(BadInput):
    """An id or a file that the call names does not exist. HTTP 404."""


class TooLarge(BadInput):
    """The input is past a stated limit. HTTP 413."""


class Unreadable(BadInput):
    """A photograph or video cannot be decoded."""


class NotMedia(Unreadable):
    """The bytes are in no format of photograph or video that Resight knows."""


class Unavailable(ResightError):
    """Elasticsearch, a model or an original cannot be had just now. HTTP 503."""


class Busy(Unavailable):
    """Too much work is waiting. HTTP 429."""


class Full(Unavailable):
    """A quota of disk space is used up. HTTP 507."""


def disk_failure(error: OSError) -> Unavailable:
    """What the system refused, in the user's terms."""
    kind = Full if error.errno == errno.ENOSPC else Unavailable
    return kind(f"{error.filename or 'the disk'}: {error.strerror}")
