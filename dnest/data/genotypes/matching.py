"""Finding one cohort's markers in another, by id and alleles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dnest.data.rows import Array

ALLELES = ["effect_allele", "other_allele"]
_OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}
_UNKNOWN = ["0", "."]  # PLINK's name for an allele that nobody in the set has


@dataclass(frozen=True, eq=False)
class Match:
    """For each wanted marker: its position in the cohort or -1, and how it is written there.

    `swapped` markers count the other allele. `flipped` ones are read from the other strand.
    `conflicting` ones are not found although their id is there, with other alleles.
    """

    at: Array
    swapped: Array
    flipped: Array
    conflicting: Array


def find_markers(wanted: pd.DataFrame, listed: pd.DataFrame) -> Match:
    """`wanted` may have each one's former position as `marker`, which is tried first."""
    n, keys = len(wanted), ["id", *ALLELES]
    match = Match(np.full(n, -1), *np.zeros((3, n), bool))
    if "marker" in wanted and n and wanted["marker"].max() < len(listed):
        former = listed[keys].take(wanted["marker"]).set_axis(wanted.index)
        if (former == wanted[keys]).all(axis=None):
            match.at[:] = wanted["marker"]
            return match
    there = listed[keys].assign(at=np.arange(len(listed)), id=_matched_as(listed["id"]))
    pairs = (
        wanted[keys]
        .assign(own=np.arange(n), id=_matched_as(wanted["id"]))
        .merge(there, on="id", suffixes=("", "_there"))
    )
    effect, other, first, second = (
        pairs[name + side].str.upper() for side in ("", "_there") for name in ALLELES
    )
    turned = effect.map(_OTHER_STRAND), other.map(_OTHER_STRAND)
    ways = [(effect, other), (other, effect), turned, turned[::-1]]
    fits = [(first == a) & (second == b) for a, b in ways]
    # With one allele unknown, the strand cannot be told, and is taken to be the same.
    fits += [_same_or_unknown(first, a) & _same_or_unknown(second, b) for a, b in ways[:2]]
    pairs["way"] = np.select(fits, range(len(fits)), -1)
    best = pairs[pairs["way"] >= 0].sort_values(["way", "at"]).drop_duplicates("own")
    own, way = best["own"].to_numpy(), best["way"].to_numpy()
    match.at[own], match.swapped[own], match.flipped[own] = best["at"], way % 2, way // 2 == 1
    match.conflicting[pairs["own"]] = True
    match.conflicting[own] = False
    return match


def as_plink2_writes(ids: pd.Series) -> pd.Series:
    """Ids of the form chromosome:position, without the prefix "chr"."""
    return ids.str.replace(r"^(?i:chr)(\d+|[XYM]|XY|MT):", r"\1:", regex=True)


def _matched_as(ids: pd.Series) -> pd.Series:
    """PLINK 1.9 writes the human chromosomes X, Y, XY and MT as 23 to 26."""
    ids = as_plink2_writes(ids.astype(str))
    for number, name in enumerate(["X", "Y", "XY", "MT?"], 23):
        ids = ids.str.replace(f"^{name}:", f"{number}:", regex=True)
    return ids


def is_ambiguous(markers: pd.DataFrame) -> Array:
    """A/T and C/G markers, whose alleles look the same from either strand."""
    effect, other = (markers[name].str.upper() for name in ALLELES)
    return (effect.map(_OTHER_STRAND) == other).to_numpy(bool)


def _same_or_unknown(found: pd.Series, wanted: pd.Series) -> pd.Series:
    return (found == wanted) | found.isin(_UNKNOWN)
