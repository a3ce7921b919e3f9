"""The finest partition of an image, as a graph of neighbouring superpixels with their colours and textures."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse

COMPACTNESS = 12.0  # SLIC's weight of position against 8-bit Lab colour: low, so that superpixels follow faint edges
COLOUR_STEPS = (40, 10, 10)  # histogram cells in 8-bit Lab: coarse in lightness, which shading changes
TEXTURE_STEPS = (1.0, 2.5, 5.0, 10.0, 20.0)  # edges of the gradient histogram, in grey levels a pixel
GRADIENT_BLURS = (0.8, 2.0, 4.0)  # pixels


@dataclass(frozen=True)
class Superpixels:
    """An image's superpixels, and the borders between them."""

    labels: np.ndarray  # (rows, columns) int32
    sizes: np.ndarray  # (superpixels,) share of the image's area
    centres: np.ndarray  # (superpixels, 2) x and y, as fractions of the width and height
    rim: np.ndarray  # (superpixels,) length along the image's border, in units of the square root of its area
    lab: np.ndarray  # (superpixels, 3) mean 8-bit Lab
    colours: np.ndarray  # (superpixels, cells) histograms that sum to 1
    textures: np.ndarray  # (superpixels, cells) likewise
    pairs: np.ndarray  # (2, borders) the two superpixels that meet at each border
    lengths: np.ndarray  # (borders,) in the unit of `rim`
    gradients: np.ndarray  # (borders, blurs) mean colour gradient along the border

    def __len__(self) -> int:
        return len(self.sizes)

    def graph(self, weights: np.ndarray) -> sparse.csr_array:
        """The symmetric (superpixels, superpixels) matrix with one weight for each border."""
        half = sparse.csr_array((weights.astype(np.float32), tuple(self.pairs)), shape=(len(self), len(self)))
        return half + half.T


def slic(pixels: np.ndarray, count: int) -> np.ndarray:
    """About `count` connected superpixels of an RGB image, as (rows, columns) int32 labels from 0 without gaps."""
    rows, columns = pixels.shape[:2]
    step = round((rows * columns / count) ** 0.5)
    if step < 2 or min(rows, columns) < step:  # too small or too thin for SLIC's grid of seeds: plain tiles
        step = max(1, step, max(rows, columns) // count)
        labels = np.arange(rows)[:, None] // step * columns + np.arange(columns) // step
    else:
        finder = cv2.ximgproc.createSuperpixelSLIC(_lab(pixels), cv2.ximgproc.SLIC, step, COMPACTNESS)
        finder.iterate(4)
        finder.enforceLabelConnectivity(25)
        labels = finder.getLabels()
    return (np.cumsum(np.bincount(labels.ravel()) > 0, dtype=np.int32) - 1)[labels]


def superpixels(pixels: np.ndarray, count: int) -> Superpixels:
    """About `count` superpixels of an RGB image, measured."""
    labels = slic(pixels, count)
    flat = labels.ravel()
    areas = np.bincount(flat)
    total, unit = len(areas), labels.size**0.5
    lab = _lab(pixels)

    def means(*planes: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(flat, plane.ravel()) / areas for plane in planes]).astype(np.float32)

    def histograms(cells: np.ndarray) -> np.ndarray:
        used = np.cumsum(np.bincount(cells.ravel()) > 0)
        counts = np.bincount(flat * used[-1] + used[cells.ravel()] - 1, minlength=total * used[-1])
        return (counts.reshape(total, -1) / areas[:, None]).astype(np.float32)

    places = np.arange(labels.size).reshape(labels.shape)
    across, down = labels[:, :-1] != labels[:, 1:], labels[:-1] != labels[1:]
    near = np.concatenate([places[:, :-1][across], places[:-1][down]])
    far = np.concatenate([places[:, 1:][across], places[1:][down]])
    codes = np.minimum(flat[near], flat[far]) * total + np.maximum(flat[near], flat[far])
    codes, borders, lengths = np.unique(codes, return_inverse=True, return_counts=True)
    gradients = [_gradient(lab, blur).ravel() for blur in GRADIENT_BLURS]
    ys, xs = np.indices(labels.shape) + 0.5
    return Superpixels(
        labels=labels,
        sizes=(areas / labels.size).astype(np.float32),
        centres=means(xs / labels.shape[1], ys / labels.shape[0]),
        rim=np.bincount(np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]], minlength=total) / unit,
        lab=means(*np.moveaxis(lab, 2, 0)),
        colours=histograms((lab // np.array(COLOUR_STEPS, np.uint8)) @ np.array([1024, 32, 1])),
        textures=histograms(_texture_cells(lab[..., 0])),
        pairs=np.array(np.divmod(codes, total)),
        lengths=lengths / unit,
        gradients=np.column_stack([np.bincount(borders, g[near] + g[far]) / 2 / lengths for g in gradients]),
    )


def _lab(pixels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), (3, 3), 0.6)


def _slopes(planes: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.GaussianBlur(planes.astype(np.float32), (0, 0), blur)
    return cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)


def _gradient(lab: np.ndarray, blur: float) -> np.ndarray:
    """Chroma counts thrice: its 8-bit range is far narrower than that of lightness."""
    dx, dy = _slopes(lab, blur)
    return np.sqrt((dx * dx + dy * dy) @ np.array([1, 9, 9], np.float32))


def _texture_cells(grey: np.ndarray) -> np.ndarray:
    """Each pixel's gradient, by strength and by one of four directions."""
    dx, dy = _slopes(grey, 0.5)
    direction = np.rint(np.arctan2(dy, dx) * (4 / np.pi)).astype(int) & 3
    strength = np.searchsorted(TEXTURE_STEPS, cv2.magnitude(dx, dy))
    return np.where(strength > 0, strength * 4 + direction, 0)
