"""Routes for looking through the collection."""

from typing import Literal

from apiflask import APIBlueprint
from pydantic import BaseModel, Field

from search_api.http.context import service
from search_api.workbench import browsing
from search_api.workbench.browsing import IndexedFile, Shot

blueprint = APIBlueprint("browse", __name__, url_prefix="/api")

MAX_PAGE = 1000


class Paging(BaseModel):
    offset: int = Field(0, ge=0, le=2**31)
    limit: int = Field(100, ge=1, le=MAX_PAGE)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class FilesQuery(Paging):
    source: str | None = Field(None, max_length=4096)
    kind: Literal["photo", "video"] | None = None
    contains: str = Field("", max_length=4096, description="Anywhere in the path, in any case")


class FilePage(BaseModel):
    total: int
    files: list[IndexedFile]


class ShotPage(BaseModel):
    file: IndexedFile
    shots: list[Shot]


@blueprint.get("/files")
@blueprint.input(FilesQuery, location="query")
@blueprint.output(FilePage)
def files(query_data: FilesQuery) -> FilePage:
    """The indexed files, by source and path."""
    found = browsing.matching(table := service().table(), query_data.source, query_data.kind, query_data.contains)
    return FilePage(total=len(found), files=[browsing.describe(table, *entry) for entry in found[query_data.part]])


@blueprint.get("/frames/<id>/shots")
@blueprint.input(Paging, location="query")
@blueprint.output(ShotPage)
def shots(id: str, query_data: Paging) -> ShotPage:
    """The file that holds a frame, and its shots. A photograph has none."""
    table, (copies, content, _) = service().table(), service().media.frame(id)
    return ShotPage(file=browsing.describe(table, copies[0], content), shots=browsing.shots(content, query_data.part))
