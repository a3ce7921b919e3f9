"""The asmk package as a peer of `bow`.

It is set as its authors advise for SIFT-like features: binary residuals, five assignments a query descriptor, and
selectivity 3. Its vocabulary has 8,192 words, and it gets all the cores for its libraries.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from asmk import ASMKMethod, hamming
from asmk.codebook import Codebook
from asmk.index import initialize_index
from asmk.inverted_file import IVF
from asmk.kernel import ASMKKernel
from threadpoolctl import ThreadpoolController

from benchmarks.queries import Rows
from indexer.encoding import tree
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import cores, each
from indexer.store.frames import load_keypoints
from search_api.evaluation.runs import RUN_DEPTH
from search_api.retrieval.snapshot import Snapshot

WORDS = 8192
TRAINING = 32 * WORDS  # descriptors
SETTINGS = {
    "index": {"gpu_id": None},
    "train_codebook": {"codebook": {"size": WORDS}},
    "build_ivf": {
        "kernel": {"binary": True},
        "ivf": {"use_idf": False},
        "quantize": {"multiple_assignment": 1},
        "aggregate": {},
    },
    "query_ivf": {
        "quantize": {"multiple_assignment": 5},
        "aggregate": {},
        "search": {"topk": RUN_DEPTH},
        "similarity": {"similarity_threshold": 0.0, "alpha": 3.0},
    },
}
LIBRARIES = ThreadpoolController()


@dataclass(frozen=True)
class Asmk:
    """An index of asmk's over the frames of a collection."""

    method: ASMKMethod
    rows: np.ndarray  # of the frame table, for each of its images

    @classmethod
    def built(cls, frames: list[Keypoints]) -> "Asmk":
        """By asmk itself, from the keypoints of each row."""
        roots = root_sift(np.concatenate([frame.descriptors for frame in frames]))
        images = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
        with LIBRARIES.limit(limits=cores()):
            method = ASMKMethod.initialize_untrained(SETTINGS).train_codebook(_sample(roots)).build_ivf(roots, images)
        return cls(method, np.arange(len(frames)))

    @classmethod
    def kept(cls, snapshot: Snapshot, path: Path) -> "Asmk":
        """For a large collection, for which asmk's own loops take half an hour. Its inverted file is filled with NumPy
        instead, and kept at `path`. Only the k-means is Resight's, and the search is asmk's own."""
        names, rows = np.unique([snapshot.table.frame(row) for row in range(len(snapshot.table))], return_index=True)
        if not path.exists():
            np.savez(path, **_inverted_file(snapshot, names.tolist()))
        with np.load(path) as stored:
            centres, counts, images, residuals = (stored[name] for name in ("centres", "counts", "images", "residuals"))
        codebook = Codebook(initialize_index(None), size=WORDS)
        codebook.index(centres)
        lists = (np.split(column, counts.cumsum()[:-1]) for column in (residuals, images.astype(np.int64)))
        norms = np.bincount(images, minlength=len(names)).astype(float)
        inverted = IVF(norms, len(names), *lists, counts, np.ones(WORDS, np.float32), 0, use_idf=False)
        kernel = ASMKKernel(codebook, binary=True)
        return cls(ASMKMethod(SETTINGS, {}, codebook=codebook, kernel=kernel, inverted_file=inverted), rows)

    def search(self, keypoints: Keypoints) -> Rows:
        """The top of a run."""
        if not len(keypoints):
            return []
        with LIBRARIES.limit(limits=cores()):
            asked = root_sift(keypoints.descriptors), np.zeros(len(keypoints), int)
            _, _, (images,), (scores,) = self.method.query_ivf(*asked)
        return list(zip(self.rows[images].tolist(), scores.tolist(), strict=True))


def _sample(roots: np.ndarray) -> np.ndarray:
    return roots[np.random.default_rng(0).permutation(len(roots))[:TRAINING]]


def _inverted_file(snapshot: Snapshot, frames: list[str]) -> dict[str, np.ndarray]:
    def roots_of(frame: str) -> np.ndarray:
        return root_sift(load_keypoints(snapshot.collection, frame).descriptors)

    centres = tree.kmeans(_sample(np.concatenate(each(roots_of, snapshot.table.sample_frames(1000)))), WORDS)
    laid_out = tree.Centres.of(centres)

    def aggregated(frame: str) -> tuple[np.ndarray, np.ndarray]:
        """The frame's distinct words, and the signs of each one's summed residuals."""
        roots = roots_of(frame)
        nearest = laid_out.nearest(roots, 1)[:, 0]
        order = np.argsort(nearest, kind="stable")
        words, firsts = np.unique(nearest[order], return_index=True)
        sums = np.add.reduceat((roots - centres[nearest])[order], firsts)
        return words.astype(np.int16), hamming.binarize_and_pack_2D(sums) if len(words) else np.zeros((0, 4), "u4")

    by_frame = each(aggregated, frames)
    words, residuals = (np.concatenate(columns) for columns in zip(*by_frame, strict=True))
    images = np.repeat(np.arange(len(frames), dtype=np.int32), [len(own) for own, _ in by_frame])
    order, counts = np.argsort(words, kind="stable"), np.bincount(words, minlength=WORDS)
    return {"centres": centres, "counts": counts, "images": images[order], "residuals": residuals[order]}
