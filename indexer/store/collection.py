"""A collection's folder, and where each thing lies in it."""

import uuid
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from indexer.errors import BadInput, NotFound, ResightError
from indexer.store.catalog import Catalog
from indexer.store.files import read_json, write_json

FORMAT = 2
SETTINGS = "collection.json"
LIBRARY = "library"  # the one source that lies inside the collection
EMBEDDED = "embedded"


@dataclass(frozen=True)
class Published:
    """What searches use. Replacing this one file swaps generation, index and engine at once."""

    engine: str = EMBEDDED  # or the URL of Elasticsearch
    generation: str = ""  # empty until there is a frame
    index: str = ""
    catalog: str = ""  # the version of the catalog that the index holds
    fitted_frames: int = 0  # how many frames there were when the generation was fitted
    fitted_arrivals: int = 0  # and how many had ever been added
    format: int = FORMAT  # of the generation and the index


class Collection:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.library = self.folder / LIBRARY
        if not (folder / SETTINGS).is_file():
            raise NotFound(f"{folder} is not a collection: make one with `resight index SOURCE -c {folder}`")
        settings = read_json(folder / SETTINGS)
        if settings["format"] > FORMAT:
            raise ResightError(
                f"{folder} has format version {settings['format']}, and this Resight reads up to {FORMAT}: upgrade it"
            )
        self.id: str = settings["id"]

    @property
    def format(self) -> int:
        """The version of the format, which another process may raise at any time."""
        return read_json(self.folder / SETTINGS)["format"]

    @classmethod
    def create(cls, folder: Path) -> "Collection":
        """The collection in `folder`, made first if the folder is new or empty."""
        if not (folder / SETTINGS).exists():
            ours = (SETTINGS, "manifests", "lost+found")  # another writer may be making the collection right now
            if folder.is_file() or any(not e.name.startswith((".", *ours)) for e in folder.glob("*")):
                raise BadInput(f"{folder} holds other files: give -c a new or empty folder, or a collection")
            (folder / "manifests").mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".index.lock"):
                if not (folder / SETTINGS).exists():
                    write_json(folder / SETTINGS, {"format": FORMAT, "id": uuid.uuid4().hex[:12]})
        return cls(folder)

    def catalog(self) -> Catalog:
        return Catalog(self.folder / "manifests")

    def lock(self, subject: str = "index") -> AbstractContextManager:
        """Held by the one writer that changes the search index, or another subject. Searching needs none."""
        return FileLock(self.folder / f".{subject}.lock")

    def published(self) -> Published:
        path = self.folder / "published.json"
        return Published(**read_json(path)) if path.exists() else Published()

    def publish(self, published: Published) -> None:
        if self.format < FORMAT:  # first, so that an older release refuses what it could not read
            write_json(self.folder / SETTINGS, {"format": FORMAT, "id": self.id})
        write_json(self.folder / "published.json", asdict(published))

    def features(self, family: str, frame: str) -> Path:
        return self.folder / "features" / family / frame[:2] / f"{frame}.npz"

    def thumbnail(self, frame: str) -> Path:
        return self.folder / "thumbnails" / frame[:2] / f"{frame}.jpg"

    def generation(self, name: str) -> Path:
        return self.folder / "generations" / name

    def table(self, published: Published) -> Path:
        return self.generation(published.generation) / f"{published.catalog}.table"

    def upload(self, name: str) -> Path:
        return self.folder / "uploads" / name
