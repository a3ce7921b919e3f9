"""The steps that all modes share: shortlist, score, pool, and gather into hits."""

from collections.abc import Sequence

import numpy as np

from indexer.engines.base import MAX_RESULTS
from search_api.retrieval.hits import Found, by_video, find
from search_api.retrieval.mode import Mode, Query, pooled
from search_api.retrieval.question import Question
from search_api.retrieval.snapshot import Pool, Snapshot

DEPTHS = (1000, 3000, MAX_RESULTS)  # of the shortlist; the later ones only when it gives too few hits


def rank(snapshot: Snapshot, mode: Mode, queries: Sequence[Query], question: Question) -> list[Found]:
    """The page of hits that `question` asks for.

    One long shot can fill a shortlist. A deeper one then only appends to the hits so far, so pages never overlap.
    """
    table, where = snapshot.table, question.conditions.resolve(list(snapshot.table.sources.values()))
    wanted, summed = question.offset + question.top, mode.frames == "sum"
    page: list[Found] = []
    for depth in DEPTHS:
        keys = [query.candidates(depth, where) for query in queries]
        shortlist = table.rows(np.unique(np.concatenate(keys)))
        if not len(shortlist):
            break
        pool = Pool(snapshot, shortlist)
        evidence = pooled([query.score(pool) for query in queries], mode.pooling).select(slice(len(shortlist)))
        found = find(table, shortlist, evidence, question.group, summed)
        weak = any(not each.verified for each in found)
        if question.verified_only:
            found = [each for each in found if each.verified]
        if question.group == "video":
            found = by_video(table, found, summed)
        page += _not_yet(snapshot, page, found, question.group == "video") if page else found
        exhausted = len(shortlist) == len(table) or all(len(own) < depth // 2 for own in keys)
        if len(page) >= wanted or exhausted or (question.verified_only and weak):
            break
    return page[question.offset : wanted]


def _not_yet(snapshot: Snapshot, earlier: list[Found], found: list[Found], whole_files: bool) -> list[Found]:
    spans: dict[int, list[tuple[float, float] | None]] = {}
    for each in earlier:
        spans.setdefault(snapshot.table.owners[each.row], []).append(None if whole_files else each.span)

    def is_listed(each: Found) -> bool:
        known = spans.get(snapshot.table.owners[each.row], [])
        return any(not span or not each.span or (span[0] < each.span[1] and each.span[0] < span[1]) for span in known)

    return [each._replace(score=min(each.score, earlier[-1].score)) for each in found if not is_listed(each)]
