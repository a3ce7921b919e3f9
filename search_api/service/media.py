"""The pictures and video behind the ids of frames and uploads."""

from functools import partial
from pathlib import Path

from indexer.errors import NotFound, Unavailable
from indexer.ids import FRAME_ID
from indexer.media.content import Content
from indexer.media.locations import BucketPath, Location
from indexer.media.picture import Picture
from indexer.media.video import read_frame
from indexer.store.records import File
from search_api.service.uploads import Uploads
from search_api.service.view import View
from search_api.values.budget import BUDGET
from search_api.values.decoding import read_picture
from search_api.values.originals import Original, from_file


class Media:
    """Finds the original that an id names, and reads it."""

    def __init__(self, view: View, uploads: Uploads) -> None:
        self._view, self._uploads = view, uploads

    def original(self, name: str) -> Original:
        """An upload, or a frame. A frame of a video may be at any time, not only at one that is indexed."""
        if not FRAME_ID.fullmatch(name):
            return self._uploads.original(name)
        _, content, time = self.frame(name)
        return Original(name, *content.size(time), partial(self._read, name, content, time))

    def named(self, text: str) -> Original:
        """For the command line only: an image file, or else a frame."""
        return self.original(text) if FRAME_ID.fullmatch(text) and not Path(text).exists() else from_file(Path(text))

    def frame(self, name: str) -> tuple[list[File], Content, float]:
        """The files that hold a frame, their content, and its time."""
        table, parts = self._view.table(), FRAME_ID.fullmatch(name)
        copies = [table.entry(number) for number in table.copies(parts[1])] if parts else []
        time = int(parts[2]) / 1000 if parts else 0
        if not copies or time > copies[0][1].end:
            raise NotFound(f"there is no frame with the id {name[:80]!r}")
        return [file for file, _ in copies], copies[0][1], time

    def indexed_frame(self, name: str) -> Content:
        """For what needs a frame's stored features."""
        self.frame(name)
        if not len(rows := self._view.table().rows_of([name])):
            raise NotFound(f"the frame {name} is not one that was indexed")
        return self._view.table().content(rows[0])

    def locate(self, name: str) -> Location:
        """A frame's original."""
        return self._view.table().locate(self.frame(name)[1].id)

    def _read(self, name: str, content: Content, time: float, longest: int | None) -> Picture:
        path = self.locate(name)
        width, height = content.size(time)
        if content.kind == "photo":
            photo = fetched(path, 0, path.stat().st_size) if isinstance(path, BucketPath) else path
            return read_picture(photo, width, height, longest)
        with BUDGET.pictures.taken(BUDGET.for_pixels(width * height), "the frame"):
            return read_frame(path, time, longest, content)


def fetched(original: BucketPath, start: int, end: int) -> bytes:
    """Those bytes of an original in a bucket."""
    try:
        return original.read_range(start, end)
    except OSError as error:
        raise Unavailable(f"{original.name} cannot be read just now: {error.strerror}") from error
