"""`Lanes`: a type for numba that holds `WIDTH` floats in a processor's vector registers.

A kernel that is written with it reads like its equations, and does not depend on what the compiler will vectorise.
Arithmetic works lane by lane, and a plain number stands for itself in every lane. `Sums` holds as many 32-bit
integers, for `dense.py`. Nothing here checks an index.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any
Sums: TypeAlias = Any
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 32 if "+avx512f" in _FEATURES else 16
"""On x86 that is two registers, so that each has work while the other waits."""
WIDEST = 32
"""Rows are padded to a multiple of this on every processor, so that a pickled model fits them all."""
ROUNDER = 1.5 * 2**23
"""Added to a float, it leaves no digits for a fraction. The sum's last bits are then the nearest whole number."""

_FLOATS, _INTEGERS, _SHORTS = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(16)))
_DROPPED_BITS = 14
"""A uint16 holds a float from 0 to 2 without its last bits. Its first two are zeros, so 9 of its fraction are left."""
_FUSED = ("contract",)  # a * b + c may be one instruction. Nothing else may be rearranged.


class _LanesType(types.Type):
    pass


_LANES, _SUMS = _LanesType("Lanes"), _LanesType("Sums")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _LANES else _INTEGERS)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    return _repeated(builder, context.cast(builder, value, kind, types.float32))


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, WIDTH)(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _extend(operation: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """Let a function of two numbers take lanes as either."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *(_as_lanes(context, builder, *each) for each in zip(arguments, signature.args)))  # noqa: B905

    type_callable(operation)(lambda _: lambda first, second: _LANES if _LANES in (first, second) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(operation, *kinds)(generate)


def _add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second, flags=_FUSED)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


_extend(operator.add, _add)
_extend(operator.iadd, _add)
_extend(operator.sub, lambda builder, first, second: builder.fsub(first, second, flags=_FUSED))
_extend(operator.mul, lambda builder, first, second: builder.fmul(first, second, flags=_FUSED))
_extend(operator.truediv, lambda builder, first, second: builder.fdiv(first, second))
_extend(max, _larger)
_extend(min, lambda builder, first, second: builder.select(builder.fcmp_ordered("<", first, second), first, second))


def _of_lanes(result: Any, build: Callable[[Any, Any], Any]) -> Any:
    """A compiled function of one argument."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, _as_lanes(context, builder, arguments[0], signature.args[0]))

    return intrinsic(lambda _, value: (result(value), generate))


def _reduced(combine: Callable[[Any, Any, Any], Any], builder: Any, values: Any) -> Any:
    for halving in range(WIDTH.bit_length() - 1):
        swapped = _INTEGERS([lane ^ (WIDTH // 2 >> halving) for lane in range(WIDTH)])
        values = combine(builder, values, builder.shuffle_vector(values, values, swapped))
    return builder.extract_element(values, cgutils.int32_t(0))


in_every_lane = _of_lanes(_LANES, lambda builder, values: values)
total = _of_lanes(types.float32, lambda builder, values: _reduced(_add, builder, values))
largest = _of_lanes(types.float32, lambda builder, values: _reduced(_larger, builder, values))
to_bits = _of_lanes(_LANES, lambda builder, values: builder.sitofp(builder.bitcast(values, _INTEGERS), _FLOATS))
"""The whole number that each float's 32 bits spell."""


@intrinsic
def doubled(_: Any, values: Any, times: Any) -> Any:
    """`values * 2^n`, where `times` is `n + ROUNDER`. The result must be within a float's range."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, counts = (builder.bitcast(argument, _INTEGERS) for argument in arguments)
        return builder.bitcast(builder.add(bits, builder.shl(counts, _INTEGERS(23))), _FLOATS)

    return _LANES(_LANES, _LANES), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Sequence[Any], pointee: Any) -> Any:
    """Of `array[place]`."""
    pointer = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), place)
    return builder.bitcast(pointer, pointee.as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The numbers from `matrix[row, column]` on, in a matrix of float32, of int16, or of floats in uint16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = _FLOATS if matrix.dtype == types.float32 else _SHORTS
        values = builder.load(_address(context, builder, matrix, arguments[0], arguments[1:], stored), align=2)
        if matrix.dtype == types.uint16:
            return builder.bitcast(builder.shl(builder.zext(values, _INTEGERS), _INTEGERS(_DROPPED_BITS)), _FLOATS)
        return builder.sitofp(values, _FLOATS) if matrix.dtype == types.int16 else values

    return _LANES(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    """The reverse of `load`, which rounds to the nearest. The numbers must fit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = arguments[3]
        if matrix.dtype == types.int16:
            stored = builder.trunc(builder.bitcast(_add(builder, stored, _FLOATS(ROUNDER)), _INTEGERS), _SHORTS)
        elif matrix.dtype == types.uint16:
            bits = builder.add(builder.bitcast(stored, _INTEGERS), _INTEGERS(1 << _DROPPED_BITS - 1))
            stored = builder.trunc(builder.lshr(bits, _INTEGERS(_DROPPED_BITS)), _SHORTS)
        builder.store(stored, _address(context, builder, matrix, arguments[0], arguments[1:3], stored.type), align=2)

    return types.none(matrix, types.intp, types.intp, _LANES), generate


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start fetching the memory at `array[place]`, and do not wait for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        indices = cgutils.unpack_tuple(builder, arguments[1])
        address = _address(context, builder, array, arguments[0], indices, cgutils.int8_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        to_read, into_level_2, is_data = map(cgutils.int32_t, (0, 2, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, into_level_2, is_data])

    return types.none(array, types.UniTuple(types.intp, array.ndim)), generate


no_sums = intrinsic(lambda _: (_SUMS(), lambda *_: _INTEGERS(None)))
as_floats = intrinsic(lambda _, sums: (_LANES(_SUMS), lambda _, builder, __, given: builder.sitofp(*given, _FLOATS)))


@intrinsic
def add_products(_: Any, sums: Any, weights: Any, panel: Any, inputs: Any, row: Any, pair: Any) -> Any:
    """Adds to lane n `weights[panel, pair, 2n : 2n + 2] @ inputs[row, 2 * pair : 2 * pair + 2]`, which are int16.

    LLVM knows this pattern as one instruction.
    """
    shorts, integers = (ir.VectorType(ir.IntType(bits), 2 * WIDTH) for bits in (16, 32))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, _, panel, _, row, pair = arguments
        of_weights = _address(context, builder, weights, arguments[1], [panel, pair, cgutils.intp_t(0)], shorts)
        of_inputs = _address(context, builder, inputs, arguments[3], [row, builder.add(pair, pair)], cgutils.int32_t)
        repeated = builder.bitcast(_repeated(builder, builder.load(of_inputs, align=2)), shorts)
        products = builder.mul(
            *(builder.sext(each, integers) for each in (builder.load(of_weights, align=2), repeated))
        )
        halves = (builder.shuffle_vector(products, products, _INTEGERS([*range(at, 2 * WIDTH, 2)])) for at in (0, 1))
        return builder.add(sums, builder.add(*halves))

    return _SUMS(_SUMS, weights, types.intp, inputs, types.intp, types.intp), generate
