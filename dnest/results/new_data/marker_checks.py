"""How much of a model's markers another cohort has, and refusing one that would mislead."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dnest.data.genotypes import Genotypes
from dnest.data.genotypes.matching import Match, find_markers, is_ambiguous
from dnest.data.rows import Array
from dnest.errors import Arg, InputError, some

MARKERS = "markers"  # among the accepted columns, this overrules the refusals here
_LEAST_WEIGHT = 0.5
_CHANCE = 1e-3  # of a false alarm on strands, among all markers
_SAMPLED = 200  # markers, which show whether most of a file is empty


@dataclass(frozen=True)
class Coverage:
    """Of the markers that have a weight. Shares are of the sum of absolute weights."""

    n_markers: int
    n_found: int
    n_swapped: int
    n_other_strand: int
    n_other_alleles: int  # whose id is there, but which are not found
    weight_found: float
    weight_called: float  # in the mean over people


@dataclass(frozen=True, eq=False)
class Wanted:
    """`markers` has id, both alleles, weight, and frequency (maybe NaN) among `n_people`."""

    markers: pd.DataFrame
    n_people: int
    insist: bool

    def check_files(self, X: Genotypes) -> Coverage:
        from dnest.sweeps.packed.counts import AlleleCounts

        match = find_markers(self.markers, X.markers)
        counts, at = AlleleCounts.of(X), match.at[match.at >= 0]
        called, frequencies = 1 - counts.missing, counts.frequency
        return self._check(match, called[at], frequencies[at], len(X), float(np.median(called)))

    def recount(
        self, listed: pd.DataFrame, read: Callable[[Array], Array]
    ) -> tuple[pd.DataFrame, Coverage]:
        """The counts as in training. `read` gives those of the `listed` markers at some positions.

        A marker that is not found gets its mean in training.
        """
        match = find_markers(self.markers, listed)
        found, ids = match.at >= 0, self.markers["id"]
        given = read(match.at[found])
        if (odd := ((given < 0) | (given > 2)).any(axis=0)).any():
            raise InputError(f"The markers {some(ids[found][odd])} have counts outside 0 to 2.")
        means = 2 * self.markers["frequency"].to_numpy(float)
        if (lacking := ~found & np.isnan(means) & (self.markers["weight"] != 0)).any():
            raise InputError(
                f"The new data lacks markers of the model, or has other alleles at them: "
                f"{some(ids[lacking])}. The run saved no frequencies to stand in for them."
            )
        calls = np.count_nonzero(~np.isnan(given), axis=0)
        frequencies = np.nansum(given, axis=0, dtype=float) / np.maximum(2 * calls, 1)
        sample = read(np.arange(0, len(listed), max(1, len(listed) // _SAMPLED)))
        typical = float(np.median(np.mean(~np.isnan(sample), axis=0)))
        coverage = self._check(match, calls / len(given), frequencies, len(given), typical)
        counts = np.tile(np.nan_to_num(means).astype(given.dtype), (len(given), 1))
        counts[:, found] = np.where(match.swapped[found], 2 - given, given)
        return pd.DataFrame(counts, columns=ids.tolist(), copy=False), coverage

    def _check(
        self, match: Match, called: Array, frequencies: Array, n_people: int, typical: float
    ) -> Coverage:
        """`called` and `frequencies` are of the found markers. `typical` is a median call rate."""
        weights, found = self.markers["weight"].abs().to_numpy(float), match.at >= 0
        used, total = weights > 0, weights.sum() or 1.0
        ways = used, found, match.swapped, match.flipped, match.conflicting
        n_markers, n_found, swapped, flipped, others = (int((used & way).sum()) for way in ways)
        share = float(1 - weights[~found].sum() / total)
        uncalled = float(weights[found] @ (1 - called) / total)
        coverage = Coverage(n_markers, n_found, swapped, flipped, others, share, share - uncalled)
        if self.insist:
            return coverage
        if share < _LEAST_WEIGHT:
            raise _refusal(
                f"The new genotypes have only {n_found:,} of the score's {n_markers:,} markers, "
                f"with {max(share, 0):.1%} of its weight. They lack "
                f"{some(self.markers['id'][used & ~found], 3)}"
                + (f", or have other alleles, as for {others:,}" if others else "")
                + ". Give all chromosomes, with the ids of the training set."
            )
        if share - uncalled < _LEAST_WEIGHT or (typical < 0.5 and uncalled > 0):
            raise _refusal(
                f"Too many calls are missing in the new genotypes: {1 - typical:.0%} at a typical "
                f"marker, and those that are there carry {max(share - uncalled, 0):.1%} of the "
                "score's weight. Impute them, or correct the file."
            )
        now = np.where(match.swapped[found], 1 - frequencies, frequencies)
        self._check_strands(self.markers[found].assign(now=now, n=called * n_people))
        return coverage

    def _check_strands(self, markers: pd.DataFrame) -> None:
        """At an A/T or C/G marker, only a mirrored frequency shows the other strand."""
        markers = markers[markers["frequency"].notna() & (markers["n"] > 0)]
        if not (ambiguous := is_ambiguous(markers)).any():
            return
        # On this scale the variance of a frequency does not depend on the frequency.
        then, now = (2 * np.arcsin(np.sqrt(markers[name])) for name in ("frequency", "now"))
        same, mirrored = (now - then) ** 2, (now - (np.pi - then)) ** 2
        # Another ancestry differs at all markers, and then a mirrored frequency says less.
        usual = np.where(ambiguous, np.minimum(same, mirrored), same).mean()
        variance = np.maximum(usual, 1 / (2 * markers["n"]) + 1 / (2 * self.n_people))
        evident = (same - mirrored) / (2 * variance) > np.log(ambiguous.sum() / _CHANCE)
        if len(turned := markers[ambiguous & evident & (markers["weight"] != 0)]):
            first = turned.iloc[0]
            raise _refusal(
                f"The new genotypes seem to have A/T or C/G markers on the other strand: "
                f"{some(turned['id'], 12)}. At the first, {first['effect_allele']} has a frequency "
                f"of {first['now']:.2f}, and had {first['frequency']:.2f} in training. Turn them "
                "with plink --flip, or leave them out with --exclude."
            )


def _refusal(text: str) -> InputError:
    flag = Arg("accept_columns", f"accept_columns=[{MARKERS!r}]", [MARKERS])
    return InputError(text, " To use them as they are, give ", flag)
