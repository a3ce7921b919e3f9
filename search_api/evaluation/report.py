"""A comparison as files: TREC runs, tables, plots, and one HTML page that holds its own pictures."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from indexer.errors import ResightError
from indexer.ids import content_id
from indexer.media.photos import read_photo
from indexer.media.picture import jpeg
from indexer.store.files import write_atomic
from indexer.store.table import FrameTable
from search_api.evaluation import plots
from search_api.evaluation.comparison import Comparison
from search_api.evaluation.documents import first_rows, parse_document
from search_api.evaluation.runs import token
from search_api.retrieval.examples import crop
from search_api.service.core import Service
from search_api.values.spreadsheet import as_csv

SHOWN = 10  # hits of each run and topic
PICTURE_SIZE, PICTURE_QUALITY = 144, 65
TABLES, CHARTS = ("summary", "by-topic", "by-category"), ("by-topic.png", "precision-recall.png")
JUDGEMENTS, PAGE = "judgements.qrels", "report.html"
MAX_NAME = 100  # characters of a run's file name


def file_names(runs: Iterable[str]) -> list[str]:
    """What a comparison of these runs will write."""
    return [*map(_run_file, runs), *(f"{name}.csv" for name in TABLES), *CHARTS, JUDGEMENTS, PAGE]


def write_report(service: Service, comparison: Comparison, folder: Path) -> list[str]:
    """Returns the names of the files."""
    tables = dict(
        zip(TABLES, (comparison.summary(), comparison.average_precision(), comparison.by_category()), strict=True)
    )
    charts = dict(zip(CHARTS, (plots.by_topic(tables["by-topic"]), plots.precision_recall(comparison)), strict=True))
    judged = (
        f"{topic} 0 {doc} {grade}\n" for topic, grades in comparison.judgements.items() for doc, grade in grades.items()
    )
    files = {
        **{_run_file(run.name): run.as_trec().encode() for run in comparison.runs},
        **{f"{name}.csv": _csv(table) for name, table in tables.items()},
        **charts,
        JUDGEMENTS: "".join(judged).encode(),
        PAGE: _page(service, comparison, tables, charts).encode(errors="replace"),
    }
    for name, data in files.items():
        write_atomic(folder / name, data)
    return list(files)


def _run_file(name: str) -> str:
    plain = quote(name.replace(":", "+"), safe="+=", errors="replace").lstrip(".")
    return f"{plain if 0 < len(plain) <= MAX_NAME else content_id(name.encode(errors='replace'))}.run"


def _csv(table: pd.DataFrame) -> bytes:
    rows = table.round(4).astype(object).where(table.notna(), None).itertuples(name=None)
    return as_csv((table.index.name, *table.columns), rows)


class _Pictures:
    """Each picture goes into the page once, as a CSS class, however many runs and topics show it."""

    def __init__(self, service: Service) -> None:
        self.collection, self.table = service.collection, service.table()
        self.firsts = first_rows(self.table)
        self.data: dict[str, str] = {}

    def add(self, name: str, pixels: np.ndarray) -> str:
        self.data[name] = base64.b64encode(jpeg(pixels, PICTURE_SIZE, PICTURE_QUALITY)).decode()
        return name

    def of_document(self, document: str, frame: str | None) -> str:
        frame = frame or _first_frame(self.table, self.firsts, document)
        if frame and f"f{frame}" not in self.data:
            with suppress(ResightError):  # removed meanwhile
                self.add(f"f{frame}", read_photo(self.collection.thumbnail(frame), PICTURE_SIZE).pixels)
        return f"f{frame}" if frame else ""


def _first_frame(table: FrameTable, firsts: dict[str, int], name: str) -> str | None:
    file, span = parse_document(name)
    if file not in firsts:
        return None
    times = table.content(firsts[file]).times
    return table.frame(firsts[file] + min(int(np.searchsorted(times, span[0] if span else 0)), len(times) - 1))


def _topics(comparison: Comparison, pictures: _Pictures) -> Iterator[dict[str, Any]]:
    precision = comparison.average_precision()
    for number, topic in enumerate(comparison.topics):
        name = token(topic.id)
        grades, rows = comparison.judgements[name], []
        for run in comparison.runs:
            shown = [doc for doc, _ in run.topics.get(name, ()) if grades.get(doc, 0) >= 0][:SHOWN]
            hits = [
                (pictures.of_document(doc, run.frames.get((name, doc))), doc, grades.get(doc, 0) > 0) for doc in shown
            ]
            rows.append((run.name, precision.loc[name, run.name], hits))
        examples = [pictures.add(f"e{number}-{n}", crop(example).pixels) for n, example in enumerate(topic.examples())]
        yield {
            "topic": topic,
            "examples": examples,
            "rows": rows,
            "relevant": sum(grade > 0 for grade in grades.values()),
        }


def _page(service: Service, comparison: Comparison, tables: dict[str, pd.DataFrame], charts: dict[str, bytes]) -> str:
    pictures = _Pictures(service)
    topics = list(_topics(comparison, pictures))
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        comparison=comparison,
        tables=tables,
        charts={name: base64.b64encode(data).decode() for name, data in charts.items()},
        topics=topics,
        pictures=pictures.data,
    )
