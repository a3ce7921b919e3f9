"""`resight run` and `resight compare`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from indexer.store.records import readable
from search_api.commands import options
from search_api.commands.console import ConsoleProgress, print_table, tell
from search_api.commands.options import DEFAULT_FOLDER, Folder, ModeName, Topics, writable

SUMMARY_FORMATS = (".1f", ".1f", ".1f", ".0f", ".4f")  # of mAP, P@10, recall, latency and p


def run(
    topics: Topics,
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .csv, .json or .jsonl file for hits with boxes. Any other is a TREC run."),
    ],
    collection: Folder = DEFAULT_FOLDER,
    mode: ModeName = "hybrid",
    top: Annotated[int, Option(help="How many hits for each topic.")] = 1000,
    videos: Annotated[bool, Option("--videos", help="Rank whole videos.")] = False,
    min_confidence: options.MinConfidence = 0.0,
    source: options.Sources = None,
    path_prefix: options.PathPrefix = "",
    kind: options.Kind = "",
    since: options.Since = "",
    until: options.Until = "",
    where: options.Where = None,
    added_since: options.AddedSince = "",
    added_until: options.AddedUntil = "",
) -> None:
    """Search for every topic, and write the hits with their boxes and times, or as a TREC run."""
    from search_api.evaluation.listings import LISTINGS
    from search_api.evaluation.runs import as_run, search_topics
    from search_api.evaluation.topics import read_topics
    from search_api.retrieval.modes import parse_mode
    from search_api.retrieval.question import Conditions
    from search_api.retrieval.where import parse_where
    from search_api.service.core import Service

    writable(output, topics)
    listing = LISTINGS.get(output.suffix.lower())
    group = "video" if videos else "appearance" if listing else "shot"
    fields = parse_where(where or [])
    conditions = Conditions(source or [], path_prefix, kind, since, until, fields, added_since, added_until)
    asked = {"top": top, "group": group, "min_confidence": min_confidence, "conditions": conditions}
    service = Service(collection, ConsoleProgress())
    answers = search_topics(service, mode, parse_mode(mode), read_topics(topics), ConsoleProgress(), **asked)
    output.write_bytes(listing(answers) if listing else as_run(mode, answers, videos).as_trec().encode())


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
