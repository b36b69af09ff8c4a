"""One block of markers in one training set: its filters, GWAS and clumps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.clumping.association import Gwas, associate
from dnest.sweeps.clumping.layout import LONGEST_WINDOW, layout_of
from dnest.sweeps.clumping.linkage import Links
from dnest.sweeps.clumping.null_model import CovariateFit
from dnest.sweeps.interface import Declined, Setting
from dnest.sweeps.packed.counts import AlleleCounts
from dnest.sweeps.settings import values_of

_MOST_CLUMPINGS = 64  # the bits of a word


@dataclass(frozen=True, eq=False)
class Grid:
    """The distinct clumpings and the ascending thresholds, and each setting's place among both."""

    limits: Array
    windows: Array
    thresholds: Array
    clumping_of: Array
    threshold_of: Array

    @classmethod
    def of(cls, settings: Sequence[Setting]) -> "Grid":
        windows = np.minimum(np.rint(1000 * values_of(settings, "window_kb")), LONGEST_WINDOW)
        pairs = np.column_stack([values_of(settings, "r2"), windows])
        pairs, clumping_of = np.unique(pairs, axis=0, return_inverse=True)
        if len(pairs) > _MOST_CLUMPINGS:
            raise Declined(f"it serves up to {_MOST_CLUMPINGS} pairs of r2 and window_kb")
        thresholds, threshold_of = np.unique(values_of(settings, "p_value"), return_inverse=True)
        limits, windows = pairs.T.copy()
        return cls(limits, windows, thresholds, clumping_of.ravel(), threshold_of)

    def counted(self, clumpings: Array, levels: Array) -> Array:
        """Shape (settings, leads): whether each of these leads is in each setting's score."""
        bits = np.uint64(1) << self.clumping_of.astype(np.uint64)[:, None]
        return (clumpings & bits != 0) & (levels <= self.threshold_of[:, None])


@dataclass(frozen=True, eq=False)
class Leads:
    """The markers that lead a clump under one GWAS, in some clumping and at some threshold.

    `clumpings` has a bit for each in which a marker does. `levels` is its first threshold.
    """

    markers: Array
    effects: Array
    clumpings: Array
    levels: Array

    @classmethod
    def joined(cls, blocks: Sequence["Leads"]) -> "Leads":
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in blocks), strict=True)))


@dataclass(frozen=True, eq=False)
class Scan:
    """`markers` passed the filters. `leads` are by the GWAS of all rows, then without each part.

    `overlaps` regresses this block's share of each setting's score on the null model's basis.
    Only a scan for a single setting, as in a refit, keeps the first GWAS itself.
    """

    markers: Array
    frequencies: Array
    leads: list[Leads]
    overlaps: Array
    gwas: Gwas | None

    @classmethod
    def of(
        cls, X: Any, block: int, null: CovariateFit, grid: Grid, filters: tuple[float, float]
    ) -> "Scan":
        layout = layout_of(X.cohort)
        markers = layout.blocks[block]
        counts = AlleleCounts.of(X, first := int(markers.min()), int(markers.max()) + 1)
        markers = markers[counts.passing(*filters)[markers - first]]
        frequencies = counts.frequency[markers - first]
        found, explained = associate(X, markers, 2 * frequencies, null)
        # For each GWAS and marker, how many of the thresholds it misses.
        needed = [gwas.needed_for(grid.thresholds)[:, None] for gwas in found]
        levels = np.array(
            [(gwas.statistics < own).sum(axis=0) for gwas, own in zip(found, needed, strict=True)]
        )
        # A marker that misses every threshold is met too late to remove one that does not.
        used = np.flatnonzero((levels < len(grid.thresholds)).any(axis=0))
        where = markers[used], 2 * frequencies[used], layout.positions[markers[used]]
        links = Links.among(X, *where, grid.limits, grid.windows)
        in_file_order, leads = np.argsort(markers[used]), list[Leads]()
        for gwas, level in zip(found, levels[:, used], strict=True):
            met = in_file_order[level[in_file_order] < len(grid.thresholds)]
            clumpings = links.leads(met[_descending(gwas.statistics[used[met]])])
            at = np.flatnonzero(clumpings)
            if not leads:
                shares = gwas.effects[used[at], None] * explained[used[at]]
                overlaps = grid.counted(clumpings[at], level[at]) @ shares
            # These are stored, so they are kept small. The later effects only serve one slope.
            leads.append(
                Leads(
                    markers[used[at]].astype(np.uint32),
                    gwas.effects[used[at]].astype(np.float32 if leads else float),
                    clumpings[at].astype(np.min_scalar_type(2 ** len(grid.limits) - 1)),
                    level[at].astype(np.min_scalar_type(len(grid.thresholds))),
                )
            )
        kept = found[0] if len(grid.threshold_of) == 1 else None
        return cls(markers.astype(np.uint32), frequencies, leads, overlaps, kept)


def _descending(statistics: Array) -> Array:
    """A stable order, in single precision so that rounding breaks no tie between equal markers.

    Positive floats sort as their bits do, and plain integers sort several times faster.
    """
    bits = ~statistics.astype(np.float32).view(np.uint32)
    keys = bits.astype(np.int64) << 31 | np.arange(len(bits))
    return np.sort(keys) & (2**31 - 1)
