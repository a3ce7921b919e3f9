"""The fused score: a weighted sum of terms, whose weights each query's own evidence decides.

Keypoints and parts tell one building from the next, and miss a logo in another design. A semantic network does the
opposite. So it is trusted as far as its own best frames stand out from their look-alikes, and more for a plain object,
on which keypoints have little to hold on to.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from search_api.retrieval.fusion import terms
from search_api.retrieval.fusion.leaders import Leaders
from search_api.retrieval.fusion.terms import Term
from search_api.retrieval.scoring.global_vectors import GlobalQuery
from search_api.retrieval.scoring.measurements import Measurements, present
from search_api.retrieval.scoring.pool import Pool


@dataclass(frozen=True)
class Fusion:
    """The terms of one query, with their weights."""

    weighted: list[tuple[float, Term]]

    def __call__(self, measured: Measurements) -> np.ndarray:
        return np.sum([weight * term(measured) for weight, term in self.weighted], axis=0)

    @classmethod
    def fit(cls, pool: Pool, measured: Measurements, asked: Sequence[GlobalQuery] = ()) -> "Fusion":
        """Weigh the terms on a shortlist, and expand the query by its leaders a few times over."""
        tuned, direct = pool.snapshot.settings.expansion, _local_terms(pool, measured)
        trusted: dict[str, tuple[float, np.ndarray]] = {}  # by network: all its queries' weight, and one's direction
        for query in asked:
            term = terms.along(pool, measured, query.network, query.direction, query.ridge)
            direct.append((weight := _trust(pool, measured, query, term), term))
            trusted[query.network] = trusted.get(query.network, (0,))[0] + weight, query.direction

        fusion, by_views = cls(direct), terms.ViewExpansion(pool, measured) if measured.parts else None
        for _ in range(tuned.rounds):
            scores = fusion(measured)
            if not (leaders := Leaders.of(pool, measured, scores)):
                break
            expansions = [(tuned.view_weight, by_views.term(leaders, scores))] if by_views else []
            # With few leaders, a global network would only expand towards their look-alikes.
            supported = leaders.support**3 / (leaders.support**3 + tuned.half_support**3)
            for network, (weight, direction) in trusted.items():
                term = terms.global_expansion(pool, measured, network, direction, leaders)
                expansions.append((supported * tuned.global_weight * weight, term))
            fusion = cls(direct + expansions)
        return fusion


def _local_terms(pool: Pool, measured: Measurements) -> list[tuple[float, Term]]:
    tuned, weighted = pool.snapshot.settings.fusion, []
    if measured.keypoints:
        scale = terms.above_chance(pool, measured.keypoints.scores)
        weighted.append((tuned.keypoint_weight, lambda own: scale(present(own.keypoints).scores)))
    if measured.parts:
        parts = terms.standardised(pool, measured, lambda own: present(own.parts).scores, tuned.part_spread)
        weighted.append((tuned.part_weight if measured.keypoints else tuned.unaided_weight, parts))
    if measured.class_token is not None and not measured.keypoints:
        whole = terms.standardised(pool, measured, lambda own: present(own.class_token), tuned.class_token_spread)
        weighted.append((tuned.unaided_weight, whole))
    return weighted


def _trust(pool: Pool, measured: Measurements, query: GlobalQuery, term: Term) -> float:
    """The weight of a global network's query, from how far its leaders stand out once it has expanded on its own."""
    settings, scores = pool.snapshot.settings, term(measured)
    lead = settings.fusion.usual_lead
    if leaders := Leaders.of(pool, measured, scores):
        expansion = terms.global_expansion(pool, measured, query.network, query.direction, leaders)
        expanded = Leaders.of(pool, measured, scores + 2 * expansion(measured)) or leaders
        lead = min(expanded.weights @ expanded.leads, settings.fusion.ample_lead)
    return query.weight * float(expit(settings.fusion.trust_slope * (lead - settings.fusion.half_trust) + query.bias))
