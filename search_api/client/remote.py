"""A collection behind a server. Nothing here loads a network or a kernel."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from indexer.errors import BadInput, NotFound, ResightError
from indexer.media.locations import Location
from indexer.progress import Progress
from indexer.store.metadata import Entry
from search_api.client import progress
from search_api.client.backend import PREVIEW, Asked, Image, Json, stated
from search_api.client.connection import Connection
from search_api.client.uploading import check_size, describe, summed, upload
from search_api.values.originals import from_file
from search_api.values.regions import read_mask

OPERATORS_OPTIONS = ("engine", "fps", "preset")


class Remote:
    """See `Backend`."""

    def __init__(self, connection: Connection, shows_progress: bool) -> None:
        self._server, self._shows_progress = connection, shows_progress

    def check(self) -> None:
        """Refuses a wrong address or token."""
        try:
            self.status()
        except NotFound as error:
            raise NotFound("there is no Resight at this address: give that of its web page, without /api") from error

    def index(self, sources: Sequence[Location], entries: Sequence[Entry], options: Json) -> Json:
        if chosen := [name for name in OPERATORS_OPTIONS if options[name] is not None]:
            raise BadInput(f"`{chosen[0]}` cannot be chosen through a server: run `resight index` on its machine")
        buckets = [self._source_at(str(source)) for source in sources if not isinstance(source, Path)]
        if buckets and entries:
            raise BadInput("through a server, index a bucket first, and then give its metadata to `describe`")
        with progress.shown(self._shows_progress) as shown:
            reports = [upload(self._server, [own for own in sources if isinstance(own, Path)], entries, shown)]
            for name in buckets:
                body = {"source": name, "confirm_deletions": options["confirm_deletions"]}
                reports.append(self._server.result("POST", "/api/index", shown, json=body))
        return summed(reports)

    def describe(self, entries: Sequence[Entry]) -> Json:
        with progress.shown(self._shows_progress) as shown:
            return describe(self._server, entries, shown)

    def search(self, topics: Sequence[Asked], options: Json) -> list[list[Json]]:
        with progress.shown(self._shows_progress) as shown:
            return [self._hits(options | self._evidence(topic), shown) for topic in topics]

    def find(self, topics: Sequence[Asked], options: Json) -> list[Json]:
        named = [stated({"name": topic.name}) | self._evidence(topic) for topic in topics]
        job = self._server.json("POST", "/api/appearances", json=options | {"topics": named})["job"]
        try:
            with progress.shown(self._shows_progress) as shown:
                return self._server.awaited(job, shown)["appearances"]
        except KeyboardInterrupt:
            with suppress(ResightError):
                self._server.request("DELETE", f"/api/appearances/{job['id']}")
            raise

    def segment(self, image: Image, options: Json) -> tuple[Json, bytes]:
        id = self._image_id(image)
        return self._server.json("POST", "/api/segment", json=options | {"image": id}), self.picture(id, PREVIEW)

    def status(self) -> Json:
        return self._server.json("GET", "/api/status")["collection"]

    def picture(self, frame: str, longest: int | None) -> bytes:
        return self._server.request("GET", f"/api/frames/{frame}", params=stated({"size": longest})).content

    def thumbnail(self, frame: str) -> bytes:
        return self._server.request("GET", f"/api/frames/{frame}/thumbnail").content

    def close(self) -> None:
        self._server.close()

    def _source_at(self, root: str) -> str:
        for source in self.status()["sources"]:
            if source["root"] == root:
                return source["name"]
        raise NotFound(f"the server has no source at {root}: add it with `resight index` on its machine")

    def _hits(self, body: Json, shown: Progress) -> list[Json]:
        return self._server.result("POST", "/api/search", shown, json=body)["hits"]

    def _evidence(self, topic: Asked) -> Json:
        """Uploads the examples."""
        examples = [
            {"image": self._image_id(image), "box": box, "mask": None if mask is None else self._mask_id(mask)}
            for image, box, mask in topic.examples
        ]
        return stated({"examples": examples, "text": topic.text, "topic": topic.stored})

    def _image_id(self, image: Image) -> str:
        if isinstance(image, Path):
            from_file(image)  # what is no photograph is refused by its name, and before it is sent
        return self._uploaded(image)

    def _mask_id(self, mask: Image) -> str:
        if isinstance(mask, Path):
            read_mask(mask)  # likewise
        return self._uploaded(mask)

    def _uploaded(self, image: Image) -> str:
        if isinstance(image, str):
            return image
        data = image.read_bytes() if isinstance(image, Path) else image
        check_size(len(data))
        return self._server.json("POST", "/api/images", files={"image": ("image", data)})["id"]
