"""The compiled minimizer of a quadratic with elastic-net penalties, given its Hessian.

Coordinate descent finds the support. A Newton step on that support then does in one solve what
would take it hundreds of passes. The Cholesky factor for that step, RᵀR with R upper triangular,
is updated as coefficients join and leave, and is kept from one call to the next.
"""

from numba import types

from dnest.data.rows import Array
from dnest.sweeps.compiling import (
    INDICES,
    OUTPUT,
    VECTOR,
    coordinate_step,
    helper,
    kernel,
    read_only,
)

# Added to the diagonal, relatively. Along a dependency between columns the Newton step is then
# long but finite, and ends where one of their coefficients reaches zero.
_DAMPING = 1e-11
_ROUNDS = 200
_MOST_UPDATES, _LEAST_BLOCKED = 24, 150  # beyond both, LAPACK makes a new factor faster
_UPDATES_PER_PASS = 8  # this many updates of the factor cost about as much as a pass of descent


@helper
def _add(out: Array, multiple: float, values: Array) -> None:
    for i in range(len(out)):
        out[i] += multiple * values[i]


@helper
def _forward(R: Array, size: int, z: Array) -> float:
    """Solve Rᵀ x = z in place. Returns the squared length of x."""
    squares = 0.0
    for i in range(size):
        z[i] /= R[i, i]
        squares += z[i] * z[i]
        _add(z[i + 1 : size], -z[i], R[i, i + 1 : size])
    return squares


@helper
def _backward(R: Array, size: int, z: Array, x: Array) -> None:
    for i in range(size - 1, -1, -1):
        row, known, dot = R[i, i + 1 : size], x[i + 1 : size], 0.0
        for k in range(len(row)):
            dot += row[k] * known[k]
        x[i] = (z[i] - dot) / R[i, i]


@helper
def _remove(R: Array, order: Array, size: int, gone: int, z: Array, spare: Array) -> None:
    """Take out one column, and restore the triangle by rotations, which `z` undergoes too."""
    for i in range(gone + 1):
        row, kept = R[i, gone:size], spare[: size - gone - 1]
        for k in range(len(kept)):
            kept[k] = row[k + 1]
        if i < gone:
            for k in range(len(kept)):
                row[k] = kept[k]
    for i in range(gone, size - 1):
        upper, lower, out = spare[i - gone : size - gone - 1], R[i + 1, i + 1 : size], R[i, i:size]
        length = (upper[0] * upper[0] + lower[0] * lower[0]) ** 0.5
        cos, sin = upper[0] / length, lower[0] / length
        for k in range(len(upper)):
            out[k], upper[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]
        z[i], z[i + 1] = cos * z[i] + sin * z[i + 1], cos * z[i + 1] - sin * z[i]
        order[i] = order[i + 1]


@kernel(
    read_only(types.float64, 2),
    *[VECTOR] * 3,
    OUTPUT,
    OUTPUT,
    types.float64[:, ::1],
    types.intp[::1],
    types.intp,
    types.intp,
    types.float64[:, ::1],
)
def minimize(
    H: Array,
    l1: Array,
    l2: Array,
    goal: Array,
    w: Array,
    gradient: Array,
    R: Array,
    order: Array,
    size: int,
    most_passes: int,
    work: Array,
) -> int:
    """Move `w`, and its `gradient` without penalties, until no violation passes its `goal`.

    `R` factors the coefficients `order[:size]`; the new size is returned. Or else -1, to ask for a
    new factor and another call with `most_passes` of 0. `work` has five rows.
    """
    m = len(w)
    z, step, moved, spare, factored = work[0], work[1], work[2], work[3], work[4]
    for _ in range(_ROUNDS):
        for j in range(m):
            factored[j] = moved[j] = 0
        for i in range(size):
            factored[order[i]] = 1

        # Descend for as long as that is cheaper than bringing the factor up to date.
        for passes in range(m + 1):
            unsolved = entering = updates = 0
            for j in range(m):
                change = coordinate_step(w[j], gradient[j], H[j, j], l1[j], l2[j], goal[j])
                if abs(change) * (H[j, j] + l2[j]) > goal[j] or (w[j] != 0 and change == -w[j]):
                    unsolved += 1
                    entering += w[j] == 0
                updates += (w[j] != 0) != (factored[j] != 0)
            if not unsolved:
                return size
            if passes >= most_passes:
                break
            if (passes or not entering) and updates <= passes * _UPDATES_PER_PASS:
                break
            for j in range(m):
                change = coordinate_step(w[j], gradient[j], H[j, j], l1[j], l2[j], goal[j])
                if change != 0:
                    w[j] += change
                    _add(gradient, change, H[j])

        if most_passes and updates > _MOST_UPDATES and size + updates > _LEAST_BLOCKED:
            return -1
        most_passes = max(most_passes, 1)
        for i in range(size - 1, -1, -1):
            if w[order[i]] == 0:
                _remove(R, order, size, i, z, spare)
                size -= 1
        for j in range(m):
            if w[j] != 0 and not factored[j]:
                for i in range(size):
                    z[i] = H[j, order[i]]
                diagonal = H[j, j] + l2[j]
                pivot = max(diagonal - _forward(R, size, z), 0.0) + _DAMPING * diagonal
                for i in range(size):
                    R[i, size] = z[i]
                R[size, size], order[size] = pivot**0.5, j
                size += 1

        # Newton steps, each as far as the first coefficient that would change its sign.
        for i in range(size):
            j = order[i]
            z[i] = -gradient[j] - l2[j] * w[j] - (l1[j] if w[j] > 0 else -l1[j])
        _forward(R, size, z)
        while size:
            _backward(R, size, z, step)
            length, first = 1.0, -1
            for i in range(size):
                j = order[i]
                if l1[j] > 0 and (w[j] + length * step[i]) * w[j] <= 0:
                    length, first = (-w[j] / step[i] if w[j] != 0 else 0.0), i
            for i in range(size):
                change = -w[order[i]] if i == first else length * step[i]
                w[order[i]] += change
                moved[order[i]] += change
                z[i] *= 1 - length
            if first < 0:
                break
            _remove(R, order, size, first, z, spare)
            size -= 1
        for j in range(m):
            if moved[j] != 0:
                _add(gradient, moved[j], H[j])
    return size


@kernel(read_only(types.float64, 2), INDICES, VECTOR, types.float64[:, ::1])
def gather(H: Array, order: Array, l2: Array, R: Array) -> None:
    """The upper triangle of the matrix that `R` is to factor."""
    for i in range(len(order)):
        j = order[i]
        for k in range(i + 1, len(order)):
            R[i, k] = H[j, order[k]]
        R[i, i] = (H[j, j] + l2[j]) * (1 + _DAMPING)
