"""How many of the selected people have each genotype."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from dnest.data.genotypes.calls import COUNTS
from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.sweeps.compiling import kernel, read_only
from dnest.sweeps.packed.lanes import intrinsic

BYTES = read_only(types.uint8, 2)
MISSING = 1


@dataclass(frozen=True, eq=False)
class AlleleCounts:
    """`by_code` has a row for each marker, and a column for each of the four codes."""

    by_code: Array

    @classmethod
    def of(cls, genotypes: Genotypes, start: int = 0, stop: int | None = None) -> "AlleleCounts":
        """One pass over the markers from `start` to `stop`. A repeated row counts each time."""
        stop = genotypes.n_markers if stop is None else stop
        masks = _masks(genotypes.rows, genotypes.n_in_file)
        by_code = np.zeros((stop - start, 4), np.int64)
        for first, last in spans(genotypes, start, stop):
            _count(genotypes.packed(first, last), masks, by_code[first - start : last - start])
        by_code[:, 0] = len(genotypes.rows) - by_code.sum(axis=1)
        return cls(by_code)

    @property
    def missing(self) -> Array:
        return self.by_code[:, MISSING] / self.by_code.sum(axis=1)

    @property
    def frequency(self) -> Array:
        """Of the counted allele among the calls; 0 without any."""
        twice, _, once, never = self.by_code.T
        return (twice + once / 2) / np.maximum(twice + once + never, 1)

    @property
    def variance(self) -> Array:
        """Of the allele counts, once missing calls have got the mean."""
        deviations = np.nan_to_num(COUNTS - 2 * self.frequency[:, None])
        return (self.by_code * deviations**2).sum(axis=1) / self.by_code.sum(axis=1)

    def passing(self, min_frequency: float, max_missing: float) -> Array:
        """Which markers vary, and pass the filters on minor allele frequency and missingness."""
        twice, _, once, never = self.by_code.T
        minor = (np.minimum(twice, never) + once / 2) / np.maximum(twice + once + never, 1)
        return (self.variance > 0) & (minor >= min_frequency) & (self.missing <= max_missing)


def spans(genotypes: Genotypes, start: int, stop: int) -> list[tuple[int, int]]:
    """The parts of the genotypes' blocks that lie between two markers."""
    parts = ((max(block.start, start), min(block.stop, stop)) for block in genotypes.blocks())
    return [(first, last) for first, last in parts if first < last]


def _masks(rows: Array, n_in_file: int) -> Array:
    """Mask k has the low bit of each person who is selected more than k times."""
    times = np.bincount(rows, minlength=-(-n_in_file // 32) * 32)
    bits = np.zeros((times.max(), len(times), 2), bool)
    bits[:, :, 0] = times > np.arange(len(bits))[:, None]
    return np.packbits(bits.reshape(len(bits), -1), axis=1, bitorder="little").view(np.uint64)


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    """The number of set bits, as one instruction."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@kernel(BYTES, read_only(types.uint64, 2), types.int64[:, ::1])
def _count(lines: Array, masks: Array, out: Array) -> None:
    """Adds up the codes 1, 2 and 3."""
    words = np.zeros(masks.shape[1], np.uint64)
    aligned = words.view(np.uint8)
    for j in range(len(lines)):
        for i in range(lines.shape[1]):
            aligned[i] = lines[j, i]
        n_low = n_high = n_both = 0
        for k in range(len(masks)):
            for i in range(len(words)):
                low, high = words[i] & masks[k, i], (words[i] >> np.uint64(1)) & masks[k, i]
                n_low += popcount(low)
                n_high += popcount(high)
                n_both += popcount(low & high)
        out[j, 1], out[j, 2], out[j, 3] = n_low - n_both, n_high - n_both, n_both
