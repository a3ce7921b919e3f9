"""Routes for Click'n'Cut and Ask'nSeek. Both give their traces in the form that the crowd routes and commands read."""

from datetime import timedelta
from typing import Annotated, Literal

from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import BaseModel, Field

from indexer.errors import BadInput
from search_api.crowds.traces import Campaign, Relation, TracedClick
from search_api.http.access import writes
from search_api.http.context import context, heavy, may_write, service
from search_api.http.workbench import ByUser
from search_api.segmentation.prompts import MAX_CLICKS
from search_api.values.schemas import Body, BoxField, Id
from search_api.workbench.games import PATIENCE, ROUNDS, Game, Games, Phase, Role, Round, campaign_of
from search_api.workbench.journal import Line, Name, digest
from search_api.workbench.pictures import why_missing
from search_api.workbench.tasks import MAX_TASKS, Done, NewTask, Task, TaskList, TaskLists, Worker

blueprint = APIBlueprint("games", __name__, url_prefix="/api")


class NewTaskList(ByUser):
    name: Name
    tasks: list[NewTask] = Field(min_length=1, max_length=MAX_TASKS)


class TraceBody(ByUser):
    task: int = Field(ge=0, lt=MAX_TASKS, description="Its place in the list, from 0")
    clicks: list[TracedClick] = Field(min_length=1, max_length=MAX_CLICKS)


class WorkerName(BaseModel):
    user: Name | None = Field(None, description="The worker whose clicks are wanted")


class WorkerKey(BaseModel):
    x_worker_key: str = Field(
        "", max_length=64, description="A secret of the worker's own choice, which namesakes lack"
    )

    def worker(self, name: str) -> Worker:
        """The worker with this key and that name."""
        return Worker(name, digest(self.x_worker_key) if self.x_worker_key else "")


class TaskView(Task):
    missing: str | None = Field(description="Why the image cannot be shown, if it cannot")


class TaskListSummary(BaseModel):
    id: str
    name: str
    count: int
    first: Task
    done: dict[str, list[int]] = Field(description="The tasks that each worker has done. Empty for the invited")
    clicks: dict[int, list[TracedClick]] = Field(description="What the worker who asks has handed in, by task")
    invited: bool = Field(description="Whether an invitation holds")


class TaskListView(TaskListSummary):
    tasks: list[TaskView]


class AllTaskLists(BaseModel):
    lists: list[TaskListSummary]


class Invitation(BaseModel):
    invitation: str = Field(description="Send it as X-Invitation, in place of a token")


def _task_lists() -> TaskLists:
    return TaskLists(service().collection)


def _games() -> Games:
    return Games(service().collection)


def _has_token() -> bool:
    return bool(context().access.caller())


def _summary(tasks: TaskList, worker: Worker) -> TaskListSummary:
    labels = tasks.labels() if _has_token() else {}
    return TaskListSummary(
        id=tasks.id,
        name=tasks.listed.name,
        count=len(tasks.listed.tasks),
        first=tasks.listed.tasks[0],
        done={label: sorted(tasks.done[other]) for other, label in labels.items()},
        clicks=tasks.clicks_of(worker),
        invited=_task_lists().invitation(tasks.id) is not None,
    )


def _list_view(tasks: TaskList, worker: Worker) -> TaskListView:
    views = [TaskView(**dict(task), missing=why_missing(service(), task.image)) for task in tasks.listed.tasks]
    return TaskListView(**dict(_summary(tasks, worker)), tasks=views)


@blueprint.get("/task-lists")
@blueprint.input(WorkerName, location="query")
@blueprint.input(WorkerKey, location="headers")
@blueprint.output(AllTaskLists)
def task_lists(query_data: WorkerName, headers_data: WorkerKey) -> AllTaskLists:
    """Click'n'Cut's task lists, newest first."""
    worker = headers_data.worker(query_data.user or "")
    return AllTaskLists(lists=[_summary(tasks, worker) for tasks in _task_lists().all()])


@blueprint.post("/task-lists")
@blueprint.input(NewTaskList)
@blueprint.output(TaskListView, status_code=201)
@writes
@heavy
def create_task_list(json_data: NewTaskList) -> TaskListView:
    """List objects for workers to cut out."""
    tasks = _task_lists().create(service(), json_data.user, json_data.name, json_data.tasks)
    return _list_view(tasks, Worker(json_data.user, ""))


@blueprint.get("/task-lists/<id>")
@blueprint.input(WorkerName, location="query")
@blueprint.input(WorkerKey, location="headers")
@blueprint.output(TaskListView)
def task_list(id: str, query_data: WorkerName, headers_data: WorkerKey) -> TaskListView:
    """The tasks, and who has done which."""
    return _list_view(_task_lists().get(id), headers_data.worker(query_data.user or ""))


@blueprint.delete("/task-lists/<id>")
@blueprint.input(ByUser, location="query")
@blueprint.output({}, status_code=204)
@writes
def delete_task_list(id: str, query_data: ByUser) -> str:
    """Take a list out of use. Its files stay in the collection's folder."""
    _task_lists().delete(id, query_data.user)
    return ""


@blueprint.post("/task-lists/<id>/traces")
@blueprint.input(WorkerKey, location="headers")
@blueprint.input(TraceBody)
@blueprint.output(TaskListView)
@writes
def finish_task(id: str, headers_data: WorkerKey, json_data: TraceBody) -> TaskListView:
    """Hand in one task's clicks. They replace the earlier ones of the worker with this name and key."""
    worker = headers_data.worker(json_data.user)
    if not worker.key and not may_write():
        raise BadInput("with an invitation, also send a secret of your own as X-Worker-Key")
    return _list_view(_task_lists().finish(id, Done(**dict(json_data), key=worker.key)), worker)


