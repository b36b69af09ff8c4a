"""Sixteen numbers as one value in a compiled loop, in LLVM's portable vector types.

Numba's own vectorizer cannot look codes up in a register, and so decodes at half the speed.
Nothing here checks bounds. Numba's cache of a kernel does not notice a change in this file.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # its callers leave out the first argument
LANES = 16  # the calls in a word of 32 bits
_HALF, _INT = LANES // 2, ir.IntType(32)


class VectorLanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"VectorLanes({dtype})")


@extending.register_model(VectorLanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorLanes) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


def _pointer(context: Any, builder: Any, signature: Any, values: Any, target: Any) -> Any:
    """To a `target` in the first argument, a contiguous array, at the second."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), target.as_pointer())


def _integers(numbers: Any) -> Any:
    return ir.VectorType(_INT, len(numbers))(list(numbers))


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return VectorLanes(like.dtype)(like), generate


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)
        return builder.load(_pointer(context, builder, signature, values, lanes), align=1)

    return VectorLanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature, values, values[2].type)
        builder.store(values[2], pointer, align=1)

    return types.void(array, types.intp, VectorLanes(array.dtype)), generate


@intrinsic
def decoded(_: Any, line: Any, start: Any, table: Any) -> Any:
    """The calls in four bytes from `start`. `table` begins with the value of each code."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.load(_pointer(context, builder, signature, values, _INT), align=1)
        words = builder.insert_element(_integers([0] * _HALF), word, _INT(0))
        words = builder.shuffle_vector(words, words, _integers([0] * _HALF))
        # The table is repeated, so that the bit after a code does not matter.
        table = builder.shuffle_vector(values[2], values[2], _integers([0, 1, 2, 3] * 2))
        halves = []
        for first in 0, _HALF:
            codes = builder.lshr(words, _integers(range(2 * first, 2 * (first + _HALF), 2)))
            codes, half = builder.and_(codes, _integers([7] * _HALF)), table
            for lane in map(_INT, range(_HALF)):
                value = builder.extract_element(table, builder.extract_element(codes, lane))
                half = builder.insert_element(half, value, lane)
            halves.append(half)
        return builder.shuffle_vector(*halves, _integers(range(LANES)))

    return table(line, types.intp, table), generate


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, values: builder.fadd(*values, flags=["contract"])


@intrinsic
def times(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, values: builder.fmul(*values, flags=["contract"])


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        while (count := sums.type.count) > 1:
            halves = (_integers(range(at, at + count // 2)) for at in (0, count // 2))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, _INT(0))

    return lanes.dtype(lanes), generate
