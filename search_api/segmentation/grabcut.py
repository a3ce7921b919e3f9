"""GrabCut as the thesis seeds it: a few pixels cannot fit a colour model, so each click fixes its whole superpixel."""

import cv2
import numpy as np

from indexer.candidates.superpixels import slic
from search_api.segmentation.prepared import Prepared
from search_api.segmentation.prompts import Prompt
from search_api.segmentation.runs import signed

SIDE = 384  # longer side in pixels, at which a cut stays well under a second
SUPERPIXELS = 300
ITERATIONS = 5  # as in the thesis


def seed_labels(image: Prepared) -> np.ndarray:
    """The image's superpixels, of which a click fixes one."""
    return image.once("grabcut", lambda: slic(image.pixels(SIDE), SUPERPIXELS))


def seeds(superpixels: np.ndarray, prompt: Prompt) -> np.ndarray:
    """GrabCut's first labels. A superpixel with clicks of both kinds is fixed only at the clicks themselves."""
    labels = np.full(superpixels.shape, cv2.GC_PR_FGD if prompt.box else cv2.GC_PR_BGD, np.uint8)
    cells = prompt.cells(superpixels.shape)
    on, off = (np.isin(superpixels, superpixels[cells][kind]) for kind in (prompt.labels, ~prompt.labels))
    labels[on & ~off] = cv2.GC_FGD
    labels[(off & ~on) | ~prompt.window(superpixels.shape)] = cv2.GC_BGD
    labels[cells] = np.where(prompt.labels, cv2.GC_FGD, cv2.GC_BGD)
    return labels


def grabcut(image: Prepared, prompt: Prompt, source: str) -> list[np.ndarray]:
    """GrabCut's one mask, as a field. It has no use for a `source` of candidates."""
    labels = seeds(seed_labels(image), prompt)
    foreground = cv2.GC_FGD, cv2.GC_PR_FGD
    if 0 < np.count_nonzero(np.isin(labels, foreground)) < labels.size:  # each colour model needs samples
        cv2.setRNGSeed(0)  # the models start from k-means; the generator is the thread's own
        scratch = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(image.pixels(SIDE), labels, (0, 0, 0, 0), *scratch, ITERATIONS, cv2.GC_INIT_WITH_MASK)
    return [signed(np.isin(labels, foreground))]
