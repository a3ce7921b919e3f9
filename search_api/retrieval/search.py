"""The stages that all modes share: shortlist, score, take in feedback, and gather into hits."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from indexer.parallel import each, slices
from search_api.retrieval.feedback.methods import METHODS, Method
from search_api.retrieval.feedback.training import TrainingSet
from search_api.retrieval.fusion.examples import pooled
from search_api.retrieval.hits import Found, Span
from search_api.retrieval.hits.grouping import by_video, find, keyframe_span
from search_api.retrieval.hits.spans import Spans, moment
from search_api.retrieval.mode import Mode, Query, Scorer
from search_api.retrieval.question import Question
from search_api.retrieval.scoring.evidence import Evidence, Scored
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.shortlist.merging import merged
from search_api.retrieval.shortlist.neighbours import unscored_neighbours
from search_api.retrieval.snapshot import Snapshot

CHUNK = 4096  # frames that are scored at a time beyond the shortlist, which bounds the memory


class Round(NamedTuple):
    """What one shortlist has led to."""

    scored: Scored
    background: Scored  # the random frames that were not on it


class Search:
    """One question's search."""

    def __init__(self, snapshot: Snapshot, mode: Mode, queries: Sequence[Query], question: Question) -> None:
        self.snapshot, self.table, self.tuned = snapshot, snapshot.table, snapshot.settings.shortlist
        self.mode, self.queries, self.question = mode, queries, question
        self.where = question.conditions.resolve(list(self.table.sources.values()))
        self.relevant = self.table.rows_of(dict.fromkeys(question.feedback.relevant))
        self.judged = np.concatenate([self.relevant, self.table.rows_of(set(question.feedback.not_relevant))])
        self.pinned = self.relevant[[self.where.admits(self.table.facts(row)) for row in self.relevant]]
        self.learnt = self._learn() if len(self.judged) else None

    def page(self) -> list[Found]:
        """The hits that the question asks for. Where a shortlist gives too few, a deeper one adds more."""
        hits: list[Found] = []
        wanted = self.question.offset + self.question.top
        for round in self.rounds():
            hits += list(islice(self._following(hits, self._hits(round)), wanted - len(hits)))
            if len(hits) >= wanted:
                break
        return hits[self.question.offset : wanted]

    def rounds(self) -> Iterator[Round]:
        """Ever deeper shortlists. If even the deepest brings many new likely frames, all the rest are scored too."""
        likely_before = 0
        for depth in self._depths():
            keys = [query.candidates(depth, self.where) for query in self.queries]
            shortlist, ranks = merged([self.table.rows(own) for own in keys])
            if not len(shortlist) and not self.learnt:
                return
            with_background = bool(self.learnt) or any(query.needs_background for query in self.queries)
            (scored, background), scorer = self._fit(Pool(self.snapshot, shortlist, with_background, ranks / depth))
            scored = self._with_neighbours(scored, scorer)
            if self.learnt:
                learnt = self.table.rows(self.learnt.candidates(depth, self.where))
                scored = self._with(scored, np.concatenate([learnt, self.pinned]), scorer)
            yield Round(scored, background)

            likely = int(scored.evidence.likely.sum())
            is_rich, likely_before = likely - likely_before >= self.tuned.rich_share * depth, likely
            is_exhausted = len(shortlist) == len(self.table) or all(len(own) < depth for own in keys)
            if is_exhausted or (self.question.wants_likely_hits and not is_rich):
                return
        if is_rich:
            yield Round(self._with(scored, np.flatnonzero(self.table.admitted(self.where)), scorer), background)

    def _depths(self) -> list[int]:
        """For each example. The last is not shared, since alike examples find the same frames."""
        depths, shared_by = self.tuned.depths, self.tuned.shared_by
        share = min(1, shared_by / len(self.queries)) if len(self.table) > shared_by * depths[0] else 1
        return sorted({*(math.ceil(share * depth) for depth in depths), depths[-1]})

    def _fit(self, pool: Pool) -> tuple[Round, Scorer]:
        """Score a shortlist. The scorer puts any other frames on the same scale."""
        found, scorers = zip(*each(lambda query: query.fit(pool), self.queries), strict=True)
        evidence, listed, others = pooled(found, self.mode.pooling), slice(pool.listed), slice(pool.listed, None)

        def score(more: Pool) -> Evidence:
            return pooled(each(lambda scorer: scorer(more), scorers), self.mode.pooling)

        scored, background = (Scored(pool.rows[own], evidence.select(own)) for own in (listed, others))
        return Round(scored, background), score

    def _with(self, scored: Scored, rows: np.ndarray, scorer: Scorer) -> Scored:
        rows = np.setdiff1d(rows, scored.rows)
        pools = (Pool(self.snapshot, rows[part], with_background=False) for part in slices(len(rows), CHUNK, CHUNK))
        return scored.plus(rows, Evidence.joined(list(map(scorer, pools)))) if len(rows) else scored

    def _with_neighbours(self, scored: Scored, scorer: Scorer) -> Scored:
        for number in range(0 if self.question.group == "shot" else self.tuned.neighbour_rounds):
            neighbours = unscored_neighbours(self.table, scored, self.tuned.neighbours, between=number == 0)
            scored = self._with(scored, neighbours, scorer)
        return scored

    def _learn(self) -> Method | None:
        pool = Pool(self.snapshot, np.unique(self.judged))
        evidence = pooled(each(lambda query: query.fit(pool)[0], self.queries), self.mode.pooling)
        training = TrainingSet.of(pool, evidence, np.isin(pool.rows[: pool.listed], self.relevant), self.queries)
        return METHODS[self.question.feedback.method](training) if training.labels.any() else None

    def _hits(self, round: Round) -> Iterable[Found]:
        """Best first. They are made one by one, since a page takes only a few."""
        question, summed, ranks = self.question, self.mode.frames == "sum", self._ranks(round)
        ranking = find(self.table, round.scored, ranks, question.group, summed, self.snapshot.settings.hits)
        if self.mode.gives_confidence and not self.learnt:
            ranking = ranking.with_falling_confidence()
        found: Iterable[Found] = ranking
        if len(self.judged):
            judged = Spans(self.table, ((row, moment(self.table, row)) for row in self.judged))
            every = list(ranking)
            found = chain(
                self._pinned(round.scored, every), (hit for hit in every if not judged.meets(hit.row, hit.span))
            )
        if question.verified_only:
            found = (hit for hit in found if hit.verified)
        if question.min_confidence:
            found = (hit for hit in found if (hit.confidence or 0) >= question.min_confidence)
        return by_video(self.table, found, summed) if question.group == "video" else found

    def _ranks(self, round: Round) -> np.ndarray:
        """The scores that order the frames: those of the search, or what feedback makes of them."""
        scored, background = round
        if not self.learnt:
            return scored.evidence.scores
        pool = Pool(self.snapshot, scored.rows)
        unlisted = background.evidence.select(np.isin(background.rows, pool.rows[pool.listed :]))
        return self.learnt.rescore(pool, np.concatenate([scored.evidence.scores, unlisted.scores]))[: pool.listed]

    def _pinned(self, scored: Scored, found: list[Found]) -> list[Found]:
        """The relevant frames themselves, in the user's order, and one for each appearance. They are certain."""
        spans = Spans(self.table, ((hit.row, hit.span) for hit in found))
        pinned: dict[tuple[int, Span | None], Found] = {}
        for row, place in zip(self.pinned.tolist(), np.searchsorted(scored.rows, self.pinned), strict=True):
            instant = moment(self.table, row)
            span = instant and (spans.around(row, instant) or keyframe_span(self.table, row))
            _, verified, box, log_odds = scored.evidence.select(place)
            if (self.table.owners[row], span) not in pinned:
                score = found[0].score + len(self.pinned) - len(pinned)
                pinned[self.table.owners[row], span] = Found(score, row, bool(verified), box, log_odds + np.inf, span)
        return list(pinned.values())

    def _following(self, hits: list[Found], found: Iterable[Found]) -> Iterable[Found]:
        """What a deeper shortlist adds. It only ever comes after the `hits` so far, so that pages never overlap."""
        if not hits:
            return found
        by_file = self.question.group == "video"
        listed = Spans(self.table, ((hit.row, None if by_file else hit.span) for hit in hits))
        new = (hit for hit in found if not listed.meets(hit.row, hit.span))
        score, log_odds = hits[-1].score, np.inf if self.learnt else hits[-1].log_odds
        return (hit._replace(score=min(hit.score, score), log_odds=min(hit.log_odds, log_odds)) for hit in new)
