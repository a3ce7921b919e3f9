"""SAM 2.1 tiny: embedding an image, drawing masks for a prompt, and the candidates that a grid of clicks gives."""

from typing import NamedTuple

import numpy as np

from indexer.candidates.masks import Candidates
from indexer.candidates.ranking import overlaps
from indexer.features.networks.graph import Graph, Input
from indexer.features.networks.hub import Model
from indexer.features.networks.runtime import infer
from indexer.media.picture import resized
from indexer.parallel import cores, each

SAM = Model(
    "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", ("config.json", "model.safetensors")
)
INPUT = 1024  # the side of the square that SAM stretches every image to
SIDE = 256  # of a mask's logits
GRID = 12  # clicks along each side: each of the 144 is a run of the decoder, so the cost grows with the square
SAME = 0.9  # the Jaccard index above which two masks count as one candidate

FEATURE_MAPS = Input((1, 32, 256, 256)), Input((1, 64, 128, 128)), Input((1, 256, 64, 64))
POINTS = Input((3, 2), free=(0,)), Input((3,), np.int64, free=(0,))
PROMPT = Input((4, 256), free=(0,)), Input((SIDE, SIDE))
ENCODER = Graph("sam2.1-encoder", SAM, f"{__package__}.sam_stock:Encoder", (Input((INPUT, INPUT, 3), np.uint8),))
# Sixteen bits would move a click by pixels, which changes the masks.
POINT_ENCODER = Graph("sam2.1-points", SAM, f"{__package__}.sam_stock:PointEncoder", POINTS, float32=True)
DECODER = Graph("sam2.1-decoder", SAM, f"{__package__}.sam_stock:Decoder", FEATURE_MAPS + PROMPT)


class FeatureMaps(NamedTuple):
    """What the encoder makes of one image: 17 MB, in the shapes of FEATURE_MAPS."""

    fine: np.ndarray
    medium: np.ndarray
    coarse: np.ndarray


def embed(pixels: np.ndarray) -> FeatureMaps:
    """The slow half of SAM, which an RGB image needs once. It is spread over the cores."""
    return FeatureMaps(*infer(ENCODER, [resized(pixels, (INPUT, INPUT))], cores()))


def decode(
    image: FeatureMaps, points: np.ndarray, labels: np.ndarray, previous: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Four masks as (4, SIDE, SIDE) logits, and the Jaccard index that SAM expects of each.

    `points` are (n, 2) fractions of the width and height. `labels` are 0 for background, 1 for foreground, and 2 and 3
    for a box's corners. `previous` is an earlier mask's logits. The first mask is meant for a clear prompt, and the
    other three are the readings of an ambiguous one.
    """
    pixels = (points * INPUT - 0.5).astype(np.float32)  # SAM counts from the centre of the first pixel
    (tokens,) = infer(POINT_ENCODER, [pixels, labels.astype(np.int64)])
    hint = np.zeros((SIDE, SIDE), np.float32) if previous is None else previous
    logits, quality = infer(DECODER, [*image, tokens, hint], cores())
    return logits, quality


def stability(logits: np.ndarray) -> np.ndarray:
    """For each of (masks, rows, columns) logits, how little the mask changes when its threshold moves by 1."""
    return np.array([np.count_nonzero(plane > 1) / (np.count_nonzero(plane > -1) or 1) for plane in logits])


def sam_candidates(image: FeatureMaps) -> Candidates:
    """The distinct masks that single clicks on a grid give, ranked by expected quality and stability."""

    def readings(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, quality = decode(image, point[None], np.ones(1))
        return logits[1:] > 0, quality[1:] * stability(logits[1:])

    grid = (np.indices((GRID, GRID)).reshape(2, -1).T + 0.5) / GRID
    masks, merits = map(np.concatenate, zip(*each(readings, grid), strict=True))
    order = np.argsort(-merits, kind="stable")
    coarse = masks[order, ::2, ::2].reshape(len(order), -1)
    repeats = np.triu(overlaps(coarse, np.ones(coarse.shape[1])) > SAME, 1)
    kept: list[int] = []
    for rank in range(len(order)):
        if not kept or (coarse[rank].any() and not repeats[kept, rank].any()):
            kept.append(rank)
    merits = merits[order[kept]].clip(1e-3, 1 - 1e-3)
    return Candidates.of_masks(masks[order[kept]], np.log(merits / (1 - merits)))
