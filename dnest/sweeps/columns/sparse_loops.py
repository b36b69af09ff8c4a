"""The loops of `dense_loops`, for lines that are given as starts, places and values."""

import numpy as np
from numba import types

from dnest.data.rows import Array
from dnest.sweeps.compiling import INDICES, OUTPUT, VECTOR, coordinate_step, kernel

Lines = tuple[Array, Array, Array]
_LINES = types.Tuple([types.uint64[::1], types.uint32[::1], OUTPUT])


@kernel(_LINES, INDICES, VECTOR, OUTPUT)
def dots(lines: Lines, at: Array, vector: Array, out: Array) -> None:
    starts, places, values = lines
    for k in range(len(at)):
        j = at[k]
        dot = 0.0
        for i in range(starts[j], starts[j + 1]):
            dot += values[i] * vector[places[i]]
        out[k] = dot


@kernel(_LINES, INDICES, VECTOR, OUTPUT)
def combine(lines: Lines, at: Array, coefs: Array, out: Array) -> None:
    starts, places, values = lines
    for k in range(len(at)):
        j = at[k]
        coef = coefs[k]
        if coef != 0:
            for i in range(starts[j], starts[j + 1]):
                out[places[i]] += coef * values[i]


@kernel(_LINES, _LINES, INDICES, INDICES, VECTOR, types.float64[:, ::1])
def gram(lines: Lines, rows: Lines, at: Array, slots: Array, weights: Array, out: Array) -> None:
    """Add the weighted product of `lines[at[k]]` and any line j to `out[k, slots[j]]`."""
    (starts, places, values), (row_starts, row_places, row_values) = lines, rows
    for k in range(len(at)):
        j = at[k]
        for i in range(starts[j], starts[j + 1]):
            row = places[i]
            weighted = values[i] * weights[row]
            for m in range(row_starts[row], row_starts[row + 1]):
                out[k, np.uint64(slots[row_places[m]])] += weighted * row_values[m]


@kernel(_LINES, INDICES, *[VECTOR] * 8, OUTPUT, VECTOR, OUTPUT)
def descend(
    lines: Lines,
    at: Array,
    centre: Array,
    factor: Array,
    gradient: Array,
    diagonal: Array,
    sums: Array,
    l1: Array,
    l2: Array,
    goal: Array,
    w: Array,
    curvature: Array,
    change: Array,
) -> float:
    starts, places, values = lines
    total = weight = shift = worst = 0.0
    for i in range(len(change)):
        total += change[i]
        weight += curvature[i]
    for k in range(len(at)):
        j = at[k]
        start, stop, dot = starts[j], starts[j + 1], 0.0
        for i in range(start, stop):
            dot += values[i] * change[places[i]]
        slope = gradient[k] + factor[k] * (dot - centre[k] * total) + shift * sums[k]
        step = coordinate_step(w[k], slope, diagonal[k], l1[k], l2[k], goal[k])
        if step != 0:
            worst = max(worst, abs(step) * (diagonal[k] + l2[k]) / goal[k])
            w[k] += step
            scaled = step * factor[k]
            for i in range(start, stop):
                change[places[i]] += scaled * values[i] * curvature[places[i]]
            total += step * sums[k] + scaled * centre[k] * weight
            shift -= scaled * centre[k]
    for i in range(len(change)):
        change[i] += shift * curvature[i]
    return worst
