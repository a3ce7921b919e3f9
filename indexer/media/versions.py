"""One state of an object in a bucket."""

from typing import NamedTuple


class ObjectVersion(NamedTuple):
    """What a server says about an object without sending it. The first two are named as in `os.stat_result`."""

    st_size: int
    st_mtime_ns: int  # of the upload, in whole seconds, since only listings are more exact
    etag: str  # changes with the bytes; without its quotes