@blueprint.get("/task-lists/<id>/traces")
@blueprint.output(Campaign)
def task_traces(id: str) -> Response:
    """All workers' clicks, with the gold masks."""
    return jsonify(_task_lists().get(id).campaign().as_json())


@blueprint.post("/task-lists/<id>/invitation")
@blueprint.input(ByUser)
@blueprint.output(Invitation)
@writes
def invite_workers(id: str, json_data: ByUser) -> Invitation:
    """The list's invitation, which is made if none holds."""
    return Invitation(invitation=_task_lists().invite(id, json_data.user))


@blueprint.delete("/task-lists/<id>/invitation")
@blueprint.input(ByUser, location="query")
@blueprint.output({}, status_code=204)
@writes
def revoke_workers(id: str, query_data: ByUser) -> str:
    """Revoke the list's invitation. What was handed in stays."""
    _task_lists().revoke(id, query_data.user)
    return ""


class NewGame(ByUser):
    image: Id | None = Field(None, description="Or else a random frame of the collection")
    name: Line = Field("", description="The image's file name, which masks will bear. A frame has its own")


class Hide(Body):
    kind: Literal["hide"]
    region: BoxField


class Ask(Body):
    kind: Literal["ask"]
    object: Name


class Answer(Body):
    kind: Literal["answer"]
    relation: Relation = Field(description="Where the region lies in relation to the object")


class Guess(Body):
    kind: Literal["guess"]
    x: float
    y: float


class Leave(Body):
    kind: Literal["leave"]


class MoveBody(Body):
    move: Hide | Ask | Answer | Guess | Leave


class Player(BaseModel):
    x_player_key: Annotated[str, Field(max_length=64, description="The key that came with opening or joining")]


class OfferedGame(BaseModel):
    id: str
    master: str


class Lobby(BaseModel):
    games: list[OfferedGame]


class GameView(OfferedGame):
    role: Role
    phase: Phase
    seeker: str | None
    image: str
    width: int
    height: int
    rounds: list[Round]
    max_rounds: int = ROUNDS
    region: BoxField | None = Field(description="For the master. It is null for the seeker, even when the game is over")
    away: float = Field(description="Seconds since the other player last asked for the game")
    patience: float = Field(PATIENCE.total_seconds(), description="Seconds away after which the game ends")


class Seat(BaseModel):
    key: str = Field(description="Send it as X-Player-Key. It is given only once")
    game: GameView


def _game_view(game: Game, key: str, away: timedelta = timedelta(0)) -> GameView:
    role = game.role(key)
    return GameView(
        id=game.id,
        role=role,
        phase=game.phase,
        master=game.opened.user,
        seeker=game.joined.user if game.joined else None,
        **game.opened.model_dump(include={"image", "width", "height"}),
        rounds=game.rounds,
        region=list(game.region) if game.region and role == "master" else None,
        away=away.total_seconds(),
    )


def _seat(game: Game, key: str) -> Seat:
    return Seat(key=key, game=_game_view(game, key))


@blueprint.get("/games")
@blueprint.output(Lobby)
def lobby() -> Lobby:
    """Ask'nSeek games that wait for a seeker."""
    return Lobby(games=[OfferedGame(id=game.id, master=game.opened.user) for game in _games().offered()])


@blueprint.post("/games")
@blueprint.input(NewGame)
@blueprint.output(Seat, status_code=201)
@writes
@heavy
def open_game(json_data: NewGame) -> Seat:
    """Open a game, as its master."""
    return _seat(*_games().open(service(), json_data.user, json_data.image, json_data.name))


@blueprint.post("/games/<id>/seeker")
@blueprint.input(ByUser)
@blueprint.output(Seat)
@writes
def join_game(id: str, json_data: ByUser) -> Seat:
    """Join a game, as its seeker."""
    return _seat(*_games().join(id, json_data.user))


@blueprint.get("/games/<id>")
@blueprint.input(Player, location="headers")
@blueprint.output(GameView)
def game(id: str, headers_data: Player) -> GameView:
    """The game as one player may see it. Asking also shows that they are still there."""
    key = headers_data.x_player_key
    attended, away = _games().attend(id, key)
    return _game_view(attended, key, away)


@blueprint.post("/games/<id>/moves")
@blueprint.input(Player, location="headers")
@blueprint.input(MoveBody)
@blueprint.output(GameView)
@writes
def play(id: str, headers_data: Player, json_data: MoveBody) -> GameView:
    """Make the move that the game's phase asks for, or leave."""
    key = headers_data.x_player_key
    return _game_view(_games().play(id, key, json_data.move.model_dump()), key)


@blueprint.post("/games/<id>/invitation")
@blueprint.input(ByUser)
@blueprint.output(Invitation)
@writes
def invite_seeker(id: str, json_data: ByUser) -> Invitation:
    """The game's invitation, which is made if none holds."""
    return Invitation(invitation=_games().invite(id, json_data.user))


@blueprint.delete("/games/<id>/invitation")
@blueprint.input(ByUser, location="query")
@blueprint.output({}, status_code=204)
@writes
def revoke_seeker(id: str, query_data: ByUser) -> str:
    """Revoke the game's invitation."""
    _games().revoke(id, query_data.user)
    return ""


@blueprint.get("/games/<id>/traces")
@blueprint.output(Campaign)
def game_traces(id: str) -> Response:
    """The seeker's clicks, each with its clue."""
    return jsonify(campaign_of([_games().get(id)]).as_json())


@blueprint.get("/game-traces")
@blueprint.output(Campaign)
@heavy
def all_game_traces() -> Response:
    """The traces of all games."""
    return jsonify(campaign_of(list(_games().all())[::-1]).as_json())
