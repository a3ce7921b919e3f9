"""Matrix products in 16-bit integers, for use inside kernels. They take half the time of BLAS's in float32.

As in BLAS, one side is first laid out in *panels*, and the product is made tile by tile in vector registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from indexer.kernels import bare_kernel, instruction, spread
from indexer.processor import has

# So many sums are under way at once, which hides the latency of each. Eight would not fit AVX2's registers.
TILE_ROWS = 4 if has("avx2") and not has("avx512f") else 8
PANEL = 16  # vectors side by side: their 32-bit sums fill one AVX-512 register, two of AVX2's, four of NEON's

_INT32 = ir.IntType(32)
_SUMS, _PAIRS = ir.VectorType(_INT32, PANEL), ir.VectorType(ir.IntType(16), 2 * PANEL)


def as_panels(vectors: np.ndarray) -> np.ndarray:
    """(n, d) integers, d being even, as (panels, d / 2, PANEL, 2) int16. Zero vectors fill the last panel."""
    count, width = vectors.shape
    padded = np.zeros((count + -count % PANEL, width), np.int16)
    padded[:count] = vectors
    return np.ascontiguousarray(padded.reshape(-1, PANEL, width // 2, 2).transpose(0, 2, 1, 3))


@bare_kernel
def multiply(rows: np.ndarray, count: int | np.integer, panels: np.ndarray, products: np.ndarray) -> None:
    """Fill `products[i, j]`, int32, with the inner product of the int16 `rows[i]` and vector j, for all i < `count`.

    Whole tiles are made, so both arrays need rows up to the next multiple of TILE_ROWS. All must be contiguous.
    """
    for panel in range(len(panels)):
        for first in range(0, count, TILE_ROWS):
            _tile(rows[first:], panels[panel], products[first:], panel * PANEL)


@instruction
def _tile(_: Any, rows: Any, panel: Any, products: Any, column: Any) -> Any:
    """The products of the first TILE_ROWS `rows` with one panel, into `products` from that `column` on."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip((rows, panel, products), arguments, strict=False)
        )
        steps, result_width = builder.extract_value(right.shape, 0), builder.extract_value(result.shape, 1)
        left_pairs = builder.bitcast(left.data, _INT32.as_pointer())
        right_pairs = builder.bitcast(right.data, _PAIRS.as_pointer())
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, steps) as loop:
            theirs = builder.load(builder.gep(right_pairs, [loop.index]), align=2)
            for row, total in enumerate(sums):
                place = builder.add(builder.mul(steps, steps.type(row)), loop.index)
                pair = builder.load(builder.gep(left_pairs, [place]), align=2)
                ours = builder.bitcast(spread(builder, _SUMS, pair), _PAIRS)
                builder.store(builder.add(builder.load(total), _pair_products(builder, ours, theirs)), total)
        for row, total in enumerate(sums):
            place = builder.add(builder.mul(result_width, steps.type(row)), arguments[3])
            target = builder.bitcast(builder.gep(result.data, [place]), _SUMS.as_pointer())
            builder.store(builder.load(total), target, align=4)
        return context.get_dummy_value()

    return types.none(rows, panel, products, types.int64), build


def _pair_products(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """Each pair's two products, added. LLVM makes one instruction of this pattern where the processor has one."""
    wide = ir.VectorType(_INT32, 2 * PANEL)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    even = builder.shuffle_vector(products, products, _SUMS(list(range(0, 2 * PANEL, 2))))
    odd = builder.shuffle_vector(products, products, _SUMS(list(range(1, 2 * PANEL, 2))))
    return builder.add(even, odd)
