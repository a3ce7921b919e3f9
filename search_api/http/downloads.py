"""Files that take long to make, and may be large."""

from collections.abc import Callable
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

from flask import Response, send_file

from indexer.errors import Busy
from search_api.http.context import MAX_DOWNLOADS, admitted, context
from search_api.values.budget import MB


class _Spool(SpooledTemporaryFile):
    """A temporary file that holds one of the places for downloads until the server has sent and closed it."""

    def __init__(self, release: Callable[[], None]) -> None:
        super().__init__(max_size=MB)
        self._place = ExitStack()
        self._place.callback(release)

    def close(self) -> None:
        with self._place:
            super().close()


def download(name: str, media_type: str, write: Callable[[IO[bytes]], object]) -> Response:
    """What `write` puts into a file, as an attachment. It takes no turn from searches, and each role has its own few
    places, which bound the threads and the disk that downloads take."""
    places = context().downloads[context().access.caller()]
    if not places.acquire(blocking=False):
        raise Busy(f"{MAX_DOWNLOADS} downloads are under way already: try again when one is done")
    file = _Spool(places.release)
    try:
        with admitted():
            write(file)
        size = file.tell()
        file.seek(0)
        response = send_file(file, media_type, as_attachment=True, download_name=name, conditional=False)
    except BaseException:
        file.close()
        raise
    response.content_length = size
    return response
