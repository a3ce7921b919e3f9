"""Where an original lies: on disk, or in an S3 bucket."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal
from urllib.parse import quote

from indexer.media.versions import ObjectVersion

S3 = "s3://"


@dataclass(frozen=True)
class BucketPath:
    """An object or a prefix in a bucket, with those methods of `Path` that originals need. Failures are `OSError`s.

    The key is taken letter for letter, and is never tidied as a path would be."""

    bucket: str
    key: str  # empty for the whole bucket
    version: ObjectVersion | None = field(default=None, compare=False)  # if set, no other is ever read
    is_read_whole: bool = field(default=False, compare=False)  # and more than once, so that a copy is worth keeping

    def __str__(self) -> str:
        return f"{S3}{self.bucket}/{self.key}" if self.key else f"{S3}{self.bucket}"

    @property
    def name(self) -> str:
        """The last part of the key, or the bucket's name."""
        return str(self).rpartition("/")[2]

    @property
    def prefix(self) -> str:
        """What the keys below this one start with."""
        return f"{self.key}/" if self.key else ""

    def as_uri(self) -> str:
        """Percent-encoded, for a file that another program reads."""
        return S3 + quote(str(self).removeprefix(S3))

    def resolve(self) -> "BucketPath":
        """Itself, since a bucket has no links."""
        return self

    def is_relative_to(self, folder: Path) -> bool:
        """No folder on disk holds it."""
        return False

    def is_dir(self) -> bool:
        """Whether it is a bucket, a prefix of some key, or a marked folder."""
        from indexer.media.s3 import requests

        if requests.has_keys(self.bucket, self.prefix) or not self.key:
            return True
        try:
            requests.head(self.bucket, self.prefix)  # a folder marker, which some servers leave out of its own listing
        except FileNotFoundError:
            return False
        return True

    def is_file(self) -> bool:
        """Whether it is one object. A key that is also a prefix counts as the prefix."""
        if not self.key:
            return False
        try:
            if not self.stat().st_size:  # some programs mark a folder with an empty object
                return False
        except FileNotFoundError:
            return False
        except PermissionError:  # one may be allowed the keys below a prefix, and not the prefix as a key
            if self.is_dir():
                return False
            raise
        try:
            return not self.is_dir()
        except PermissionError:  # or be allowed an object, and no listing
            return True

    def stat(self) -> ObjectVersion:
        """What the server says about the object."""
        from indexer.media.s3 import requests

        return self.version or requests.head(self.bucket, self.key)

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        """The object as a file, whose parts are fetched as they are read. Reading fails once it has been replaced."""
        from indexer.media.s3.reading import open_object

        return open_object(self.bucket, self.key, self.stat(), self.is_read_whole)

    def read_range(self, start: int, end: int) -> bytes:
        """The bytes from `start` up to `end`, in one request."""
        from indexer.media.s3 import requests

        return requests.get(self.bucket, self.key, self.stat(), start, end)


Location = Path | BucketPath


def located(text: str) -> Location:
    """The reverse of `str(location)`. For what a user has typed, see `sources.parse_location`."""
    if not text.startswith(S3):
        return Path(text)
    bucket, _, key = text.removeprefix(S3).partition("/")
    return BucketPath(bucket, key)
