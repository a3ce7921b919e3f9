"""Click'n'Cut: lists of objects to cut out, and the clicks that each worker gave."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from indexer.errors import BadInput, NotFound, TooLarge
from search_api.crowds.traces import MAX_GOLD, About, Campaign, Gold, Trace, TracedClick
from search_api.segmentation.prompts import Prompt
from search_api.service.core import Service
from search_api.values.regions import check_mask, read_mask
from search_api.values.schemas import Body, Id
from search_api.workbench.journal import Entry, Journals, Line, new_id

MAX_LISTS = 500
MAX_TASKS = 1_000  # of one list


class NewTask(Body):
    image: Id
    description: Line = Field(min_length=1, description="What to cut out. It names the object in the traces")
    gold: Id | None = Field(default=None, description="An uploaded true mask, to test workers on. They never see it")


class Task(BaseModel):
    image: str
    description: str
    width: int
    height: int


class Listed(Entry):
    kind: Literal["listed"] = "listed"
    name: str
    tasks: list[Task]
    gold: dict[int, str]  # masks, by the place of their task


class Done(Entry):
    kind: Literal["done"] = "done"
    task: int
    clicks: list[TracedClick]


class Deleted(Entry):
    kind: Literal["deleted"] = "deleted"


Change = Listed | Done | Deleted
CHANGES: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


@dataclass
class TaskList:
    id: str
    listed: Listed
    done: dict[tuple[str, int], Done] = field(default_factory=dict)  # by worker and task; a later try replaces

    def campaign(self) -> Campaign:
        def about(place: int) -> dict:
            return {"image": self.listed.tasks[place].image, "object": self.listed.tasks[place].description}

        traces = [Trace(worker=done.user, clicks=done.clicks, **about(done.task)) for done in self.done.values()]
        tried = {task for _, task in self.done}
        gold = [Gold(mask=mask, **about(place)) for place, mask in self.listed.gold.items() if place in tried]
        return Campaign(traces=traces, gold=gold)


class TaskLists:
    def __init__(self, service: Service) -> None:
        self._service, self._journals = service, Journals(service.collection, "task-lists", CHANGES)

    def _find(self, id: str) -> TaskList | None:
        changes = self._journals.read(id)
        if not changes or not isinstance(changes[0], Listed) or any(isinstance(each, Deleted) for each in changes):
            return None
        return TaskList(id, changes[0], {(each.user, each.task): each for each in changes if isinstance(each, Done)})

    def get(self, id: str) -> TaskList:
        if not (found := self._find(id)):
            raise self._journals.missing(id)
        return found

    def all(self) -> list[TaskList]:
        """Newest first."""
        return list(filter(None, map(self._find, reversed(self._journals.ids()))))

    def create(self, user: str, name: str, tasks: list[NewTask]) -> TaskList:
        gold = {place: task.gold for place, task in enumerate(tasks) if task.gold}
        if len(self.all()) >= MAX_LISTS or len(gold) > MAX_GOLD:
            raise TooLarge(f"a collection holds at most {MAX_LISTS} task lists, and a list {MAX_GOLD} gold masks")
        if len({About(image=task.image, object=task.description).subject for task in tasks}) < len(tasks):
            raise BadInput("two tasks have the same image and description: say how the objects differ")
        listed = Listed(user=user, name=name, tasks=list(map(self._checked, tasks)), gold=gold)
        self._journals.append(id := new_id(), listed)
        return TaskList(id, listed)

    def _checked(self, task: NewTask) -> Task:
        original = self._service.media.original(task.image)
        if task.gold:
            check_mask(read_mask(self._service.uploads.read(task.gold)), original.width, original.height)
        return Task(image=task.image, description=task.description, width=original.width, height=original.height)

    def finish(self, id: str, done: Done) -> TaskList:
        with self._journals.locked(id):
            if done.task >= len(tasks := self.get(id).listed.tasks):
                raise NotFound(f"the list has tasks 0 to {len(tasks) - 1}, and no task {done.task}")
            Prompt.checked(tasks[done.task].width, tasks[done.task].height, [click.click() for click in done.clicks])
            self._journals.append(id, done)
        return self.get(id)

    def delete(self, id: str, user: str) -> None:
        with self._journals.locked(id):
            self.get(id)
            self._journals.append(id, Deleted(user=user))
