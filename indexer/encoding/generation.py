"""A generation: the vocabulary, its weights and the whitening, frozen together."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from indexer.encoding import packed_parts, payload, tree
from indexer.encoding.fields import Fields, Schema, Tokens
from indexer.encoding.global_vectors import GlobalSpace, views_field
from indexer.encoding.whitening import Whitening, as_bytes, evened, fit_whitening
from indexer.features.sift import TILE_KEYPOINTS, Keypoints, root_sift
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
        """A frame's tokens, and its payload."""
        roots = root_sift(keypoints.descriptors)
        prototypes = self.vocabulary.nearest(roots, 1)
        tokens, signatures = self.vocabulary.tokens(roots, prototypes, 1), self.vocabulary.signatures(roots, prototypes)
        blob = payload.pack(keypoints, *np.divmod(tokens[:, 0], self.vocabulary.children.shape[1]), signatures[:, 0])
        distinct = np.unique(tokens)
        scale = 1 / max(self.least_norm, float(np.linalg.norm(self.idf[distinct])))
        return {TOKENS: Tokens(distinct, scale), PAYLOAD: blob}


def fit_lexicon(frames: Sequence[Keypoints]) -> Lexicon:
    """Train a vocabulary on the keypoints of some frames, and count how common its tokens are."""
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
    """All that turns the stored features of a frame into the fields of the main index."""

    lexicon: Lexicon
    whitening: Whitening  # of regions
    part_whitening: Whitening
    spaces: dict[str, GlobalSpace]  # by the name of each global network that the index holds

    @property
    def schema(self) -> Schema:
        """The fields of the main index."""
        width, whitened = self.whitening.projection.shape
        vectors = {WHOLE: (1, width), REGION: (len(REGIONS), whitened)}
        vectors |= {network: (1, len(space.mean)) for network, space in self.spaces.items()}
        return Schema((TOKENS,), vectors, (PAYLOAD, PARTS, *map(views_field, self.spaces)))

    def fields(self, features: Features) -> Fields:
        """What the main index holds of one frame."""
        fields = self.lexicon.fields(features.keypoints)
        fields |= {
            WHOLE: as_bytes(unit(features.vectors.whole[None])),
            REGION: as_bytes(self.whitening(features.vectors.regions)),
            PARTS: packed_parts.pack(features.parts, self.part_whitening),
        }
        for network, space in self.spaces.items():
            fields |= space.fields(network, features.global_vectors.get(network))
        return fields

    def save(self, folder: Path) -> None:
        """As one file, whose arrays are named `PIECE/FIELD`."""
        pieces: dict[str, Any] = {
            "vocabulary": self.lexicon.vocabulary,
            "lexicon": self.lexicon,
            "regions": self.whitening,
            "parts": self.part_whitening,
            **self.spaces,
        }
        arrays = {
            f"{name}/{field}": getattr(piece, field)
            for name, piece in pieces.items()
            for field in piece.__match_args__
            if field != "vocabulary"
        }
        write_arrays(folder / FILE, arrays)

    @classmethod
    def load(cls, folder: Path) -> "Generation":
        """What `save` wrote."""
        pieces: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, array in read_arrays(folder / FILE).items():
            name, field = key.split("/")
            pieces[name][field] = array if array.ndim else array.item()
        lexicon = Lexicon(tree.Vocabulary(**pieces.pop("vocabulary")), **pieces.pop("lexicon"))
        regions, parts = Whitening(**pieces.pop("regions")), Whitening(**pieces.pop("parts"))
        return cls(lexicon, regions, parts, {name: GlobalSpace(**arrays) for name, arrays in pieces.items()})


def fit(frames: Sequence[str], load: Callable[[str], Features], networks: Sequence[str]) -> Generation:
    """Fit a generation to a sample of frames, with the global `networks` of these names."""

    def sampled(frame: str) -> Features:
        features = load(frame)
        parts = features.parts.vectors
        spread_out = np.arange(FITTED_PARTS) * len(parts) // FITTED_PARTS
        keypoints = features.keypoints.select(np.arange(min(TILE_KEYPOINTS, len(features.keypoints))))
        return features._replace(keypoints=keypoints, parts=replace(features.parts, vectors=parts[spread_out]))

    sample = each(sampled, frames)
    wholes: dict[str, list[np.ndarray]] = defaultdict(list)
    for features in sample:
        for network, vectors in features.global_vectors.items():
            wholes[network].append(vectors[0])
    return Generation(
        fit_lexicon([features.keypoints for features in sample]),
        fit_whitening(np.stack([features.vectors.regions for features in sample])),
        evened(fit_whitening(np.stack([features.parts.vectors for features in sample]))),
        {name: GlobalSpace.fit(np.stack(own)) for name, own in wholes.items() if name in networks},
    )
