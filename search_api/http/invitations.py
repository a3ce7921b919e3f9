"""What a request may do on an invitation alone: its own task list or game, and the images of that."""

from collections.abc import Callable
from contextlib import suppress

from flask import request
from werkzeug.exceptions import Forbidden

from indexer.errors import NotFound
from indexer.store.collection import Collection
from search_api.workbench.games import Games
from search_api.workbench.invitations import Work
from search_api.workbench.tasks import TaskLists

HEADER = "X-Invitation"
PARAMETER = "invitation"  # for pictures, which a browser fetches without headers


def _is_the_work(work: Work) -> bool:
    return (request.view_args or {})["id"] == work.id


def _is_its_picture(work: Work) -> bool:
    return (request.view_args or {})["id"] in work.images


def _cuts_its_picture(work: Work) -> bool:
    """By clicks and the default method, as the page does."""
    body = request.get_json(silent=True)
    return isinstance(body, dict) and body.keys() <= {"image", "clicks"} and str(body.get("image")) in work.images


ALLOWED: dict[type[TaskLists | Games], dict[str, Callable[[Work], bool]]] = {  # by endpoint
    TaskLists: {
        "games.task_list": _is_the_work,
        "games.finish_task": _is_the_work,
        "media.picture": _is_its_picture,
        "segment.segment": _cuts_its_picture,
        "segment.prepare": _cuts_its_picture,
    },
    Games: {
        "games.join_game": _is_the_work,
        "games.game": _is_the_work,
        "games.play": _is_the_work,
        "media.picture": _is_its_picture,
    },
}


def given_invitation() -> str:
    """That of the request in hand, or empty."""
    return request.headers.get(HEADER) or request.args.get(PARAMETER, "")


def check_invitation(collection: Collection) -> None:
    """Refuse the request unless its invitation holds and covers it."""
    for sort, rules in ALLOWED.items():
        with suppress(NotFound):  # the work was deleted
            if work := sort(collection).opened_by(given_invitation()):
                rule = rules.get(request.endpoint or "")
                if rule and rule(work):
                    return
                raise Forbidden("this link allows only its own task list or game")
    raise Forbidden("this link has been revoked, or is not complete: ask for a new one")
