"""Sources: what was given to `index`, and how an argument names one."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from indexer.errors import BadInput, NotFound, Unavailable
from indexer.media.locations import S3, BucketPath, Location, located

URL_SCHEME = re.compile(r"([a-z][a-z0-9+.-]{1,15})://", re.I)
BUCKET_NAME = re.compile(r"[A-Za-z0-9._-]{1,255}")  # wider than Amazon's rule, as other servers' are
SIGNED_QUERY = re.compile(r"[?&](X-Amz-(Signature|Credential|Security-Token)|AWSAccessKeyId)=", re.I)


class Source(NamedTuple):
    """A folder, a prefix in a bucket, or a single file that was given to `index`."""

    id: str
    name: str  # unique in the collection
    root: str  # an absolute path, or s3://bucket/prefix
    is_file: bool

    @property
    def is_remote(self) -> bool:
        """Whether it lies in a bucket, where a file appears only once it is whole."""
        return self.root.startswith(S3)

    def location(self, path: str) -> str:
        """Where a path below this source lies."""
        return self.root if self.is_file or not path else f"{self.root.rstrip('/')}/{path}"

    def locate(self, path: str = "") -> Location:
        """`location`, as something that can be opened. With no path, the root."""
        return located(self.location(path))


def parse_location(argument: str | os.PathLike[str] | BucketPath) -> Location:
    """What a user means by a path or by s3://bucket/key. No refusal repeats the argument, which may hold a secret."""
    if isinstance(argument, BucketPath):
        return argument
    text = os.fspath(argument)
    if not text:
        raise BadInput("an empty path names nothing")
    scheme = URL_SCHEME.match(text)
    if not scheme:
        if text.lower().startswith("s3:/"):
            raise BadInput("a bucket is written s3://bucket/prefix, with two slashes; in Python as text, not as a Path")
        return Path(text)
    if scheme[1].lower() != "s3":
        raise BadInput(f"{scheme[0]} addresses cannot be read: give a path on disk or s3://bucket/prefix")
    bucket, _, key = text[len(S3) :].partition("/")
    if ":" in bucket or "@" in bucket or SIGNED_QUERY.search(text):
        raise BadInput(
            "an s3:// address holds neither credentials nor a server: write s3://bucket/prefix, and set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (or AWS_PROFILE) and AWS_ENDPOINT_URL"
        )
    if not BUCKET_NAME.fullmatch(bucket):
        raise BadInput("s3:// must be followed by a bucket's name, of letters, digits, dots and hyphens")
    if key != key.encode(errors="replace").decode():
        raise BadInput("a key in a bucket must be valid UTF-8")
    return BucketPath(bucket, key.rstrip("/"))


def check_exists(root: Location) -> None:
    """Refuse a root that is not there, or whose server cannot say."""
    try:
        exists = root.is_file() or root.is_dir() if isinstance(root, BucketPath) else root.exists()
    except OSError as error:
        raise Unavailable(f"{root}: {error.strerror}") from error
    if not exists:
        raise NotFound(f"{root} does not exist")


def stored_root(top: Path, root: Location | str) -> str:
    """A root as the collection at `top` keeps it. One inside the collection is relative to it, and so moves with it."""
    root = located(str(root))
    return str(root.relative_to(top) if isinstance(root, Path) and root.is_relative_to(top) else root)


def restored_root(top: Path, stored: str) -> Location:
    """The reverse of `stored_root`."""
    root = located(stored)
    return top / root if isinstance(root, Path) else root


def real_location(location: str) -> str:
    """Where links lead. A bucket has none."""
    return location if location.startswith(S3) else os.path.realpath(location)
