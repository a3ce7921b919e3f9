"""What the compiled kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable)


def kernel(function: F) -> F:
    """Compiled on first use and cached on disk. It releases the GIL, so `indexer.parallel` can spread it over cores."""
    flags = {"reassoc", "contract", "nsz", "arcp", "afn"}  # fast arithmetic that still honours infinities
    return cast(F, njit(cache=True, nogil=True, fastmath=flags, error_model="numpy")(function))


def _instruction(typed: Callable) -> Any:
    return intrinsic(typed)  # which callers call without its first argument


@_instruction
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits in a uint64."""
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@_instruction
def multiply_add(_: Any, total: Any, first: Any, second: Any) -> Any:
    """`total + first * second` in 32 bits. numba would widen it to 64, which halves a vectorised loop's speed twice."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.mul(arguments[1], arguments[2]))

    return types.int32(types.int32, types.int32, types.int32), build


@kernel
def dot(first: Any, second: Any) -> Any:
    """The int32 inner product of two short vectors of 8-bit integers."""
    total = multiply_add(0, 0, 0)
    for index in range(len(first)):
        total = multiply_add(total, first[index], second[index])
    return total
