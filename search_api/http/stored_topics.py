"""Requests that name a stored topic in place of examples."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from search_api.http.context import service
from search_api.workbench.asking import with_stored

B = TypeVar("B", bound=BaseModel)

ABOUT = (
    "The id or name of a stored topic. It supplies the examples, words and judged frames that the request leaves out"
)
TopicReference = Annotated[str | None, Field(min_length=1, max_length=200, description=ABOUT)]


def completed(body: B, reference: str | None, mode: str | None = None) -> B:
    """A request with what it leaves out taken from the topic that it names, if any. `mode` is a search's."""
    if reference is None:
        return body
    given = {name: getattr(body, name) for name in body.model_fields_set}
    return type(body).model_validate(with_stored(service(), reference, given, mode))
