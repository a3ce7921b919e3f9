"""The names of documents in run and judgement files: `PATH`, or `PATH#t=START,END` for a stretch of a video."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from indexer.store.records import encoded
from indexer.store.table import FrameTable
from search_api.retrieval.hits import document_name, file_name

SPAN = re.compile(r"(.+)#t=(\d+(?:\.\d*)?),(\d+(?:\.\d*)?)")


class DocumentName(NamedTuple):
    """A file, or a stretch of a video in seconds."""

    file: str  # percent-encoded
    span: tuple[float, float] | None

    def __str__(self) -> str:
        return document_name(*self)


@lru_cache(1 << 16)
def parse_document(text: str) -> DocumentName:
    """Spellings of one document come out equal: encoded or not, with either slash, and with any number of decimals."""
    parts = SPAN.fullmatch(text)
    typed = unquote((parts[1] if parts else text).replace("\\", "/").removeprefix("./"), errors="surrogateescape")
    path = encoded(unicodedata.normalize("NFC", typed))  # macOS stores é as two characters
    return DocumentName(path, (round(float(parts[2]), 3), round(float(parts[3]), 3)) if parts else None)


def first_rows(table: FrameTable) -> dict[str, int]:
    """Each file's first row, by its `DocumentName.file`."""
    return {parse_document(file_name(table, row)).file: row for row in table.firsts}


class JudgedDocuments:
    """A topic's judged documents, to which a run's are matched."""

    def __init__(self, names: Iterable[str]) -> None:
        self.spans: dict[str, list[tuple[float, float] | None]] = {}
        for document in map(parse_document, names):
            self.spans.setdefault(document.file, []).append(document.span)

    def match(self, name: str) -> str:
        """The judged stretch that shares most with a shot, if that is half the shorter of the two; else its video,
        if that is judged; else the document itself. So judgements made on other cuts still count."""
        file, span = document = parse_document(name)
        judged = self.spans.get(file, [])
        if span and span not in judged:
            shared = {other: min(span[1], other[1]) - max(span[0], other[0]) for other in judged if other}
            best = max(shared, key=shared.__getitem__, default=None)
            if best and shared[best] >= min(span[1] - span[0], best[1] - best[0]) / 2:
                return document_name(file, best)
            if None in judged:
                return file
        return str(document)
