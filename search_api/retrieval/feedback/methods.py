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
from search_api.retrieval.feedback.judged import TrainingSet
from search_api.retrieval.local import LocalQuery, above_chance
from search_api.retrieval.mode import Evidence
from search_api.retrieval.network import nearest, similarities, stored_vectors
from search_api.retrieval.snapshot import Pool

# Confirmed boxes become queries. Those that the first search liked least show most that is new, and five keep a round
# under twice the time of a search.
LOCAL_QUERIES, LOCAL_KEYPOINTS = 5, 600
# Chosen by simulated feedback, in which none is critical. The first search counts least: its best are already judged.
FIRST_WEIGHT, REGION_WEIGHT, WHOLE_WEIGHT, LOCAL_WEIGHT = 1.0, 5.0, 1.5, 10.0
KERNEL_SHARPNESS, KERNEL_RIDGE = 3.0, 0.3
KERNEL_SPREAD, REGION_SPREAD = 0.15, 0.075  # the usual standard deviations of the two regressions over a collection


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
        self.judged, regions = judged, judged.regions
        self.direction = unit(
            np.linalg.solve(regions.T @ regions + np.eye(regions.shape[1]), regions.T @ judged.labels)
        )
        self.known = np.vstack([judged.whole, judged.background])
        labels = np.concatenate([judged.labels, np.zeros(len(judged.background))])
        self.shares = np.linalg.solve(self._kernel(self.known) + KERNEL_RIDGE * np.eye(len(labels)), labels)
        self.local = each(lambda confirmed: self._local_query(*confirmed), judged.confirmed[:LOCAL_QUERIES])

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        found = [query.by_tokens(max(1, depth // 10), where) for query in self.local]
        found.append(_nearest(self.judged, REGION, self.direction, depth // 2, where))
        found.append(_nearest(self.judged, WHOLE, self.shares @ self.known, depth // 4, where))
        return np.concatenate(found)

    def rescore(self, pool: Pool, first: Evidence) -> Evidence:
        scores = FIRST_WEIGHT * pool.standard(first.scores, float(first.scores.std()) or 1)
        scores += REGION_WEIGHT * pool.standard(
            similarities(pool, REGION, self.direction[None])[0][:, 0], REGION_SPREAD
        )
        scores += WHOLE_WEIGHT * pool.standard(self._kernel(_whole(pool)) @ self.shares, KERNEL_SPREAD)
        local = [above_chance(pool, query.score(pool).scores) for query in self.local]
        return replace(first, scores=scores + LOCAL_WEIGHT * np.max(local, axis=0, initial=0))

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        return np.exp(KERNEL_SHARPNESS * (vectors @ self.known.T - 1))

    def _local_query(self, row: int, box: np.ndarray) -> LocalQuery:
        snapshot = self.judged.snapshot
        stored = load_keypoints(snapshot.collection, snapshot.table.frame(row))
        inside = stored.within(*box * ((stored.width, stored.height) * 2))
        return LocalQuery.of(snapshot, inside.select(np.argsort(-inside.geometry[:, 2])[:LOCAL_KEYPOINTS]))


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
