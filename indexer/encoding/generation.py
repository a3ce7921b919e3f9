"""A generation: the vocabulary, its weights and the whitening, frozen together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from indexer.encoding import packed_parts, payload, tree
from indexer.encoding.fields import Fields, Schema, Tokens
from indexer.encoding.whitening import Whitening, as_bytes, evened, fit_whitening
from indexer.features.sift import Keypoints, root_sift
from indexer.features.vectors import REGIONS, unit
from indexer.parallel import each
from indexer.store.files import read_arrays, write_arrays
from indexer.store.frames import Features

FILE = "generation.npz"
TOKENS, PAYLOAD, WHOLE, REGION, PARTS = "tokens", "payload", "whole", "region", "parts"  # the search index's fields
FITTED_PARTS = 24  # of each frame


@dataclass(frozen=True)
class Lexicon:
    """The vocabulary with its statistics: all that local features need."""

    vocabulary: tree.Vocabulary
    idf: np.ndarray  # (tokens,) float32
    rarity: np.ndarray  # (prototypes,) float32: the weight of a match within each prototype
    least_norm: float  # so that a frame with a handful of keypoints does not win on one token
    usual_keypoints: float  # the median in a frame

    def fields(self, keypoints: Keypoints) -> Fields:
        roots = root_sift(keypoints.descriptors)
        prototypes = self.vocabulary.nearest(roots, 1)
        tokens, signatures = self.vocabulary.tokens(roots, prototypes, 1), self.vocabulary.signatures(roots, prototypes)
        blob = payload.pack(keypoints, *np.divmod(tokens[:, 0], self.vocabulary.children.shape[1]), signatures[:, 0])
        distinct = np.unique(tokens)
        scale = 1 / max(self.least_norm, float(np.linalg.norm(self.idf[distinct])))
        return {TOKENS: Tokens(distinct, scale), PAYLOAD: blob}


def fit_lexicon(frames: Sequence[Keypoints]) -> Lexicon:
    vocabulary, tokens = tree.train(np.concatenate([frame.descriptors for frame in frames]))
    distinct = [np.unique(own) for own in np.split(tokens, np.cumsum([len(frame) for frame in frames])[:-1])]
    idf = np.log((len(frames) + 1) / (np.bincount(np.concatenate(distinct), minlength=vocabulary.size) + 0.5))
    uses = np.bincount(tokens // vocabulary.children.shape[1], minlength=len(vocabulary.prototypes))
    rarity = np.sqrt(np.log1p(uses.mean() * 16 / (uses + 1)))
    least_norm = max(1.0, float(np.median([np.linalg.norm(idf[own]) for own in distinct])) / 2)
    usual = max(1.0, float(np.median([len(frame) for frame in frames])))
    return Lexicon(vocabulary, idf.astype(np.float32), rarity.astype(np.float32), least_norm, usual)


@dataclass(frozen=True)
class Generation:
    lexicon: Lexicon
    whitening: Whitening  # of regions
    part_whitening: Whitening

    @property
    def schema(self) -> Schema:
        width, whitened = self.whitening.projection.shape
        return Schema((TOKENS,), {WHOLE: (1, width), REGION: (len(REGIONS), whitened)}, (PAYLOAD, PARTS))

    def fields(self, features: Features) -> Fields:
        return self.lexicon.fields(features.keypoints) | {
            WHOLE: as_bytes(unit(features.vectors.whole[None])),
            REGION: as_bytes(self.whitening(features.vectors.regions)),
            PARTS: packed_parts.pack(features.parts, self.part_whitening),
        }

    def save(self, folder: Path) -> None:
        statistics = {name: value for name, value in vars(self.lexicon).items() if name != "vocabulary"}
        vocabulary = {name: getattr(self.lexicon.vocabulary, name) for name in ("prototypes", "children", "rotation")}
        of_parts = {f"part_{name}": value for name, value in vars(self.part_whitening).items()}
        write_arrays(folder / FILE, vocabulary | statistics | vars(self.whitening) | of_parts)

    @classmethod
    def load(cls, folder: Path) -> "Generation":
        held = read_arrays(folder / FILE)
        vocabulary = tree.Vocabulary(held["prototypes"], held["children"], held["rotation"])
        lexicon = Lexicon(
            vocabulary, held["idf"], held["rarity"], float(held["least_norm"]), float(held["usual_keypoints"])
        )
        return cls(lexicon, *(Whitening(held[f"{of}mean"], held[f"{of}projection"]) for of in ("", "part_")))


def fit(frames: Sequence[str], load: Callable[[str], Features]) -> Generation:
    def sampled(frame: str) -> tuple[Keypoints, np.ndarray, np.ndarray]:
        keypoints, vectors, parts = load(frame)
        return keypoints, vectors.regions, parts.vectors[np.arange(FITTED_PARTS) * len(parts.vectors) // FITTED_PARTS]

    keypoints, regions, parts = zip(*each(sampled, frames), strict=True)
    return Generation(fit_lexicon(keypoints), fit_whitening(np.stack(regions)), evened(fit_whitening(np.stack(parts))))
