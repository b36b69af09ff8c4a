"""Sums over markers for each person, straight from the packed bytes."""

import numpy as np
from numba import types

from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.sweeps.compiling import INDICES, OUTPUT, kernel, read_only


def weighted_sums(X: Genotypes, markers: Array, values: Array) -> Array:
    """`values` has a row for each of `markers`, with what each of the four codes adds."""
    sums, rows = np.zeros(len(X)), np.ascontiguousarray(X.rows, np.intp)
    for at, packed in X.packed_at(markers):
        _add(packed, rows, values[at], sums)
    return sums


@kernel(read_only(types.uint8, 2), INDICES, read_only(types.float64, 2), OUTPUT)
def _add(packed: Array, rows: Array, values: Array, sums: Array) -> None:
    for j in range(len(packed)):
        line, own = packed[j], values[j]
        for i in range(len(rows)):
            row = np.uint64(rows[i])  # unsigned, which spares the test for a negative index
            shift = (row & np.uint64(3)) << np.uint64(1)
            sums[i] += own[(line[row >> np.uint64(2)] >> shift) & np.uint64(3)]
