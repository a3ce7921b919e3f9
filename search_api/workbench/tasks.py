"""Click'n'Cut: lists of objects to cut out, and the clicks that each worker gave."""

from dataclasses import dataclass, field
from itertools import count
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.store.collection import Collection
from search_api.crowds.traces import MAX_GOLD, About, Campaign, Gold, Trace, TracedClick
from search_api.segmentation.prompts import Prompt
from search_api.service.core import Service
from search_api.values.regions import check_mask, read_mask
from search_api.values.schemas import Body, Id
from search_api.workbench.invitations import Invited, Inviting
from search_api.workbench.journal import Deleted, Entry, Line, new_id
from search_api.workbench.pictures import frame_name

MAX_LISTS = 500
MAX_TASKS = 1_000  # of one list


class NewTask(Body):
    """An object that workers are to cut out."""

    image: Id
    description: Line = Field(min_length=1, description="What to cut out. It names the object in the traces")
    name: Line = Field(default="", description="The image's file name, which its mask will bear. A frame has its own")
    gold: Id | None = Field(default=None, description="An uploaded true mask, to test workers on. They never see it")


class Task(BaseModel):
    """A task as it is stored."""

    image: str
    description: str
    name: str = ""
    width: int
    height: int


class Listed(Entry):
    """Starts a task list."""

    kind: Literal["listed"] = "listed"
    name: str
    tasks: list[Task]
    gold: dict[int, str]  # masks, by the place of their task


class Worker(NamedTuple):
    """Anyone can type any name, so a key that only their browser holds tells namesakes apart."""

    name: str
    key: str  # its digest; empty for a caller that sent none


class Done(Entry):
    """One worker's clicks for one task."""

    kind: Literal["done"] = "done"
    task: int
    clicks: list[TracedClick]
    key: str = ""


Change = Listed | Done | Invited | Deleted
CHANGES: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


@dataclass
class TaskList:
    """What a task list's entries add up to."""

    id: str
    listed: Listed
    done: dict[Worker, dict[int, Done]] = field(default_factory=dict)  # by task; a later try replaces

    @property
    def images(self) -> set[str]:
        """All that a worker has to see."""
        return {task.image for task in self.listed.tasks}

    def labels(self) -> dict[Worker, str]:
        """Each worker's name in the traces. The second `sam` is `sam (2)`."""
        typed = {worker.name for worker in self.done}
        workers: dict[str, Worker] = {}
        for worker in self.done:
            label = worker.name
            if label in workers:
                numbered = (f"{worker.name} ({number})" for number in count(2))
                label = next(other for other in numbered if other not in typed and other not in workers)
            workers[label] = worker
        return {worker: label for label, worker in workers.items()}

    def clicks_of(self, worker: Worker) -> dict[int, list[TracedClick]]:
        """By task. What was handed in under their name without any key counts as theirs."""
        own = self.done.get(Worker(worker.name, ""), {}) | self.done.get(worker, {})
        return {task: done.clicks for task, done in own.items()}

    def campaign(self) -> Campaign:
        """Everyone's traces, with the gold masks of the tasks that were tried."""
        tasks = self.listed.tasks

        def about(place: int) -> dict:
            return {"image": tasks[place].image, "object": tasks[place].description}

        traces = [
            Trace(worker=label, clicks=done.clicks, **about(place))
            for worker, label in self.labels().items()
            for place, done in self.done[worker].items()
        ]
        tried = {place for own in self.done.values() for place in own}
        gold = [Gold(mask=mask, **about(place)) for place, mask in self.listed.gold.items() if place in tried]
        return Campaign(traces=traces, gold=gold, names={task.image: task.name for task in tasks if task.name})


class TaskLists(Inviting[Change]):
    """The task lists of one collection."""

    def __init__(self, collection: Collection) -> None:
        super().__init__(collection, "task-lists", CHANGES)

    def _find(self, id: str) -> TaskList | None:
        changes = self._journals.read(id)
        if not changes or not isinstance(changes[0], Listed) or any(isinstance(each, Deleted) for each in changes):
            return None
        found = TaskList(id, changes[0])
        for change in changes:
            if isinstance(change, Done):
                found.done.setdefault(Worker(change.user, change.key), {})[change.task] = change
        return found

    def get(self, id: str) -> TaskList:
        """A list that must exist."""
        if not (found := self._find(id)):
            raise self._journals.missing(id)
        return found

    def all(self) -> list[TaskList]:
        """Newest first."""
        return list(filter(None, map(self._find, reversed(self._journals.ids()))))

    def create(self, service: Service, user: str, name: str, tasks: list[NewTask]) -> TaskList:
        """Store a list, once all its images and gold masks are found sound."""
        gold = {place: task.gold for place, task in enumerate(tasks) if task.gold}
        if len(self.all()) >= MAX_LISTS or len(gold) > MAX_GOLD:
            raise TooLarge(f"a collection holds at most {MAX_LISTS} task lists, and a list {MAX_GOLD} gold masks")
        if len({About(image=task.image, object=task.description).subject for task in tasks}) < len(tasks):
            raise BadInput("two tasks have the same image and description: say how the objects differ")
        listed = Listed(user=user, name=name, tasks=[_checked(service, task) for task in tasks], gold=gold)
        self._journals.append(id := new_id(), listed)
        return TaskList(id, listed)

    def finish(self, id: str, done: Done) -> TaskList:
        """Store a worker's clicks."""
        with self._journals.locked(id):
            tasks = self.get(id).listed.tasks
            if done.task >= len(tasks):
                raise NotFound(f"the list has tasks 0 to {len(tasks) - 1}, and no task {done.task}")
            Prompt.checked(tasks[done.task].width, tasks[done.task].height, [click.click() for click in done.clicks])
            self._journals.append(id, done)
        return self.get(id)

    def delete(self, id: str, user: str) -> None:
        """Take a list out of use, and its link with it."""
        with self._journals.locked(id):
            self.get(id)
            self._journals.append(id, Deleted(user=user))


def _checked(service: Service, task: NewTask) -> Task:
    original = service.media.original(task.image)
    if task.gold:
        check_mask(read_mask(service.uploads.read(task.gold)), original.width, original.height)
    name = task.name or frame_name(service, task.image)
    return Task(image=task.image, description=task.description, name=name, width=original.width, height=original.height)
