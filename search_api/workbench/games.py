"""Ask'nSeek. The master hides a region. In each round the seeker names an object, the master says where the region
lies in relation to it, and the seeker clicks. So each click is in that relation to that object."""

import hashlib
import hmac
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from indexer.errors import BadInput, NotFound, TooLarge
from search_api.crowds.traces import MAX_TRACES, Campaign, Clue, Relation, Trace
from search_api.segmentation.prompts import Click
from search_api.service.core import Service
from search_api.values.regions import Box
from search_api.workbench.journal import Entry, Journals, new_id, now

ROUNDS = 6
LARGEST = 0.25  # the share of the image that a region may cover; more would be found without a clue
OPEN_FOR = timedelta(minutes=30)  # how long the lobby offers a game
MAX_OFFERED = 50

Role = Literal["master", "seeker"]
Phase = Literal["hide", "join", "ask", "answer", "guess", "found", "lost", "left"]
WAITS_FOR = {
    "hide": "the master to hide a region",
    "join": "a seeker",
    "ask": "the seeker's question",
    "answer": "the master's clue",
    "guess": "the seeker's click",
}


class Opened(Entry):
    kind: Literal["opened"] = "opened"
    key: str  # the SHA-256 of the master's key
    image: str
    width: int
    height: int


class Joined(Entry):
    kind: Literal["joined"] = "joined"
    key: str


class Hid(Entry):
    kind: Literal["hide"] = "hide"
    region: list[float]


class Asked(Entry):
    kind: Literal["ask"] = "ask"
    object: str


class Answered(Entry):
    kind: Literal["answer"] = "answer"
    relation: Relation


class Guessed(Entry):
    kind: Literal["guess"] = "guess"
    x: float
    y: float


class Left(Entry):
    kind: Literal["leave"] = "leave"


Move = Opened | Joined | Hid | Asked | Answered | Guessed | Left
MOVES: TypeAdapter[Move] = TypeAdapter(Annotated[Move, Field(discriminator="kind")])
WHOSE = {"hide": "master", "answer": "master", "ask": "seeker", "guess": "seeker"}


class Round(BaseModel):
    object: str
    relation: Relation | None = None
    x: float | None = None
    y: float | None = None
    time: float | None = Field(default=None, description="Of the click, in seconds since the seeker joined")


@dataclass
class Game:
    id: str
    opened: Opened
    joined: Joined | None = None
    region: Box | None = None
    rounds: list[Round] = field(default_factory=list)
    ending: Phase | None = None

    @property
    def phase(self) -> Phase:
        if self.ending:
            return self.ending
        if not self.region or not self.joined:
            return "join" if self.region else "hide"
        if not self.rounds or self.rounds[-1].x is not None:
            return "ask"
        return "guess" if self.rounds[-1].relation else "answer"

    def role(self, key: str) -> Role:
        if hmac.compare_digest(_digest(key), self.opened.key):
            return "master"
        if self.joined and hmac.compare_digest(_digest(key), self.joined.key):
            return "seeker"
        raise NotFound("no player of this game has that key")

    def check(self, role: Role, move: Move) -> None:
        if self.ending:
            raise BadInput("the game is over")
        if move.kind in WHOSE and (WHOSE[move.kind] != role or move.kind != self.phase):
            raise BadInput(f"the {role} cannot {move.kind} now: the game waits for {WAITS_FOR[self.phase]}")
        width, height = self.opened.width, self.opened.height
        if isinstance(move, Guessed):
            Click(move.x, move.y, True).centred(width, height)
        if isinstance(move, Hid):
            rows, columns = Box(*move.region).window(width, height)
            if (rows.stop - rows.start) * (columns.stop - columns.start) > LARGEST * width * height:
                raise BadInput(f"the region may cover at most {LARGEST:.0%} of the image: draw a smaller one")

    def apply(self, move: Move) -> None:
        match move:
            case Joined():
                self.joined = move
            case Hid():
                self.region = Box(*move.region)
            case Asked():
                self.rounds.append(Round(object=move.object))
            case Answered():
                self.rounds[-1].relation = move.relation
            case Guessed():
                self._guess(move)
            case Left():
                self.ending = "left"

    def _guess(self, move: Guessed) -> None:
        assert self.region and self.joined
        last, (left, top, width, height) = self.rounds[-1], self.region
        last.x, last.y, last.time = move.x, move.y, round(max(0, (move.at - self.joined.at).total_seconds()), 3)
        if left <= move.x <= left + width and top <= move.y <= top + height:
            self.ending = "found"
        elif len(self.rounds) == ROUNDS:
            self.ending = "lost"

    def traces(self) -> list[Trace]:
        """One for each object that the seeker named."""
        clues = defaultdict(list)
        for played in self.rounds:
            if played.x is not None:
                clues[played.object].append(Clue(**played.model_dump(exclude={"object"})))
        worker = self.joined.user if self.joined else ""
        return [Trace(image=self.opened.image, object=name, worker=worker, clues=own) for name, own in clues.items()]


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Games:
    """A player is known by a secret key, which only their browser holds."""

    def __init__(self, service: Service) -> None:
        self._service, self._journals = service, Journals(service.collection, "games", MOVES)

    def _find(self, id: str) -> Game | None:
        moves = self._journals.read(id)
        if not moves or not isinstance(moves[0], Opened):
            return None
        game = Game(id, moves[0])
        for move in moves[1:]:
            game.apply(move)
        return game

    def get(self, id: str) -> Game:
        if not (game := self._find(id)):
            raise self._journals.missing(id)
        return game

    def offered(self) -> list[Game]:
        """Recent games that lack a seeker, newest first."""
        since = now() - OPEN_FOR
        newest = filter(None, map(self._find, reversed(self._journals.ids())))
        recent = takewhile(lambda game: game.opened.at > since, newest)
        return [game for game in recent if not game.joined and not game.ending][:MAX_OFFERED]

    def open(self, user: str, image: str | None) -> tuple[Game, str]:
        """On a random frame of the collection, unless an image is given. Also gives the master's key."""
        if image is None:
            if not len(table := self._service.table()):
                raise BadInput("the collection is empty: choose an image to play on")
            image = table.frame(secrets.randbelow(len(table)))
        original, key = self._service.media.original(image), secrets.token_hex(16)
        opened = Opened(user=user, key=_digest(key), image=image, width=original.width, height=original.height)
        self._journals.append(id := new_id(), opened)
        return Game(id, opened), key

    def join(self, id: str, user: str) -> tuple[Game, str]:
        key = secrets.token_hex(16)
        with self._journals.locked(id):
            if (game := self.get(id)).joined:
                raise BadInput("this game has a seeker already")
            return self._make(game, "seeker", Joined(user=user, key=_digest(key))), key

    def play(self, id: str, key: str, move: dict) -> Game:
        with self._journals.locked(id):
            role = (game := self.get(id)).role(key)
            player = game.joined if role == "seeker" and game.joined else game.opened
            return self._make(game, role, MOVES.validate_python(move | {"user": player.user}))

    def _make(self, game: Game, role: Role, move: Move) -> Game:
        game.check(role, move)
        self._journals.append(game.id, move)
        game.apply(move)
        return game

    def campaign(self) -> Campaign:
        traces = [trace for game in filter(None, map(self._find, self._journals.ids())) for trace in game.traces()]
        if len(traces) > MAX_TRACES:
            raise TooLarge(f"the games hold more than {MAX_TRACES:,} traces: fetch them game by game")
        return Campaign(traces=traces)
