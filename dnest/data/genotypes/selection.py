"""Some people's genotypes, which stay on disk, beside a table of their other features."""

import copy
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from dnest.data.genotypes.calls import bytes_per_marker, unpack
from dnest.data.genotypes.cohort import Cohort
from dnest.data.genotypes.paths import Paths
from dnest.data.memory import room
from dnest.data.names import unique_names
from dnest.data.rows import Array
from dnest.errors import InputError, some

BLOCK_BYTES = 2**24
_CALLS_AT_ONCE = 2**22


class Genotypes:
    """Give this as X, and genotypes stay on disk at two bits each. Workers open the files.

    As X, its columns are those of `table` and then the markers. `G[rows]` selects people.

    Parameters
    ----------
    paths : path, pattern or list of them
        One PLINK set (.bed or .pgen), or several with the same people, such as "chr*.bed".
    table : DataFrame, optional
        Further features, such as covariates. See `with_table`.

    Attributes
    ----------
    rows : array
        The selected people's positions in the files.
    table : DataFrame
        Their further features.
    """

    ndim = 2
    _labels: pd.Index | None = None

    def __init__(self, paths: Paths, table: pd.DataFrame | None = None) -> None:
        self.cohort = Cohort.open(paths)
        self.rows: Array = np.arange(self.n_in_file)
        self.table = pd.DataFrame(index=self.rows) if table is None else self._aligned(table)

    @property
    def markers(self) -> pd.DataFrame:
        """id, chromosome, position, effect_allele (the one that is counted) and other_allele."""
        return self.cohort.markers.copy(deep=False)

    @property
    def people(self) -> pd.MultiIndex:
        """The selected people's FID and IID."""
        return self.cohort.people[self.rows]

    @property
    def index(self) -> pd.Index:
        """What a result calls the rows: `people`, unless `set_axis` gave other labels."""
        return self.people if self._labels is None else self._labels

    def set_axis(self, labels: Any) -> Self:
        named = copy.copy(self)
        named._labels = self.table.set_axis(labels).index
        return named

    @property
    def n_in_file(self) -> int:
        return self.cohort.sets[0].n_people

    @property
    def n_markers(self) -> int:
        return self.cohort.n_markers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.table.shape[1] + self.n_markers

    @property
    def columns(self) -> pd.Index:
        """A marker that repeats a name gets a number, as in rs12_2."""
        return _column_names(self.cohort, tuple(self.table.columns))

    def with_table(self, table: pd.DataFrame) -> Self:
        """The same people with these further features.

        The table's index holds FID and IID, or IID alone, in any order. With an index of unnamed
        numbers, it has a row for each person in the order of `people`.
        """
        return self._with(self.rows, self._aligned(table))

    def packed(self, start: int, stop: int) -> Array:
        """These markers' bytes in PLINK 1's coding, for all people in the file. Read-only."""
        return self.cohort.packed(start, stop)

    def blocks(self, size: int | None = None) -> list[range]:
        """Ranges of at most `size` markers (16 MB by default), none of which crosses a file."""
        size = size or max(1, BLOCK_BYTES // bytes_per_marker(self.n_in_file))
        spans = (span for _, span in self.cohort.spans())
        return [span[at : at + size] for span in spans for at in range(0, len(span), size)]

    def packed_at(self, markers: Array, size: int | None = None) -> Iterator[tuple[Array, Array]]:
        """Block by block: positions in `markers`, which may be in any order, and their bytes."""
        order = np.argsort(markers, kind="stable")
        ascending = markers[order]
        for block in self.blocks(size):
            low, high = np.searchsorted(ascending, [block.start, block.stop])
            if len(wanted := ascending[low:high]):
                packed = self.packed(int(wanted[0]), int(wanted[-1]) + 1)
                yield order[low:high], packed[wanted - wanted[0]]

    def counts(self, markers: Array | None = None) -> Array:
        """float32 of shape (people, markers), with NaN for a missing call."""
        markers = np.arange(self.n_markers) if markers is None else np.asarray(markers)
        self.check_fits(4 * len(self) * len(markers))
        counts = np.empty((len(markers), len(self)), np.float32)
        size = max(1, _CALLS_AT_ONCE // max(len(self), bytes_per_marker(self.n_in_file)))
        for at, packed in self.packed_at(markers, size):
            counts[at] = unpack(packed, self.rows)
        return counts.T

    def to_frame(self) -> pd.DataFrame:
        """All columns in memory, by person. Refused, with the size, if they do not fit."""
        frame = pd.DataFrame(self.counts(), copy=False)
        if self.table.shape[1]:
            frame = pd.concat([self.table.reset_index(drop=True), frame], axis=1)
        frame.index, frame.columns = self.index, self.columns
        return frame

    def to_array(self) -> Array:
        """The values of `to_frame`."""
        if not self.table.shape[1]:
            return self.counts()
        self.check_fits(12 * len(self) * self.shape[1])
        return self.to_frame().to_numpy()

    def check_fits(self, size: int, what: str = "As an array") -> None:
        """Refuse to take this many bytes for the genotypes if there is no room for them."""
        if size > BLOCK_BYTES and size > (free := room())[0]:
            raise InputError(
                f"{what}, {len(self):,} people × {self.n_markers:,} markers would take "
                f"{size / 1e9:,.1f} GB, and {free[1]} leaves {free[0] / 1e9:,.1f} GB. The presets "
                "clumping, lasso, elastic_net and ridge read genotypes from disk. For another "
                "model, keep fewer markers, as with plink2 --indep-pairwise."
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_array(), dtype)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, tuple) and rows[1:] == (...,):  # as scikit-learn selects rows
            rows = rows[0]
        if isinstance(rows, tuple | str) or (at := np.arange(len(self))[rows]).ndim != 1:
            raise InputError("Genotypes selects people, by a slice, a mask or a list of positions.")
        selected = self._with(self.rows[at], self.table.take(at))
        return selected if self._labels is None else selected.set_axis(self._labels[at])

    def __repr__(self) -> str:
        beside = f", and {some(self.table.columns)}" if self.table.shape[1] else ""
        return f"<Genotypes of {len(self):,} people at {self.n_markers:,} markers{beside}>"

    def _with(self, rows: Array, table: pd.DataFrame) -> Self:
        selected = copy.copy(self)
        selected.rows, selected.table = rows, table.reset_index(drop=True)
        return selected

    def _aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"table must be a pandas frame; received a {type(table).__name__}.")
        index, people = table.index, self.people
        if index.dtype.kind in "iu" and index.name is None:
            if len(table) != len(self):
                raise InputError(f"table has {len(table):,} rows for {len(self):,} people.")
        elif not index.equals(people):
            listed = pd.MultiIndex.from_frame(index.to_frame().astype(str))
            wanted = (
                people
                if index.nlevels > 1
                else pd.MultiIndex.from_frame(people.to_frame()[["IID"]])
            )
            if not listed.is_unique or wanted.nunique() < people.nunique():
                raise InputError("table's index does not tell people apart. Give FID and IID once.")
            if (absent := (at := listed.get_indexer(wanted)) < 0).any():
                raise InputError(
                    f"table's index lacks {absent.sum():,} of the people: "
                    f"{some(people.get_level_values('IID')[absent], 3)}. Select the others first."
                )
            table = table.take(at)
        return table.reset_index(drop=True)


@lru_cache(maxsize=4)
def _column_names(cohort: Cohort, first: tuple[Any, ...]) -> pd.Index:
    names, _ = unique_names([*map(str, first), *cohort.markers["id"].tolist()], [])
    return pd.Index([*first, *names[len(first) :]])
