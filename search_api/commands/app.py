"""The table of commands, and how their failures become one line and an exit status."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from indexer.errors import BadInput, ResightError, disk_failure
from search_api.commands import crowd, evaluate, find, index, search, segment, serve, standing, upkeep, watch
from search_api.commands.console import tell
from search_api.commands.options import FAILED, WRONG_CALL

Command = Callable[..., None]

COMMANDS: list[Command] = [
    index.index,
    watch.watch,
    search.search,
    find.find,
    evaluate.run,
    evaluate.compare,
    serve.serve,
    upkeep.status,
    upkeep.remove,
    upkeep.rebuild,
    upkeep.verify,
    upkeep.repoint,
]
CROWD_STEPS: list[Command] = [crowd.clean, crowd.workers, crowd.boxes, crowd.fuse]
STANDING: dict[str, Command] = {"add": standing.add, "list": standing.show, "stop": standing.stop}


def _explained(command: Command) -> Command:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:
            raise
        except (ResightError, OSError) as error:
            tell(f"resight: {disk_failure(error) if isinstance(error, OSError) else error}")
            raise typer.Exit(WRONG_CALL if isinstance(error, BadInput) else FAILED) from error

    return run


app = typer.Typer(
    help="Find an object, a logo or a place in your photographs and video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(_explained(command))
app.command(cls=segment.ClickOrder)(_explained(segment.segment))

steps = typer.Typer(help="Make masks from the traces of many workers.", no_args_is_help=True)
for command in CROWD_STEPS:
    steps.command()(_explained(command))
app.add_typer(steps, name="crowd")

deeds = typer.Typer(help="Choose the topics for which each new file is checked.", no_args_is_help=True)
for name, command in STANDING.items():
    deeds.command(name)(_explained(command))
app.add_typer(deeds, name="standing")
