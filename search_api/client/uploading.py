"""Indexing through a server: folders are sent to it, a few files at a time."""

import json
import mimetypes
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from indexer.errors import NotFound, TooLarge
from indexer.pipeline.walk import looks_like_media, walk
from indexer.progress import SILENT, Progress
from indexer.store.catalog import LIBRARY
from indexer.store.metadata import Entry
from indexer.store.records import composed, readable
from indexer.store.sources import check_exists
from search_api.client.backend import Json, stated
from search_api.client.connection import Connection

MOST_BYTES = 99 << 20  # of the files of one request: the server's limit, less room for the rest of the form
MOST_FILES = 30  # of one request, since each has three text fields, of which the server takes 100
MOST_ENTRIES = 10_000  # of one request that changes metadata
TOO_LARGE = f"a server takes files of at most {MOST_BYTES >> 20} MB"
COUNTS, LISTS = ("indexed", "frames", "unchanged", "removed", "described"), ("problems", "unmatched")


class _File(NamedTuple):
    location: Path
    path: str  # below its source, and so in the library
    size: int
    modified: int  # nanoseconds since 1970
    is_expected: bool  # whether it is a problem if it turns out not to be media
    entry: Entry | None


def check_size(size: int) -> None:
    """Refuses what no request can hold."""
    if size > MOST_BYTES:
        raise TooLarge(f"{TOO_LARGE}, and this one has {size >> 20:,}")


def upload(server: Connection, roots: Sequence[Path], entries: Sequence[Entry], progress: Progress) -> Json:
    """Send the files of these folders with their metadata, and report as a run of `index` does."""
    for root in roots:
        check_exists(root)
    files, problems = _listed(roots, entries)
    reports: list[Json] = [{"problems": problems}]
    progress.stage("Uploading and indexing", sum(file.size for file in files))
    for batch in _batches(files):
        reports.append(_send(server, batch))
        progress.advance(sum(file.size for file in batch))
    sent = {id(file.entry) for file in files}
    others = [Entry(entry.path, entry.changes, LIBRARY) for entry in entries if id(entry) not in sent]
    return summed([*reports, describe(server, others, progress)])


def describe(server: Connection, entries: Sequence[Entry], progress: Progress) -> Json:
    """Change the metadata of files that the server has."""
    reports = []
    for start in range(0, len(entries), MOST_ENTRIES):
        batch = entries[start : start + MOST_ENTRIES]
        files = [stated({"source": own.source}) | {"path": own.path, "metadata": own.changes} for own in batch]
        try:
            job = server.json("PATCH", "/api/files/metadata", json={"files": files})["job"]
        except NotFound:  # none of them names a file, which is for the report to say
            reports.append({"unmatched": [(own.path, f"no indexed file has the path {own.path!r}") for own in batch]})
        else:
            reports.append(server.awaited(job, progress))
    return summed(reports)


def summed(reports: Sequence[Json]) -> Json:
    """The report of several runs together."""
    counts = {name: sum(report.get(name, 0) for report in reports) for name in COUNTS}
    return counts | {name: [own for report in reports for own in report.get(name, [])] for name in LISTS}


def _listed(roots: Sequence[Path], entries: Sequence[Entry]) -> tuple[list[_File], list[tuple[str, str]]]:
    """The files to send, and those that cannot be sent with the cause."""
    by_path = {composed(entry.path.replace("\\", "/")): entry for entry in entries}
    files, problems = [], []
    for root in dict.fromkeys(root.resolve() for root in roots):
        listing, is_file = walk(root), root.is_file()
        problems += [(str(root / path), cause) for path, cause in listing.failures.items()]
        for path, (size, modified, _) in listing.files.items():
            location, is_expected = root if is_file else root / path, is_file or looks_like_media(path)
            if not is_expected and mimetypes.guess_type(path)[0]:  # a document, which is none of the server's business
                continue
            if size > MOST_BYTES:
                problems.append((str(location), f"{TOO_LARGE}: index it on the server's machine, or from a bucket"))
                continue
            spellings = map(composed, (path, f"{root.name}/{path}", str(location)))
            entry = next(filter(None, map(by_path.get, spellings)), None)
            files.append(_File(location, readable(path), size, modified, is_expected, entry))
    return files, problems


def _batches(files: Iterable[_File]) -> Iterator[list[_File]]:
    batch: list[_File] = []
    for file in files:
        if len(batch) == MOST_FILES or sum(own.size for own in batch) + file.size > MOST_BYTES:
            yield batch
            batch = []
        batch.append(file)
    if batch:
        yield batch


def _send(server: Connection, batch: list[_File]) -> Json:
    sent, parts, problems = [], [], []
    with ExitStack() as opened:
        for file in batch:
            try:
                stream = opened.enter_context(file.location.open("rb"))
            except OSError as error:
                problems.append((str(file.location), error.strerror))
            else:
                sent.append(file)
                parts.append(("file", (file.path.rpartition("/")[2], stream)))
        if not sent:
            return {"problems": problems}
        job = server.json("POST", "/api/files", data=_fields(sent), files=parts)["job"]
    result = server.awaited(job, SILENT)

    by_path = {file.path: file for file in sent}
    for path, cause in result["problems"]:
        known = by_path.get(path)  # or else the library has given it another name
        if not known or known.is_expected:
            problems.append((str(known.location) if known else path, cause))
    refused = {path for path, _ in result["problems"]}
    return {
        "indexed": result["indexed"],
        "frames": result["frames"],
        "unchanged": max(0, result["added"] - result["indexed"]),
        "described": sum(bool(file.entry) and file.path not in refused for file in sent),
        "problems": problems,
    }


def _fields(files: Sequence[_File]) -> dict[str, list[str]]:
    return {
        "folder": [file.path.rpartition("/")[0] for file in files],
        "modified": [str(file.modified // 10**6) for file in files],
        "metadata": [json.dumps(file.entry.changes if file.entry else {}) for file in files],
    }
