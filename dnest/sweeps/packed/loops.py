"""Compiled loops over packed markers, here called lines, which are read in words of 4 bytes.

Row k of a `table` has what each of the four codes stands for in line `at[k]`. A vector has a number
for each call in a line's words. The loops work in the precision of their first argument.
"""

from typing import Any

import numpy as np
from numba import types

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
from dnest.sweeps.packed.lanes import LANES, add, decoded, load, store, times, total, zeros

WORD = LANES // 4  # bytes
_TABLE, _MATRIX = read_only(types.float64, 2), types.float64[:, ::1]
_TILE_BYTES, _TILE_LINES = 320, 16  # a tile's vectors stay in the fastest cache for all its lines
_SUMMED_LINES = 32  # after which a sum moves to double precision


@helper
def _values(table: Array, k: int, scale: float, spare: Array) -> Any:
    for code in range(4):
        spare[code] = scale * table[k, code]
    return load(spare, 0)


@helper
def _dot(lines: Array, j: int, values: Any, vector: Array) -> Any:
    sums, first = zeros(vector), j * lines.shape[1]
    for i in range(0, lines.shape[1], WORD):
        sums = add(sums, times(decoded(lines, first + i, values), load(vector, 4 * i)))
    return total(sums)


@kernel(ANY_MATRIX, BYTES, INDICES, _TABLE, _MATRIX)
def dots(vector: Array, lines: Array, at: Array, table: Array, out: Array) -> None:
    """Each line's product with one vector."""
    spare = np.zeros(LANES, vector.dtype)
    for k in range(len(at)):
        out[k, 0] = _dot(lines, at[k], _values(table, k, 1.0, spare), vector)


@kernel(ANY_MATRIX, BYTES, INDICES, _TABLE, _MATRIX)
def four_dots(vectors: Array, lines: Array, at: Array, table: Array, out: Array) -> None:
    """Adds each line's products with four vectors, for which it is decoded once."""
    spare, width, n = np.zeros(LANES, vectors.dtype), lines.shape[1], vectors.shape[1]
    for first in range(0, len(at), _TILE_LINES):
        for start in range(0, width, _TILE_BYTES):
            for k in range(first, min(first + _TILE_LINES, len(at))):
                values, line = _values(table, k, 1.0, spare), at[k] * width
                a = b = c = d = zeros(vectors)
                for i in range(start, min(start + _TILE_BYTES, width), WORD):
                    calls = decoded(lines, line + i, values)
                    a = add(a, times(calls, load(vectors, 4 * i)))
                    b = add(b, times(calls, load(vectors, 4 * i + n)))
                    c = add(c, times(calls, load(vectors, 4 * i + 2 * n)))
                    d = add(d, times(calls, load(vectors, 4 * i + 3 * n)))
                out[k, 0] += total(a)
                out[k, 1] += total(b)
                out[k, 2] += total(c)
                out[k, 3] += total(d)


@kernel(ANY_MATRIX, BYTES, INDICES, OUTPUT)
def combine(table: Array, lines: Array, at: Array, out: Array) -> None:
    """Adds the lines' values to `out`."""
    spare, sums = np.zeros(LANES, table.dtype), np.zeros(len(out), table.dtype)
    for k in range(len(at)):
        values, line = _values(table, k, 1.0, spare), at[k] * lines.shape[1]
        for i in range(0, lines.shape[1], WORD):
            store(sums, 4 * i, add(load(sums, 4 * i), decoded(lines, line + i, values)))
        if (k + 1) % _SUMMED_LINES == 0 or k + 1 == len(at):
            for i in range(len(out)):
                out[i] += sums[i]
                sums[i] = 0


@kernel(BYTES, INDICES, INDICES, types.uint8[:, ::1])
def select(lines: Array, at: Array, people: Array, out: Array) -> None:
    """Pack these people's calls anew. Here a line may have any length."""
    codes = np.zeros(4 * out.shape[1], np.uint8)
    fours = codes.view(np.uint32)
    places, shifts = np.empty(len(people), np.uint32), np.empty(len(people), np.uint8)
    for i in range(len(people)):
        places[i], shifts[i] = people[i] >> 2, 2 * (people[i] & 3)
    for k in range(len(at)):
        line, packed = lines[at[k]], out[k]
        for i in range(len(people)):
            codes[i] = line[places[i]]
        for i in range(len(people)):
            codes[i] = (codes[i] >> (shifts[i] & 7)) & 3
        for i in range(len(packed)):
            packed[i] = fours[i] | fours[i] >> 6 | fours[i] >> 12 | fours[i] >> 18


def _expand(out: Array, lines: Array, table: Array) -> None:
    spare, width = np.zeros(LANES, out.dtype), lines.shape[1]
    for k in range(len(lines)):
        values = _values(table, k, 1.0, spare)
        for i in range(k * width, (k + 1) * width, WORD):
            store(out, 4 * i, decoded(lines, i, values))


def _descend(
    rows: Array,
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
    """As `dense_loops.descend`, for standardized tables. `rows` is its `change` and `curvature`."""
    spare, worst, n = np.zeros(LANES, rows.dtype), 0.0, rows.shape[1]
    for k in range(len(at)):
        slope = gradient[k] + _dot(lines, at[k], _values(table, k, 1.0, spare), rows)
        step = coordinate_step(w[k], slope, diagonal[k], l1[k], l2[k], goal[k])
        if step != 0:
            worst = max(worst, abs(step) * (diagonal[k] + l2[k]) / goal[k])
            w[k] += step
            values, line = _values(table, k, step, spare), at[k] * lines.shape[1]
            for i in range(0, lines.shape[1], WORD):
                moved = times(decoded(lines, line + i, values), load(rows, n + 4 * i))
                store(rows, 4 * i, add(load(rows, 4 * i), moved))
    return worst


# These two write in their first argument, so there is a version for each precision.
_WRITTEN: dict[Any, Any] = {np.float32: types.float32[:, ::1], float: _MATRIX}
EXPAND = {key: kernel(matrix, BYTES, _TABLE)(_expand) for key, matrix in _WRITTEN.items()}
DESCEND = {
    key: kernel(matrix, BYTES, INDICES, _TABLE, *[VECTOR] * 5, OUTPUT)(_descend)
    for key, matrix in _WRITTEN.items()
}
