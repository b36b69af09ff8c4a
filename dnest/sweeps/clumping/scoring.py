"""People's scores under every clumping and threshold, in one pass over the leading markers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from dnest.data.rows import Array
from dnest.sweeps.clumping.quads import PLACES, centred, interleave, places_of
from dnest.sweeps.clumping.scan import Grid, Leads
from dnest.sweeps.compiling import INDICES, VECTOR, kernel, read_only
from dnest.sweeps.packed.counts import BYTES

_CALLS_AT_ONCE = 2**28


def scores_of(
    X: Any, grid: Grid, means: Array, wanted: Sequence[tuple[Leads, Array]]
) -> list[Array]:
    """For each pair of leads and rows of the file: sums of effect × (count - mean) by setting."""
    blocks = X.blocks(max(1, _CALLS_AT_ONCE // X.n_in_file))
    starts = np.array([*(block.start for block in blocks), X.n_markers])
    totals, jobs = [], []
    for leads, rows in wanted:
        block_of = np.searchsorted(starts, leads.markers, side="right") - 1
        order = np.lexsort([leads.clumpings, leads.levels, block_of])
        at = leads.markers[order].astype(np.intp)
        columns = (
            at - starts[block_of[order]],
            leads.effects[order].astype(float),
            means[at],
            leads.clumpings[order].astype(np.uint64),
            leads.levels[order].astype(np.intp),
        )
        edges = np.searchsorted(block_of[order], np.arange(len(starts)))
        jobs.append((columns, edges, places_of(rows, X.n_in_file)))
        totals.append(np.zeros((len(grid.thresholds), len(grid.limits), len(rows))))
    for b, block in enumerate(blocks):
        if any(edges[b] < edges[b + 1] for _, edges, _ in jobs):
            lines = X.packed(block.start, block.stop)
            for (columns, edges, places), total in zip(jobs, totals, strict=True):
                _add(lines, *(one[edges[b] : edges[b + 1]] for one in columns), places, total)
    for total in totals:
        for level in range(1, len(total)):
            total[level] += total[level - 1]
    return [total[grid.threshold_of, grid.clumping_of] for total in totals]


@kernel(
    BYTES,
    INDICES,
    VECTOR,
    VECTOR,
    read_only(types.uint64),
    INDICES,
    PLACES,
    types.float64[:, :, ::1],
)
def _add(
    lines: Array,
    at: Array,
    effects: Array,
    means: Array,
    clumpings: Array,
    levels: Array,
    places: Array,
    totals: Array,
) -> None:
    """Markers that count in the same scores are summed first, four of them with one look-up."""
    everyone = np.empty((4, lines.shape[1]), np.uint8)
    flat, sums = everyone.reshape(-1), np.zeros(len(places))
    values, pairs, table = np.empty((4, 4)), np.empty((2, 16)), np.empty(256)
    j = 0
    while j < len(at):
        level, counted, end = levels[j], clumpings[j], j
        while end < len(at) and levels[end] == level and clumpings[end] == counted:
            end += 1
        for first in range(j, end, 4):
            for m in range(4):
                for code in range(4):
                    own = min(first + m, end - 1)
                    effect = effects[own] if first + m < end else 0.0
                    values[m, code] = effect * centred(code, 0, means[own])
            for codes in range(16):
                pairs[0, codes] = values[0, codes & 3] + values[1, codes >> 2]
                pairs[1, codes] = values[2, codes & 3] + values[3, codes >> 2]
            for high in range(16):
                for low in range(16):
                    table[16 * high + low] = pairs[0, low] + pairs[1, high]
            b, c, d = min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1)
            interleave(lines[at[first]], lines[at[b]], lines[at[c]], lines[at[d]], everyone)
            for i in range(len(places)):
                sums[i] += table[flat[places[i]]]
        for c in range(totals.shape[1]):
            if counted >> np.uint64(c) & np.uint64(1):
                for i in range(len(sums)):
                    totals[level, c, i] += sums[i]
        sums[:], j = 0.0, end
