"""Compiled loops over the rows of a contiguous matrix, here called lines. Sums are in float64."""

import numpy as np
from numba import types

from dnest.data.rows import Array
from dnest.sweeps.compiling import (
    ANY_MATRIX,
    INDICES,
    OUTPUT,
    SAME_MATRIX,
    VECTOR,
    coordinate_step,
    kernel,
)


@kernel(ANY_MATRIX, INDICES, VECTOR, OUTPUT)
def dots(lines: Array, at: Array, vector: Array, out: Array) -> None:
    """`out = lines[at] @ vector`, four lines at a time, which share each load of the vector."""
    last = len(at) - 1
    for k in range(0, len(at), 4):
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        a, b, c, d = at[k], at[k1], at[k2], at[k3]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for i in range(len(vector)):
            sum_a += lines[a, i] * vector[i]
            sum_b += lines[b, i] * vector[i]
            sum_c += lines[c, i] * vector[i]
            sum_d += lines[d, i] * vector[i]
        out[k], out[k1], out[k2], out[k3] = sum_a, sum_b, sum_c, sum_d


@kernel(ANY_MATRIX, INDICES, VECTOR, OUTPUT)
def combine(lines: Array, at: Array, coefs: Array, out: Array) -> None:
    """`out += coefs @ lines[at]`, four lines at a time, skipping those with a coefficient of 0."""
    a = b = c = d = waiting = 0
    wa = wb = wc = wd = 0.0
    for k in range(len(at)):
        if coefs[k] != 0:
            a, b, c, d, wa, wb, wc, wd = at[k], a, b, c, coefs[k], wa, wb, wc
            waiting += 1
        if waiting == 4 or (waiting and k == len(at) - 1):
            for i in range(len(out)):
                out[i] += wa * lines[a, i] + wb * lines[b, i] + wc * lines[c, i] + wd * lines[d, i]
            wa = wb = wc = wd = 0.0
            waiting = 0


@kernel(ANY_MATRIX, types.boolean, VECTOR, VECTOR, OUTPUT, OUTPUT)
def moments(
    lines: Array, by_column: bool, weights: Array, origin: Array, sums: Array, squares: Array
) -> None:
    """Weighted sums of each column's deviations from `origin`, and of their squares."""
    for k in range(len(lines)):
        if by_column:
            first = second = 0.0
            for i in range(len(weights)):
                deviation = lines[k, i] - origin[k]
                first += weights[i] * deviation
                second += weights[i] * deviation * deviation
            sums[k], squares[k] = first, second
        else:
            weight = weights[k]
            for j in range(len(origin)):
                deviation = lines[k, j] - origin[j]
                sums[j] += weight * deviation
                squares[j] += weight * deviation * deviation


@kernel(ANY_MATRIX, INDICES, *[VECTOR] * 8, OUTPUT, VECTOR, OUTPUT)
def descend(
    lines: Array,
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
    """One pass of coordinate descent on a quadratic model. Returns the worst violation over goal.

    `gradient` is that of the coefficients where the model was made, and `change` is how the rows'
    slopes have changed since. `diagonal` and `sums` are the sums of the standardized columns'
    squares and values, weighted by the rows' `curvature`. Centring would touch every row, so it
    is collected in `shift` and applied at the end.
    """
    total = weight = shift = worst = 0.0
    for i in range(len(change)):
        total += change[i]
        weight += curvature[i]
    for k in range(len(at)):
        j, dot = at[k], 0.0
        for i in range(len(change)):
            dot += lines[j, i] * change[i]
        slope = gradient[k] + factor[k] * (dot - centre[k] * total) + shift * sums[k]
        step = coordinate_step(w[k], slope, diagonal[k], l1[k], l2[k], goal[k])
        if step != 0:
            worst = max(worst, abs(step) * (diagonal[k] + l2[k]) / goal[k])
            w[k] += step
            scaled = step * factor[k]
            for i in range(len(change)):
                change[i] += scaled * lines[j, i] * curvature[i]
            total += step * sums[k] + scaled * centre[k] * weight
            shift -= scaled * centre[k]
    for i in range(len(change)):
        change[i] += shift * curvature[i]
    return worst


@kernel(ANY_MATRIX, INDICES, SAME_MATRIX)
def transpose(lines: Array, at: Array, out: Array) -> None:
    """`out[:] = lines[:, at].T`."""
    for i in range(len(lines)):
        for k in range(len(at)):
            out[k, i] = lines[i, np.uint64(at[k])]


@kernel(ANY_MATRIX, types.intp, types.intp, types.int8[:, ::1])
def narrow(lines: Array, first_line: int, first_place: int, out: Array) -> bool:
    """Copy to int8 from that line and place on, unless that would change a value."""
    for k in range(first_line, len(lines)):
        line, small, n_changed = lines[k, first_place:], out[k, first_place:], 0
        for i in range(len(line)):
            whole = np.int32(min(max(line[i], -128.0), 127.0))
            small[i] = whole
            n_changed += whole != line[i]
        if n_changed:
            return False
    return True


@kernel(ANY_MATRIX, types.int64[::1], types.int32[::1], OUTPUT)
def compress(lines: Array, starts: Array, places: Array, values: Array) -> bool:
    """Fill the arrays of a CSR matrix, unless they are too short."""
    count = 0
    for k in range(len(lines)):
        if count + lines.shape[1] > len(values):
            return False
        for i in range(lines.shape[1]):  # without a branch, which could not be predicted
            places[np.uint64(count)], values[np.uint64(count)] = i, lines[k, i]
            count += lines[k, i] != 0
        starts[k + 1] = count
    return True
