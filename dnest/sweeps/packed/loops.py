"""Compiled loops over packed markers, here called lines.

Row k of a `table` has what each of the four codes stands for in line `at[k]`. A vector over the
people is laid out as four planes: plane s holds the people at place s of their bytes. Neighbouring
bytes then meet neighbouring numbers, and the loops use vector instructions.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from dnest.data.rows import Array
from dnest.sweeps.compiling import (
    ANY_MATRIX,
    INDICES,
    OUTPUT,
    VECTOR,
    coordinate_step,
    helper,
    kernel,
    read_only,
)
from dnest.sweeps.packed.counts import BYTES

_TABLE = read_only(types.float64, 2)
_TILE_BYTES, _TILE_LINES = 1024, 16  # a tile's vectors stay in the cache for all its lines


@intrinsic
def _decoded(context: Any, byte: Any, place: Any, values: Any) -> Any:
    """`values[code]`. Numba would widen the code to 64 bits, and halve the numbers per vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = context.get_value_type(types.int32)
        word, at = builder.zext(arguments[0], int32), builder.trunc(arguments[1], int32)
        to_sign = (builder.sub(int32(top), builder.add(at, at)) for top in (31, 30))
        low, high = (builder.icmp_signed("<", builder.shl(word, n), int32(0)) for n in to_sign)
        a, b, c, d = (builder.extract_value(arguments[2], code) for code in range(4))
        return builder.select(high, builder.select(low, d, c), builder.select(low, b, a))

    return values.dtype(types.uint8, types.int64, values), generate


@helper
def _values(row: Array, like: Array) -> Any:
    number = like.dtype.type
    return number(row[0]), number(row[1]), number(row[2]), number(row[3])


@helper
def _dot(line: Array, values: Any, planes: Array) -> Any:
    a = b = c = d = planes.dtype.type(0)
    for i in range(len(line)):
        a += _decoded(line[i], 0, values) * planes[0, i]
        b += _decoded(line[i], 1, values) * planes[1, i]
        c += _decoded(line[i], 2, values) * planes[2, i]
        d += _decoded(line[i], 3, values) * planes[3, i]
    return a + b + c + d


@kernel(ANY_MATRIX, BYTES, INDICES, _TABLE, OUTPUT)
def dots(planes: Array, lines: Array, at: Array, table: Array, out: Array) -> None:
    """Each line's product with one vector, in that vector's precision."""
    for k in range(len(at)):
        out[k] = _dot(lines[at[k]], _values(table[k], planes), planes)


@kernel(ANY_MATRIX, BYTES, INDICES, _TABLE, types.float64[:, ::1])
def four_dots(planes: Array, lines: Array, at: Array, table: Array, out: Array) -> None:
    """Adds each line's products with four vectors, for little more than the cost of one."""
    width = lines.shape[1]
    for first in range(0, len(at), _TILE_LINES):
        for start in range(0, width, _TILE_BYTES):
            for k in range(first, min(first + _TILE_LINES, len(at))):
                line, values = lines[at[k]], _values(table[k], planes)
                a = b = c = d = planes.dtype.type(0)
                for i in range(np.uint64(start), np.uint64(min(start + _TILE_BYTES, width))):
                    for place in range(4):
                        value = _decoded(line[i], place, values)
                        a += value * planes[place, i]
                        b += value * planes[4 + place, i]
                        c += value * planes[8 + place, i]
                        d += value * planes[12 + place, i]
                out[k, 0] += a
                out[k, 1] += b
                out[k, 2] += c
                out[k, 3] += d


@kernel(BYTES, INDICES, _TABLE, types.float64[:, ::1])
def combine(lines: Array, at: Array, table: Array, planes: Array) -> None:
    """Adds the lines' values to `planes`."""
    for k in range(len(at)):
        line, values = lines[at[k]], _values(table[k], planes)
        for place in range(4):
            plane = planes[place]
            for i in range(len(line)):
                plane[i] += _decoded(line[i], place, values)


@kernel(BYTES, INDICES, INDICES, types.uint8[:, ::1])
def select(lines: Array, at: Array, people: Array, out: Array) -> None:
    """Pack these people anew, so that they fill one plane after another."""
    width = out.shape[1]
    codes = np.zeros(4 * width, np.uint8)
    bytes_at, shifts = np.empty(len(people), np.uint32), np.empty(len(people), np.uint8)
    for i in range(len(people)):
        bytes_at[i], shifts[i] = people[i] >> 2, 2 * (people[i] & 3)
    a, b, c, d = codes[:width], codes[width:], codes[2 * width :], codes[3 * width :]
    for k in range(len(at)):
        line, packed = lines[at[k]], out[k]
        for i in range(len(people)):
            codes[i] = line[bytes_at[i]]
        for i in range(len(people)):
            codes[i] = (codes[i] >> (shifts[i] & 7)) & 3
        for i in range(width):
            packed[i] = a[i] | b[i] << 2 | c[i] << 4 | d[i] << 6


def _expand(lines: Array, table: Array, out: Array) -> None:
    for k in range(len(lines)):
        line, values = lines[k], _values(table[k], out)
        for place in range(4):
            plane = out[k, place * len(line) :]
            for i in range(len(line)):
                plane[i] = _decoded(line[i], place, values)


def _descend(
    change: Array,
    curvature: Array,
    lines: Array,
    at: Array,
    table: Array,
    gradient: Array,
    diagonal: Array,
    l1: Array,
    l2: Array,
    goal: Array,
    w: Array,
) -> float:
    """As `dense_loops.descend`, for tables that are standardized already."""
    worst = 0.0
    for k in range(len(at)):
        line = lines[at[k]]
        slope = gradient[k] + _dot(line, _values(table[k], change), change)
        step = coordinate_step(w[k], slope, diagonal[k], l1[k], l2[k], goal[k])
        if step != 0:
            worst = max(worst, abs(step) * (diagonal[k] + l2[k]) / goal[k])
            w[k] += step
            scale, (a, b, c, d) = change.dtype.type(step), _values(table[k], change)
            values = scale * a, scale * b, scale * c, scale * d
            for place in range(4):
                plane, weights = change[place], curvature[place]
                for i in range(len(line)):
                    plane[i] += _decoded(line[i], place, values) * weights[i]
    return worst


# By the precision that they work in.
_FLOATS = {np.float32: types.float32[:, ::1], float: types.float64[:, ::1]}
EXPAND = {key: kernel(BYTES, _TABLE, matrix)(_expand) for key, matrix in _FLOATS.items()}
DESCEND = {
    key: kernel(matrix, matrix, BYTES, INDICES, _TABLE, *[VECTOR] * 5, OUTPUT)(_descend)
    for key, matrix in _FLOATS.items()
}
