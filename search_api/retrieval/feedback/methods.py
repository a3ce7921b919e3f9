"""The feedback methods: the default, and the thesis's three on global vectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from indexer.encoding.generation import REGION, WHOLE
from indexer.features.vectors import unit
from indexer.parallel import each
from indexer.store.filters import Filter
from indexer.store.frames import load_keypoints
from search_api.retrieval.feedback.training import TrainingSet
from search_api.retrieval.fusion.scales import above_chance
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.vectors import similarities, stored_vectors
from search_api.retrieval.shortlist.vectors import nearest


class Method(Protocol):
    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The keys of frames to score beside those of the first search."""

    def rescore(self, pool: Pool, first: Evidence) -> Evidence: ...


def _nearest(judged: TrainingSet, field: str, vector: np.ndarray, count: int, where: Filter) -> np.ndarray:
    return nearest(judged.snapshot, judged.snapshot.index, field, unit(vector), count, where)


def _whole(pool: Pool) -> np.ndarray:
    return stored_vectors(pool, WHOLE, len(pool))[:, 0]


class Auto:
    """Adds three opinions to the first search's: ridge regression on the judged regions, kernel regression on the
    global vectors, and the local features of confirmed boxes."""

    def __init__(self, judged: TrainingSet) -> None:
        self.judged, self.tuned, regions = judged, judged.snapshot.settings.feedback, judged.regions
        self.direction = unit(
            np.linalg.solve(regions.T @ regions + np.eye(regions.shape[1]), regions.T @ judged.labels)
        )
        self.known = np.vstack([judged.whole, judged.background])
        labels = np.concatenate([judged.labels, np.zeros(len(judged.background))])
        self.shares = np.linalg.solve(self._kernel(self.known) + self.tuned.kernel_ridge * np.eye(len(labels)), labels)
        self.local = each(
            lambda confirmed: self._local_query(*confirmed), judged.confirmed[: self.tuned.confirmed_queries]
        )

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        found = [query.by_tokens(max(1, depth // 10), where) for query in self.local]
        found.append(_nearest(self.judged, REGION, self.direction, depth // 2, where))
        found.append(_nearest(self.judged, WHOLE, self.shares @ self.known, depth // 4, where))
        return np.concatenate(found)

    def rescore(self, pool: Pool, first: Evidence) -> Evidence:
        scores = self.tuned.first_weight * pool.standard(first.scores, float(first.scores.std()) or 1)
        scores += self.tuned.region_weight * pool.standard(
            similarities(pool, REGION, self.direction[None])[0][:, 0], self.tuned.region_spread
        )
        scores += self.tuned.whole_weight * pool.standard(
            self._kernel(_whole(pool)) @ self.shares, self.tuned.kernel_spread
        )
        local = [above_chance(pool, query.score(pool).scores) for query in self.local]
        return replace(first, scores=scores + self.tuned.confirmed_weight * np.max(local, axis=0, initial=0))

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        return np.exp(self.tuned.kernel_sharpness * (vectors @ self.known.T - 1))

    def _local_query(self, row: int, box: np.ndarray) -> KeypointQuery:
        snapshot = self.judged.snapshot
        stored = load_keypoints(snapshot.collection, snapshot.table.frame(row))
        inside = stored.within(*box * ((stored.width, stored.height) * 2))
        return KeypointQuery.of(
            snapshot, inside.select(np.argsort(-inside.geometry[:, 2])[: self.tuned.confirmed_keypoints])
        )


class Expansion:
    """Each relevant frame is one more example, and a frame scores by the nearest."""

    def __init__(self, judged: TrainingSet) -> None:
        self.judged, self.examples = judged, judged.whole[judged.labels]

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        asked = self.examples[-32:]
        return np.concatenate([_nearest(self.judged, WHOLE, vector, depth // len(asked), where) for vector in asked])

    def rescore(self, pool: Pool, first: Evidence) -> Evidence:
        return replace(first, scores=(_whole(pool) @ self.examples.T).max(axis=1))


class Svm:
    """Until a frame is rejected, the background stands in for the negatives."""

    def __init__(self, kernel: str, judged: TrainingSet) -> None:
        from sklearn.svm import SVC

        vectors, labels = judged.whole, judged.labels
        if labels.all():
            others = judged.background if len(judged.background) else np.zeros_like(vectors[:1])
            vectors, labels = np.vstack([vectors, others]), np.concatenate([labels, np.zeros(len(others), bool)])
        self.judged, self.model = judged, SVC(kernel=kernel, class_weight="balanced").fit(vectors, labels)

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """Along the linear SVM's normal, which for the RBF kernel is a first approximation."""
        return _nearest(self.judged, WHOLE, self.model.dual_coef_[0] @ self.model.support_vectors_, depth, where)

    def rescore(self, pool: Pool, first: Evidence) -> Evidence:
        return replace(first, scores=self.model.decision_function(_whole(pool)))


METHODS: dict[str, Callable[[TrainingSet], Method]] = {
    "auto": Auto,
    "expansion": Expansion,
    "linear-svm": partial(Svm, "linear"),
    "rbf-svm": partial(Svm, "rbf"),
}
