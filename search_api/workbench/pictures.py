"""The images that people's work refers to. A frame can leave the collection while the work stays."""

from pathlib import PurePosixPath

from indexer.errors import NotFound, Unavailable
from indexer.ids import FRAME_ID
from indexer.store.records import readable
from search_api.service.core import Service


def why_missing(service: Service, image: str) -> str | None:
    """Why the pixels of an upload or a frame cannot be had, or None if they can."""
    if not FRAME_ID.fullmatch(image):
        return None if service.collection.upload(image).exists() else "its upload has been deleted"
    try:
        service.media.locate(image)
    except NotFound:
        return "its file has left the collection"
    except Unavailable as error:
        return str(error)
    return None


def frame_name(service: Service, image: str) -> str:
    """A frame's file name, with the time if it is from a video. Empty for any other image."""
    try:
        copies, content, time = service.media.frame(image)
    except NotFound:
        return ""
    path = PurePosixPath(readable(copies[0].path))
    return str(path if content.fps is None else path.with_name(f"{path.stem}-{time:.3f}s{path.suffix}"))
