"""PLINK sets that list the same people, as one sequence of markers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from dnest.data.genotypes.listings import read_markers, read_people
from dnest.data.genotypes.paths import KINDS, Paths, calls_files
from dnest.data.genotypes.sets import PlinkSet, Stamp, stamp_of
from dnest.data.rows import Array
from dnest.errors import InputError, naming_file, some


@dataclass(frozen=True)
class Cohort:
    """Its pickle holds paths and sizes. A process reads the listings once, when it needs them."""

    sets: tuple[PlinkSet, ...]

    @classmethod
    def open(cls, paths: Paths) -> "Cohort":
        sets = tuple(map(_open_set, calls_files(paths)))
        for other in sets[1:]:
            _check_same_people(sets[0], other)
        cohort = cls(sets)
        _check_distinct_markers(cohort)
        return cohort

    @property
    def n_markers(self) -> int:
        return sum(one.n_markers for one in self.sets)

    @property
    def markers(self) -> pd.DataFrame:
        return _all_markers(self)

    @property
    def samples(self) -> pd.DataFrame:
        """The first set's .fam or .psam file, as text."""
        return _samples_of(self.sets[0])

    @property
    def people(self) -> pd.MultiIndex:
        return _ids_of(self.sets[0])

    def spans(self) -> Iterator[tuple[PlinkSet, range]]:
        """Each set, with the positions of its markers."""
        stop = 0
        for one in self.sets:
            yield one, range(stop, stop := stop + one.n_markers)

    def packed(self, start: int, stop: int) -> Array:
        if not 0 <= start < stop <= self.n_markers:
            raise IndexError(f"Markers {start} to {stop} are not among {self.n_markers}.")
        parts = [
            one.packed(max(start, span.start) - span.start, min(stop, span.stop) - span.start)
            for one, span in self.spans()
            if start < span.stop and span.start < stop
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts)


def _open_set(calls: Path) -> PlinkSet:
    kind = KINDS[calls.suffix]
    paths = tuple(calls.with_suffix(suffix) for suffix in kind.suffixes)
    with naming_file(calls):
        for path in paths:
            if Path(f"{path}.zst").is_file() and not path.is_file():
                raise InputError(f"unpack its list with: plink2 --zst-decompress {path}.zst {path}")
            if not path.is_file():
                raise InputError(f"a PLINK set has three files, and {path} is not there.")
        stamps = tuple(map(stamp_of, paths))
        n_people, n_markers = len(_people(paths[2], stamps[2])), len(_markers(paths[1], stamps[1]))
        opened = kind(paths, stamps, n_people, n_markers)
        opened.check()
    return opened


def _check_same_people(first: PlinkSet, other: PlinkSet) -> None:
    expected, found = _ids_of(first), _ids_of(other)
    if found.equals(expected):
        return
    odd = expected.symmetric_difference(found)
    fault = (
        f"different people: {some(map(' '.join, odd), 3)} (FID and IID) only in one"
        if len(odd)
        else "the same people in different orders"
    )
    raise InputError(
        f"{first.paths[2].name} and {other.paths[2].name} list {fault}. Every set needs the same "
        "people in the same order, as plink2's --keep and --indiv-sort leave them."
    )


def _check_distinct_markers(cohort: Cohort) -> None:
    """A merged set beside its own chromosomes is a common result of a pattern."""
    if len(cohort.sets) == 1:
        return
    owners = np.repeat(range(len(cohort.sets)), [one.n_markers for one in cohort.sets])
    listed = cohort.markers.assign(owner=owners)[cohort.markers["id"].duplicated(keep=False)]
    listed = listed.drop_duplicates()
    if len(twice := listed[listed.duplicated(list(cohort.markers))]):
        raise InputError(
            f"{cohort.sets[twice['owner'].iloc[0]].paths[1].name} repeats markers of another set: "
            f"{some(twice['id'], 3)}. Give each marker in one set only."
        )


# A file's stamp is part of each key, so one that is written anew is read anew.
@lru_cache(maxsize=2)
def _people(path: Path, stamp: Stamp) -> pd.DataFrame:
    return read_people(path)


@lru_cache(maxsize=64)
def _markers(path: Path, stamp: Stamp) -> pd.DataFrame:
    return read_markers(path)


def _samples_of(one: PlinkSet) -> pd.DataFrame:
    return _people(one.unchanged(2), one.stamps[2])


@lru_cache(maxsize=2)
def _ids_of(one: PlinkSet) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(_samples_of(one)[["FID", "IID"]])


@lru_cache(maxsize=2)
def _all_markers(cohort: Cohort) -> pd.DataFrame:
    parts = [_markers(one.unchanged(1), one.stamps[1]) for one in cohort.sets]
    return pd.concat(parts, ignore_index=True)
