"""Routes for looking through the collection."""

from typing import Literal

from apiflask import APIBlueprint
from flask import request
from pydantic import BaseModel, Field

from indexer.store.metadata import FieldSummary
from search_api.http.context import service
from search_api.http.forms import WHERE, where_in
from search_api.retrieval.question import Conditions
from search_api.workbench import browsing
from search_api.workbench.browsing import IndexedFile, Shot

blueprint = APIBlueprint("browse", __name__, url_prefix="/api")

MAX_PAGE = 1000


class Paging(BaseModel):
    """Which part of a long list to give."""

    offset: int = Field(0, ge=0, le=2**31)
    limit: int = Field(100, ge=1, le=MAX_PAGE)

    @property
    def part(self) -> slice:
        """Of the list."""
        return slice(self.offset, self.offset + self.limit)


class FilesQuery(Paging):
    """Which files to list."""

    source: str | None = Field(None, max_length=4096)
    kind: Literal["photo", "video"] | None = None
    contains: str = Field("", max_length=4096, description="Anywhere in the path, in any case")
    where: str = Field("", description=WHERE)
    added_since: str = Field("", max_length=64, description="ISO 8601 day or moment in UTC, included")
    added_until: str = Field("", max_length=64, description="ISO 8601 day or moment in UTC, included")


class FilePage(BaseModel):
    """Some of the `total` files that fit."""

    total: int
    files: list[IndexedFile]


class KnownFields(BaseModel):
    """The fields of own metadata, by name."""

    fields: list[FieldSummary]


class ShotPage(BaseModel):
    """Some shots of a video."""

    file: IndexedFile
    shots: list[Shot]


@blueprint.get("/files")
@blueprint.input(FilesQuery, location="query")
@blueprint.output(FilePage)
def files(query_data: FilesQuery) -> FilePage:
    """The indexed files, by source and path."""
    conditions = Conditions(
        kind=query_data.kind or "",
        where=where_in(request.args.getlist("where")),
        added_since=query_data.added_since,
        added_until=query_data.added_until,
    )
    table = service().table()
    found = browsing.matching(table, query_data.source, query_data.contains, conditions.checked(table))
    listed = [browsing.describe(table, *table.entry(number)) for number in found[query_data.part]]
    return FilePage(total=len(found), files=listed)


@blueprint.get("/metadata")
@blueprint.output(KnownFields)
def known_fields() -> KnownFields:
    """The fields of own metadata that files have, each with its commonest values."""
    return KnownFields(fields=service().table().fields)


@blueprint.get("/frames/<id>/shots")
@blueprint.input(Paging, location="query")
@blueprint.output(ShotPage)
def shots(id: str, query_data: Paging) -> ShotPage:
    """The file that holds a frame, and its shots. A photograph has none."""
    table, (copies, content, _) = service().table(), service().media.frame(id)
    return ShotPage(file=browsing.describe(table, copies[0], content), shots=browsing.shots(content, query_data.part))
