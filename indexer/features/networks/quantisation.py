"""A transformer's linear layers in 8-bit integers, after SmoothQuant.

A few channels of a vision transformer are hundreds of times larger than the rest. So each channel has a step of its
own, and the weights that read it are multiplied by that step, so that the two share the difficulty. Most inputs then
fit a range that is fixed beforehand, which costs nothing at run time. What leaves a GELU does not: it is mostly near
zero, with rare values that no calibration foresees. There each token is also scaled by its own peak.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from indexer.features.networks.products import HIGHEST, LOWEST, TINY, MatrixForm
from indexer.features.networks.vino import ops, ov

VERSION = 2  # raise it with any change here, so that an older conversion is not taken from the cache

# A channel that was quiet on the calibration pictures may be loud on others, so a fixed range is wider than was seen:
MARGIN = 1.15  # by this factor,
WIDE_SHARE = 0.9  # and, for its smoothing, as wide as this share of the channels needed
QUIETEST = 0.5  # of the median channel's deviation, which any channel is taken to have

GELU_DIP = 0.17  # below zero, at most
GELU_ZERO = -64  # the integer that stands for zero, which leaves three quarters of them for the values above it
GELU_SMOOTHING = 0.3  # SmoothQuant's alpha. At the usual 0.5, the loudest channels drown the other weights


class Channels(NamedTuple):
    """What each channel of a layer's input was like on the calibration pictures."""

    means: np.ndarray
    deviations: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


class Layer(NamedTuple):
    """A linear layer of a model."""

    weights: np.ndarray  # (outputs, inputs)
    bias: np.ndarray
    output: ov.Output


def linear_layers(model: ov.Model) -> list[list[ov.Node]]:
    """The model's products with weights, in order. Those that read one input, like query, key and value, are a list."""
    readers: dict[str, list[ov.Node]] = {}
    for node in model.get_ordered_ops():
        if node.get_type_name() == "MatMul" and node.input_value(1).get_node().get_type_name() == "Constant":
            readers.setdefault(node.input_value(0).get_node().get_name(), []).append(node)
    return list(readers.values())


def quantise(model: ov.Model, inputs: Sequence[Channels], form: MatrixForm) -> None:
    """Change the first linear layers, one for each of the `inputs`."""
    for products, channels in zip(linear_layers(model), inputs, strict=False):
        tokens, layers = products[0].input_value(0).get_node(), [_layer(product) for product in products]
        method = _scaled_by_token if tokens.get_type_name() == "Gelu" else _in_fixed_ranges
        for layer, replacement in zip(layers, method(tokens, layers, channels, form), strict=True):
            layer.output.replace(form.restored(replacement).output(0))
    model.validate_nodes_and_infer_types()


def _layer(product: ov.Node) -> Layer:
    """A product and the bias that is added to it. In DINOv2, a factor for each output may stand between the two."""
    weights, following = _second_input(product), _reader(product)
    if following.get_type_name() == "Multiply":
        weights, following = weights * _second_input(following).reshape(-1, 1), _reader(following)
    assert following.get_type_name() == "Add"
    return Layer(weights, _second_input(following).ravel(), following.output(0))


def _second_input(node: ov.Node) -> np.ndarray:
    return np.asarray(node.input_value(1).get_node().get_data())


def _reader(node: ov.Node) -> ov.Node:
    (only,) = node.output(0).get_target_inputs()
    return only.get_node()


def _in_fixed_ranges(tokens: ov.Node, layers: list[Layer], channels: Channels, form: MatrixForm) -> Iterator[ov.Node]:
    """What each layer makes of the tokens. A value beyond its channel's range is clipped."""
    smoothing = _smoothing(np.maximum(channels.deviations, QUIETEST * np.median(channels.deviations)), layers, 0.5)
    seen = channels.highs - channels.lows
    steps = MARGIN * np.maximum(seen, smoothing * np.quantile(seen / smoothing, WIDE_SHARE)) / (HIGHEST - LOWEST)
    middles = (channels.highs + channels.lows) / 2
    factors, offsets = (MatrixForm().each_channel(own / steps) for own in (1, -middles))
    integers = form.arranged(form.integers(ops.add(ops.multiply(tokens, factors), offsets)))
    for weights, bias, _ in layers:
        rounded = form.rounded(weights * steps)
        at_mean = weights @ channels.means - rounded.weights @ ((channels.means - middles) / steps)  # so that is exact
        yield form.product(integers, rounded, bias + at_mean)


def _scaled_by_token(gelu: ov.Node, layers: list[Layer], channels: Channels, form: MatrixForm) -> Iterator[ov.Node]:
    """What each layer makes of what leaves a GELU. Nothing above zero is clipped."""
    sizes = np.hypot(channels.means, channels.deviations)
    smoothing = _smoothing(np.maximum(sizes, np.median(sizes)), layers, GELU_SMOOTHING)
    # The tokens stay arranged from the layer before. GELU by erf is faster than by tanh, and at most 0.0005 from it.
    tokens = ops.gelu(form.arranged(gelu.input_value(0)), "erf")
    smooth = ops.multiply(tokens, form.each_channel(1 / smoothing / (HIGHEST - GELU_ZERO)))
    least_step = np.float32(GELU_DIP / np.quantile(smoothing, 0.01) / (GELU_ZERO - LOWEST))
    steps = ops.maximum(ops.reduce_max(smooth, [form.channel_axis], keep_dims=True), least_step)
    scaled = ops.multiply(smooth, ops.divide(np.float32(HIGHEST - GELU_ZERO), steps))
    integers = form.integers(ops.add(scaled, np.float32(GELU_ZERO)))
    for weights, bias, _ in layers:
        rounded = form.rounded(weights * smoothing)
        exact_at_zero = form.product(integers, rounded, -GELU_ZERO * rounded.weights.sum(axis=1))
        at_mean = (weights - rounded.weights / smoothing) @ channels.means
        yield ops.add(ops.multiply(exact_at_zero, steps), form.each_channel(bias + at_mean))


def _smoothing(sizes: np.ndarray, layers: list[Layer], alpha: float) -> np.ndarray:
    """What each input channel of these `sizes` is divided by. The larger `alpha`, the more the weights must bear."""
    weight_sizes = np.sqrt(np.square(np.vstack([layer.weights for layer in layers])).mean(axis=0))
    return np.maximum(sizes, TINY) ** alpha / np.maximum(weight_sizes, TINY) ** (1 - alpha)
