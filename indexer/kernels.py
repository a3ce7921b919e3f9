"""What the compiled kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable)

LANES = 8  # bit strings that `near_lanes` compares at once: one AVX-512 register, two of AVX2's, four of NEON's
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp", "afn"},  # fast arithmetic that still honours infinities
    "error_model": "numpy",
}
_BARE: dict[str, Any] = _OPTIONS | {"_nrt": False}
_WORDS = ir.VectorType(ir.IntType(64), LANES)


def kernel(function: F) -> F:
    """Compiled on first use and cached on disk. It releases the GIL, so `indexer.parallel` can spread it over cores."""
    return cast(F, njit(**_OPTIONS)(function))


def bare_kernel(function: F) -> F:
    """One that makes no array, and so need not count references. Threads that count those of one array stall."""
    return cast(F, njit(**_BARE)(function))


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


def _spread(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    first = builder.insert_element(_WORDS(None), word, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_instruction
def near_lanes(_: Any, blocks: Any, block: Any, low: Any, high: Any, limit: Any) -> Any:
    """Bit i says whether lane i of `blocks[block]`, (2, LANES) uint64, is within `limit` bits of `low` and `high`."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        data = builder.bitcast(context.make_array(blocks)(context, builder, arguments[0]).data, _WORDS.as_pointer())
        count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_WORDS, [_WORDS]), "llvm.ctpop.v8i64")
        first, total = builder.add(arguments[1], arguments[1]), _WORDS(None)
        for half, word in enumerate(arguments[2:4]):
            lanes = builder.load(builder.gep(data, [builder.add(first, first.type(half))]), align=8)
            total = builder.add(total, builder.call(count, [builder.xor(lanes, _spread(builder, word))]))
        near = builder.icmp_signed("<=", total, _spread(builder, arguments[4]))
        return builder.zext(builder.bitcast(near, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(blocks, types.uint64, types.uint64, types.uint64, types.int64), build


@_instruction
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the memory `offset` bytes into `array`. It is a hint, so any address is harmless."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        data = builder.bitcast(context.make_array(array)(context, builder, arguments[0]).data, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.gep(data, [arguments[1]]), *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


@njit(inline="always")
def dot(first: Any, second: Any, length: int) -> Any:
    """The int32 inner product of two short vectors of 8-bit integers. A constant `length` unrolls it."""
    total = multiply_add(0, 0, 0)
    for index in range(length):
        total = multiply_add(total, first[index], second[index])
    return total
