"""A collection's folder, and where each thing lies in it."""

import os
import uuid
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from indexer.errors import BadInput, NotFound, ResightError, Unavailable
from indexer.store.catalog import CHECKPOINT, LIBRARY, Catalog
from indexer.store.files import read_json, write_json

FORMAT = 4
SETTINGS, PUBLISHED, MANIFESTS = "collection.json", "published.json", "manifests"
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
    networks: str = ""  # the global networks whose vectors the index holds, by commas
    format: int = FORMAT  # of the generation and the index
    owner: str = ""  # the collection's id when the index was built
    checkpoint: str = ""  # the layers that hold that version of the catalog, by commas


def new_id() -> str:
    """A random name for a collection, a generation or an index."""
    return uuid.uuid4().hex[:12]


class Collection:
    """The paths in a collection's folder. It holds no state, so any number of threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.library = self.folder / LIBRARY
        self.checkpoint = self.folder / CHECKPOINT
        self.comparisons = self.folder / "comparisons"
        if not (folder / SETTINGS).is_file():
            raise NotFound(f"{folder} is not a collection: make one with `resight index SOURCE -c {folder}`")
        if self.format > FORMAT:
            raise ResightError(
                f"{folder} has format version {self.format}, and this Resight reads up to {FORMAT}: upgrade it"
            )

    @property
    def format(self) -> int:
        """The version of the format, which another process may raise at any time."""
        return read_json(self.folder / SETTINGS)["format"]

    @property
    def id(self) -> str:
        """What names the collection's indexes in Elasticsearch. A copy takes a new one: see `home`."""
        return read_json(self.folder / SETTINGS)["id"]

    @property
    def is_writable(self) -> bool:
        """Whether this process may change the collection."""
        return os.access(self.folder, os.W_OK)

    @classmethod
    def create(cls, folder: Path) -> "Collection":
        """The collection in `folder`, made first if the folder is new or empty."""
        if not (folder / SETTINGS).exists():
            ours = (".", SETTINGS, MANIFESTS, "lost+found")  # another writer may be making the collection right now
            foreign = folder.is_file() or any(not entry.name.startswith(ours) for entry in folder.glob("*"))
            if foreign and not (folder / SETTINGS).exists():
                raise BadInput(f"{folder} holds other files: give -c a new or empty folder, or a collection")
            (folder / MANIFESTS).mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".index.lock"):
                if not (folder / SETTINGS).exists():
                    write_json(folder / SETTINGS, {"format": FORMAT, "id": new_id()})
        return cls(folder)

    def check_writable(self) -> None:
        """For a command that would change the collection."""
        if not self.is_writable:
            raise Unavailable(f"{self.folder} is read-only: run this with write access, or on a copy")

    def write_settings(self, id: str) -> None:
        """Give the collection this id, and today's format number."""
        write_json(self.folder / SETTINGS, {"format": FORMAT, "id": id})

    def catalog(self, replay: bool = False) -> Catalog:
        """The files as they are now. With `replay`, every manifest is read, and the checkpoint is not."""
        return Catalog(self.folder / MANIFESTS, lambda: self.published().checkpoint, replay)

    def lock(self, subject: str = "index") -> AbstractContextManager:
        """Held by the one writer that changes the search index, or another subject. Searching needs none.

        Whoever needs both takes "index" before "features"."""
        return FileLock(self.folder / f".{subject}.lock")

    def published(self) -> Published:
        """What searches use now."""
        path = self.folder / PUBLISHED
        return Published(**read_json(path)) if path.exists() else Published()

    def publish(self, published: Published) -> None:
        """Make all later searches use `published`."""
        write_json(self.folder / PUBLISHED, asdict(published))

    def families(self) -> list[str]:
        """The families of which features are stored."""
        return [path.name for path in self.folder.glob("features/[!.]*")]

    def features(self, family: str, frame: str) -> Path:
        """The file with one family's features of a frame."""
        return self.folder / "features" / family / frame[:2] / f"{frame}.npz"

    def thumbnail(self, frame: str) -> Path:
        """The file with a frame's thumbnail."""
        return self.folder / "thumbnails" / frame[:2] / f"{frame}.jpg"

    def generation(self, name: str) -> Path:
        """A generation's folder."""
        return self.folder / "generations" / name

    def upload(self, name: str) -> Path:
        """The file with an uploaded example image."""
        return self.folder / "uploads" / name
