"""Routes for the inbox of alerts. None of them takes an address: where alerts are sent is the operator's to say."""

from itertools import islice
from typing import Annotated, Any

from apiflask import APIBlueprint
from pydantic import BaseModel, Field

from indexer.errors import BadInput
from indexer.ids import frame_id
from indexer.store.table import FrameTable
from search_api.appearances.screening import keyframe_before
from search_api.http.access import writes
from search_api.http.context import context, service
from search_api.monitoring.alerts import Alert, up_to_date
from search_api.values.schemas import Body
from search_api.workbench.sightings import thumbnail
from search_api.workbench.topics import Topics

blueprint = APIBlueprint("alerts", __name__, url_prefix="/api")

MAX_PAGE = 500
COUNTED = 100  # unread alerts, at which counting stops

Number = Annotated[int, Field(ge=0, le=2**53)]


class Page(Body):
    before: Number | None = Field(None, description="Only lower numbers: the next page of the newest first")
    after: Number | None = Field(
        None, description="Only higher numbers, and the oldest first: for a program that polls"
    )
    limit: int = Field(50, ge=0, le=MAX_PAGE)
    topic: str | None = Field(None, max_length=200, description="A topic's id or name")
    unread: bool = False


class Tally(BaseModel):
    last: int = Field(description="The number of the newest alert, or 0")
    unread: int = Field(description=f"Of all topics. Counting stops at {COUNTED}")


class AlertList(Tally):
    alerts: list[dict[str, Any]] = Field(
        description="Appearances, each with `id`, `number`, `raised`, `topic_id`, `read` and `thumbnail`"
    )


class Marking(Body):
    numbers: list[Number] = Field([], max_length=MAX_PAGE)
    read: bool = True
    through: Number = Field(0, description="First mark all alerts up to this number as read")


def _tally() -> Tally:
    inbox = context().inbox
    last = inbox.alerts.last()
    return Tally(last=last, unread=sum(1 for _ in islice(inbox.among(range(last, 0, -1), unread=True), COUNTED)))


def _shown(alert: Alert, table: FrameTable) -> Alert:
    """With the thumbnail of the last keyframe before its best moment, or None if its file has left the collection."""
    copies, address = table.copies(alert["frame"].partition("-")[0]), None
    if copies:
        content = table.entry(copies[0])[1]
        address = thumbnail(frame_id(content.id, keyframe_before(content, (alert["time"] or 0) + 0.0005)))
    return up_to_date(alert, table) | {"thumbnail": address}


@blueprint.get("/alerts")
@blueprint.input(Page, location="query")
@blueprint.output(AlertList)
def alerts(query_data: Page) -> AlertList:
    """What the standing topics have found in new files."""
    if query_data.before is not None and query_data.after is not None:
        raise BadInput("give `before` or `after`, not both")
    tally, table = _tally(), service().table()
    if query_data.after is not None:
        numbers = range(query_data.after + 1, tally.last + 1)
    else:
        numbers = range(tally.last if query_data.before is None else min(tally.last, query_data.before - 1), 0, -1)
    topic = Topics(service().collection).named(query_data.topic).id if query_data.topic else None
    found = islice(context().inbox.among(numbers, topic, query_data.unread), query_data.limit)
    return AlertList(alerts=[_shown(alert, table) for alert in found], **dict(tally))


@blueprint.post("/alerts/read")
@blueprint.input(Marking)
@blueprint.output(Tally)
@writes
def mark(json_data: Marking) -> Tally:
    """Mark alerts as read or unread, for everyone."""
    context().inbox.mark(json_data.numbers, json_data.read, json_data.through)
    return _tally()
