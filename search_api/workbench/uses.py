"""Which of people's work would lose a picture if some files left the collection."""

from collections.abc import Iterable, Set

from indexer.pipeline.removal import files_at
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection
from search_api.workbench.games import Games
from search_api.workbench.tasks import TaskLists
from search_api.workbench.topics import Topics


def work_using(collection: Collection, catalog: Catalog, locations: Iterable[str]) -> list[str]:
    """A phrase for each topic, task list and game that needs a file at these paths on disk.

    A file with a copy that stays is no loss, nor is one that was only judged.
    """
    places = {place for location in locations for place in files_at(catalog, location)}
    leaving = {content.id for file, content in catalog.indexed() if file.place in places}
    leaving -= {content.id for file, content in catalog.indexed() if file.place not in places}

    def loses(images: Set[str]) -> bool:
        return any(image.partition("-")[0] in leaving for image in images if "-" in image)

    uses = [
        f"an example of the topic “{topic.about.name}”"
        for topic in Topics(collection).all()
        if loses({example.image for example in topic.examples.values()})
    ]
    uses += [f"a task of the list “{own.listed.name}”" for own in TaskLists(collection).all() if loses(own.images)]
    if games := sum(loses(game.images) for game in Games(collection).all() if game.rounds or not game.ending):
        uses.append("the image of a game" if games == 1 else f"the image of {games} games")
    return uses
