"""Ask'nSeek. The master hides a region. In each round the seeker names an object, the master says where the region
lies in relation to it, and the seeker clicks. So each click is in that relation to that object."""

import hmac
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.store.collection import Collection
from search_api.crowds.traces import MAX_TRACES, Campaign, Clue, Relation, Trace
from search_api.segmentation.prompts import Click
from search_api.service.core import Service
from search_api.values.regions import Box
from search_api.workbench.invitations import Invited, Inviting
from search_api.workbench.journal import Entry, digest, new_id, now
from search_api.workbench.pictures import frame_name

ROUNDS = 6
LARGEST = 0.25  # the share of the image that a region may cover; more would be found without a clue
OPEN_FOR = timedelta(minutes=30)  # how long the lobby offers a game
MAX_OFFERED = 50
PATIENCE = timedelta(minutes=3)  # for a player who is away. A hidden tab may call only once a minute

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
    """Starts a game, and seats its master."""

    kind: Literal["opened"] = "opened"
    key: str  # the SHA-256 of the master's key
    image: str
    name: str = ""  # of the image's file
    width: int
    height: int


class Joined(Entry):
    """Seats the seeker."""

    kind: Literal["joined"] = "joined"
    key: str


class Hid(Entry):
    """The master hid the region."""

    kind: Literal["hide"] = "hide"
    region: list[float]


class Asked(Entry):
    """The seeker named an object."""

    kind: Literal["ask"] = "ask"
    object: str


class Answered(Entry):
    """The master said where the region lies in relation to it."""

    kind: Literal["answer"] = "answer"
    relation: Relation


class Guessed(Entry):
    """The seeker clicked."""

    kind: Literal["guess"] = "guess"
    x: float
    y: float


class Left(Entry):
    """A player left, or stayed away too long."""

    kind: Literal["leave"] = "leave"


Move = Opened | Joined | Hid | Asked | Answered | Guessed | Left | Invited
MOVES: TypeAdapter[Move] = TypeAdapter(Annotated[Move, Field(discriminator="kind")])
WHOSE = {"hide": "master", "answer": "master", "ask": "seeker", "guess": "seeker"}


class Round(BaseModel):
    """A question, its clue and the click, as far as they have come."""

    object: str
    relation: Relation | None = None
    x: float | None = None
    y: float | None = None
    time: float | None = Field(default=None, description="Of the click, in seconds since the seeker joined")


@dataclass
class Game:
    """What a game's moves add up to."""

    id: str
    opened: Opened
    joined: Joined | None = None
    region: Box | None = None
    rounds: list[Round] = field(default_factory=list)
    ending: Phase | None = None

    @property
    def phase(self) -> Phase:
        """What the game waits for, or how it ended."""
        if self.ending:
            return self.ending
        if not self.region or not self.joined:
            return "join" if self.region else "hide"
        if not self.rounds or self.rounds[-1].x is not None:
            return "ask"
        return "guess" if self.rounds[-1].relation else "answer"

    @property
    def images(self) -> set[str]:
        """All that a player has to see."""
        return {self.opened.image}

    def player(self, role: Role) -> Opened | Joined:
        """The entry that seated a player."""
        return self.joined if role == "seeker" and self.joined else self.opened

    def role(self, key: str) -> Role:
        """That of the player with this key."""
        if hmac.compare_digest(digest(key), self.opened.key):
            return "master"
        if self.joined and hmac.compare_digest(digest(key), self.joined.key):
            return "seeker"
        raise NotFound("no player of this game has that key")

    def check(self, role: Role, move: Move) -> None:
        """Refuse a move that the rules do not allow now."""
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
        """Take in one move."""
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


class Games(Inviting[Move]):
    """A player is known by a secret key, which only their browser holds."""

    def __init__(self, collection: Collection) -> None:
        super().__init__(collection, "games", MOVES)

    def _find(self, id: str) -> Game | None:
        moves = self._journals.read(id)
        if not moves or not isinstance(moves[0], Opened):
            return None
        game = Game(id, moves[0])
        for move in moves[1:]:
            game.apply(move)
        return game

    def get(self, id: str) -> Game:
        """A game that must exist."""
        if not (game := self._find(id)):
            raise self._journals.missing(id)
        return game

    def all(self) -> Iterator[Game]:
        """Newest first."""
        return filter(None, map(self._find, reversed(self._journals.ids())))

    def offered(self) -> list[Game]:
        """Recent games that lack a seeker and still have their master, newest first."""
        since = now() - OPEN_FOR
        recent = takewhile(lambda game: game.opened.at > since, self.all())
        waiting = [game for game in recent if not game.joined and not game.ending]
        return [game for game in waiting if self._absence(game, "master") < PATIENCE][:MAX_OFFERED]

    def open(self, service: Service, user: str, image: str | None, name: str = "") -> tuple[Game, str]:
        """On a random frame of the collection, unless an image is given. Also gives the master's key."""
        if image is None:
            if not len(table := service.table()):
                raise BadInput("the collection is empty: choose an image to play on")
            image = table.frame(secrets.randbelow(len(table)))
        original, key = service.media.original(image), secrets.token_hex(16)
        name = name or frame_name(service, image)
        opened = Opened(
            user=user, key=digest(key), image=image, name=name, width=original.width, height=original.height
        )
        self._journals.append(id := new_id(), opened)
        return Game(id, opened), key

    def join(self, id: str, user: str) -> tuple[Game, str]:
        """Seat the seeker, and give their key."""
        key = secrets.token_hex(16)
        with self._journals.locked(id):
            if (game := self.get(id)).joined:
                raise BadInput("this game has a seeker already")
            return self._make(game, "seeker", Joined(user=user, key=digest(key))), key

    def play(self, id: str, key: str, move: dict) -> Game:
        """Store a move of the player with this key."""
        with self._journals.locked(id):
            game = self.get(id)
            role = game.role(key)
            return self._make(game, role, MOVES.validate_python(move | {"user": game.player(role).user}))

    def attend(self, id: str, key: str) -> tuple[Game, timedelta]:
        """The game for a player who is present, and how long the other has been away. Too long ends the game."""
        game = self.get(id)
        role = game.role(key)
        if game.ending:
            return game, timedelta(0)
        self._journals.note_visit(id, role)
        if not game.joined:
            return game, timedelta(0)
        other: Role = "seeker" if role == "master" else "master"
        absence = self._absence(game, other)
        if absence > PATIENCE:
            with self._journals.locked(id):
                game = self.get(id)
                if not game.ending:
                    self._make(game, other, Left(user=game.player(other).user))
        return game, absence

    def _absence(self, game: Game, role: Role) -> timedelta:
        """Counted from the start of play at the earliest, so that a master may leave the page while waiting."""
        start = game.player("seeker").at
        return now() - max(start, self._journals.last_visit(game.id, role) or start)

    def _make(self, game: Game, role: Role, move: Move) -> Game:
        game.check(role, move)
        self._journals.append(game.id, move)
        game.apply(move)
        return game


def campaign_of(games: Sequence[Game]) -> Campaign:
    """The traces of these games."""
    traces = [trace for game in games for trace in game.traces()]
    if len(traces) > MAX_TRACES:
        raise TooLarge(f"the games hold more than {MAX_TRACES:,} traces: fetch them game by game")
    names = {game.opened.image: game.opened.name for game in games if game.opened.name and game.rounds}
    return Campaign(traces=traces, names=names)
