"""A product of tokens and weights in 8-bit integers, in the form that OpenVINO runs quickly on this processor."""

from typing import NamedTuple

import numpy as np

from indexer.features.networks.vino import ops, ov
from indexer.processor import has

LOWEST, HIGHEST = -128, 127
TINY = np.float32(1e-6)  # keeps zeros from being divided by


class Rounded(NamedTuple):
    """A matrix (outputs, inputs) as integers, with a step for each row."""

    levels: np.ndarray
    steps: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.levels * self.steps

    def constant(self, shape: tuple[int, ...]) -> ov.Node:
        """The pattern by which OpenVINO knows weights in 8 bits. The `shape` follows that of the matrix."""
        levels, steps = (own.reshape(own.shape + shape) for own in self)
        return ops.multiply(ops.convert(ops.constant(levels), "f32"), steps)


class MatrixForm:
    """The product as it is written, on tokens (1, tokens, channels)."""

    channel_axis, rank, shift = 2, 3, 0

    def arranged(self, tokens: ov.Node) -> ov.Node:
        """Tokens with their channels along `channel_axis`."""
        return tokens

    def restored(self, arranged: ov.Node) -> ov.Node:
        """Arranged tokens as the model has them."""
        return arranged

    def each_channel(self, values: np.ndarray) -> np.ndarray:
        """A value for each channel, in the shape of arranged tokens."""
        return np.array(values, np.float32, ndmin=self.rank).swapaxes(self.channel_axis, -1)

    def integers(self, values: ov.Node) -> ov.Node:
        """Rounded, and clipped to the range from LOWEST to HIGHEST."""
        bounds = np.array([LOWEST, HIGHEST, LOWEST + self.shift, HIGHEST + self.shift], np.float32)
        return ops.fake_quantize(values, *bounds, levels=HIGHEST - LOWEST + 1)

    def rounded(self, weights: np.ndarray) -> Rounded:
        """With the finest steps that the integers allow."""
        steps = (np.maximum(self._largest(weights), TINY) / HIGHEST).astype(np.float32)[:, None]
        return Rounded(np.round(weights / steps).astype(np.int8), steps)

    def product(self, integers: ov.Node, matrix: Rounded, bias: np.ndarray) -> ov.Node:
        """Of arranged `integers` and the matrix, plus the bias."""
        shifted_back = bias - self.shift * matrix.weights.sum(axis=1, dtype=float)
        return ops.add(self._multiplied(integers, matrix), self.each_channel(shifted_back))

    def _largest(self, weights: np.ndarray) -> np.ndarray:
        return np.abs(weights).max(axis=1)

    def _multiplied(self, integers: ov.Node, matrix: Rounded) -> ov.Node:
        return ops.matmul(integers, matrix.constant(()), False, True)


class ConvolutionForm(MatrixForm):
    """The product as a convolution that is one token wide, for x86 processors without VNNI.

    There OpenVINO multiplies matrices no faster in 8 bits than in 32, but convolves twice as fast. The instruction adds
    the products of two neighbouring channels in 16 bits, and clips a larger sum. So two such weights together may be
    no larger than one. The integers are made unsigned, since for signed ones the library would halve the weights.
    """

    channel_axis, rank, shift = 1, 4, -LOWEST

    def arranged(self, tokens: ov.Node) -> ov.Node:
        return ops.transpose(ops.unsqueeze(tokens, 1), [0, 3, 1, 2])

    def restored(self, arranged: ov.Node) -> ov.Node:
        return ops.squeeze(ops.transpose(arranged, [0, 2, 3, 1]), 1)

    def _largest(self, weights: np.ndarray) -> np.ndarray:
        return super()._largest(np.hstack([weights, weights[:, ::2] + weights[:, 1::2]]))

    def _multiplied(self, integers: ov.Node, matrix: Rounded) -> ov.Node:
        return ops.convolution(integers, matrix.constant((1, 1)), [1, 1], [0, 0], [0, 0], [1, 1])


def quickest() -> MatrixForm:
    """The form for this processor."""
    return ConvolutionForm() if has("avx2") and not (has("avxvnni") or has("avx512vnni")) else MatrixForm()
