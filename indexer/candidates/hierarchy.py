"""Candidates that need no model, in the manner of MCG: regions of several hierarchies, and unions of neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from indexer.candidates.agglomeration import average_linkage, regions, ward_linkage
from indexer.candidates.contours import contours
from indexer.candidates.masks import Candidates
from indexer.candidates.ranking import ranked
from indexer.candidates.superpixels import Superpixels, superpixels


@dataclass(frozen=True)
class Effort:
    """How finely an image is divided, and how many unions of its regions are tried."""

    superpixels: int
    neighbours: int  # this many regions at the top of each hierarchy are combined in pairs
    triples: int  # and this many in threes
    seeds: int  # regions of each hierarchy that are grown


QUICK = Effort(superpixels=300, neighbours=24, triples=0, seeds=16)  # for the best few dozen
THOROUGH = Effort(superpixels=800, neighbours=100, triples=36, seeds=100)  # for thousands
SHARPNESS = (3.0, 7.0)  # how firmly a contour stops a walk; each value gives a hierarchy and grown regions of its own
REACH = (0.002, 0.02)  # the coarse and the fine scale: a walk's rate of ending, as a share of its rate of moving
LEVELS = np.array([0.7, 0.55, 0.42, 0.3, 0.2, 0.12, 0.06])  # where a seed's field is cut, as shares of its value there


def region_candidates(pixels: np.ndarray, count: int, effort: Effort = QUICK) -> Candidates:
    """The best `count` candidates, at most, of an RGB image. Reduce it first: 256 px is enough for `QUICK`."""
    parts = superpixels(pixels, effort.superpixels)
    if len(parts) < 3:
        return Candidates(parts.labels, np.eye(len(parts), dtype=bool), np.zeros(len(parts)))
    strengths = contours(parts)
    return ranked(parts, strengths, proposals(parts, strengths, effort), count)


def proposals(parts: Superpixels, strengths: np.ndarray, effort: Effort) -> np.ndarray:
    """Distinct unions of superpixels in no order, as (proposals, superpixels) bool."""
    touching = parts.graph(parts.lengths)
    hierarchies = [regions(average_linkage(len(parts), parts.pairs, strengths, parts.lengths))]
    found = []
    for sharpness in SHARPNESS:
        links = parts.graph(parts.lengths * np.exp(-sharpness * strengths))
        profiles = _visits(links, REACH[1] * links.sum() * parts.sizes)
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
        sketch = profiles @ np.random.default_rng(0).standard_normal((len(parts), 48), np.float32)
        hierarchies.append(regions(ward_linkage(parts.pairs, sketch, parts.sizes)))
        ends = REACH[0] * links.sum() * parts.sizes + parts.rim * np.exp(-sharpness * strengths.mean()) / 2
        found.append(_grown(hierarchies[-1][-effort.seeds :], _visits(links, ends), parts.sizes))
    for hierarchy in hierarchies:
        paired = hierarchy[-effort.neighbours :]
        found += [hierarchy, _joined(paired, paired, touching)]
        if effort.triples:
            top = hierarchy[-effort.triples :]
            found.append(_joined(_joined(top, top, touching), top, touching))
    members = _distinct(np.concatenate(found))
    return members[members.any(axis=1) & ~members.all(axis=1)]


def _joined(left: np.ndarray, right: np.ndarray, touching: sparse.csr_array) -> np.ndarray:
    """The unions of a row of `left` and a row of `right` that touch without overlapping."""
    first, second = left.astype(np.float32), right.T.astype(np.float32)
    rows, columns = np.nonzero((first @ (touching @ second) > 0) & (first @ second == 0))
    return _distinct(left[rows] | right[columns])


def _visits(links: sparse.csr_array, ends: np.ndarray) -> np.ndarray:
    """How long a random walk from each superpixel stays in each other, when it ends in each at the rate `ends`."""
    return linalg.inv((np.diag(links.sum(axis=1) + ends) - links.toarray()).astype(np.float32), assume_a="pos")


def _grown(seeds: np.ndarray, visits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each seed with the neighbours that its walks reach before they leave the image, at several levels."""
    weights = seeds * sizes
    fields = weights @ visits
    fields /= ((fields * weights).sum(axis=1) / weights.sum(axis=1))[:, None]
    return (fields >= LEVELS[:, None, None]).reshape(-1, len(sizes))


def _distinct(members: np.ndarray) -> np.ndarray:
    codes = np.ascontiguousarray(np.packbits(members, axis=1))
    return members[np.sort(np.unique(codes.view(f"V{codes.shape[1]}")[:, 0], return_index=True)[1])]
