"""Routes for Click'n'Cut and Ask'nSeek. Both give their traces in the form that the crowd routes and commands read."""

from typing import Annotated, Literal

from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import BaseModel, Field

from search_api.crowds.traces import Campaign, Relation, TracedClick
from search_api.http.access import writes
from search_api.http.context import heavy, service
from search_api.http.workbench import ByUser
from search_api.segmentation.prompts import MAX_CLICKS
from search_api.values.schemas import Body, BoxField, Id
from search_api.workbench.games import ROUNDS, Game, Games, Phase, Role, Round
from search_api.workbench.journal import Name
from search_api.workbench.tasks import MAX_TASKS, Done, NewTask, Task, TaskList, TaskLists

blueprint = APIBlueprint("games", __name__, url_prefix="/api")


class NewTaskList(ByUser):
    name: Name
    tasks: list[NewTask] = Field(min_length=1, max_length=MAX_TASKS)


class TraceBody(ByUser):
    task: int = Field(ge=0, lt=MAX_TASKS, description="Its place in the list, from 0")
    clicks: list[TracedClick] = Field(min_length=1, max_length=MAX_CLICKS)


class TaskListSummary(BaseModel):
    id: str
    name: str
    count: int
    first: Task
    done: dict[str, list[int]] = Field(description="The tasks that each worker has done")


class TaskListView(TaskListSummary):
    tasks: list[Task]


class AllTaskLists(BaseModel):
    lists: list[TaskListSummary]


def _summary(tasks: TaskList) -> TaskListSummary:
    done: dict[str, list[int]] = {}
    for worker, task in sorted(tasks.done):
        done.setdefault(worker, []).append(task)
    listed = tasks.listed
    return TaskListSummary(id=tasks.id, name=listed.name, count=len(listed.tasks), first=listed.tasks[0], done=done)


def _list_view(tasks: TaskList) -> TaskListView:
    return TaskListView(**dict(_summary(tasks)), tasks=tasks.listed.tasks)


@blueprint.get("/task-lists")
@blueprint.output(AllTaskLists)
def task_lists() -> AllTaskLists:
    """Click'n'Cut's task lists, newest first."""
    return AllTaskLists(lists=list(map(_summary, TaskLists(service()).all())))


@blueprint.post("/task-lists")
@blueprint.input(NewTaskList)
@blueprint.output(TaskListView, status_code=201)
@writes
@heavy
def create_task_list(json_data: NewTaskList) -> TaskListView:
    """List objects for workers to cut out."""
    return _list_view(TaskLists(service()).create(json_data.user, json_data.name, json_data.tasks))


@blueprint.get("/task-lists/<id>")
@blueprint.output(TaskListView)
def task_list(id: str) -> TaskListView:
    """The tasks, and who has done which."""
    return _list_view(TaskLists(service()).get(id))


@blueprint.delete("/task-lists/<id>")
@blueprint.input(ByUser, location="query")
@blueprint.output({}, status_code=204)
@writes
def delete_task_list(id: str, query_data: ByUser) -> str:
    """Take a list out of use. Its files stay in the collection's folder."""
    TaskLists(service()).delete(id, query_data.user)
    return ""


@blueprint.post("/task-lists/<id>/traces")
@blueprint.input(TraceBody)
@blueprint.output(TaskListView)
@writes
def finish_task(id: str, json_data: TraceBody) -> TaskListView:
    """Hand in one task's clicks. They replace this worker's earlier ones for it."""
    return _list_view(TaskLists(service()).finish(id, Done(**dict(json_data))))


@blueprint.get("/task-lists/<id>/traces")
@blueprint.output(Campaign)
def task_traces(id: str) -> Response:
    """All workers' clicks, with the gold masks."""
    return jsonify(TaskLists(service()).get(id).campaign().as_json())


class NewGame(ByUser):
    image: Id | None = Field(None, description="Or else a random frame of the collection")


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


class Seat(BaseModel):
    key: str = Field(description="Send it as X-Player-Key. It is given only once")
    game: GameView


def _game_view(game: Game, key: str) -> GameView:
    return GameView(
        id=game.id,
        role=(role := game.role(key)),
        phase=game.phase,
        master=game.opened.user,
        seeker=game.joined.user if game.joined else None,
        **game.opened.model_dump(include={"image", "width", "height"}),
        rounds=game.rounds,
        region=list(game.region) if game.region and role == "master" else None,
    )


def _seat(game: Game, key: str) -> Seat:
    return Seat(key=key, game=_game_view(game, key))


@blueprint.get("/games")
@blueprint.output(Lobby)
def lobby() -> Lobby:
    """Ask'nSeek games that wait for a seeker."""
    return Lobby(games=[OfferedGame(id=game.id, master=game.opened.user) for game in Games(service()).offered()])


@blueprint.post("/games")
@blueprint.input(NewGame)
@blueprint.output(Seat, status_code=201)
@writes
@heavy
def open_game(json_data: NewGame) -> Seat:
    """Open a game, as its master."""
    return _seat(*Games(service()).open(json_data.user, json_data.image))


@blueprint.post("/games/<id>/seeker")
@blueprint.input(ByUser)
@blueprint.output(Seat)
@writes
def join_game(id: str, json_data: ByUser) -> Seat:
    """Join a game, as its seeker."""
    return _seat(*Games(service()).join(id, json_data.user))


@blueprint.get("/games/<id>")
@blueprint.input(Player, location="headers")
@blueprint.output(GameView)
def game(id: str, headers_data: Player) -> GameView:
    """The game as one player may see it."""
    return _game_view(Games(service()).get(id), headers_data.x_player_key)


@blueprint.post("/games/<id>/moves")
@blueprint.input(Player, location="headers")
@blueprint.input(MoveBody)
@blueprint.output(GameView)
@writes
def play(id: str, headers_data: Player, json_data: MoveBody) -> GameView:
    """Make the move that the game's phase asks for, or leave."""
    key = headers_data.x_player_key
    return _game_view(Games(service()).play(id, key, json_data.move.model_dump()), key)


@blueprint.get("/games/<id>/traces")
@blueprint.output(Campaign)
def game_traces(id: str) -> Response:
    """The seeker's clicks, each with its clue."""
    return jsonify(Campaign(traces=Games(service()).get(id).traces()).as_json())


@blueprint.get("/game-traces")
@blueprint.output(Campaign)
@heavy
def all_game_traces() -> Response:
    """The traces of all games."""
    return jsonify(Games(service()).campaign().as_json())
