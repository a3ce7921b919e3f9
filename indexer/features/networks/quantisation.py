"""A transformer's linear layers in 8-bit integers: SmoothQuant, with a scale for each token that is found at run time.

A few tokens and a few channels of a vision transformer are hundreds of times larger than the rest, so one fixed scale
for a layer's input rounds most of it to zero. Here each token is scaled by its own peak. Before that, each channel is
divided by a constant, and the weights that read it are multiplied by the same, so that the two share the difficulty.
"""

from collections.abc import Sequence

import numpy as np

from indexer.features.networks.vino import ops, ov

VERSION = 1  # raise it with any change here, so that an older conversion is not taken from the cache
LEVELS = 127  # on either side of zero
QUIETEST = 0.5  # of the median channel: one that was quiet on the calibration pictures may be loud on others
TINY = np.float32(1e-6)  # keeps zeros from being divided by


def linear_layers(model: ov.Model) -> list[list[ov.Node]]:
    """The model's matrix products in order. Those that read one input, as query, key and value do, come together."""
    readers: dict[str, list[ov.Node]] = {}
    for node in model.get_ordered_ops():
        if node.get_type_name() == "MatMul":
            readers.setdefault(node.input_value(0).get_node().get_name(), []).append(node)
    return list(readers.values())


def quantise(model: ov.Model, activations: Sequence[np.ndarray]) -> None:
    """Change the first linear layers, of which `activations` has the root mean square of each input channel."""
    for products, usual in zip(linear_layers(model), activations, strict=False):
        weights = [product.input_value(1).get_node().get_data() for product in products]  # (outputs, inputs)
        smoothing = _smoothing(usual.astype(np.float32), np.vstack(weights))
        tokens, peaks = _quantised_tokens(ops.multiply(products[0].input_value(0), 1 / smoothing[None, None]))
        for product, matrix in zip(products, weights, strict=True):
            integer_product = ops.matmul(tokens, _quantised_weights(matrix * smoothing), False, True)
            product.output(0).replace(ops.multiply(integer_product, peaks).output(0))
    model.validate_nodes_and_infer_types()


def _smoothing(activations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The factor for each input channel that makes it as large among the activations as among the weights."""
    activations = np.maximum(activations, QUIETEST * np.median(activations))
    weight_sizes = np.sqrt(np.square(weights).mean(axis=0))
    return np.sqrt(activations / np.maximum(weight_sizes, TINY))


def _quantised_tokens(tokens: ov.Node) -> tuple[ov.Node, ov.Node]:
    """The tokens between −1 and 1 in 8 bits, and the peak by which each was divided."""
    peaks = ops.maximum(ops.reduce_max(ops.abs(tokens), [-1], keep_dims=True), TINY)
    scaled = ops.multiply(tokens, ops.divide(np.float32(1), peaks))
    low, high = np.float32(-(LEVELS + 1) / LEVELS), np.float32(1)
    return ops.fake_quantize(scaled, low, high, low, high, levels=256), peaks


def _quantised_weights(weights: np.ndarray) -> ov.Node:
    """Integers times a step for each row, which is the pattern that OpenVINO runs in 8 bits."""
    steps = np.maximum(np.abs(weights).max(axis=1, keepdims=True), TINY) / np.float32(LEVELS)
    integers = np.round(weights / steps).astype(np.int8)
    return ops.multiply(ops.convert(ops.constant(integers), "f32"), steps)
