"""Routes that download what a job has found: the exports and the clips."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import IO

from apiflask import APIBlueprint
from flask import Response
from pydantic import BaseModel, Field
from werkzeug.exceptions import Conflict

from indexer.errors import NotFound, TooLarge, Unavailable, Unreadable
from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.clips import clip_name, named_clips, write_clip
from search_api.appearances.exports.findings import Findings
from search_api.appearances.exports.formats import FORMATS
from search_api.http.appearances import Found, finding_job
from search_api.http.compare import REPORT_POLICY
from search_api.http.context import may_write, service
from search_api.http.downloads import download
from search_api.http.forms import media
from search_api.http.search import Text
from search_api.values.budget import BUDGET

blueprint = APIBlueprint("appearance_files", __name__, url_prefix="/api")

MAX_CLIP_SECONDS = 1800  # of one download, which is made while the client waits


class OneFile(BaseModel):
    """Narrows a download."""

    source: Text | None = Field(None, description="Only the appearances in this source")
    path: Text | None = Field(None, description="Only those in the file with this path")


@blueprint.get("/appearances/<job>/export/<format>")
@blueprint.input(OneFile, location="query")
@blueprint.doc(responses=media("*/*", "The file"))
def export(job: str, format: str, query_data: OneFile) -> Response:
    """A finished job's appearances as `json`, `csv`, `vtt`, `edl`, `otio` or `html`."""
    if not (chosen := FORMATS.get(format.lower())):
        raise NotFound(f"there is no format {format[:20]!r}: choose from {', '.join(FORMATS)}")
    findings = _findings(job, query_data)
    name = f"appearances.{format.lower()}"
    response = download(name, chosen.media_type, lambda file: file.write(chosen.write(findings)))
    response.headers["Content-Security-Policy"] = REPORT_POLICY
    return response


@blueprint.get("/appearances/<job>/clips/<int:number>")
@blueprint.doc(responses=media("video/mp4", "The clip"))
def clip(job: str, number: int) -> Response:
    """A clip of one appearance, by its place in the job's `result`, from 0. The job may still be running."""
    found: Found = finding_job(job).result
    findings = Findings(service(), found.topics, found.appearances[number : number + 1])
    if not findings.in_video:
        raise NotFound(f"this job has no appearance in video at place {number}")
    (appearance,) = findings.in_video
    _check_length(findings)
    return download(clip_name(appearance), "video/mp4", lambda file: _write_one(findings, file))


@blueprint.get("/appearances/<job>/clips")
@blueprint.input(OneFile, location="query")
@blueprint.doc(responses=media("application/zip", "The clips"))
def clips(job: str, query_data: OneFile) -> Response:
    """A ZIP with a clip of each appearance in video. Any that cannot be cut is named in `skipped.txt`."""
    findings = _findings(job, query_data)
    _check_length(findings)
    return download("clips.zip", "application/zip", lambda file: _write_zip(findings, file))


def _findings(name: str, wanted: OneFile) -> Findings:
    job = finding_job(name)
    if job.state != "done":
        raise Conflict(f"the job has failed: {job.error}" if job.error else "the job is not done yet")
    found: Found = job.result
    chosen = [
        each for each in found.appearances if wanted.source in (None, each.source) and wanted.path in (None, each.path)
    ]
    return Findings(service(), found.topics, chosen, show_places=may_write())


def _check_length(findings: Findings) -> None:
    if sum(appearance.seconds for appearance in findings.in_video) > MAX_CLIP_SECONDS:
        raise TooLarge(
            f"one download holds at most {MAX_CLIP_SECONDS // 60} minutes of clips: "
            "fetch them singly or by `path`, or use `resight find --clips`"
        )


def _write_zip(findings: Findings, file: IO[bytes]) -> None:
    skipped = []
    with zipfile.ZipFile(file, "w") as archive:
        for name, appearance in named_clips(findings):
            try:
                with _cut(findings, appearance) as path:
                    archive.write(path, name)
            except (Unavailable, Unreadable) as error:
                skipped.append(f"{name}: {error}\n")
        if skipped:
            archive.writestr("skipped.txt", "".join(skipped))


def _write_one(findings: Findings, file: IO[bytes]) -> None:
    with _cut(findings, findings.in_video[0]) as path, path.open("rb") as written:
        copyfileobj(written, file)


@contextmanager
def _cut(findings: Findings, appearance: Appearance) -> Iterator[Path]:
    """A clip in a file that is gone after the block."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "clip.mp4"
        with BUDGET.pictures.taken(BUDGET.for_pixels(appearance.width * appearance.height), "the clip"):
            write_clip(findings.footage(appearance.content), appearance, path)
        yield path
