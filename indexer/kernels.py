"""What the compiled kernels share: how they are compiled and cached, and a few processor instructions."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable)

LANES = 8  # bit strings that `near_lanes` compares at once: one AVX-512 register, two of AVX2's, four of NEON's
CACHE_LINE = 64  # bytes that one `prefetch` brings
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp", "afn"},  # fast arithmetic that still honours infinities
    "error_model": "numpy",
}
_BARE: dict[str, Any] = _OPTIONS | {"_nrt": False}
_LIBRARIES = ("numpy", "numba", "llvmlite", "math")  # numba supplies their code, and its cache knows its version
_WORDS = ir.VectorType(ir.IntType(64), LANES)


def kernel(function: F) -> F:
    """Compiled on first use and cached on disk. It releases the GIL, so `indexer.parallel` can spread it over cores."""
    return _compiled(function, _OPTIONS)


def bare_kernel(function: F) -> F:
    """A kernel that makes no array, and so counts no references. Threads that count those of one array stall."""
    return _compiled(function, _BARE)


def _compiled(function: F, options: dict[str, Any]) -> F:
    dispatcher = njit(**options)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        dispatcher._cache = _KernelCache(dispatcher)
    return cast(F, dispatcher)


class _KernelCache(FunctionCache):
    """numba's own cache watches only the kernel's file, although it compiles in the kernels and constants of others.
    This one also keys on all of those, and on nothing else, so that an edit recompiles only what it affects."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        ingredients = [*_ingredients(self._dispatcher, set()), *_field_names(signature)]
        return super()._index_key(signature, codegen), hashlib.sha256(repr(ingredients).encode()).hexdigest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError, ImportError, AttributeError):
            with suppress(OSError):  # the files are damaged, or they name a class that has moved since
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk is no reason not to search
            super().save_overload(signature, compiled)


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """All that decides what `value` is compiled to. It is read from memory, since the files may be newer by now."""
    function = getattr(value, "__wrapped__", value)  # of a kernel or an intrinsic
    if isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", None)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, frozenset | set):
        yield sorted(map(repr, value))
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(function, FunctionType):
        if function not in seen and not function.__module__.startswith(_LIBRARIES):
            seen.add(function)
            options = tuple(sorted(getattr(value, "targetoptions", {}).items()))
            enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
            used = tuple(_globals_used(function.__code__, function.__globals__))
            yield from _ingredients((function.__code__, function.__defaults__, options, enclosed, used), seen)
    elif not callable(value):
        yield value


def _globals_used(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The values that `code` may name, directly or as `module.name`."""
    for value in (namespace[name] for name in code.co_names if name in namespace):
        if not isinstance(value, ModuleType):
            yield value
        elif not value.__name__.startswith(_LIBRARIES):
            yield from (vars(value)[name] for name in code.co_names if name in vars(value))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_used(inner, namespace)


def _field_names(argument_types: Any) -> Iterator[object]:
    """numba takes a named tuple for the same type after two of its fields have changed places."""
    for kind in argument_types:
        if isinstance(kind, types.BaseTuple):
            yield getattr(kind, "fields", None)
            yield from _field_names(kind)


def instruction(typed: Callable) -> Any:
    """A step of a kernel that is written in LLVM's own language. Callers leave out its first argument."""
    return intrinsic(typed)


@instruction
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits in a uint64."""
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@instruction
def multiply_add(_: Any, total: Any, first: Any, second: Any) -> Any:
    """`total + first * second` in 32 bits. numba would widen it to 64, which halves a vectorised loop's speed twice."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.mul(arguments[1], arguments[2]))

    return types.int32(types.int32, types.int32, types.int32), build


def spread(builder: ir.IRBuilder, vector: ir.VectorType, value: ir.Value) -> ir.Value:
    """For an `instruction`: a vector of that type with `value` in every lane."""
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@instruction
def count_up(_: Any, array: Any, start: Any, first: Any) -> Any:
    """Set LANES places of a contiguous uint32 `array`, from `start` on, to `first` and the numbers that follow it."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        run = ir.VectorType(ir.IntType(32), LANES)
        target = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        numbers = builder.add(spread(builder, run, arguments[2]), run(list(range(LANES))))
        builder.store(numbers, builder.bitcast(target, run.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(array, types.uint64, types.uint32), build


@instruction
def near_lanes(_: Any, blocks: Any, block: Any, low: Any, high: Any, limit: Any) -> Any:
    """Bit i says whether lane i of `blocks[block]`, (2, LANES) uint64, is within `limit` bits of `low` and `high`."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        data = builder.bitcast(context.make_array(blocks)(context, builder, arguments[0]).data, _WORDS.as_pointer())
        count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_WORDS, [_WORDS]), "llvm.ctpop.v8i64")
        first, total = builder.add(arguments[1], arguments[1]), _WORDS(None)
        for half, word in enumerate(arguments[2:4]):
            lanes = builder.load(builder.gep(data, [builder.add(first, first.type(half))]), align=8)
            total = builder.add(total, builder.call(count, [builder.xor(lanes, spread(builder, _WORDS, word))]))
        near = builder.icmp_signed("<=", total, spread(builder, _WORDS, arguments[4]))
        return builder.zext(builder.bitcast(near, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(blocks, types.uint64, types.uint64, types.uint64, types.int64), build


@instruction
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
