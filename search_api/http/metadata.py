"""The route that changes files' own metadata."""

from dataclasses import asdict
from typing import Any

from apiflask import APIBlueprint
from flask import Response, request
from pydantic import Field

from indexer.errors import NotFound
from indexer.pipeline.metadata import Description, check_room, describe
from indexer.store.metadata import MAX_FIELDS, Entry
from search_api.http.access import writes
from search_api.http.context import context, heavy, service
from search_api.http.forms import FILE, multipart, uploaded_file
from search_api.http.jobs import ACCEPTED, accepted
from search_api.service.jobs import Job
from search_api.values.metadata_table import parse_metadata
from search_api.values.schemas import Body
from search_api.values.tables import as_text

blueprint = APIBlueprint("metadata", __name__)

MAX_FILES = 100_000  # of one request in JSON


class FileFields(Body):
    """Changes to the fields of one file. Those that it does not name stay."""

    source: str | None = Field(None, max_length=4096, description="Without it, this path in any source")
    path: str = Field(max_length=4096)
    metadata: dict[str, Any] = Field(
        max_length=MAX_FIELDS, description="Texts, numbers, true or false; null takes a field away"
    )


class FieldChanges(Body):
    """Changes to the fields of some files."""

    files: list[FileFields] = Field(min_length=1, max_length=MAX_FILES, fail_fast=True)


@blueprint.patch("/files/metadata")
@blueprint.input(FieldChanges)
@blueprint.doc(responses=ACCEPTED, extensions=multipart(["table"], table=FILE, source={"type": "string"}))
@writes
@heavy
def change(json_data: FieldChanges) -> Response:
    """Set or remove fields of indexed files, from JSON or from a table. Nothing is extracted again."""
    return _submit([Entry(file.path, file.metadata, file.source or "") for file in json_data.files], [])


@blueprint.before_request
def _route_forms() -> Response | None:
    """The same route takes a table."""
    return _change_by_table() if request.mimetype == "multipart/form-data" else None


@heavy
def _change_by_table() -> Response:
    data, name = uploaded_file("table"), request.files["table"].filename or "the table"
    table = parse_metadata(as_text(data, name), name)
    source = request.form.get("source", "")
    return _submit([Entry(entry.path, entry.changes, source, entry.origin) for entry in table.entries], table.notes)


def _submit(entries: list[Entry], notes: list[str]) -> Response:
    """Entries without a file are among the job's problems. If all are, there is no job."""
    collection, description = service().collection, Description(entries)
    check_room((field.name for field in service().table().fields), entries)
    if not description.match(collection.catalog()) and entries:
        entry, cause = description.unmatched[0]
        raise NotFound(f"{entry.origin}: {cause}" if entry.origin else cause)

    def work(job: Job) -> dict[str, Any]:
        return asdict(describe(collection, entries, job)) | {"notes": notes}

    return accepted(context().jobs.submit(f"Describing {len(entries)} files", work))
