"""The steps that all modes share: shortlist, score, pool, take in feedback, and gather into hits."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from indexer.parallel import each
from indexer.store.filters import Filter
from indexer.store.table import FrameTable
from search_api.retrieval.feedback.methods import METHODS, Method
from search_api.retrieval.feedback.training import TrainingSet
from search_api.retrieval.fusion.examples import pooled
from search_api.retrieval.hits import Found
from search_api.retrieval.hits.grouping import by_video, find
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.question import Question
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot


class Search:
    """One question's search."""

    def __init__(self, snapshot: Snapshot, mode: Mode, queries: Sequence[Query], question: Question) -> None:
        self.snapshot, self.table, self.mode, self.queries, self.question = (
            snapshot,
            snapshot.table,
            mode,
            queries,
            question,
        )
        self.where: Filter = question.conditions.resolve(list(self.table.sources.values()))
        self.relevant = self.table.rows_of(dict.fromkeys(question.feedback.relevant))
        self.judged = np.concatenate([self.relevant, self.table.rows_of(set(question.feedback.not_relevant))])
        self.shown = self.relevant[[self.where.admits(self.table.facts(row)) for row in self.relevant]]
        self.learnt = self._learn() if len(self.judged) else None

    def page(self) -> list[Found]:
        """One long shot can fill a shortlist. A deeper one then only appends hits, so pages never overlap."""
        question, by_file = self.question, self.question.group == "video"
        hits: list[Found] = []
        for depth in self._depths():
            keys = [query.candidates(depth, self.where) for query in self.queries]
            extra = [self.learnt.candidates(depth, self.where)] if self.learnt else []
            shortlist = np.union1d(self.table.rows(np.concatenate(keys + extra)), self.shown)
            found, weak = self._find(shortlist) if len(shortlist) else ([], False)
            found = by_video(self.table, found, self.mode.frames == "sum") if by_file else found
            listed = _Spans(self.table, ((each.row, None if by_file else each.span) for each in hits))
            ceiling = hits[-1].score if hits else np.inf
            hits += (
                [each._replace(score=min(each.score, ceiling)) for each in found if not listed.meets(each)]
                if hits
                else found
            )
            exhausted = len(shortlist) == len(self.table) or all(len(own) < depth for own in keys)
            if len(hits) >= question.offset + question.top or exhausted or (question.verified_only and weak):
                break
        return hits[question.offset : question.offset + question.top]

    def _depths(self) -> list[int]:
        """For each example. The last is not shared, since alike examples find the same frames."""
        depths, shared_by = self.snapshot.settings.shortlist.depths, self.snapshot.settings.shortlist.shared_by
        share = min(1, shared_by / len(self.queries)) if len(self.table) > shared_by * depths[0] else 1
        return sorted({*(math.ceil(share * depth) for depth in depths), depths[-1]})

    def _score(self, pool: Pool) -> Evidence:
        return pooled(each(lambda query: query.score(pool), self.queries), self.mode.pooling)

    def _learn(self) -> Method | None:
        pool = Pool(self.snapshot, np.unique(self.judged))
        judged = TrainingSet.of(pool, self._score(pool), np.isin(pool.rows[: pool.listed], self.relevant), self.queries)
        return METHODS[self.question.feedback.method](judged) if judged.labels.any() else None

    def _find(self, shortlist: np.ndarray) -> tuple[list[Found], bool]:
        """The hits among these rows, and whether any of them is not verified."""
        pool = Pool(self.snapshot, shortlist)
        evidence = self.learnt.rescore(pool, self._score(pool)) if self.learnt else self._score(pool)
        found = find(
            self.table, shortlist, evidence, self.question.group, self.mode.frames == "sum", self.snapshot.settings.hits
        )
        judged = _Spans(self.table, ((row, _moment(self.table, row)) for row in self.judged))
        rest = [each for each in found if not judged.meets(each)] if len(self.judged) else found
        kept = [each for each in rest if each.verified] if self.question.verified_only else rest
        return self._pinned(shortlist, evidence, found) + kept, len(kept) < len(rest)

    def _pinned(self, shortlist: np.ndarray, evidence: Evidence, found: list[Found]) -> list[Found]:
        """The relevant frames themselves, in the user's order, and one for each hit."""
        pinned: list[Found] = []
        spans = _Spans(self.table, ((each.row, each.span) for each in found if len(self.shown)))
        taken = set()
        for row, place in zip(self.shown.tolist(), np.searchsorted(shortlist, self.shown), strict=True):
            span = (moment := _moment(self.table, row)) and (spans.around(row, moment) or moment)
            if (self.table.owners[row], span) not in taken:
                taken.add((self.table.owners[row], span))
                score = found[0].score + len(self.shown) - len(pinned)
                pinned.append(Found(score, row, bool(evidence.verified[place]), evidence.boxes[place], span))
        return pinned


Span = tuple[float, float]


def _moment(table: FrameTable, row: int) -> Span | None:
    return None if table.content(row).fps is None else (table.time(row), round(table.time(row) + 0.001, 3))


class _Spans:
    """Stretches of files, each given by a row of the file. None is the whole file."""

    def __init__(self, table: FrameTable, spans: Iterable[tuple[int, Span | None]]) -> None:
        self.owners = table.owners
        self.spans: dict[int, list[Span | None]] = defaultdict(list)
        for row, span in spans:
            self.spans[self.owners[row]].append(span)

    def around(self, row: int, span: Span) -> Span | None:
        known = self.spans.get(self.owners[row], ())
        return next((other for other in known if other and other[0] < span[1] and span[0] < other[1]), None)

    def meets(self, found: Found) -> bool:
        known = self.spans.get(self.owners[found.row])
        return bool(known and (not found.span or None in known or self.around(found.row, found.span)))
