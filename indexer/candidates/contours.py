"""How likely each border between superpixels is to be an object's outline, from differences at several scales."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from indexer.candidates.superpixels import Superpixels
from indexer.candidates.weights import CONTOUR

SCALES = (0, 1, 4)  # how often each superpixel is averaged with its like neighbours before two are compared


def contour_cues(parts: Superpixels) -> dict[str, np.ndarray]:
    """Named (borders,) cues."""
    first, second = parts.pairs
    cues = {"constant": np.ones(len(first))}
    cues |= {f"gradient {blur}": np.log1p(values) for blur, values in enumerate(parts.gradients.T)}
    chroma = parts.lab[first, 1:] - parts.lab[second, 1:]
    unlike = np.linalg.norm(parts.lab[first] - parts.lab[second], axis=1) + 2 * np.linalg.norm(chroma, axis=1)
    links = parts.graph(parts.lengths * (np.exp(-unlike / (unlike.mean() + 1)) + 1e-3))
    average = sparse.diags_array(0.7 / links.sum(axis=1)) @ links + 0.3 * sparse.eye_array(len(parts), dtype=np.float32)
    planes = [parts.lab, parts.colours, parts.textures]
    for scale in range(max(SCALES) + 1):
        if scale in SCALES:
            lab, colours, textures = planes
            step = lab[first] - lab[second]
            cues[f"lightness {scale}"] = np.log1p(np.abs(step[:, 0]))
            cues[f"chroma {scale}"] = np.log1p(np.linalg.norm(step[:, 1:], axis=1))
            for name, roots in ("colour", np.sqrt(colours)), ("texture", np.sqrt(textures)):
                cues[f"{name} {scale}"] = np.linalg.norm(roots[first] - roots[second], axis=1)
        planes = [average @ plane for plane in planes]
    # In a busy neighbourhood, a difference means less.
    for name in "gradient 0", "colour 1":
        around = parts.graph(cues[name] * parts.lengths).sum(axis=1) / parts.graph(parts.lengths).sum(axis=1)
        around = average @ around
        cues[f"calmer side's {name}"] = np.minimum(around[first], around[second])
        cues[f"busier side's {name}"] = np.maximum(around[first], around[second])
    return cues


def weighted(cues: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    """The linear score of named cues."""
    return np.column_stack([cues[name] for name in weights]) @ np.array(list(weights.values()))


def contours(parts: Superpixels) -> np.ndarray:
    """(borders,) strengths between 0 and 1."""
    return expit(weighted(contour_cues(parts), CONTOUR))
