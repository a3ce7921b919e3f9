"""`resight run` and `resight compare`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from indexer.store.records import readable
from search_api.commands.console import ConsoleProgress, print_table, tell
from search_api.commands.options import DEFAULT_FOLDER, Folder, ModeName, Topics, writable

SUMMARY_FORMATS = (".1f", ".1f", ".1f", ".0f", ".4f")  # of mAP, P@10, recall, latency and p


def run(
    topics: Topics,
    output: Annotated[Path, Option("--output", "-o", help="The TREC run file to write.")],
    collection: Folder = DEFAULT_FOLDER,
    mode: ModeName = "hybrid",
    videos: Annotated[bool, Option("--videos", help="Rank whole videos, not shots.")] = False,
) -> None:
    """Search for every topic, and write the top 1,000 as a TREC run."""
    from search_api.evaluation.runs import run_topics
    from search_api.evaluation.topics import read_topics
    from search_api.retrieval.modes import parse_mode
    from search_api.service.core import Service

    writable(output, topics)
    service, chosen = Service(collection, ConsoleProgress()), parse_mode(mode)
    result = run_topics(service, mode, chosen, read_topics(topics), "video" if videos else "shot", ConsoleProgress())
    output.write_text(result.as_trec(), "utf-8")


def compare(
    topics: Topics,
    judgements: Annotated[Path, Argument(help="TREC judgements (qrels), or a table with topic, document, grade.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the runs, tables, plots and report.")],
    collection: Folder = DEFAULT_FOLDER,
    modes: Annotated[
        str, Option(help="Modes, presets or NAME=variant, by commas. `tno` and `thesis` are all of theirs.")
    ] = "hybrid,bow,cnn",
    runs: Annotated[list[Path] | None, Option("--run", help="Another system's TREC run; may be repeated.")] = None,
) -> None:
    """Run several methods on the same topics, and score them."""
    from search_api.evaluation import comparison, report
    from search_api.evaluation.judgements import parse_judgements, parse_run
    from search_api.evaluation.topics import read_topics
    from search_api.retrieval.modes import named_modes
    from search_api.service.core import Service
    from search_api.values.tables import read_text

    service, chosen = Service(collection, ConsoleProgress()), named_modes(modes.split(","))
    for name in report.file_names([*chosen, *(readable(path.stem) for path in runs or [])]):
        writable(output / name, topics, judgements, *runs or [])
    grades = parse_judgements(read_text(judgements), str(judgements))
    others = [parse_run(read_text(path), str(path), readable(path.stem)) for path in runs or []]
    result = comparison.compare(service, read_topics(topics), grades, chosen, others, ConsoleProgress())
    report.write_report(service, result, output)
    for note in result.notes:
        tell(note)
    summary = result.summary()
    rows = [(name, *map(_cell, SUMMARY_FORMATS, values)) for name, *values in summary.itertuples()]
    print_table(("run", *summary.columns), rows)
    tell(f"the report is {output / 'report.html'}")


def _cell(form: str, value: float) -> str:
    return "" if math.isnan(value) else format(value, form)
