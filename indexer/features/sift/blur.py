"""Gaussian blur, whose sums stay in vector registers. It is the largest cost of SIFT."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from indexer.kernels import bare_kernel, instruction, kernel, spread

REACH = 3.2  # in sigmas, beyond which the bell is cut off
BLOCK = 64  # pixels that are summed at once: four registers of AVX-512, eight of AVX2, sixteen of NEON
_PIXELS = ir.VectorType(ir.FloatType(), BLOCK)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """A float32 image, which is mirrored about its outermost pixels where the bell reaches beyond them."""
    rows, columns = image.shape
    radius = math.ceil(REACH * sigma)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    if columns < BLOCK:  # the mirror image fills a block, and is cut off again
        return np.ascontiguousarray(blurred(image[:, _mirrored(0, BLOCK + columns, columns)], sigma)[:, :columns])
    result = np.empty((rows, columns), np.float32)
    sources = _mirrored(-radius, rows + radius, rows), _mirrored(-radius, columns + radius, columns)
    _convolve(np.ascontiguousarray(image), (bell[: radius + 1] / bell.sum()).astype(np.float32), *sources, result)
    return result


def _mirrored(start: int, stop: int, length: int) -> np.ndarray:
    """The pixel that stands for each of a range of places, along a side of this length."""
    period = max(1, 2 * (length - 1))
    places = np.arange(start, stop) % period
    return np.minimum(places, period - places)


@kernel
def _convolve(image: np.ndarray, half: np.ndarray, rows: np.ndarray, columns: np.ndarray, result: np.ndarray) -> None:
    """Down the columns into one line, and then along that line. `half` is the bell from its edge to its peak."""
    radius, width = len(half) - 1, image.shape[1]
    line, starts, steps = np.empty(len(columns), np.float32), rows * width, np.arange(2 * radius + 1)
    for row in range(len(result)):
        _weigh(image, starts[row:], half, line[radius : radius + width])
        for place in range(radius):
            line[place], line[-1 - place] = line[radius + columns[place]], line[radius + columns[-1 - place]]
        _weigh(line, steps, half, result[row])


@bare_kernel
def _weigh(values: np.ndarray, starts: np.ndarray, half: np.ndarray, target: np.ndarray) -> None:
    """`target` becomes the sum of the runs of `values` that begin at `starts`, each weighted by the bell."""
    for first in range(0, len(target), BLOCK):
        _weigh_block(values, starts, half, target, min(first, len(target) - BLOCK))


@instruction
def _weigh_block(_: Any, values: Any, starts: Any, half: Any, target: Any, first: Any) -> Any:
    """`_weigh` for the BLOCK pixels from `first` on. Left to itself, the compiler stores the sums after each run."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        values, starts, half, target = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments[:4], strict=False)
        )
        first, fast = arguments[4], ("fast",)
        radius = builder.sub(half.nitems, first.type(1))

        def block(array: Any, start: ir.Value) -> ir.Value:
            return builder.bitcast(builder.gep(array.data, [builder.add(start, first)]), _PIXELS.as_pointer())

        def run(number: ir.Value) -> ir.Value:
            return builder.load(block(values, builder.load(builder.gep(starts.data, [number]))), align=4)

        def weighted(pixels: ir.Value, number: ir.Value) -> ir.Value:
            weight = builder.load(builder.gep(half.data, [number]))
            return builder.fmul(pixels, spread(builder, _PIXELS, weight), flags=fast)

        total = cgutils.alloca_once_value(builder, weighted(run(radius), radius))
        with cgutils.for_range(builder, radius) as loop:
            opposite = builder.sub(builder.add(radius, radius), loop.index)
            pair = builder.fadd(run(loop.index), run(opposite), flags=fast)
            builder.store(builder.fadd(builder.load(total), weighted(pair, loop.index), flags=fast), total)
        builder.store(builder.load(total), block(target, first.type(0)), align=4)
        return context.get_dummy_value()

    return types.none(values, starts, half, target, types.int64), build
