"""Linkage between nearby markers, and the clumps that follow from it, for many limits at once.

A clumping is a limit on r² with a window. A set of clumpings is an integer with a bit for each.
r² is Pearson's, between allele counts in which a missing call is the whole number nearest the mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from dnest.data.rows import Array
from dnest.sweeps.clumping.quads import quads_of
from dnest.sweeps.compiling import INDICES, VECTOR, kernel, read_only
from dnest.sweeps.packed.counts import popcount

_MARKERS_AT_ONCE = 2048
_WORDS = read_only(types.uint64)
_EVERY_BYTE = np.uint64(0x0101010101010101)


@dataclass(frozen=True, eq=False)
class Links:
    """For each marker, the later ones that are linked to it, and the clumpings in which they are.

    Marker i has the entries from `starts[i]` to `starts[i + 1]`.
    """

    starts: Array
    others: Array
    clumpings: Array
    n_clumpings: int

    @classmethod
    def among(
        cls, X: Any, markers: Array, means: Array, positions: Array, limits: Array, windows: Array
    ) -> "Links":
        """`positions` ascend, and are in base pairs, as are the windows."""
        n, width = len(X), -(-len(X) // 64)
        rows = np.resize(X.rows, 64 * width)
        real = (np.arange(64 * width) < n).reshape(8, -1)
        mask = np.packbits(real, axis=0, bitorder="little").view(np.uint64)[0]
        reach = np.searchsorted(positions, positions + windows.max(), side="right")
        planes = np.empty((0, 2, width), np.uint64)
        counts, others, clumpings = [np.zeros(1, np.intp)], [], []
        for start in range(0, len(markers), _MARKERS_AT_ONCE):
            # Only the markers within reach are in memory. Their first planes are there already.
            stop = min(start + _MARKERS_AT_ONCE, len(markers))
            held, end = planes[_MARKERS_AT_ONCE:], reach[stop - 1]
            planes = np.empty((end - start, 2, width), np.uint64)
            planes[: len(held)], first = held, start + len(held)
            for at, quads in quads_of(X, markers[first:end], rows):
                fills = np.rint(means[first + at]).astype(np.intp)
                _split(
                    quads.view(np.uint64).reshape(-1, 8, width), fills, mask, len(held) + at, planes
                )
            ends = reach[start:stop] - start
            most = int((ends - np.arange(len(ends)) - 1).sum())
            found = np.empty(len(ends), np.intp), np.empty(most, np.intp), np.empty(most, np.uint64)
            total = _link(planes, n, positions[start:end], ends, limits, windows, *found)
            counts.append(found[0])
            others.append((found[1][:total] + start).astype(np.uint32))
            clumpings.append(found[2][:total].copy())
        return cls(
            np.cumsum(np.concatenate(counts)),
            np.concatenate([np.empty(0, np.uint32), *others]),
            np.concatenate([np.empty(0, np.uint64), *clumpings]),
            len(limits),
        )

    def leads(self, order: Array) -> Array:
        """For each marker, the clumpings in which it is a lead, if they are met in this order."""
        kept, every = np.zeros(len(self.starts) - 1, np.uint64), 2**self.n_clumpings - 1
        _clump(order, self.starts, self.others, self.clumpings, np.uint64(every), kept)
        return kept


@kernel(read_only(types.uint64, 3), INDICES, _WORDS, INDICES, types.uint64[:, :, ::1])
def _split(quads: Array, fills: Array, mask: Array, to: Array, planes: Array) -> None:
    """A bit for each person in two planes: whether homozygous, and if so for which allele."""
    for j in range(len(to)):
        words, shift, own, fill = quads[j // 4], np.uint64(2 * (j % 4)), planes[to[j]], fills[j]
        for w in range(len(mask)):
            low = high = np.uint64(0)
            for bit in range(8):
                codes = words[bit, w] >> shift
                low |= (codes & _EVERY_BYTE) << np.uint64(bit)
                high |= (codes >> np.uint64(1) & _EVERY_BYTE) << np.uint64(bit)
            missing, homozygous = low & ~high, ~(low ^ high)
            own[0, w] = (homozygous if fill == 1 else homozygous | missing) & mask[w]
            own[1, w] = high | missing if fill == 0 else high


@kernel(
    read_only(types.uint64, 3),
    types.intp,
    VECTOR,
    INDICES,
    VECTOR,
    VECTOR,
    types.intp[::1],
    types.intp[::1],
    types.uint64[::1],
)
def _link(
    planes: Array,
    n: int,
    positions: Array,
    ends: Array,
    limits: Array,
    windows: Array,
    counts: Array,
    others: Array,
    clumpings: Array,
) -> int:
    """With genotypes as -1, 0 and 1, a sum of products takes two counts of bits."""
    width, least, total = planes.shape[2], limits.min(), 0
    sums, spreads = np.empty(len(planes)), np.empty(len(planes))
    for i in range(len(planes)):
        nonzero = negative = 0
        for w in range(width):
            nonzero += popcount(planes[i, 0, w])
            negative += popcount(planes[i, 0, w] & planes[i, 1, w])
        sums[i] = nonzero - 2 * negative
        spreads[i] = n * nonzero - sums[i] ** 2
    for i in range(len(ends)):
        before = total
        for j in range(np.uint64(i + 1), np.uint64(ends[i])):
            nonzero = negative = 0
            for w in range(width):
                both = planes[i, 0, w] & planes[j, 0, w]
                nonzero += popcount(both)
                negative += popcount(both & (planes[i, 1, w] ^ planes[j, 1, w]))
            shared = (n * (nonzero - 2 * negative) - sums[i] * sums[j]) ** 2
            if shared > least * spreads[i] * spreads[j]:
                r2, linked = min(shared / (spreads[i] * spreads[j]), 1.0), np.uint64(0)
                for c in range(len(limits)):
                    is_linked = (r2 > limits[c]) & (positions[j] - positions[i] <= windows[c])
                    linked |= np.uint64(is_linked) << np.uint64(c)
                others[total], clumpings[total] = j, linked
                total += 1
        counts[i] = total - before
    return total


@kernel(INDICES, INDICES, read_only(types.uint32), _WORDS, types.uint64, types.uint64[::1])
def _clump(
    order: Array, starts: Array, others: Array, clumpings: Array, every: int, kept: Array
) -> None:
    """A link is listed at its first marker alone, which therefore both looks ahead and removes."""
    removed = np.zeros(len(kept), np.uint64)
    for i in order:
        gone, links = removed[i], range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
        for e in links:
            gone |= kept[others[e]] & clumpings[e]
        kept[i] = leads = every & ~gone
        if leads:
            for e in links:
                removed[others[e]] |= leads & clumpings[e]
