"""Genotypes as quads: a byte for each selected person, which holds four markers.

In a file a byte holds four people, so picking people costs a shift and a mask for each call. From
quads it costs one load for four calls. Marker m of a quad is in the bits 2m and 2m + 1.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from dnest.data.rows import Array
from dnest.sweeps.compiling import INDICES, helper, kernel, read_only
from dnest.sweeps.packed.counts import BYTES

PLACES = read_only(types.uint32)
_CALLS_AT_ONCE = 2**22


def places_of(rows: Array, n_in_file: int) -> Array:
    """Where `interleave` puts the people at these positions in the file."""
    return (rows % 4 * -(-n_in_file // 4) + rows // 4).astype(np.uint32)


def quads_of(X: Any, markers: Array, rows: Array) -> Iterator[tuple[Array, Array]]:
    """A few at a time: positions in `markers`, and their quads for these rows of the file.

    The positions come in fours, for which the last may be repeated.
    """
    order, places = np.argsort(markers), places_of(rows, X.n_in_file)
    ascending, size = markers[order], 4 * max(8, _CALLS_AT_ONCE // (4 * len(rows)))
    for block in X.blocks():
        low, high = np.searchsorted(ascending, [block.start, block.stop])
        if low == high:
            continue
        first = int(ascending[low])
        lines = X.packed(first, int(ascending[high - 1]) + 1)
        for start in range(low, high, size):
            stop = min(start + size, high)
            at = order[np.minimum(np.arange(start, stop + (start - stop) % 4), stop - 1)]
            quads = np.empty((len(at) // 4, len(rows)), np.uint8)
            _gather(lines, markers[at] - first, places, quads)
            yield at, quads


@helper
def interleave(first: Array, second: Array, third: Array, fourth: Array, out: Array) -> None:
    """Four markers' bytes as quads. Row s of `out` is for the people at position s in a byte."""
    for i in range(len(first)):
        even_ab, odd_ab = _exchange(first[i], second[i], 2, 0x33)
        even_cd, odd_cd = _exchange(third[i], fourth[i], 2, 0x33)
        out[0, i], out[2, i] = _exchange(even_ab, even_cd, 4, 0x0F)
        out[1, i], out[3, i] = _exchange(odd_ab, odd_cd, 4, 0x0F)


@helper
def _exchange(a: int, b: int, shift: int, mask: int) -> tuple[Any, Any]:
    """Swap a's high bits with b's low ones. The casts keep vector instructions on single bytes."""
    differ = np.uint8(np.uint8(np.uint8(a >> shift) ^ b) & mask)
    return np.uint8(a ^ np.uint8(differ << shift)), np.uint8(b ^ differ)


@helper
def centred(quad: int, m: int, mean: Any) -> Any:
    """Marker m's allele count less its mean, or 0 for a missing call. In the mean's precision."""
    bits = np.float32(np.int32(np.int32(quad) & np.int32(3 << 2 * m)))
    unit = np.float32(1 << 2 * m)  # the code is bits / unit; floats compare in wider vectors
    count = np.float32(2) if bits == 0 else np.float32(3) - bits * (np.float32(1) / unit)
    return np.float32(0) if bits == unit else count - mean


@kernel(BYTES, INDICES, PLACES, types.uint8[:, ::1])
def _gather(lines: Array, at: Array, places: Array, quads: Array) -> None:
    everyone = np.empty((4, lines.shape[1]), np.uint8)
    flat = everyone.reshape(-1)
    for q in range(len(quads)):
        j = 4 * q
        interleave(lines[at[j]], lines[at[j + 1]], lines[at[j + 2]], lines[at[j + 3]], everyone)
        for i in range(len(places)):
            quads[q, i] = flat[places[i]]
